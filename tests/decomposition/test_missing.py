import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.datasets import load_wine

import fewdims as fd
from fewdims.decomposition.missing.backend import choose_backend
from fewdims.decomposition.missing.model import LatentModel

pytestmark = pytest.mark.filterwarnings("ignore:.*fitted on complete data")

COUNTS = [3, 0.9, None, "auto", "cv", "mle"]


def planted(shape=(200, 12), k=3, noise=0.3, missing=0.2, seed=0):
    random = np.random.default_rng(seed)
    truth = random.normal(size=(shape[0], k)) @ random.normal(size=(k, shape[1])) + 10
    truth += noise * random.normal(size=shape)
    return np.where(random.random(shape) < missing, np.nan, truth), truth


def error_against_means(filled, X, truth):
    holes = np.isnan(X)
    return np.linalg.norm((filled - truth)[holes]) / np.linalg.norm((np.nanmean(X, axis=0) - truth)[holes])


def log_likelihoods(X, mean, covariance):
    seen, found = ~np.isnan(X), np.empty(len(X))
    for pattern in np.unique(seen, axis=0):
        rows = (seen == pattern).all(axis=1)
        block, gaps = covariance[np.ix_(pattern, pattern)], (X - mean)[np.ix_(rows, pattern)]
        distances = np.sum(gaps * np.linalg.solve(block, gaps.T).T, axis=1)
        found[rows] = -(distances + np.linalg.slogdet(2 * np.pi * block)[1]) / 2
    return found


@pytest.mark.parametrize("missing", [0.03, 0.15])
def test_the_fit_is_the_maximum_of_the_likelihood(missing):
    X, _ = planted((80, 4), k=1, noise=0.5, missing=missing)

    def covariance(point):
        return np.outer(point[4:8], point[4:8]) + np.exp(point[8]) * np.eye(4)

    start = [10] * 4 + [1, 0, 0, 0, 0]
    best = minimize(lambda point: -log_likelihoods(X, point[:4], covariance(point)).sum(), start).x
    model = fd.PCA(1).fit(X)
    assert_allclose(model.mean_, best[:4], atol=1e-4)
    assert_allclose(model.get_covariance() * 79 / 80, covariance(best), atol=1e-4)
    assert (model.n_missing_, model.diagnostics_.route) == (np.isnan(X).sum(), "em")


@pytest.mark.parametrize("k", [2, None])
@pytest.mark.parametrize("scale", [False, True])
def test_new_rows_follow_the_conditional_normal(k, scale):
    X, truth = planted((30, 6))
    model = fd.PCA(k, scale=scale, whiten=True).fit(truth)
    unit = 1 if model.scale_ is None else model.scale_
    misfit = ((truth - model.inverse_transform(model.transform(truth))) / unit).var(axis=0, ddof=1)
    extra_noise = np.maximum(misfit - model.noise_variance_, 0) * unit**2
    covariance, expected = model.get_covariance() + np.diag(extra_noise), X.copy()
    for row, seen in zip(expected, ~np.isnan(X), strict=True):
        pull = np.linalg.solve(covariance[np.ix_(seen, seen)], (row - model.mean_)[seen])
        row[~seen] = (model.mean_ + covariance[:, seen] @ pull)[~seen]
    assert_allclose(model.impute(X), expected)
    assert_allclose(model.transform(X), model.transform(expected))
    assert_allclose(model.score_samples(X), log_likelihoods(X, model.mean_, model.get_covariance()))


@pytest.mark.parametrize("k", [1, 2, 3])
def test_mixed_units_beat_mean_filling_without_scaling(k):
    truth = load_wine().data
    X = np.where(np.random.default_rng(1).random(truth.shape) < 0.15, np.nan, truth)
    by_means = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    assert np.linalg.norm(fd.PCA(k).fit(X).impute(X) - truth) < np.linalg.norm(by_means - truth)


@pytest.mark.parametrize("k", COUNTS)
@pytest.mark.parametrize("scale", [False, True])
def test_every_count_beats_mean_filling(k, scale):
    X, truth = planted()
    X.flags.writeable = False
    model = fd.PCA(k, scale=scale, whiten=True)
    scores, filled = model.fit_transform(X), model.impute(X)
    # Scaling makes the noise uneven, and further components of an even-noise model then do help.
    most = 11 if scale and k in ("cv", "mle") else 3
    assert model.n_components_ in ([12] if k is None else range(3, most + 1))
    assert error_against_means(filled, X, truth) < 0.35
    assert_array_equal(filled[~np.isnan(X)], X[~np.isnan(X)])
    assert_array_equal(scores, model.transform(X))
    assert_allclose(model.components_ @ model.components_.T, np.eye(model.n_components_), atol=1e-10)
    complete = fd.PCA(3, scale=scale).fit(truth)
    assert_allclose(model.explained_variance_ratio_[:3], complete.explained_variance_ratio_, atol=0.02)


