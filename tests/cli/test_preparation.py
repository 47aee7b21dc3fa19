"""--preprocess, --top-columns, and the scaling of mixed units."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import fewdims as fd
from fewdims.cli.preparation import STEP_NAMES
from fewdims.preprocessing.steps import STEPS

COLUMNS = list("abcdef")


@pytest.fixture
def prices(run):
    """Writes prices.csv, and the same rows as three shards."""
    rng = np.random.default_rng(0)
    changes = 0.02 * rng.normal(size=(90, 1)) + rng.normal(size=(90, 6)) * np.linspace(0.01, 0.02, 6)
    frame = pd.DataFrame(50 * np.exp(changes.cumsum(axis=0)), columns=COLUMNS)
    frame.insert(0, "name", [f"day {number}" for number in range(90)])
    frame.insert(1, "kind", np.resize(["up", "down"], 90))
    frame.to_csv("prices.csv", index=False)
    for number, rows in enumerate([slice(0, 30), slice(30, 31), slice(31, 90)]):
        frame[rows].to_csv(f"part{number}.csv", index=False)
    return frame


def test_the_help_lists_every_step():
    assert tuple(STEPS) == STEP_NAMES


def test_log_returns_keep_their_rows_names_in_the_fit_in_apply_and_in_python(run, prices):
    said = run("pca prices.csv --preprocess log,diff --top-columns 4 -k 2 -o fit.csv --model m.fdm").stdout
    changes = np.log(prices[COLUMNS]).diff()[1:]
    changes = changes[changes.var().nlargest(4).index.sort_values()]
    expected = fd.PCA(2).fit_transform(changes)
    assert "first differences" in said
    assert "4 most variable of 6" in said
    run("apply m.fdm prices.csv -o new.csv")
    for file in "fit.csv", "new.csv":
        scores = pd.read_csv(file)
        assert scores["name"].tolist() == prices["name"][1:].tolist()
        assert_allclose(scores[["PC1", "PC2"]], expected, atol=1e-9)
    model = fd.load("m.fdm")
    assert [name for name, _ in model.steps] == ["log", "diff", "top_columns", "model"]
    assert_allclose(model.transform(prices[COLUMNS]), expected, atol=1e-9)


@pytest.mark.parametrize(
    "line", ["pca -k 2 --preprocess returns,diff", "svd -k 2 --preprocess counts,snv --top-columns 3"]
)
def test_a_stream_gives_what_loading_does(run, prices, line):
    run(f"{line} prices.csv --id name -o loaded.csv")
    run(f"{line} 'part*.csv' --id name -o streamed.csv --model m.fdm")
    run("apply m.fdm 'part*.csv' -o applied.csv")
    for file in "streamed.csv", "applied.csv":
        pd.testing.assert_frame_equal(pd.read_csv(file), pd.read_csv("loaded.csv"), atol=1e-8)


@pytest.mark.parametrize(
    "line",
    [
        "factor -k 1",
        "kmeans -k 2 --reduce 2",
        "tree -k 2",
        "lle",
        "fisher",
        "pcr --target a -k 2",
        "anomaly",
        "nmf -k 2",
    ],
)
def test_every_table_command_prepares_new_rows_as_it_did_its_own(run, prices, line):
    run(f"{line} prices.csv --preprocess log --top-columns 4 -o fit.csv --model m.fdm")
    run("apply m.fdm prices.csv -o new.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), pd.read_csv("fit.csv"), atol=1e-4)
    assert fd.load("m.fdm").top_columns_.columns_.shape == (4,)


def test_sparse_counts(run):
    counts = np.random.default_rng(0).poisson(np.linspace(0.1, 2, 30), (40, 30))
    sp.save_npz("counts.npz", sp.csr_array(counts))
    said = run(
        "pca counts.npz --preprocess counts --top-columns 10 -k 2 --json --model m.fdm -o s.npy"
    ).stdout
    totals = counts.sum(axis=1, keepdims=True)
    values = np.log1p(counts / totals * np.median(totals))
    kept = np.sort(np.argsort(-values.var(axis=0))[:10])
    assert json.loads(said)["columns"] == [f"V{at + 1}" for at in kept]
    assert "sparse" in said
    run("apply m.fdm counts.npz -o new.npy")
    assert_allclose(np.load("new.npy"), fd.PCA(2).fit_transform(values[:, kept]), atol=1e-8)


def test_mistakes(run, prices):
    assert "'snv'" in run("pca prices.csv --preprocess log,smooth", 2).stderr
    assert "at row 1, column" in run("pca prices.csv --preprocess snv,log", 1).stderr


@pytest.mark.parametrize("line", ["pca -k 2", "kmeans -k 3", "tree -k 3", "pcr --target alcohol -k 2"])
def test_mixed_units_are_standardised_unless_the_user_says_no(run, line):
    said = run(f"{line} sample:wine -o default.csv").stdout
    assert "Standardised the columns, because 'proline' alone holds 99.8%" in said
    assert "Standardised the columns" not in run(f"{line} sample:wine --scale -o scaled.csv").stdout
    run(f"{line} sample:wine --no-scale -o raw.csv")
    assert pd.read_csv("default.csv").equals(pd.read_csv("scaled.csv"))
    assert not pd.read_csv("default.csv").equals(pd.read_csv("raw.csv"))


def test_like_units_and_unnamed_columns_are_left_alone(run):
    np.save("bare.npy", np.random.default_rng(0).normal(size=(30, 3)) * [100, 1, 1])
    for file in "sample:iris", "bare.npy":
        run(f"pca {file} --model m.fdm")
        assert fd.load("m.fdm").scale is False
