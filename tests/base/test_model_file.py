import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import fewdims as fd
from fewdims.base import TrainingDataWarning
from fewdims.base.state import Floats, State
from fewdims.io import read_archive, write_archive
from fewdims.persistence import migrations
from fewdims.preprocessing import LogTransform, Scaler, TopColumns
from tests.models import FOLDER, rows


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fdm"


def carried(value, path):
    write_archive(path, value)
    return read_archive(path)


def edited(path, change):
    document = read_archive(path)
    change(document)
    write_archive(path, document)
    return path


def test_names_annotations_and_the_kind_of_output_carry_over(path):
    frame = pd.DataFrame(rows(30), columns=list("abcde"), dtype="float32")
    model = Scaler().set_output(transform="pandas").fit(frame)
    model._annotate(recipe_={"columns": list("abcde"), "reading": {"sep": ";"}, "@": 1})
    model.save(path)
    fd.load(path).save(path)
    loaded = fd.load(path)
    assert loaded.recipe_ == model.recipe_
    pd.testing.assert_frame_equal(loaded.transform(frame), model.transform(frame))
    with pytest.raises(ValueError, match="feature names"):
        loaded.transform(frame[list("edcba")])
    assert not hasattr(loaded.fit(frame), "recipe_")


def test_only_what_is_declared_is_saved(path):
    model = Scaler().fit(rows())
    model.extra_ = model._cache = rows()
    model.save(path)
    assert set(read_archive(path)["model"]["state"]) == {"n_features_in_", "other_labels", "scale_", "mean_"}


def test_a_pipeline_of_our_estimators(path):
    steps = [("log", LogTransform()), ("idle", "passthrough"), ("pca", fd.PCA(2)), ("groups", fd.KMeans(3))]
    model = Pipeline(steps).fit(rows(30))
    fd.save(model, path)
    loaded = fd.load(path)
    assert (type(loaded), list(loaded.named_steps)) == (Pipeline, ["log", "idle", "pca", "groups"])
    assert_array_equal(loaded.transform(rows(5, start=40)), model.transform(rows(5, start=40)))


def test_what_cannot_be_saved_is_named_and_nothing_is_written(path):
    class Mine(Scaler):
        pass

    with pytest.raises(TypeError, match=r"Scaler\.with_mean"):
        Scaler(with_mean=print).fit(rows()).save(path)
    with pytest.raises(TypeError, match="Mine"):
        Mine().fit(rows()).save(path)
    with pytest.raises(TypeError, match="sklearn's StandardScaler"):
        fd.save(make_pipeline(StandardScaler(), fd.PCA(2)).fit(rows()), path)
    with pytest.raises(TypeError, match="StandardScaler"):
        fd.save(StandardScaler().fit(rows()), path)
    for unfitted in fd.PCA(), make_pipeline(fd.PCA()):
        with pytest.raises(NotFittedError):
            fd.save(unfitted, path)
    assert not list(path.parent.iterdir())


def test_an_object_that_only_fit_reads_is_saved_as_the_default(path, monkeypatch):
    monkeypatch.setattr(TopColumns, "_fit_only_parameters", ("n_columns",))
    TopColumns(2).fit(rows()).set_params(n_columns=KFold()).save(path)
    assert fd.load(path).n_columns == 2000


def test_a_generator_is_saved_as_a_seed(path):
    fd.PCA(2, random_state=np.random.default_rng(1)).fit(rows()).save(path)
    assert isinstance(fd.load(path).random_state, int)


def test_saving_says_what_is_kept_of_the_training_data(path, monkeypatch):
    monkeypatch.setattr(Scaler, "_training_data_kept", lambda _: "the training rows")
    for model in Scaler(), make_pipeline(Scaler(), fd.PCA(2)):
        with pytest.warns(TrainingDataWarning, match="holds the training rows, which Scaler needs"):
            fd.save(model.fit(rows()), path)