@pytest.mark.parametrize("k", [3, "auto", "cv", None])
def test_wide_data(k):
    X, truth = planted((30, 200))
    model = fd.PCA(k).fit(X)
    assert model.n_components_ == (30 if k is None else 3)
    assert error_against_means(model.impute(X), X, truth) < 0.35


def test_data_without_noise_is_completed_exactly():
    X, truth = planted(noise=0)
    assert_allclose(fd.PCA(3).fit(X).impute(X), truth, atol=1e-6)
    assert fd.PCA("auto").fit(X).n_components_ == fd.PCA("mle").fit(truth).n_components_ == 3


def test_a_missing_block_is_no_component():
    _, X = planted((300, 30))
    X[:150, :10] = np.nan
    assert fd.PCA("auto").fit(X * np.logspace(-3, 3, 30)).n_components_ == 3


def test_a_nearly_empty_column_is_not_filled_wildly():
    X, truth = planted(k=6, noise=1)
    X[7:, 0], X[:7, 0] = np.nan, truth[:7, 0]
    assert error_against_means(fd.PCA(6).fit(X).impute(X)[:, :1], X[:, :1], truth[:, :1]) < 1


@pytest.mark.parametrize("scale", [False, True])
def test_weights_count_as_repeated_rows(scale):
    X, weights = planted()[0], np.arange(200) % 3
    weighted = fd.PCA(3, scale=scale).fit(X, sample_weight=weights)
    repeated = fd.PCA(3, scale=scale).fit(np.repeat(X, weights, axis=0))
    for name in ("components_", "mean_", "explained_variance_", "n_samples_"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-6, err_msg=name)


@pytest.mark.parametrize(("factor", "shift"), [(1e160, 0), (1e-170, 0), (1, 1.7e9)])
def test_units_and_offsets_do_not_matter(factor, shift):
    X, _ = planted()
    moved = X * factor + shift
    assert_allclose(fd.PCA(3).fit_transform(moved) / factor, fd.PCA(3).fit_transform(X), atol=1e-5)


