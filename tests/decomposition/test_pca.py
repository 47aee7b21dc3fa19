import json

import array_api_strict
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.optimize import minimize
from sklearn import decomposition
from sklearn.datasets import load_digits, load_wine

import fewdims as fd
from tests.reference import assert_follows_scikit_learn, assert_promise, centred, noise, with_spectrum

WINE = load_wine().data


def test_follows_scikit_learn():
    assert_follows_scikit_learn(
        fd.PCA(), "all components of repeated rows are more, and null axes are arbitrary"
    )
    assert_follows_scikit_learn(fd.PCA(2, scale=True, whiten=True))


@pytest.mark.parametrize("k", [3, 0.999, "mle", None])
@pytest.mark.parametrize("whiten", [False, True])
def test_agrees_with_scikit_learn(k, whiten):
    ours, theirs = (
        fd.PCA(k, whiten=whiten).fit(WINE),
        decomposition.PCA(k, whiten=whiten, svd_solver="full").fit(WINE),
    )
    for name in [
        "components",
        "explained_variance",
        "explained_variance_ratio",
        "singular_values",
        "mean",
        "noise_variance",
    ]:
        assert_allclose(getattr(ours, f"{name}_"), getattr(theirs, f"{name}_"), rtol=1e-8, atol=1e-11)
    scores = ours.transform(WINE)
    assert_allclose(scores, theirs.transform(WINE), atol=1e-8)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-8)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize("rank", [1, 4, 11])
def test_mle_agrees_with_scikit_learn_on_a_planted_rank(rank):
    X = with_spectrum(300, 20, np.linspace(40, 20, rank), seed=rank) + noise(300, 20)
    assert fd.PCA("mle").fit(X).n_components_ == decomposition.PCA("mle").fit(X).n_components_


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_mle_keeps_an_exact_rank_whole(dtype):
    X = noise(300, 3) @ noise(3, 5, seed=1)
    assert fd.PCA("mle").fit(X.astype(dtype)).n_components_ == 3


def test_mle_passes_over_a_constant_column():
    X = with_spectrum(300, 20, [40, 30]) + noise(300, 20)
    assert fd.PCA("mle").fit(np.column_stack([X, np.full(300, 0.1)])).n_components_ == 2


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_no_components_is_a_model_of_noise_alone(method):
    pca = getattr(fd.PCA(0), method)(WINE)
    even = stats.norm(WINE.mean(axis=0), np.sqrt(WINE.var(axis=0, ddof=1).mean()))
    assert_allclose(pca.score_samples(WINE), even.logpdf(WINE).sum(axis=1))
    assert pca.transform(WINE).shape == (len(WINE), 0)
    assert_allclose(pca.inverse_transform(pca.transform(WINE[:1])), [WINE.mean(axis=0)])
    assert_allclose(pca.impute(np.full((1, 13), np.nan)), [WINE.mean(axis=0)])
    with pytest.raises(ValueError, match="no components to interpret"):
        pca.interpret(WINE)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("k", [3, None])
def test_likelihood_is_that_of_the_model_covariance(k, scale):
    X = noise(100, 6) @ noise(6, 6, seed=1) + 3
    pca = fd.PCA(k, scale=scale).fit(X)
    assert_allclose(
        pca.score_samples(X), stats.multivariate_normal(pca.mean_, pca.get_covariance()).logpdf(X)
    )
    assert_allclose(pca.get_precision() @ pca.get_covariance(), np.eye(6), atol=1e-9)
    assert k or np.allclose(pca.get_covariance(), np.cov(X.T))


def test_usarrests_matches_r(data):
    expected = json.loads((data / "tables/expected.json").read_text())["usarrests"]
    pca = fd.PCA(scale=True)
    scores = pca.fit_transform(pd.read_csv(data / "tables/usarrests.csv", index_col=0))
    signs = np.sign(np.sum(pca.components_ * expected["components"], axis=1))
    assert_allclose(np.sqrt(pca.explained_variance_), expected["sdev"], atol=1e-8)
    assert_allclose(pca.components_ * signs[:, None], expected["components"], atol=1e-8)
    assert_allclose(scores[0] * signs, expected["first_row_scores"], atol=1e-8)


