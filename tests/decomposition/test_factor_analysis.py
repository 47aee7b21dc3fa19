import json
import tracemalloc

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.decomposition import FactorAnalysis as Peer
from sklearn.exceptions import ConvergenceWarning

from fewdims import FactorAnalysis
from fewdims.decomposition import HeywoodWarning
from tests.reference import assert_follows_scikit_learn, noise

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning", "ignore:Heywood")


def planted(n_rows, n_columns, k=2, seed=0):
    return noise(n_rows, k, seed + 1) @ noise(k, n_columns, seed + 2) + noise(n_rows, n_columns, seed)


def assert_same_columns(ours, theirs, atol):
    """Up to the order and the signs of the factors."""
    cosines = ours.T @ (theirs := np.array(theirs)) / np.linalg.norm(ours, axis=0)[:, None]
    match = np.abs(cosines).argmax(axis=0)
    assert_allclose(ours[:, match] * np.sign(cosines[match, range(len(match))]), theirs, atol=atol)


def test_follows_scikit_learn():
    assert_follows_scikit_learn(FactorAnalysis())


@pytest.mark.parametrize("rotation", ["varimax", "promax"])
def test_matches_r(data, rotation):
    X = pd.read_csv(data / "tables/holzinger-swineford.csv").loc[:, "x1":]
    r = json.loads((data / "tables/expected.json").read_text())["holzinger_swineford"]
    model = FactorAnalysis("auto", rotation=rotation).fit(X)
    assert_allclose(model.uniquenesses_, r["uniquenesses"], atol=1e-5)
    # R stops its varimax once the criterion changes by 1e-5, which leaves loadings about 1e-3 short.
    assert_same_columns(model.loadings_, r[f"{rotation}_loadings"], atol=2e-3)
    assert (model.chi_square_.statistic, model.chi_square_.dof) == pytest.approx((r["chi_square"], r["dof"]))
    assert (model.kmo_, model.bartlett_.statistic) == pytest.approx((r["kmo"], r["bartlett_chi_square"]))
    assert not len(model.heywood_)


@pytest.mark.parametrize("shape", [(300, 8), (40, 300)])
@pytest.mark.parametrize("convert", [np.asarray, csr_array, array_api_strict.asarray])
def test_matches_scikit_learn_run_to_convergence(shape, convert):
    X = planted(*shape)
    ours, peer = FactorAnalysis(2).fit(convert(X)), Peer(2, tol=1e-11, svd_method="lapack").fit(X)
    assert_allclose(ours.noise_variance_, peer.noise_variance_, rtol=1e-4)
    assert_same_columns(ours.components_.T, peer.components_.T, atol=1e-4)
    assert_same_columns(ours.transform(X), peer.transform(X), atol=1e-4)
    assert_allclose(ours.get_precision(), peer.get_precision(), atol=1e-4)
    assert ours.loglike_[-1] == pytest.approx(peer.loglike_[-1], abs=1e-6)


@pytest.mark.parametrize("rotation", [None, "varimax", "quartimax", "promax", "oblimin"])
def test_a_rotation_is_the_same_model(rotation):
    X = load_wine().data
    model = FactorAnalysis(3, rotation=rotation).fit(X)
    pattern, related = model.components_.T, model.factor_correlations_
    covariance = pattern @ related @ pattern.T + np.diag(model.noise_variance_)
    assert_allclose(model.get_covariance(), covariance, rtol=1e-7)
    assert_allclose(covariance.diagonal(), X.var(axis=0), rtol=1e-6)
    assert_allclose(model.score_samples(X), multivariate_normal(model.mean_, covariance).logpdf(X))
    expected = (X - model.mean_) @ np.linalg.solve(covariance, pattern @ related)
    assert_allclose(model.transform(X), expected, atol=1e-8)
    assert_allclose(model.communalities_ + model.uniquenesses_, 1, atol=1e-6)
    assert model.explained_variance_ratio_.sum() == pytest.approx(model.communalities_.mean())


@given(st.integers(5, 60), st.integers(1, 9), st.integers(0, 9), st.integers(0, 99))
def test_no_uniqueness_could_do_better(n_rows, n_columns, k, seed):
    X = planted(n_rows, n_columns, seed=seed)
    model = FactorAnalysis(k, min_uniqueness=0.005).fit(X)
    precision = model.get_precision()
    slope = np.diag(precision - precision @ np.atleast_2d(np.cov(X.T, bias=True)) @ precision)
    slope = slope * model.noise_variance_
    assert np.abs(np.where(model.uniquenesses_ < 0.00501, np.minimum(slope, 0), slope)).max() < 1e-5
    assert model.score(X) * n_rows == pytest.approx(model.loglike_[-1])


@pytest.mark.parametrize("k", [2, 9], ids=["EM alone", "then L-BFGS"])
def test_many_columns_reach_a_peak_too(k):
    X = planted(400, 150)
    X[:, 0] = X[:, 1] + X[:, 0] / (1 if k == 2 else 20)
    model = FactorAnalysis(k).fit(X)
    assert_allclose(model.get_covariance().diagonal(), X.var(axis=0), rtol=1e-5)
    assert model.score(X) >= Peer(k, svd_method="lapack", tol=10).fit(X).score(X)
    assert (np.diff(model.loglike_) > -1e-6).all()


