"""The models that the commands of release 0.1.0 saved still give the outputs that they gave then."""

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fewdims as fd
from fewdims.cli import main
from tests.models import FOLDER
from tests.models.commands import COMMANDS, QUERIES, write_inputs

STORED = FOLDER / "format_2" / "commands"
pytestmark = pytest.mark.filterwarnings("ignore::fewdims.base.TrainingDataWarning")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.fixture(autouse=True)
def _among_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)


def assert_writes_what_is_stored(line, name):
    result = CliRunner().invoke(main, [*shlex.split(line), "-o", "out.csv"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    stored = pd.read_csv(STORED / f"{name}.csv")
    # A later release may add columns. Models of text and ratings are in single precision.
    pd.testing.assert_frame_equal(pd.read_csv("out.csv")[stored.columns], stored, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", COMMANDS)
def test_apply(name):
    fd.load(STORED / f"{name}.fdm").save("again.fdm")
    for file in (STORED / f"{name}.fdm").as_posix(), "again.fdm":
        assert_writes_what_is_stored(f"apply {shlex.quote(file)} {COMMANDS[name][1]}", name)
        assert CliRunner().invoke(main, ["peek", file], catch_exceptions=False).exit_code == 0


@pytest.mark.parametrize("name", QUERIES)
def test_queries(name):
    assert_writes_what_is_stored(QUERIES[name].format(folder=shlex.quote(STORED.as_posix())), name)


@pytest.mark.parametrize(
    ("name", "method", "step"),
    [
        ("kmeans_scaled", "predict", "Scaler"),
        ("kmeans_reduced", "predict", "PCA"),
        ("tree_reduced", "assign", "PCA"),
    ],
)
def test_a_model_with_a_reduction_takes_raw_columns(name, method, step):
    model = fd.load(STORED / f"{name}.fdm")
    clusters = getattr(model, method)(pd.read_csv("new.csv")[model.recipe_["columns"]])
    assert (clusters + 1).tolist() == pd.read_csv(STORED / f"{name}.csv")["cluster"].tolist()
    assert type(model.reduction_).__name__ == step
    assert clusters.max() < model.n_clusters_


@pytest.mark.parametrize("name", ["topics", "topics_plsa", "topics_nmf"])
def test_a_topic_model_takes_texts_or_what_its_vectorizer_gives(name):
    model, texts = fd.load(STORED / f"{name}.fdm"), ["flour and bread", "a rocket to the moon"]
    weights = model.transform(model.vectorizer_.transform(texts))
    assert sorted(weights.argmax(axis=1)) == [0, 1]
    np.testing.assert_array_equal(model.transform(texts), weights)
