"""The Gram matrix in 16 bits keeps the promise, or hands over."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewdims as fd
from fewdims.linalg import problem
from fewdims.linalg.forecast import Forecast
from fewdims.linalg.planner import gains_by_rounding
from fewdims.linalg.promise import Promise
from fewdims.matrix import as_matrix
from fewdims.matrix.rounded import rounded_moments
from tests.reference import assert_promise, centred, dense, noise

pytestmark = pytest.mark.usefixtures("serial_blas", "compiled")
N_ROWS, N_COLUMNS, K = 6001, 101, 9


def falling(power=0.7, shape=(N_ROWS, N_COLUMNS)):
    axes = np.linalg.qr(noise(shape[1], shape[1], seed=1))[0]
    return noise(*shape) * np.arange(1, shape[1] + 1) ** -power @ axes


def with_outlier():
    X = falling()
    X[77] *= 1e5
    return X


def with_odd_columns():
    X = falling() + 1e3
    X[:, 0], X[:, 1], X[:, 2] = 0.1, 50 * X[:, 1], np.arange(N_ROWS) > 5990
    return X


DATA = {
    "falling": falling,
    "steep": lambda: falling(4.0),
    "flat": lambda: falling(0.0),
    "heavy tails": lambda: falling() * np.random.default_rng(2).standard_t(2, (N_ROWS, 1)),
    "outlier": with_outlier,
    "odd columns": with_odd_columns,
    "repeated rows": lambda: np.tile(falling()[:40], (150, 1)),
    "two levels": lambda: 0.37 * (falling() > 0.1),
    "low rank": lambda: noise(N_ROWS, 4) @ noise(4, N_COLUMNS),
    "sorted": lambda: np.sort(falling(), axis=0) + 0.01 * noise(N_ROWS, N_COLUMNS, seed=3),
    "column-major": lambda: np.asfortranarray(falling()),
}


@pytest.fixture
def rounding(monkeypatch):
    """These inputs are too small for the planner to choose it."""
    monkeypatch.setattr(problem, "gains_by_rounding", lambda *_: True)


@pytest.mark.usefixtures("rounding")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", DATA)
def test_promise_and_reported_residual_hold(name, dtype):
    X = DATA[name]().astype(dtype)
    fits = [
        (fd.PCA(K), centred(X)),
        (fd.PCA(K, scale=True), centred(X, scale=True)),
        (fd.TruncatedSVD(K), dense(X)),
    ]
    for model, A in fits:
        model.fit(X)
        assert "16 bits" in model.diagnostics_.reason
        assert_promise(A, model.singular_values_, model.components_)
        V, squares = dense(model.components_).T, dense(model.singular_values_) ** 2
        residual = np.linalg.norm(A.T @ (A @ V) - V * squares, axis=0).max() / squares[0]
        assert residual <= model.diagnostics_.residual + 4 * np.finfo(dtype).eps


@pytest.mark.usefixtures("rounding")
@pytest.mark.parametrize(
    ("name", "dtype", "passes", "remark"),
    [
        ("falling", np.float32, 1, "summed in 16 bits"),
        ("falling", np.float64, 2, "a second pass corrected it"),
        ("flat", np.float32, 2, "a second pass corrected it"),
        ("low rank", np.float64, 4, "summed again"),
    ],
)
def test_only_what_the_check_needs_is_run(name, dtype, passes, remark):
    found = fd.PCA(K).fit(np.tile(DATA[name]().astype(dtype), (3, 1))).diagnostics_
    assert remark in found.reason
    assert found.passes == passes


@pytest.mark.usefixtures("rounding")
def test_means_variances_and_constant_columns_stay_exact():
    X = with_odd_columns()
    pca = fd.PCA(K).fit(X)
    np.testing.assert_allclose(pca.mean_, X.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(pca.column_variance_, centred(X).var(axis=0, ddof=1), rtol=1e-12)
    assert not pca.components_[:, 0].any()


@pytest.mark.usefixtures("rounding")
@pytest.mark.parametrize(("dtype", "unit"), [(np.float64, 1e200), (np.float32, 1e30), (np.float32, 1e-30)])
def test_extreme_magnitudes_and_infinity(dtype, unit):
    X = (falling() * unit).astype(dtype)
    pca = fd.PCA(K).fit(X)
    assert_promise(centred(dense(X) / unit), pca.singular_values_ / dtype(unit), pca.components_)
    X[4000, 3] = np.inf
    with pytest.raises(ValueError, match="row 4000"):
        fd.PCA(K).fit(X)


@settings(max_examples=25)
@given(st.integers(1, 700), st.integers(1, 60), st.sampled_from("fd"), st.integers(0, 3))
def test_rounding_stays_within_its_steps(n_rows, n_columns, dtype, tail):
    """A sum that overflowed 32 bits would break this bound."""
    X = (noise(n_rows, n_columns, seed=n_rows) ** (2 * tail + 1)).astype(dtype)
    found, A = rounded_moments(as_matrix(X), seed=0), centred(X)
    norms, moves = np.linalg.norm(A, axis=0), np.sqrt(n_rows) * found.step
    bound = np.outer(norms + moves, norms + moves) - np.outer(norms, norms)
    assert (np.abs(found.rounded.scatter - A.T @ A) <= bound).all()


def test_rounding_has_no_bias_on_repeated_values():
    X = np.tile(noise(2, 30), (10_000, 1))
    found = rounded_moments(as_matrix(X), seed=0)
    standard_error = found.step / 2 / np.sqrt(len(X))
    assert (np.abs(found.rounded.mean - X.mean(axis=0)) < 5 * standard_error).all()


def test_planner_rounds_large_floats_unless_they_are_noise_or_integers(tmp_path):
    def rounds(X, k=10):
        matrix = as_matrix(X)
        return gains_by_rounding(matrix, k, Forecast(matrix, Promise.of(matrix.dtype)))

    X = falling(shape=(24_000, 512)).astype(np.float32)
    np.save(tmp_path / "rows.npy", X)
    assert rounds(X)
    assert not rounds(X, k=500)
    assert not rounds(X[:2000])
    assert not rounds(np.rint(100 * X))
    assert not rounds(np.random.default_rng(0).standard_normal(X.shape, np.float32))
    scanned, held = (
        fd.PCA(40).fit(fd.scan(tmp_path / "rows.npy")),
        fd.PCA(40, svd_solver="gram", tol=1e-10).fit(X),
    )
    assert "16 bits" in scanned.diagnostics_.reason
    np.testing.assert_allclose(scanned.singular_values_, held.singular_values_, rtol=1e-5)
