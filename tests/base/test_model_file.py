import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

import fewdims as fd
from fewdims.base import Projector
from fewdims.base.model_file import Decoder, encode
from fewdims.io import read_archive, write_archive
from tests.models import rows


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fdm"


def carried(value, path):
    model = fd.PCA(2).fit(rows())
    model.extra_ = value
    model.save(path)
    return fd.load(path).extra_


def test_names_recipe_output_kind_and_batches_carry_over(path):
    frame = pd.DataFrame(rows(30), columns=list("abcde"), dtype="float32")
    model = fd.PCA(2).set_output(transform="pandas").partial_fit(frame[:20])
    model.recipe_ = {"columns": list("abcde"), "reading": {"sep": ";"}, "@": 1}
    model.save(path)
    loaded = fd.load(path)
    assert loaded.recipe_ == model.recipe_
    pd.testing.assert_frame_equal(*(m.partial_fit(frame[20:]).transform(frame) for m in (loaded, model)))
    with pytest.raises(ValueError, match="feature names"):
        loaded.transform(frame[list("edcba")])
    assert not hasattr(loaded.fit(frame), "recipe_")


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


def test_nested_estimators_records_and_dtypes(path):
    inner = fd.TruncatedSVD(2).fit(rows())
    plain = [np.dtype("float32"), np.float32, frozenset({"a", 1}), {1: (None, np.inf)}]
    fitted, unfitted, projector, back = carried([inner, fd.PCA(0.5), Projector(np.eye(2)), plain], path)
    np.testing.assert_array_equal(fitted.transform(rows()), inner.transform(rows()))
    assert (unfitted.n_components, projector.weights.tolist(), back) == (0.5, [[1, 0], [0, 1]], plain)


KEYS = st.sampled_from(["@", "parts", "$array", "object", "dict", 1, None])


@given(
    st.recursive(
        KEYS, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(KEYS, inner), max_leaves=10
    )
)
def test_no_plain_value_is_mistaken_for_an_object(value):
    assert Decoder().decode(encode(value, "value")) == value


def test_a_generator_is_saved_as_a_seed(path):
    fd.PCA(2, random_state=np.random.default_rng(1)).fit(rows()).save(path)
    assert isinstance(fd.load(path).random_state, int)


def test_what_cannot_be_saved_is_named_and_nothing_is_written(path):
    @dataclass(frozen=True)
    class Foreign:
        pass

    class Mine(fd.PCA):
        pass

    for value in (print, Foreign()):
        with pytest.raises(TypeError, match=r"PCA\.extra_"):
            carried([value], path)
    with pytest.raises(TypeError, match="Mine"):
        Mine().fit(rows()).save(path)
    with pytest.raises(NotFittedError):
        fd.PCA().save(path)
    assert not list(path.parent.iterdir())


def set_state(name, value, outline):
    return lambda d: (d["state"].update({name: value}), d["schema"].update({name: outline}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d["state"].pop("mean_"), "PCA lacks mean_"),
        (lambda d: d["state"].update(mean_=np.zeros(4)), r"PCA.mean_ is f\[4\], and should be f\[5\]"),
        (lambda d: d["state"].update(mean_=None), "mean_ is none"),
        (lambda d: d["state"]["diagnostics_"]["state"].pop("route"), "Diagnostics lacks route"),
        (lambda d: d.pop("state"), "lacks 'state'"),
        (lambda d: d.update(state={}, schema={}), "no fitted estimator"),
        (lambda d: d["parameters"].update(novelty=1), "novelty"),
        (lambda d: d.update({"@": "pickle"}), "unknown kind"),
        (set_state("transform", 1, "number"), "method transform"),
        *(
            (lambda d, name=name: d.update({"class": name}), "names the class")
            for name in ("read", "BaseEstimator", "pathlib.Path", "Diagnostics")
        ),
    ],
)
def test_damaged_state_is_refused_at_load(damage, message, path):
    fd.PCA(2).fit(rows()).save(path)
    document = read_archive(path)
    damage(document)
    write_archive(path, document)
    with pytest.raises(ValueError, match=f"model.fdm is damaged.*{message}"):
        fd.load(path)


def test_sparse_indices_are_checked(path):
    carried(sp.csr_array(np.eye(2)), path)
    document = read_archive(path)
    document["state"]["extra_"]["parts"][3][0] = 9
    write_archive(path, document)
    with pytest.raises(ValueError, match="damaged"):
        fd.load(path)


def test_a_fresh_process_finds_the_records(path):
    fd.PCA(2).fit(rows()).save(path)
    script = "import sys, fewdims; print(fewdims.load(sys.argv[1]).diagnostics_.route)"
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "direct\n"
