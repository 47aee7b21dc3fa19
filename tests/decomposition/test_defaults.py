"""Defaults that must be right on dirty or unusual input."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.datasets import load_wine

import fewdims as fd
from fewdims.decomposition.rotation import rotate
from tests.reference import noise

WINE = load_wine(as_frame=True).data


def varimax_criterion(loadings):
    return np.sum(np.var(loadings**2 / np.sum(loadings**2, axis=1, keepdims=True), axis=0))


def test_a_mostly_missing_column_does_not_run_away(data):
    X = pd.read_csv(data / "untidy/AirQualityUCI.csv", sep=";", decimal=",").iloc[:9357, 2:15]
    X = X.replace(-200, np.nan)
    model = fd.PCA("auto").fit(X)
    assert model.explained_variance_[0] == pytest.approx(415_000, rel=0.05)
    assert model.impute(X)["NMHC(GT)"].min() > -1500
    assert np.abs(fd.PCA(7, scale=True).fit(X).loadings_).max() <= 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(st.integers(0, 12), st.integers(3, 90), st.integers(1, 6), st.booleans(), st.integers(0, 99))
def test_variances_never_exceed_what_the_observed_cells_support(column, n_observed, k, scale, seed):
    X = WINE.to_numpy() * 10.0 ** np.random.default_rng(seed).integers(-2, 3, 13)
    X[n_observed:, column] = np.nan  # The rows are sorted by cultivar, so those observed are unlike the rest.
    squares = np.sum(fd.PCA(k, scale=scale).fit(X).loadings_ ** 2, axis=1)
    assert (squares <= (1 if scale else 1.1 * np.nanvar(X, axis=0, ddof=1)) * (1 + 1e-6)).all()


def test_a_precise_extrapolation_stands():
    truth = noise(400, 1) * np.ones(6) + noise(400, 6, 1) / 50
    X = truth.copy()
    X[truth[:, 1] > 0, 0] = np.nan
    assert_allclose(fd.PCA(1).fit(X).impute(X), truth, atol=0.15)


def test_kernels_give_the_portable_fit(compiled, monkeypatch):
    X = WINE.mask(noise(*WINE.shape) > 1).astype(np.float32)
    found = fd.PCA(3, scale=True).fit(X).impute(X)
    monkeypatch.setenv("FEWDIMS_KERNELS", "portable")
    assert_allclose(found, fd.PCA(3, scale=True).fit(X).impute(X), rtol=1e-5)


@pytest.mark.parametrize("seed", [0, 1])
def test_cross_validation_keeps_few_components_of_a_questionnaire(data, seed):
    X = pd.read_csv(data / "tables/bfi.csv").loc[:, "A1":"O5"]
    assert 5 <= fd.PCA("cv", random_state=seed).fit(X).n_components_ <= 8


def test_varimax_passes_a_local_optimum(data):
    model = fd.PCA(6, scale=True, rotation="varimax").fit(np.load(data / "cases/varimax_local.npy"))
    assert varimax_criterion(model.loadings_) == pytest.approx(0.4425, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_varimax_does_not_depend_on_the_start(seed):
    loadings = noise(15, 5, seed)
    turned = loadings @ np.linalg.qr(noise(5, 5, 100))[0]
    assert_allclose(rotate(turned, "varimax").loadings, rotate(loadings, "varimax").loadings, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Heywood")
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        *((kind, "fit") for kind in (fd.PCA, fd.TruncatedSVD, fd.FactorAnalysis, fd.LinearAutoencoder)),
        *((kind, "partial_fit") for kind in (fd.PCA, fd.TruncatedSVD)),
    ],
)
def test_no_training_row_can_be_rebuilt_from_a_file(kind, method, tmp_path):
    X = noise(20, 300)
    getattr(kind(2), method)(X).save(tmp_path / "m.fdm")
    buffers = []
    pickle.dumps(fd.load(tmp_path / "m.fdm"), protocol=5, buffer_callback=buffers.append)
    arrays = [np.asarray(buffer, np.float64) for buffer in buffers]
    vectors = np.vstack(
        [(a if a.shape[-1] == 300 else a.T).reshape(-1, 300) for a in arrays if 300 in a.shape]
    )
    nearest = vectors.T @ np.linalg.lstsq(vectors.T, X.T)[0]
    assert (np.linalg.norm(nearest - X.T, axis=0) > 0.5 * np.linalg.norm(X, axis=1)).all()


def test_batches_continue_from_a_file(tmp_path):
    fd.PCA(2).partial_fit(WINE[:90]).save(tmp_path / "m.fdm")
    continued = fd.load(tmp_path / "m.fdm").partial_fit(WINE[90:])
    assert_allclose(continued.components_, fd.PCA(2).fit(WINE).components_, atol=1e-10)


@pytest.mark.parametrize("kind", [fd.PCA, fd.TruncatedSVD])
def test_batches_from_several_threads_lose_no_row(kind):
    X, model = noise(6400, 20) * np.arange(1, 21), kind(2)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda batch: model.partial_fit(batch), np.split(X, 64)))
    assert model.n_samples_ == 6400
    assert_allclose(model.components_, kind(2).fit(X).components_, atol=1e-9)


@pytest.mark.parametrize("kind", [fd.PCA, fd.FactorAnalysis])
@pytest.mark.parametrize("method", ["transform", "score_samples"])
def test_nan_warns_only_if_the_fit_had_none(kind, method):
    incomplete = WINE.mask(noise(*WINE.shape) > 2)
    with pytest.warns(UserWarning, match="fitted on complete data"):
        assert np.isfinite(getattr(kind(2).fit(WINE), method)(incomplete)).all()
    with warnings.catch_warnings(action="error"):
        getattr(kind(2).fit(incomplete), method)(incomplete)


@pytest.mark.parametrize("factor", [1e170, 1e-170])
@pytest.mark.parametrize(
    "model", [fd.PCA(3), fd.PCA(3, scale=True), fd.PCA(), fd.FactorAnalysis(3)], ids=repr
)
@pytest.mark.parametrize("X", [WINE, WINE.mask(noise(*WINE.shape) > 2)], ids=["complete", "incomplete"])
def test_the_likelihood_survives_extreme_units(X, model, factor):
    expected = model.fit(X).score_samples(X) - X.notna().sum(axis=1) * np.log(factor)
    assert_allclose(model.fit(X * factor).score_samples(X * factor), expected, atol=0.01)


@pytest.mark.parametrize("with_missing", [False, True])
def test_a_robust_fit_is_that_of_the_clean_rows(with_missing, tmp_path):
    X = noise(300, 2) @ noise(2, 10, 1) + noise(300, 10, 2) / 10
    X[:20] += 50 * noise(20, 10, 3)
    X[3, 4] = 1e300
    if with_missing:
        X[30::7, 1] = np.nan
    model = fd.PCA(2, robust=True)
    scores = model.fit_transform(X)
    assert_array_equal(model.outliers_, range(20))
    assert_allclose(scores[20:], fd.PCA(2).fit_transform(X[20:]), atol=1e-4)
    model.save(tmp_path / "m.fdm")
    assert_array_equal(fd.load(tmp_path / "m.fdm").outliers_, range(20))


@pytest.mark.parametrize("scale", [False, True])
def test_a_labelled_covariance_matrix_is_recognised(scale):
    model, expected = (fd.PCA(3, scale=scale).fit(X) for X in (WINE.cov(), WINE))
    assert_allclose(model.explained_variance_, expected.explained_variance_)
    assert_allclose(model.transform(WINE - WINE.mean()), expected.transform(WINE), atol=1e-7)
    factors, expected = (fd.FactorAnalysis(3).fit(X) for X in (WINE.cov(), WINE))
    assert_allclose(factors.loadings_, expected.loadings_, atol=1e-6)
    assert factors.chi_square_ is None


def test_known_answers_for_a_correlation_matrix():
    correlations = np.kron([[0.49, 0.147], [0.147, 0.49]], np.ones((3, 3))) + 0.51 * np.eye(6)
    ratios = fd.PCA("auto").fit_covariance(correlations).explained_variance_ratio_
    assert_allclose(ratios, [0.4035, 0.2565])
    assert_allclose(fd.FactorAnalysis("auto").fit_covariance(correlations).uniquenesses_, 0.51, atol=1e-6)


def test_other_square_matrices():
    with pytest.warns(UserWarning, match="fit_covariance"):
        fd.PCA(2).fit(WINE.corr().to_numpy())
    with pytest.raises(ValueError, match="distance matrix"):
        fd.PCA(2).fit(1 - WINE.corr().round(12))
    with pytest.raises(ValueError, match="no samples"):
        fd.PCA(2).fit_transform(WINE.corr())
    with pytest.raises(ValueError, match="no samples"):
        fd.PCA(2).fit(WINE.corr(), sample_weight=np.arange(13))
    for matrix, fault in (
        (WINE, "square"),
        (np.triu(np.ones((3, 3))), "symmetric"),
        (3 - 2 * np.eye(3), "negative"),
    ):
        with pytest.raises(ValueError, match=fault):
            fd.PCA().fit_covariance(matrix)


@pytest.mark.parametrize("name", ["PCA", "TruncatedSVD", "FactorAnalysis"])
def test_takes_every_parameter_of_scikit_learn(name):
    parameters = getattr(decomposition, name)(2).get_params()
    assert getattr(fd, name)(**parameters).fit_transform(WINE).shape == (178, 2)
