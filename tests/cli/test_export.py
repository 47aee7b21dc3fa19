from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fewdims as fd

onnxruntime = pytest.importorskip("onnxruntime")
COLUMNS = ["bill", "wing", "tail", "mass"]


def served(output, rows):
    return onnxruntime.InferenceSession("model.onnx").run([output], {"X": rows})[0]


@pytest.mark.parametrize(
    ("line", "output", "column"),
    [
        ("pca birds.csv -k 1 --preprocess log --top-columns 3 --scale", "scores", "PC1"),
        ("pls birds.csv -k 2 --target mass", "prediction", "predicted"),
        ("kmeans birds.csv -k 3 --scale --reduce 2 --drop kind", "label", "cluster"),
    ],
)
def test_an_exported_model_gives_what_apply_writes(run, birds, line, output, column):
    run(f"{line} --model model.fdm")
    run("apply model.fdm birds.csv -o applied.csv")
    assert f"Output {output}: " in run("export model.fdm -o model.onnx").stdout
    rows = birds[COLUMNS[:3] if "--target" in line else COLUMNS].to_numpy()
    # The command numbers clusters from 1.
    found = served(output, rows).ravel() + (output == "label")
    assert_allclose(found, pd.read_csv("applied.csv")[column], rtol=1e-6)


def test_a_code_for_missing_gives_no_label(run, birds):
    run("fisher birds.csv --label kind --missing -99.9 --missing none --model model.fdm")
    run("export model.fdm -o model.onnx --dtype float32")
    rows = birds[COLUMNS].to_numpy(np.float32)[[0, 1, -1]]
    rows[1, 2] = -99.9
    assert served("label", rows).tolist() == ["gull", "", "tern"]


def test_preprocessing_passes_over_categories_in_the_graph_and_in_python(run, birds):
    birds.assign(coast=["east", "west"] * 20).to_csv("birds.csv", index=False)
    run("kmeans birds.csv -k 3 --preprocess log --top-columns 3 --model model.fdm -o rows.csv")
    run("export model.fdm -o model.onnx")
    rows, expected = pd.read_csv("birds.csv")[[*COLUMNS, "coast"]], pd.read_csv("rows.csv")
    inputs = {"X": rows[COLUMNS].to_numpy(), "categories": rows[["coast"]].to_numpy(object)}
    distances = onnxruntime.InferenceSession("model.onnx").run(["distances"], inputs)[0]
    assert_allclose(distances.min(axis=1), expected["distance"], rtol=1e-6)
    assert (fd.load("model.fdm").predict(rows) + 1 == expected["cluster"]).all()


@pytest.mark.parametrize(
    ("line", "fault"),
    [("nmf birds.csv", "NMF to ONNX: it solves"), ("lsi texts.txt", "LSI to ONNX: it takes text")],
)
def test_a_refusal_is_one_line(run, birds, line, fault):
    Path("texts.txt").write_text("bread flour\nflour oven\nguitar drum\n")
    run(f"{line} -k 2 --model model.fdm")
    assert f"Cannot export {fault}" in run("export model.fdm -o model.onnx", status=1).output
    assert not Path("model.onnx").exists()
