"""Every route keeps the promise, on every kind of spectrum, shape and storage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import fewdims as fd
from fewdims.linalg import problem
from fewdims.linalg.basis import KrylovBasis
from fewdims.matrix import as_matrix
from tests.reference import assert_promise, centred, noise, with_spectrum

pytestmark = pytest.mark.usefixtures("serial_blas")

SPECTRA = {
    "slow": lambda n: np.arange(1, n + 1) ** -0.5,
    "flat": lambda n: np.linspace(1, 0.9, n),
    "steep": lambda n: 10.0 ** -np.minimum(np.arange(n) * 0.8, 15),
    "cliff": lambda n: np.r_[1e7, np.linspace(2, 1, n - 1)],
    "low rank": lambda n: np.r_[3.0, 2, 1, np.zeros(n - 3)],
    "many ties": lambda n: np.r_[np.full(11, 10.0), np.linspace(9, 1, n - 11)],
    "near ties": lambda n: np.r_[10 + 1e-9 * np.arange(7), np.linspace(9, 1, n - 7)],
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("route", ["gram", "lanczos"])
@pytest.mark.parametrize("shape", [(400, 150), (150, 400)])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_promise_on_each_spectrum(spectrum, shape, route, dtype):
    X = with_spectrum(*shape, SPECTRA[spectrum](150)).astype(dtype)
    for data in X, sparse.csr_array(X):
        model = fd.TruncatedSVD(18, algorithm=route).fit(data)
        assert model.diagnostics_.route == route
        assert_promise(X, model.singular_values_, model.components_)
        pca = fd.PCA(18, svd_solver=route).fit(data)
        assert_promise(centred(X), pca.singular_values_, pca.components_)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("route", ["gram", "lanczos"])
@pytest.mark.parametrize("spectrum", ["slow", "steep", "cliff", "low rank"])
def test_promise_over_several_blocks(spectrum, route, dtype, either_side):
    X = (with_spectrum(3001, 203, SPECTRA[spectrum](203)) + 0.5).astype(dtype)
    pca = fd.PCA(13, svd_solver=route).fit(X)
    assert_promise(centred(X), pca.singular_values_, pca.components_)
    model = fd.TruncatedSVD(13, algorithm=route).fit(X)
    assert_promise(X, model.singular_values_, model.components_)


@pytest.mark.parametrize("route", ["direct", "gram", "lanczos"])
@pytest.mark.parametrize("shape", [(300, 90), (90, 300)])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_weights_and_scale_equal_repeated_standardised_rows(route, shape, storage):
    random = np.random.default_rng(3)
    X = noise(*shape) * (random.random(shape) < 0.3) * random.uniform(0.01, 100, shape[1])
    X[:, 1], X[:, 2] = 0.1, 1e9 + noise(shape[0], 1)[:, 0]
    weights = random.integers(0, 4, shape[0])
    pca = fd.PCA(5, scale=True, svd_solver=route).fit(storage(X), sample_weight=weights)
    assert_promise(centred(np.repeat(X, weights, axis=0), scale=True), pca.singular_values_, pca.components_)
    assert np.abs(pca.components_[:, 1]).max() < 1e-9


@pytest.mark.parametrize("shape", [(3000, 200), (100, 6000)])
def test_bytes_are_summed_exactly(shape, either_side):
    X = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    pca = fd.PCA(10).fit(X)
    assert "exactly in integers" in pca.diagnostics_.reason
    assert_promise(centred(X), pca.singular_values_, pca.components_)


@pytest.mark.parametrize(("dtype", "junk"), [(float, 1e30), (float, 1e300), (float, np.nan), ("f4", 1e12)])
@pytest.mark.parametrize("route", ["direct", "gram", "lanczos"])
@pytest.mark.parametrize("shape", [(300, 90), (90, 300)])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_rows_of_weight_zero_are_as_if_absent(dtype, junk, route, shape, storage):
    X, weights = (noise(*shape) + 50).astype(dtype), np.arange(shape[0]) % 3
    X[weights == 0] = junk
    found = fd.linalg.decompose(
        as_matrix(storage(X)), 4, centre=True, weights=1.0 * weights, route=route
    ).top(4)
    assert_promise(centred(np.repeat(X, weights, axis=0)), found.values.astype(dtype), found.axes)


def test_weights_that_would_overflow_are_refused():
    with pytest.raises(ValueError, match=r"1e\+290 at row 0.*at most 1e\+30"):
        fd.PCA(2).fit(noise(50, 4), sample_weight=np.full(50, 1e290))
    for dtype in np.float64, np.float32:
        X = (noise(3000, 80) * 1e9).astype(dtype)
        heavy = fd.PCA(2).fit(X, sample_weight=np.full(3000, 1e30))
        np.testing.assert_allclose(heavy.components_, fd.PCA(2).fit(X).components_, atol=1e-3)


def test_tall_data_takes_one_pass_or_two_if_ill_conditioned():
    assert fd.PCA().fit(noise(2000, 30)).diagnostics_.passes == 1
    X = with_spectrum(2000, 30, np.logspace(0, -13, 30))
    pca = fd.PCA().fit(X)
    assert (pca.diagnostics_.passes, "ill-conditioned" in pca.diagnostics_.reason) == (2, True)
    assert_promise(centred(X), pca.singular_values_, pca.components_)


@pytest.mark.parametrize("route", ["direct", "gram", "lanczos"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_reported_residual_is_not_flattering(route, dtype):
    X = with_spectrum(3000, 200, SPECTRA["slow"](200)).astype(dtype)
    model = fd.TruncatedSVD(10, algorithm=route).fit(X)
    A, V, squares = (
        X.astype(float),
        model.components_.T.astype(float),
        model.singular_values_.astype(float) ** 2,
    )
    actual = np.linalg.norm(A.T @ (A @ V) - V * squares, axis=0).max() / squares[0]
    assert actual <= model.diagnostics_.residual + 2 * np.finfo(dtype).eps
    assert model.diagnostics_.residual <= (1e-9 if dtype is np.float64 else 1e-5)


def test_a_few_null_components_of_many_come_from_lanczos():
    X = noise(900, 5) @ noise(5, 500, seed=1)
    pca = fd.PCA(8).fit(X)
    assert (pca.diagnostics_.route, "locked" in pca.diagnostics_.reason) == ("lanczos", True)
    assert_promise(centred(X), pca.singular_values_, pca.components_)


@pytest.mark.parametrize(
    ("fall", "whole", "route"), [(0.4, False, "lanczos"), (0.0, False, "gram"), (0.4, True, "gram")]
)
def test_a_sample_settles_a_close_choice(fall, whole, route, compiled):
    X = noise(8000, 700) * np.arange(1, 701) ** -fall
    X = np.rint(100 * X) if whole else X
    pca = fd.PCA(2).fit(X)
    assert pca.diagnostics_.route == fd.linalg.plan(X, 2).route == route
    np.testing.assert_allclose(pca.explained_variance_, np.linalg.eigvalsh(np.cov(X.T))[:-3:-1], rtol=1e-9)


@pytest.mark.parametrize("fall", [0.0, 0.5])
def test_a_drifting_basis_saves_projections_and_costs_no_accuracy(fall, monkeypatch):
    X, starts, project_out = noise(700, 600) * np.arange(1, 601) ** -fall, [], KrylovBasis._project_out
    monkeypatch.setattr(
        KrylovBasis, "_project_out", lambda self, start: starts.append(start) or project_out(self, start)
    )
    found = fd.TruncatedSVD(12, algorithm="lanczos").fit(X)
    assert starts.count(0) < 0.85 * found.diagnostics_.passes
    assert_promise(X, found.singular_values_, found.components_)
    np.testing.assert_allclose(found.components_ @ found.components_.T, np.eye(12), atol=1e-14)


@given(n_columns=st.sampled_from([3, 20, 60]), decades=st.floats(0, 13), spread=st.floats(0, 6))
def test_batches_keep_the_promise_at_any_conditioning(n_columns, decades, spread):
    X = with_spectrum(450, n_columns, np.logspace(0, -decades, n_columns)) * np.logspace(0, spread, n_columns)
    pca = fd.PCA()
    for batch in np.split(X, 3):
        pca.partial_fit(batch)
    assert_promise(centred(X), pca.singular_values_, pca.components_)


def test_tol_trades_passes_for_accuracy():
    X = sparse.random_array((3000, 2000), density=0.005, rng=0)
    loose, usual, tight = (fd.svd(X, 5, tol=tol).diagnostics for tol in (1e-3, None, 1e-13))
    assert loose.passes < usual.passes < tight.passes
    assert (loose.residual < 1e-3, usual.residual < 1e-9, tight.residual < 1e-13) == (True, True, True)


def test_slow_lanczos_hands_over_to_the_gram_matrix(monkeypatch):
    monkeypatch.setattr("fewdims.linalg.planner._steps", lambda k: 1)
    monkeypatch.setattr("fewdims.linalg.planner._gram_cost", lambda *_: 0)
    X = noise(600, 400)
    model = fd.TruncatedSVD(3, algorithm="lanczos").fit(X)
    assert (model.diagnostics_.route, "took over" in model.diagnostics_.reason) == ("gram", True)
    assert_promise(X, model.singular_values_, model.components_)


def test_stopping_short_warns_with_the_figure(monkeypatch):
    monkeypatch.setattr(problem, "MAX_STEPS", 5)
    X = sparse.random_array((20_000, 20_000), density=1e-4, rng=0)
    with pytest.warns(ConvergenceWarning, match=r"residual of \d\.\de-0\d"):
        assert fd.svd(X, 3).diagnostics.residual > 1e-9


@given(
    n_rows=st.integers(2, 160),
    n_columns=st.integers(1, 160),
    share=st.floats(0, 1),
    decades=st.floats(0, 16),
    mean=st.sampled_from([0, 1, 1e6]),
    route=st.sampled_from(["auto", "gram", "lanczos"]),
    storage=st.sampled_from([np.asarray, np.asfortranarray, sparse.coo_array]),
    dtype=st.sampled_from([np.float64, np.float32]),
)
def test_promise_holds_for_any_matrix(n_rows, n_columns, share, decades, mean, route, storage, dtype):
    size = min(n_rows, n_columns)
    X = (with_spectrum(n_rows, n_columns, np.logspace(0, -decades, size)) + mean).astype(dtype)
    pca = fd.PCA(max(1, round(share**2 * size)), svd_solver=route).fit(storage(X))
    assert_promise(centred(X), pca.singular_values_, pca.components_)
