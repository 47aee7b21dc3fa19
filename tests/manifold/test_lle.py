import array_api_strict
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn import manifold
from sklearn.datasets import make_swiss_roll
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import fewdims as fd
from fewdims.manifold import map_quality
from fewdims.manifold.locally_linear import embed, null_space
from tests.neighbors.situations import after_fork, on_threads, untidy_csr

ROLL, ALONG = make_swiss_roll(900, noise=0.02, random_state=0)
NOISE = np.random.default_rng(0).normal(size=(900, 20))
both_methods = pytest.mark.parametrize("method", ["standard", "modified"])


def lle(method="standard", **options):
    return fd.LocallyLinearEmbedding(**{"n_neighbors": 10, "method": method} | options)


def unrolled(places, along=ALONG):
    return max(abs(spearmanr(axis, along).statistic) for axis in places.T)


@both_methods
@pytest.mark.parametrize("X", [ROLL[:400], ROLL[:150], NOISE[:300]], ids=["roll", "few", "wide"])
def test_scikit_learns_embedding(method, X):
    ours = lle(method, tol=1e-9).fit(X)
    theirs = manifold.LocallyLinearEmbedding(n_neighbors=10, method=method, eigen_solver="dense").fit(X)
    signs = np.sign(np.sum(ours.embedding_ * theirs.embedding_, axis=0))
    assert_allclose(ours.embedding_ * signs, theirs.embedding_, atol=1e-6)
    assert_allclose(ours.reconstruction_error_, theirs.reconstruction_error_, rtol=1e-5)
    new = X[:20] + 0.1
    assert_allclose(ours.transform(new) * signs, theirs.transform(new), atol=1e-6)
    assert_array_equal(ours.nbrs_.kneighbors(new)[1], theirs.nbrs_.kneighbors(new)[1])


@pytest.mark.parametrize("method", ["hessian", "ltsa"])
def test_the_rarer_methods_are_scikit_learns_on_the_distinct_rows(method):
    X = ROLL[:300]
    ours = lle(method).fit(np.repeat(X, 3, axis=0))
    theirs = manifold.LocallyLinearEmbedding(n_neighbors=10, method=method, eigen_solver="dense").fit(X)
    assert subspace_angles(ours.embedding_[::3], theirs.embedding_).max() < 1e-4
    assert_array_equal(ours.transform(X), ours.embedding_[::3])
    with pytest.raises(ValueError, match="2 islands"):
        lle(method).fit(np.vstack([X, X + 1000]))


def test_tangent_planes_place_a_row_that_is_nobodys_neighbour():
    X = np.vstack([np.random.default_rng(0).random((400, 2)), [1.5, 1.5]]) @ [[1, 0, 1], [0, 1, 1]]
    affine = np.column_stack([np.ones(len(X)), X[:, :2]])
    assert subspace_angles(lle("ltsa").fit_transform(X), affine).max() < 1e-5
    with pytest.raises(ValueError, match="n_neighbors=5 to be over 5"):
        fd.LocallyLinearEmbedding(method="hessian").fit(X)


@pytest.mark.parametrize(("cell", "message"), [(-np.inf, "infinity"), (-1e200, "too far")])
def test_rows_that_cannot_be_placed_are_refused(cell, message):
    with pytest.raises(ValueError, match=message):
        lle().fit(ROLL[:50]).transform([[0, cell, 0]])


@both_methods
def test_it_unrolls_what_pca_cannot(method):
    places, flat = lle(method).fit_transform(ROLL), fd.PCA(2).fit_transform(ROLL)
    assert unrolled(places) > 0.99
    assert unrolled(flat) < 0.5
    assert map_quality(ROLL, places).trustworthiness > map_quality(ROLL, flat).trustworthiness


def test_trustworthiness_is_scikit_learns():
    X = NOISE[:200]
    assert map_quality(X, X[:, :2]).trustworthiness == pytest.approx(
        manifold.trustworthiness(X, X[:, :2], n_neighbors=10)
    )
    expected = np.corrcoef(pdist(X), pdist(X[:, :2]))[0, 1]
    assert map_quality(X, X[:, :2]).distance_correlation == pytest.approx(expected)
    assert map_quality(X, X).neighbors_kept == 1


@both_methods
def test_repeats_change_nothing(method):
    expected, model = lle(method).fit_transform(ROLL), lle(method).fit(np.repeat(ROLL, 4, axis=0))
    assert_array_equal(model.embedding_, np.repeat(expected, 4, axis=0))
    assert model.n_distinct_ == len(ROLL)


@pytest.mark.parametrize("copies", [4, 15])
def test_near_repeats_change_nothing(copies):
    X = np.repeat(ROLL, copies, axis=0)
    X += np.random.default_rng(0).normal(size=X.shape) * 1e-9
    model = lle().fit(X)
    assert_allclose(model.embedding_, np.repeat(lle().fit_transform(ROLL), copies, axis=0), atol=1e-6)
    assert_array_equal(model.transform(X[:50]), model.embedding_[:50])