def test_sampling_adequacy_sets_correlations_against_partial_ones():
    X = planted(100, 5)

    def partial(i, j):
        others = np.column_stack([np.delete(X, [i, j], axis=1), np.ones(100)])
        return np.corrcoef((X[:, [i, j]] - others @ np.linalg.lstsq(others, X[:, [i, j]])[0]).T)[0, 1]

    plain = np.sum(np.corrcoef(X.T) ** 2, axis=0) - 1
    partials = [sum(partial(i, j) ** 2 for j in range(5) if j != i) for i in range(5)]
    assert_allclose(FactorAnalysis(2).fit(X).column_kmo_, plain / (plain + partials))


def test_auto_leaves_out_trifling_factors():
    X = (noise(300, 3) * [1, 1, 0.01]) @ noise(3, 30, 1) + noise(300, 30, 2) / 1000
    assert FactorAnalysis("auto").fit(X).n_components_ == 2


def test_further_starts_find_a_higher_peak():
    X = load_breast_cancer().data
    lower = FactorAnalysis(3, noise_variance_init=X.var(axis=0) / 10).fit(X)
    assert FactorAnalysis(3).fit(X).score(X) > lower.score(X) + 0.5


@pytest.mark.parametrize("power", [-170, -3, 0, 3, 170])
def test_the_factor_is_the_near_copies_in_any_units(power):
    X = noise(500, 3)
    X = np.column_stack([X[:, 0], X[:, 0] + X[:, 1] / 100, 3 * X[:, 2] * 10.0**power])
    assert_allclose(FactorAnalysis(1).fit(X).communalities_, [1, 1, 0], atol=0.01)


def test_heywood_cases_are_named_and_held_at_the_floor():
    X = load_iris(as_frame=True).data
    with pytest.warns(HeywoodWarning, match="petal length"):
        model = FactorAnalysis(1, min_uniqueness=0.005).fit(X)
    assert model.heywood_.tolist() == FactorAnalysis(1).fit(X).heywood_.tolist() == ["petal length (cm)"]
    assert model.uniquenesses_[2] == pytest.approx(0.005)


@pytest.mark.parametrize("shape", [(200, 6), (30, 300)])
@pytest.mark.parametrize("convert", [np.asarray, csr_array])
def test_constant_columns_are_left_out(shape, convert):
    X = planted(*shape)
    more = convert(np.column_stack([np.full(len(X), 0.1), X, np.zeros(len(X))]))
    model, plain = FactorAnalysis(2).fit(more), FactorAnalysis(2).fit(X)
    assert model.constant_.tolist() == [0, shape[1] + 1]
    assert not model.components_[:, model.constant_].any()
    assert_allclose(model.transform(more), plain.transform(X), atol=1e-5)
    assert_allclose(model.score_samples(more), plain.score_samples(X), atol=1e-4)
    assert model.kmo_ == pytest.approx(plain.kmo_)


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize(("shift", "dtype"), [(1e4, np.float32), (1.7e9, np.float64)])
def test_large_means(convert, shift, dtype):
    far = (planted(2000, 6) + shift).astype(dtype)
    near = far.astype(np.float64) - shift
    scores = FactorAnalysis(2).fit_transform(convert(far))
    assert scores.dtype == dtype
    assert_allclose(scores, FactorAnalysis(2).fit_transform(near), atol=1e-4)


def test_a_wide_table_of_mostly_constant_columns():
    X = planted(15, 40)
    model = FactorAnalysis(2).fit(np.pad(X, [(0, 0), (0, 300)]))
    assert_allclose(model.uniquenesses_[:40], FactorAnalysis(2).fit(X).uniquenesses_, atol=1e-5)


def test_singular_correlations_are_fitted_but_not_tested():
    X = planted(100, 6)
    model = FactorAnalysis(2).fit(np.column_stack([X, X[:, 0]]))
    assert {0, 6} <= set(model.heywood_)
    assert model.kmo_ is model.bartlett_ is model.chi_square_ is None


def test_more_factors_than_the_data_has_can_be_rotated():
    model = FactorAnalysis(rotation="promax").fit(X := load_iris().data)
    assert_allclose(model.get_covariance(), np.cov(X.T, bias=True), atol=1e-5)


def test_wide_data_never_forms_the_correlations():
    X = planted(20, 4000)
    tracemalloc.start()
    FactorAnalysis(2).fit(X).score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2


def test_warns_if_it_stops_short():
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        FactorAnalysis(2, max_iter=2).fit(load_wine().data)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, np.ones((5, 3)), "Every column is constant"),
        ({}, [[1, 2], [3, np.inf]], "row 1, column 1"),
        ({"rotation": "best"}, noise(5, 3), "oblimin"),
        ({"noise_variance_init": [1]}, noise(5, 3), "each of the 3"),
    ],
)
def test_a_refused_fit_changes_nothing(options, X, message):
    model = FactorAnalysis(2).fit(rows := planted(50, 6))
    before = model.transform(rows)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X)
    assert_array_equal(model.transform(rows), before)
