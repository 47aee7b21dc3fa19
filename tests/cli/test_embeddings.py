import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fewdims as fd

ROWS = np.random.default_rng(0).standard_normal((3000, 16), np.float32) / np.arange(1, 17, dtype=np.float32)


@pytest.mark.parametrize("memory", ["", "--memory 1MB"])
def test_the_command_gives_the_estimators_answer_and_a_model_that_apply_takes(run, memory):
    rows = np.tile(ROWS, 2)
    np.save("rows.npy", rows)
    np.save("queries.npy", rows[:40] + 0.1)
    line = f"embeddings rows.npy --recall 80% --queries queries.npy --sizes 4,8,12 {memory}"
    facts = json.loads(run(f"{line} --model small.fdm -o small.npy --json").stdout)
    model = fd.EmbeddingReducer(recall=0.8, sizes=[4, 8, 12]).fit(rows, queries=rows[:40] + 0.1)
    assert (facts["n_components"], facts["recall"]) == (model.n_components_, model.recall_)
    assert facts["recall_curve"]["centred"] == model.recall_curve_["centred"].tolist()
    run("apply small.fdm rows.npy -o applied.npy")
    for file in "small.npy", "applied.npy":
        assert_allclose(np.load(file), model.transform(rows), atol=1e-5, strict=True)


def test_the_findings_say_which_won_and_when_nothing_can_be_saved(run):
    pd.DataFrame(ROWS[:500] + 1).add_prefix("e").to_csv("rows.csv", index=False)
    said = " ".join(run("embeddings rows.csv -k 8").stdout.split())
    assert "With 8 of 16 dimensions, cosine search" in said
    assert "Uncentred components won" in said
    np.save("noise.npy", np.random.default_rng(0).standard_normal((300, 8)))
    assert "That is no reduction" in run("embeddings noise.npy --metric euclidean").stdout
    assert "for --neighbors 300" in run("embeddings noise.npy --neighbors 300", status=1).output


def test_queries_are_matched_by_name_or_else_by_position(run):
    rows, queries = (pd.DataFrame(part).add_prefix("e") for part in (ROWS[:200], ROWS[200:230]))
    rows.to_parquet("rows.parquet")
    queries.iloc[:, ::-1].to_parquet("queries.parquet")
    np.save("queries.npy", queries.to_numpy())
    named, bare = (
        run(f"embeddings rows.parquet --sizes 3 --queries queries.{kind}") for kind in ("parquet", "npy")
    )
    assert named.stdout == bare.stdout
    assert "No size that was tried reaches --recall 0.95" in bare.stderr