def test_most_variance_and_least_error_give_one_subspace():
    X = centred(noise(200, 4) @ noise(4, 4, seed=2))

    def best_projection(loss):
        found = minimize(lambda flat: loss(np.linalg.qr(flat.reshape(4, 2))[0]), noise(8, 1)[:, 0], tol=1e-12)
        basis = np.linalg.qr(found.x.reshape(4, 2))[0]
        return basis @ basis.T

    axes = fd.PCA(2).fit(X).components_
    assert_allclose(best_projection(lambda Q: -(X @ Q).var(axis=0).sum()), axes.T @ axes, atol=1e-4)
    assert_allclose(best_projection(lambda Q: np.mean((X - X @ Q @ Q.T) ** 2)), axes.T @ axes, atol=1e-4)


def test_scores_are_uncorrelated_and_the_error_is_the_dropped_variance():
    X = load_digits().data
    pca = fd.PCA(10)
    scores = pca.fit_transform(X)
    assert_allclose(np.cov(scores.T), np.diag(pca.explained_variance_), atol=1e-9)
    dropped = np.linalg.svd(centred(X), compute_uv=False)[10:]
    assert np.sum((X - pca.inverse_transform(scores)) ** 2) == pytest.approx(dropped @ dropped)


@pytest.mark.parametrize("route", ["direct", "gram", "lanczos"])
@pytest.mark.parametrize("share", [0.3, 0.9])
@pytest.mark.parametrize("shape", [(700, 400), (400, 700)])
def test_share_of_variance_on_every_route(shape, share, route):
    X = with_spectrum(*shape, 0.96 ** np.arange(400))
    values = np.linalg.svd(centred(X), compute_uv=False)
    pca = fd.PCA(share, svd_solver=route).fit(X)
    assert pca.diagnostics_.route == route
    assert pca.n_components_ == np.sum(np.cumsum(values**2) <= share * (values @ values)) + 1
    assert_promise(centred(X), pca.singular_values_, pca.components_)


COUNTS = np.random.default_rng(0).poisson(2, (40, 5))


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X[::-1].copy()[::-1],
        lambda X: X.astype(object),
        lambda X: X.astype(">i2"),
        lambda X: X.astype(np.longdouble),
        np.ma.masked_array,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).convert_dtypes(),
        lambda X: pd.DataFrame(X).convert_dtypes(dtype_backend="pyarrow"),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(int, 0)),
        pl.DataFrame,
        *(getattr(sparse, f"{name}_array") for name in ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]),
        sparse.csr_matrix,
    ],
)
def test_any_container_gives_the_same_scores(form):
    scores = fd.PCA(2).fit_transform(form(COUNTS))
    assert (type(scores), scores.dtype) == (np.ndarray, np.float64)
    assert_allclose(scores, decomposition.PCA(2).fit_transform(COUNTS), atol=1e-10)


@pytest.mark.parametrize(("given", "result"), [("f2", "f4"), ("f4", "f4"), ("u1", "f8"), ("?", "f8")])
def test_result_dtype(given, result):
    pca = fd.PCA(2)
    assert pca.fit_transform(COUNTS.astype(given)).dtype == pca.components_.dtype == pca.mean_.dtype == result


@pytest.mark.parametrize("route", ["gram", "lanczos"])
@pytest.mark.parametrize("shape", [(300, 90), (90, 300)])
def test_runs_on_the_array_api_alone(shape, route):
    X, weights = with_spectrum(*shape, 0.3 ** np.arange(30)) + 10, np.arange(shape[0]) % 3
    scores = fd.PCA(10, svd_solver=route).fit_transform(array_api_strict.asarray(X), sample_weight=weights)
    assert scores.__array_namespace__() is array_api_strict
    assert_allclose(np.from_dlpack(scores), fd.PCA(10).fit_transform(X, sample_weight=weights), atol=1e-9)


@pytest.mark.parametrize("kind", [fd.PCA, fd.TruncatedSVD])
@pytest.mark.parametrize("scale", [False, True])
def test_batches_may_be_weighted_and_of_any_kind(scale, kind):
    weights = np.arange(len(WINE)) % 3
    model = kind(2, scale=scale).partial_fit(WINE[:90], sample_weight=weights[:90])
    model.partial_fit(sparse.csr_array(WINE[90:]), sample_weight=weights[90:])
    assert_allclose(
        model.transform(WINE), kind(2, scale=scale).fit(np.repeat(WINE, weights, axis=0)).transform(WINE)
    )