def test_empty_rows_constant_columns_labels_and_dtype():
    X, _ = planted()
    frame = pd.DataFrame(X, index=range(1, 201), dtype="float32").add_prefix("c").assign(same=np.float32(0.1))
    frame.loc[:9, "same"] = frame.loc[1] = np.nan
    model = fd.PCA(3, scale=True, rotation="varimax").fit(frame)
    scores, filled, found = model.transform(frame), model.impute(frame), model.interpret(frame)
    assert (scores.dtype, model.n_samples_) == (np.float32, 199)
    for values in (scores, model.inverse_transform(scores), found.row_cos2.to_numpy()):
        assert np.isnan(values[0]).all()
        assert np.isfinite(values[1:]).all()
    assert not model.components_[:, -1].any()
    assert (filled["same"] == np.float32(0.1)).all()
    assert_allclose(filled.loc[1], model.mean_)
    assert np.isfinite(model.score(frame))
    expected = frame.drop(columns="same").corrwith(pd.Series(scores[:, 0], frame.index))
    assert_allclose(found.correlations["RC1"][:-1], expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(
    st.integers(2, 12), st.integers(1, 6), st.sampled_from(COUNTS[1:5]), st.booleans(), st.integers(0, 999)
)
def test_any_small_table_gets_a_finite_answer(n_rows, n_columns, k, scale, seed):
    X, truth = (part.round() for part in planted((n_rows, n_columns), k=1, missing=0.4, seed=seed))
    X[0], X[1, 0] = truth[0], truth[1, 0]
    model = fd.PCA(k, scale=scale).fit(X)
    assert np.isfinite(model.impute(X)).all()
    assert model.n_components_ == len(model.explained_variance_) >= 1
    assert model.explained_variance_ratio_.sum() < 1 + 1e-9


def test_gaps_are_filled_by_the_latest_fit():
    def results(model):
        return np.column_stack([model.impute(rows), model.transform(rows), model.score_samples(rows)])

    first, second = np.random.default_rng(0).normal(size=(2, 40, 6))
    rows, model = np.where(np.eye(6), np.nan, 1.0), fd.PCA(2).partial_fit(first)
    results(model)
    assert_allclose(results(model.partial_fit(second)), results(fd.PCA(2).fit(np.vstack([first, second]))))
    assert_array_equal(results(model.fit(second)), results(fd.PCA(2).fit(second)))
    assert_array_equal(results(pickle.loads(pickle.dumps(model))), results(model))


@pytest.mark.parametrize("method", ["impute", "transform", "score_samples"])
@pytest.mark.parametrize("n_rows", [20, 20_000])
@pytest.mark.parametrize("column", [2, 4])
def test_infinity_among_gaps_raises(method, n_rows, column):
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    X[::2, 0], X[:, 4] = np.nan, 1
    model, X[-1, column] = fd.PCA(2).fit(X[:20]), np.inf
    with pytest.raises(ValueError, match=f"infinity, first at row {n_rows - 1}, column {column}"):
        getattr(model, method)(X)


def test_held_out_cells_choose_the_rank_of_complete_data():
    found = fd.PCA("cv").fit(planted((300, 40), k=9)[1]).rank_
    assert str(found) == "9 components lower the cross-validation error."
    assert found.errors[9] == pytest.approx(0.3, rel=0.3)
    assert not fd.PCA("cv").fit(planted(k=0)[1]).rank_.above_noise


@pytest.mark.parametrize(("k", "shape"), [(0, (3, 2)), (1, (16, 1)), (6, (150, 9)), (19, (70, 35))])
@pytest.mark.parametrize("noise", [0.3, 1e-5])
def test_the_posterior_matches_lapack(k, shape, noise, either_side):
    random = np.random.default_rng(0)
    model, weights = LatentModel(random.normal(size=(shape[1], k + 1)), noise), random.random(shape[0])
    # From complete rows to empty ones.
    seen = random.random(shape) > random.uniform(-0.3, 1.1, (shape[0], 1))
    rows, gaps = seen * (truth := random.normal(size=shape)), seen * (truth - model.coefficients[:, -1])
    precisions = (model.loadings.T * seen[:, None]) @ model.loadings / noise + np.eye(k)
    covariances, along = np.linalg.inv(precisions), gaps @ model.loadings / noise
    means = np.column_stack([np.linalg.solve(precisions, along[..., None])[..., 0], np.ones(len(rows))])
    misfits = (
        np.vecdot(gaps, gaps) / noise - np.vecdot(along, means[:, :-1]) + np.linalg.slogdet(precisions)[1]
    )
    moments = means[:, None] * means[..., None] + np.pad(covariances, [(0, 0), (0, 1), (0, 1)])
    packed = moments[:, *np.tril_indices(k + 1)] * weights[:, None]
    expected = (
        means,
        misfits,
        misfits @ weights,
        packed.sum(axis=0),
        seen.T @ packed,
        rows.T * weights @ means,
    )
    backend = choose_backend(*shape)
    posterior = backend.posterior(model)
    found = *posterior.means(rows), *posterior.statistics(rows, weights)
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-13 / noise, atol=1e-12 / noise * np.abs(theirs).max())
    squares = moments + np.eye(k + 1)
    solved = backend.solve(squares[:, *np.tril_indices(k + 1)], means)
    assert_allclose(solved, np.linalg.solve(squares, means[..., None])[..., 0], atol=1e-9)


def test_blocks_and_threads_give_the_answer_of_one_block():
    X, _ = planted()
    whole, tiled = fd.PCA(3).fit(X), fd.PCA(3).fit(np.tile(X, (250, 1)))
    assert_allclose(tiled.components_, whole.components_, atol=1e-6)


def test_refusals_name_the_cause():
    X, truth = planted()
    model = fd.PCA(2).fit(truth)
    for refuse in (fd.TruncatedSVD().fit, fd.svd, fd.PCA(2).partial_fit):
        with pytest.raises(ValueError, match="NaN, first at row"):
            refuse(X)
    for refuse in (model.fit, model.transform, model.impute, model.score):
        with pytest.raises(ValueError, match="infinity"):
            refuse(np.vstack([X, np.full(12, np.inf)]))
        with pytest.raises(ValueError, match=r"sparse.*NaN"):
            refuse(sp.csr_array(X))
    with pytest.raises(ValueError, match="'blank' is missing"):
        model.fit(pd.DataFrame(X).assign(blank=np.nan))
    with pytest.raises(ValueError, match="from the first batch"):
        fd.PCA().fit(X).partial_fit(truth)
    with pytest.raises(ValueError, match="all the rows at once"):
        fd.PCA("cv").partial_fit(truth)
    assert model.n_missing_ == 0
