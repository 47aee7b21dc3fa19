"""Factor analysis as a journal wants it, against R's psych and against planted questionnaires."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import fewdims as fd
from fewdims.decomposition.factor.correlations import from_rows
from fewdims.decomposition.factor.parallel import ObservedSpectrum
from fewdims.matrix import as_matrix
from tests.reference import assert_follows_scikit_learn, noise

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning", "ignore:Heywood")


def latent_items(n_rows, n_factors=3, n_items=4, loading=0.7, correlation=0.3, seed=0):
    root = np.linalg.cholesky((1 - correlation) * np.eye(n_factors) + correlation)
    common = np.repeat(noise(n_rows, n_factors, seed + 1000) @ root.T, n_items, axis=1)
    return loading * common + np.sqrt(1 - loading**2) * noise(*common.shape, seed)


def likert(latent, cuts=(-1, 0, 0.6, 1.5)):
    return np.digitize(latent, cuts) + 1.0


def with_missing(X, fraction):
    return np.where(np.random.default_rng(0).random(X.shape) < fraction, np.nan, X)


def polychoric(X):
    return from_rows(as_matrix(X), None, polychoric=True, allow_root=False).values


@pytest.fixture(scope="module")
def psych(data):
    return json.loads((data / "tables/expected.json").read_text())


@pytest.fixture(scope="module")
def bfi(data):
    return pd.read_csv(data / "tables/bfi.csv").loc[:, "A1":"O5"]


def assert_matches_psych(model, expected):
    indices = model.fit_indices_
    assert_allclose(model.uniquenesses_, expected["uniquenesses"], atol=1e-4)
    assert_allclose([indices.rmsea, *indices.rmsea_interval], expected["rmsea"], atol=1e-6)
    found = model.chi_square_.statistic, model.dof_, indices.tli, indices.rmsr, indices.bic
    assert_allclose(
        found, [expected[name] for name in ("chi_square", "dof", "tli", "rmsr", "bic")], atol=1e-5
    )


def test_bfi_by_maximum_likelihood(bfi, psych):
    model = fd.FactorAnalysis(5, rotation="varimax").fit(bfi.dropna())
    assert_matches_psych(model, psych["bfi"]["ml"])
    assert model.alpha_[0] == pytest.approx(psych["bfi"]["alpha_N1_to_N5"])
    # From psych 2.5.6: fa(...)$CFI, and omega(N1:N5, 1)$omega.tot.
    assert (model.fit_indices_.cfi, model.omega_[0]) == pytest.approx((0.9268418, 0.8222441), abs=1e-6)


@pytest.mark.parametrize(("method", "key"), [("minres", "minres"), ("principal", "principal_axis")])
def test_bfi_by_least_squares(bfi, psych, method, key):
    model = fd.FactorAnalysis(5, method=method, rotation="oblimin").fit(bfi.dropna())
    assert_allclose(model.uniquenesses_, psych["bfi"][f"{key}_uniquenesses"], atol=1e-5)
    # From psych 2.5.6: fa(fm = "minres"), for the test, item A1 and the first person.
    assert model.chi_square_.statistic == pytest.approx(1538.521, abs=1e-3)
    assert_allclose(model.loadings_[0], [0.2036, -0.1788, 0.0660, -0.4350, -0.0509], atol=1e-4)
    assert_allclose(model.structure_[0], [0.1724, 0.0017, -0.0286, -0.3821, -0.0935], atol=1e-4)
    assert_allclose(model.transform(bfi[:1]), [[-0.2224, -0.1278, -1.3268, -0.8553, -1.6092]], atol=1e-3)


def test_bfi_with_its_missing_values(bfi, psych):
    model = fd.FactorAnalysis(5).fit(bfi)
    assert_allclose(model.uniquenesses_, psych["bfi"]["pairwise_ml_uniquenesses_all_rows"], atol=1e-5)
    assert np.isfinite(model.transform(bfi)).all()
    assert model.n_samples_ == 2800


def test_bfi_polychoric(bfi, psych):
    assert_allclose(polychoric(bfi.dropna())[0], psych["bfi"]["polychoric_with_A1"], atol=1e-4)


def test_thurstones_correlations(data, psych):
    correlations = pd.read_csv(data / "tables/thurstone.csv", index_col=0)
    assert_matches_psych(
        fd.FactorAnalysis("auto").fit_covariance(correlations, 213), psych["thurstone"]["ml"]
    )


def test_four_scales(data):
    assert fd.FactorAnalysis("auto").fit(pd.read_csv(data / "cases/four_scales.csv")).n_components_ == 4


@pytest.mark.parametrize(("n_rows", "n_factors", "n_items"), [(150, 4, 4), (300, 1, 10), (1000, 5, 6)])
def test_parallel_analysis_finds_the_planted_factors(n_rows, n_factors, n_items):
    for seed in range(5):
        model = fd.FactorAnalysis("auto").fit(likert(latent_items(n_rows, n_factors, n_items, seed=seed)))
        assert model.n_components_ == model.parallel_analysis_.n_factors == n_factors


@pytest.mark.parametrize("shape", [(400, 220), (100, 400)])
def test_the_thresholds_of_many_columns_are_those_of_random_rows(shape):
    spectra = [np.linalg.eigvalsh(np.corrcoef(noise(*shape, seed).T))[::-1] for seed in range(10)]
    spectrum = np.quantile(spectra, 0.95, axis=0)
    analysis = ObservedSpectrum(spectrum, False, *shape, seed=0).analysis
    assert_allclose(analysis.thresholds[:50], spectrum[:50], rtol=0.06)
    assert fd.FactorAnalysis("auto").fit(latent_items(shape[0], 4, shape[1] // 4)).n_components_ == 4


@pytest.mark.parametrize("correlation", ["pearson", "polychoric"])
def test_missing_values_and_coarse_answers_add_no_factor(correlation):
    X = with_missing(likert(latent_items(1000), cuts=(0.5,)), 0.3)
    model = fd.FactorAnalysis("auto", correlation=correlation).fit(X)
    assert model.n_components_ == 3
    assert model.n_samples_ == pytest.approx(490, abs=20)


@pytest.mark.parametrize("correlation", [-0.95, -0.3, 0, 0.6])
def test_a_polychoric_correlation_maximises_the_likelihood(correlation):
    latent = noise(300, 2) @ np.linalg.cholesky([[1, correlation], [correlation, 1]]).T
    X = np.column_stack([likert(latent[:, 0]), likert(latent[:, 1], (-0.5, 0.8))])
    table = pd.crosstab(*X.T).to_numpy()
    cuts = [np.r_[-8, stats.norm.ppf(table.sum(axis=axis).cumsum()[:-1] / 300), 8] for axis in (1, 0)]

    def deviance(rho):
        grid = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(
            np.dstack(np.meshgrid(*cuts, indexing="ij"))
        )
        return -np.sum(table * np.log(np.maximum(np.diff(np.diff(grid, axis=0), axis=1), 1e-300)))

    best = optimize.minimize_scalar(deviance, bounds=(-0.99, 0.99)).x
    assert polychoric(X)[0, 1] == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, lambda X: X.astype(np.int8)])
def test_polychoric_loadings_are_not_attenuated(storage):
    X = likert(latent_items(5000, 1, 6), cuts=(0.8,)) - 1
    assert_allclose(fd.FactorAnalysis(1, correlation="polychoric").fit(storage(X)).loadings_, 0.7, atol=0.05)
    assert fd.FactorAnalysis(1).fit(X).loadings_.max() < 0.6


@pytest.mark.filterwarnings("ignore:.*smoothed")
def test_copies_of_an_item_correlate_all_but_perfectly():
    item = likert(noise(200, 1))
    assert_allclose(polychoric(np.hstack([item, item, -item]))[0], [1, 1, -1], atol=0.005)


def test_continuous_columns_are_not_ordinal():
    X = pd.DataFrame(likert(latent_items(50))).assign(age=np.arange(50))
    with pytest.raises(ValueError, match="column 'age' has over 12"):
        fd.FactorAnalysis(1, correlation="polychoric").fit(X)


@pytest.mark.parametrize("method", ["ml", "minres"])
def test_incomplete_rows_are_scored_on_what_they_have(method):
    X = with_missing(latent_items(500) * np.arange(1, 13) + 5, 0.05)
    X[0] = np.nan
    model = fd.FactorAnalysis(3, method=method, rotation="promax").fit(X)
    covariance, scores, densities = model.get_covariance(), model.transform(X), model.score_samples(X)
    assert np.isnan([*scores[0], densities[0]]).all()
    assert_allclose(model.eigenvalues_, np.linalg.eigvalsh(pd.DataFrame(X).corr())[::-1])
    for row, score, density in zip(X[1:30], scores[1:], densities[1:], strict=False):
        seen = ~np.isnan(row)
        among, centred = covariance[np.ix_(seen, seen)], (row - model.mean_)[seen]
        completed = model.mean_ + covariance[:, seen] @ np.linalg.solve(among, centred)
        assert_allclose(score, model.transform([completed])[0])
        assert density == pytest.approx(stats.multivariate_normal(cov=among).logpdf(centred))


@pytest.mark.filterwarnings("ignore:.*smoothed")
def test_items_that_nobody_answered_together():
    X = latent_items(3000, 1, 8)
    X[:1500, 0] = X[1500:, 1] = np.nan
    assert_allclose(fd.FactorAnalysis(1).fit(X).loadings_, 0.7, atol=0.05)


def test_impossible_pairwise_correlations_are_smoothed():
    column, X = noise(30, 1)[:, 0], np.full((90, 3), np.nan)
    X[:30, 0] = X[:30, 1] = X[30:60, 1] = X[30:60, 2] = X[60:, 0] = column
    X[60:, 2] = -column
    with pytest.warns(UserWarning, match="smoothed"):
        assert fd.FactorAnalysis(1).fit(X).eigenvalues_.min() > 0


def test_alpha_is_that_of_the_keyed_sum():
    X = likert(latent_items(400, 1, 5)) * [1, -1, 2, 1, -1]
    keyed = np.abs(X)
    expected = 5 / 4 * (1 - keyed.var(axis=0).sum() / keyed.sum(axis=1).var())
    assert fd.FactorAnalysis(1).fit(X).alpha_ == pytest.approx([expected])


def test_a_printed_model_is_a_labelled_table():
    X = pd.DataFrame(latent_items(2000, 2, 3), columns=list("abcxyz"))[list("axbycz")]
    lines = str(fd.FactorAnalysis(2, rotation="oblimin").fit(X)).splitlines()
    assert lines[1].split() == ["F1", "F2", "communality", "uniqueness"]
    assert {line[0] for line in lines[2:5]} in ({*"abc"}, {*"xyz"})
    assert {len(line.split()) for line in lines[2:8]} == {4}
    assert lines[-1].startswith("RMSEA")


def test_least_squares_follows_scikit_learn():
    assert_follows_scikit_learn(fd.FactorAnalysis(1, method="minres"))


def test_every_result_comes_back_from_a_file(tmp_path):
    X = with_missing(likert(latent_items(300)), 0.02)
    model = fd.FactorAnalysis("auto", correlation="polychoric", rotation="oblimin").fit(X)
    model.save(tmp_path / "m.fdm")
    loaded = fd.load(tmp_path / "m.fdm")
    assert (str(loaded), loaded.fit_indices_) == (str(model), model.fit_indices_)
    assert_allclose(loaded.parallel_analysis_.thresholds, model.parallel_analysis_.thresholds)
    assert_allclose(loaded.transform(X), model.transform(X))