@both_methods
@pytest.mark.parametrize("n_rows", [150, 600])
def test_islands_are_joined_and_keep_their_shape(method, n_rows):
    blob = np.arange(n_rows) % 3
    with pytest.warns(UserWarning, match="3 islands. They were joined by their shortest edges"):
        model = lle(method).fit(NOISE[:n_rows, :3] + 100 * np.eye(3)[blob])
    spreads = [np.linalg.norm(model.embedding_[blob == number].std(axis=0)) for number in range(3)]
    assert min(spreads) > 0.02 * np.linalg.norm(model.embedding_.std(axis=0))
    assert model.n_islands_ == 3


def test_blobs_seen_only_from_outside_do_not_collapse():
    """One row looks at both blobs, so the graph is connected, yet each blob could move freely."""
    X = np.vstack([NOISE[:150, :3] - [30, 0, 0], [30, 0, 0] - NOISE[:150, :3], [[0, 0, 0]]])
    model = lle(n_components=1).fit(X)
    assert model.n_islands_ == 1
    assert model.reconstruction_error_ > 1e-16
    assert_allclose(model.embedding_, lle(n_components=1, eigen_solver="dense").fit_transform(X), atol=1e-4)


@both_methods
def test_without_factors_the_answer_is_the_same(method, monkeypatch):
    X = np.random.default_rng(0).normal(size=(400, 100))
    expected = lle(method).fit_transform(X)
    monkeypatch.setattr(embed, "_WIDE_LEVEL", 0)
    monkeypatch.setattr(null_space, "by_inverse", None)
    assert_allclose(lle(method).fit_transform(X), expected, atol=1e-5)


@pytest.mark.parametrize(("factor", "offset"), [(1, 1.7e9), (1e160, 0), (1e-170, 0)])
def test_units_and_offsets_change_nothing(factor, offset):
    X = np.rint(NOISE[:300, :8] * 1000)
    model = lle().fit(X * factor + offset)
    assert_allclose(model.embedding_, lle().fit_transform(X), atol=1e-6)
    assert_allclose(model.transform((X + 99) * factor + offset), lle().fit(X).transform(X + 99), atol=1e-6)


@pytest.mark.filterwarnings("ignore:With . neighbours")
@settings(max_examples=25)
@given(st.integers(30, 400), st.integers(2, 8), st.integers(2, 9), st.sampled_from(["standard", "modified"]))
def test_any_grid_gives_orthonormal_places_in_any_order(n_rows, n_columns, k, method):
    rng = np.random.default_rng(n_rows)
    X, order = rng.integers(20, size=(n_rows, n_columns)), rng.permutation(n_rows)
    model = lle(method, n_neighbors=k).fit(X)
    assert_array_equal(model.transform(X), model.embedding_)
    assert_array_equal(lle(method, n_neighbors=k).fit_transform(X[order]), model.embedding_[order])
    places = model.embedding_[np.unique(X, axis=0, return_index=True)[1]]
    assert_allclose(places.T @ places, np.eye(2), atol=1e-9)
    assert_allclose(places.sum(axis=0), 0, atol=1e-9)


@pytest.mark.filterwarnings("ignore:With . neighbours")
@both_methods
def test_estimator_contract(method):
    check_estimator(fd.LocallyLinearEmbedding(method=method), on_skip=None)


@both_methods
def test_untidy_sparse_rows_are_accepted_and_untouched(method):
    X, new = ROLL[:300], ROLL[300:320]
    untidy, dense = untidy_csr(X), lle(method).fit(X)
    sparse = lle(method).fit(untidy)
    assert untidy.nnz == 2 * X.size
    assert subspace_angles(sparse.embedding_, dense.embedding_).max() < 1e-5
    for model, rows in [(sparse, new), (sparse, csr_array(new)), (dense, untidy_csr(new))]:
        assert_allclose(model.transform(rows), dense.transform(new), atol=1e-6)


def test_rows_with_missing_values_are_embedded_near_where_they_belong():
    X = ROLL @ np.linalg.qr(NOISE[:12, :3])[0].T
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.03, np.nan, X)
    model = lle("modified").fit(holed)
    assert unrolled(model.embedding_) > 0.99
    assert_allclose(model.transform(holed[:50]), model.embedding_[:50])
    with pytest.warns(UserWarning, match="fitted on complete data"):
        assert np.isfinite(lle().fit(X).transform(holed[:50])).all()


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(ROLL[:50], columns=[1990, 2000, 2010])
    with pytest.raises(ValueError, match="same order"):
        lle().fit(frame).transform(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.tile(ROLL[:8], (5, 1)), {}, "has 8 sample"),
        (ROLL, {"n_components": 4}, "3 feature"),
        (ROLL, {"method": "isomap"}, "method must be"),
        (ROLL, {"reg": -1}, "reg must be"),
        (array_api_strict.asarray(ROLL), {}, "memory"),
    ],
)
def test_bad_input_is_named_and_leaves_the_fit_alone(X, options, message):
    model = lle().fit(ROLL[:50])
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X)
    assert_array_equal(model.transform(ROLL[:50]), model.embedding_)


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="residual"):
        lle(max_iter=1).fit(NOISE[:300])


def test_same_places_after_a_fork_and_on_any_number_of_threads():
    X = make_swiss_roll(2_100, random_state=0)[0] @ NOISE[:3, :8]
    expected = on_threads(1, lambda: lle().fit_transform(X))
    assert_allclose(on_threads(8, lambda: lle().fit_transform(X)), expected, atol=1e-9)
    assert_allclose(after_fork(lambda: lle().fit_transform(X)), expected, atol=1e-9)
