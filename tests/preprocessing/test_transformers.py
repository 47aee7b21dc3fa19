import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import fewdims as fd
from fewdims import preprocessing as pre
from fewdims.matrix import as_matrix, memory_limit
from fewdims.matrix.devices import to_host

COUNTS = np.random.default_rng(0).poisson(np.linspace(0.3, 6, 14), (60, 14))
POSITIVE = COUNTS + np.random.default_rng(1).random(COUNTS.shape) + 0.1


def normalised(X):
    totals = X.sum(axis=1, keepdims=True)
    return np.log1p(X / totals * np.median(totals))


def most_variable(X):
    return X[:, np.sort(np.argsort(-X.var(axis=0))[:5])]


CASES = {
    "log": (pre.LogTransform, POSITIVE, np.log),
    "log of counts": (pre.LogTransform, COUNTS, np.log1p),
    "counts": (pre.CountNormalizer, COUNTS, normalised),
    "clr": (pre.CenteredLogRatio, POSITIVE, lambda X: np.log(X / scipy.stats.gmean(X, axis=1)[:, None])),
    "snv": (pre.StandardNormalVariate, POSITIVE, lambda X: scipy.stats.zscore(X, axis=1, ddof=1)),
    "derivative": (pre.Derivative, POSITIVE, lambda X: savgol_filter(X, 11, 2, 1)),
    "curvature": (
        lambda: pre.Derivative(2, window=7, degree=4),
        POSITIVE,
        lambda X: savgol_filter(X, 7, 4, 2),
    ),
    "diff": (pre.Difference, COUNTS.astype(np.uint8), lambda X: np.diff(X.astype(float), axis=0)),
    "returns": (pre.Returns, POSITIVE, lambda X: pd.DataFrame(X).pct_change()[1:]),
    "top": (lambda: pre.TopColumns(5), COUNTS, most_variable),
    "scale": (pre.Scaler, POSITIVE, lambda X: scipy.stats.zscore(X, ddof=1)),
}


@pytest.mark.parametrize("name", CASES)
def test_each_step_is_its_formula_and_comes_back_from_a_file(name, tmp_path):
    make, X, formula = CASES[name]
    before = X.copy()
    make().fit(X).save(tmp_path / "step.fdm")
    assert_allclose(fd.load(tmp_path / "step.fdm").transform(X), formula(X), atol=1e-12)
    assert make().fit_transform(X.astype(np.float32)).dtype == np.float32
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize("name", ["log of counts", "counts", "diff", "top"])
def test_sparse_stays_sparse(name):
    make, X, formula = CASES[name]
    result = make().fit_transform(sp.csr_array(X))
    assert_allclose(result.toarray(), formula(X), atol=1e-12)


@pytest.mark.parametrize("name", ["clr", "snv", "derivative", "returns"])
def test_sparse_is_never_filled(name):
    with pytest.raises(ValueError, match="sparse"):
        CASES[name][0]().fit(sp.csr_array(COUNTS))