def test_a_state_is_migrated_from_its_own_version_on(path, monkeypatch):
    model = Scaler().fit(rows())
    model.save(path)

    def square(saved):
        saved.state["variance_"] = saved.state["scale_"] ** 2

    monkeypatch.setattr(Scaler, "_state", State(version=2, variance_=Floats("d")))
    monkeypatch.setitem(migrations.MIGRATIONS, "Scaler", {0: pytest.fail, 1: square})
    assert_array_equal(fd.load(path).variance_, model.scale_**2)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda node: node["state"].pop("columns_"), "TopColumns lacks columns_"),
        (lambda node: node["state"].update(columns_=np.zeros(2)), "columns_ is an array of float64"),
        (lambda node: node["state"].update(columns_=np.array([[0, 1]])), r"has the shape \(1, 2\)"),
        (lambda node: node["state"].update(columns_=np.array([0, 5])), "index 5"),
        (lambda node: node["state"].update(columns_=np.array([-1, 0])), "not an array of indices"),
        (lambda node: node["state"].update(columns_=None), "columns_ is None"),
        (lambda node: node["state"].update(feature_names_in_=np.array(["a"])), "feature_names_in_ has the"),
        (lambda node: node["state"].pop("n_features_in_"), ""),
        (lambda node: node.pop("state"), "lacks 'state'"),
        (lambda node: node.update(state=None), "no fitted estimator"),
        (lambda node: node.update(version=2), "version 2"),
        (lambda node: node["parameters"].update(novelty=1), "novelty"),
        *(
            (lambda node, name=name: node["annotations"].update({name: 1}), f"would replace {name}")
            for name in ("transform", "columns_", "__class__", "_state")
        ),
        *(
            (lambda node, name=name: node.update(estimator=name), "names the class")
            for name in ("read", "BaseEstimator", "pathlib.Path", "Diagnostics", "preprocessing")
        ),
    ],
)
def test_a_damaged_state_is_refused_at_load(damage, message, path):
    TopColumns(2).fit(rows()).save(path)
    with pytest.raises(ValueError, match=f"model.fdm is damaged.*{message}"):
        fd.load(edited(path, lambda document: damage(document["model"])))


@pytest.mark.parametrize("document", [None, 3, [], {}, {"steps": []}, {"model": "@"}, {"@": "pickle"}])
def test_other_archives_are_no_models(document, path):
    write_archive(path, document)
    with pytest.raises(ValueError, match="damaged"):
        fd.load(path)


@pytest.mark.parametrize("name", ["KMeans", "NMF", "PLSA", "LSI", "PCA"])
def test_arrays_of_an_old_file_must_fit_each_other(name, path):
    path.write_bytes((FOLDER / f"{name}.fdm").read_bytes())
    entry = "cluster_centers_" if name == "KMeans" else "components_"
    edited(path, lambda old: old["state"].update({entry: old["state"][entry][:, :-1]}))
    with pytest.raises(ValueError, match="damaged"):
        fd.load(path)


def test_none_in_an_old_file_is_the_seed_that_it_meant(path):
    path.write_bytes((FOLDER / "LinearAutoencoder.fdm").read_bytes())
    assert fd.load(edited(path, lambda old: old["parameters"].update(random_state=None))).random_state == 0


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["007", None, "é"], name="id"),
        pd.Index([1, "1", (2, 3)]),
        pd.Index([3, 2**63, 1], dtype="uint64"),
        pd.Index([1, None, 3], dtype="Int64"),
        pd.RangeIndex(2, 8, 2),
        pd.CategoricalIndex(["b", "a", "b"], ordered=True),
        pd.DatetimeIndex(["2020-01-01", "2020-07-01", None]),
        pd.DatetimeIndex(["2020-01-01", "2020-07-01", None], tz="Europe/Paris"),
        pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["x", None]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_pandas_objects_keep_their_types(index, path):
    frame = pd.DataFrame({"a": [0.5, np.nan, 2], 7: ["x", "y", "z"], "c": pd.Categorical([1, 1, 2])}, index)
    back = carried((index, frame, frame["a"]), path)
    pd.testing.assert_index_equal(back[0], index, exact=True)
    pd.testing.assert_frame_equal(back[1], frame)
    pd.testing.assert_series_equal(back[2], frame["a"])


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_matrix, sp.coo_array])
def test_sparse_matrices_keep_their_stored_zeros(kind, path):
    back = carried(kind(([0.0, 2.0], ([0, 1], [2, 0])), shape=(2, 3)), path)
    assert (type(back), back.nnz, back.toarray().tolist()) == (kind, 2, [[0, 0, 0], [2, 0, 0]])


def test_dtypes_and_sets(path):
    plain = [np.dtype("float32"), np.float32, frozenset({"a", 1}), {1: (None, np.inf)}]
    assert carried(plain, path) == plain


KEYS = st.sampled_from(["@", "$sparse", "$array", "$set", "object", 1, None])
TREES = st.recursive(KEYS, lambda it: st.lists(it) | st.tuples(it) | st.dictionaries(KEYS, it), max_leaves=10)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TREES)
def test_no_plain_value_is_mistaken_for_another_kind(path, value):
    assert carried(value, path) == value


def test_sparse_indices_and_stated_lengths_are_checked(path):
    matrix = sp.csr_array(np.eye(2))
    matrix.indices[0] = 9
    for value in matrix, pd.RangeIndex(10**12):
        with pytest.raises(ValueError, match="damaged"):
            carried(value, path)


def test_a_fresh_process_opens_a_file(path):
    fd.PCA(2).fit(rows()).save(path)
    script = "import sys, fewdims; print(fewdims.load(sys.argv[1]).diagnostics_.route)"
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "direct\n"