@pytest.mark.parametrize("kind", [fd.PCA, fd.TruncatedSVD])
@pytest.mark.parametrize("shape", [(10, 3), (300, 20), (3000, 20), (20, 300)])
def test_partial_fit_never_continues_a_fit(shape, kind):
    X = noise(*shape)
    model = kind(2).partial_fit(X).fit(X)
    assert not hasattr(model, "partial_fit")
    with pytest.raises(ValueError, match="from the first batch"):
        model.partial_fit(X)


def test_prints_a_table_once_fitted():
    assert str(fd.PCA(2)) == "PCA(n_components=2)"
    lines = str(fd.PCA(2, scale=True).fit(WINE)).splitlines()
    assert lines[3].split() == ["2", "2.49697", "19.21%", "55.41%"]
    assert "direct" in lines[-1]


def spoiled(value, n_rows=9):
    X = noise(n_rows, 4)
    X[n_rows - 2, 2] = value
    return X


@pytest.mark.parametrize("kind", [fd.PCA, fd.TruncatedSVD])
@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (spoiled(np.inf), {}, "infinity, first at row 7, column 2"),
        (spoiled(-np.inf, 200_000), {}, "infinity, first at row 199998, column 2"),
        (sparse.csc_array(spoiled(np.inf)), {}, "row 7, column 2"),
        (pd.DataFrame(spoiled(np.inf), columns=list("abcd")), {}, "row 7, column 'c'"),
        (pd.DataFrame({"a": [1, 2], "b": [3, "x"]}), {}, "'x' at row 1, column 'b'"),
        (pl.DataFrame({"a": [1, 2], "b": ["u", "v"]}), {}, "'u' at row 0, column 'b'"),
        (
            pd.DataFrame({"a": [1, 2], "b": pd.to_datetime(["2020", "2021"])}),
            {},
            "dates or times in column 'b'",
        ),
        (np.empty((0, 3)), {}, "no rows"),
        (np.ones(3), {}, "Reshape"),
        (noise(9, 4), {"n_components": 5}, "Ask for 1 to 4"),
        (noise(9, 4), {"n_components": 1.5}, "ratio between 0 and 1"),
        (noise(9, 4), {"tol": -1}, "tol must be"),
    ],
)
def test_bad_input_says_where_and_what(X, options, message, kind):
    with pytest.raises(ValueError, match=message):
        kind(**options).fit(X)


@pytest.mark.parametrize("n_rows", [9, 200_000])
def test_transform_finds_bad_cells(n_rows):
    with pytest.raises(ValueError, match=f"infinity, first at row {n_rows - 2}, column 2"):
        fd.PCA(2).fit(noise(9, 4)).transform(spoiled(np.inf, n_rows))


@pytest.mark.parametrize(("weights", "message"), [(np.full(9, 1 / 9), "sum to 1"), (-np.ones(9), "row 0")])
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        fd.PCA().fit(noise(9, 4), sample_weight=weights)


def test_a_job_too_large_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ GB"):
        fd.PCA().fit(sparse.eye_array(2_000_000, format="csr"))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("options", [{}, {"scale": True, "whiten": True}, {"rotation": "promax"}])
def test_wide_scores_from_the_fit_equal_those_of_a_pass(options, dtype):
    X, pca = (noise(60, 900) * np.linspace(1, 3, 900) + 5).astype(dtype), fd.PCA(4, **options)
    scores = pca.fit_transform(X)
    assert scores.dtype == dtype
    assert_allclose(scores, pca.transform(X), atol=100 * np.finfo(dtype).eps * np.abs(scores).max())


@pytest.mark.parametrize("shape", [(9, 270), (6, 20_000), (300, 8)])
def test_rounding_of_single_precision_is_not_whitened_into_a_component(shape):
    random = np.random.default_rng(0)
    X = np.outer(random.normal(size=shape[0]), random.normal(size=shape[1])).astype(np.float32)
    scores = fd.PCA(3, whiten=True).fit_transform(X)
    assert scores[:, 0].std(ddof=1) == pytest.approx(1, abs=1e-4)
    assert not scores[:, 1:].any()