@pytest.mark.parametrize("name", CASES)
def test_a_stream_stays_a_stream(name, tmp_path):
    make, X, formula = CASES[name]
    for number, part in enumerate(np.split(X, [1, 25])):
        np.save(tmp_path / f"part{number}.npy", part)
    with memory_limit(10**6):
        result = make().fit_transform(fd.scan(tmp_path / "part*.npy"))
    assert not as_matrix(result).traits.resident
    assert_allclose(result.collect(), formula(X), atol=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_a_dask_array_stays_one(name):
    array = pytest.importorskip("dask.array")
    make, X, formula = CASES[name]
    result = make().fit_transform(array.from_array(X, chunks=(25, -1)))
    assert_allclose(result.compute(), formula(X), atol=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_rows_on_a_device_stay_there(name):
    xp = pytest.importorskip("array_api_strict")
    make, X, formula = CASES[name]
    device = xp.Device("device1")
    result = make().fit_transform(xp.asarray(X, device=device))
    assert result.device == device
    assert_allclose(to_host(result), formula(X), atol=1e-12)


@pytest.mark.parametrize("name", [name for name in CASES if name not in ("diff", "returns", "top")])
def test_a_missing_value_stays_missing_and_spoils_no_other(name):
    make, X, _ = CASES[name]
    X = X.astype(float)
    X[3, 4] = X[7] = np.nan
    np.testing.assert_array_equal(np.isnan(make().fit_transform(X)), np.isnan(X))


@given(st.floats(1e-3, 1e3), st.floats(-100, 100))
def test_what_each_step_is_blind_to(gain, offset):
    def same(step, changed):
        assert_allclose(step.fit(POSITIVE).transform(changed), step.transform(POSITIVE), atol=1e-7)

    same(pre.StandardNormalVariate(), POSITIVE * gain + offset)
    same(pre.CenteredLogRatio(), POSITIVE * gain)
    same(pre.CountNormalizer(), POSITIVE * gain)
    same(pre.Derivative(), POSITIVE + offset)


def test_zeros_among_proportions_do_not_flatten_the_logarithm():
    assert_allclose(pre.LogTransform().fit_transform([[0, 1e-4, 9e-4]]), np.log([[1, 2, 10]]))


def test_constant_and_empty_rows():
    assert not pre.StandardNormalVariate().fit_transform(np.full((2, 7), 0.1)).any()
    assert not pre.CountNormalizer().fit_transform([[0, 0], [1, 2]])[0].any()


def test_bad_values_are_placed():
    frame = pd.DataFrame({"a": [1.0, 2, 3], "b": [4.0, 5, -1]})
    for step in pre.LogTransform(), pre.CountNormalizer(), pre.Returns():
        with pytest.raises(ValueError, match="row 2, column 'b'"):
            step.fit(frame)
    with pytest.raises(ValueError, match="hold 0, first at row 2, column 'b'"):
        pre.LogTransform().fit(frame.abs()).transform(frame.clip(0))
    with pytest.raises(ValueError, match="two rows"):
        pre.Difference().fit(frame).transform(frame[:1])


def test_names_pass_through_a_pipeline():
    frame = pd.DataFrame(COUNTS, columns=list("abcdefghijklmn"))
    steps = make_pipeline(pre.LogTransform(), pre.TopColumns(3)).set_output(transform="pandas")
    kept = np.log1p(frame).var().nlargest(3).index.sort_values()
    pd.testing.assert_frame_equal(steps.fit_transform(frame), np.log1p(frame)[kept])


@pytest.mark.parametrize(
    "step", [pre.Scaler(), pre.TopColumns(2), pre.CountNormalizer(), pre.StandardNormalVariate()], ids=repr
)
def test_scikit_learns_checks(step):
    check_estimator(step, on_skip=None)


@pytest.mark.parametrize(
    "step", [pre.LogTransform(), pre.CountNormalizer(), pre.CenteredLogRatio()], ids=repr
)
def test_logarithms_refuse_infinity_and_a_refused_fit_changes_nothing(step):
    expected = step.fit_transform(POSITIVE)
    with pytest.raises(ValueError, match="infinity, first at row 0, column 0"):
        step.transform(POSITIVE * np.inf)
    with pytest.raises(ValueError, match="Negative"):
        step.fit(COUNTS - 1)
    assert_allclose(step.transform(POSITIVE), expected)


def test_a_change_keeps_the_label_of_the_later_row():
    frame = pd.DataFrame(POSITIVE, pd.date_range("2020", periods=60), list("abcdefghijklmn"))
    steps = make_pipeline(pre.LogTransform(), pre.Difference()).set_output(transform="pandas")
    pd.testing.assert_frame_equal(steps.fit_transform(frame), np.log(frame).diff()[1:])
    pd.testing.assert_frame_equal(pre.Returns().fit(frame).transform(frame), frame.pct_change()[1:])
