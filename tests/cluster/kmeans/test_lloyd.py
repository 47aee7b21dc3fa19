"""Every kind of block gives the iterations of a plain float64 Lloyd's algorithm."""

import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs

import fewdims as fd
from fewdims.cluster.kmeans.assignment import KMEANS
from fewdims.cluster.kmeans.fitting import from_centres
from fewdims.cluster.kmeans.iteration import Iteration
from fewdims.cluster.kmeans.lloyd import Stopping
from fewdims.cluster.kmeans.points import prepare
from fewdims.cluster.kmeans.sampling import whole
from fewdims.cluster.kmeans.splits import split
from fewdims.matrix import as_matrix, memory_limit
from fewdims.matrix.devices import to_host

NARROW, WIDE = 5, 131


def blobs(n_rows, n_columns, dtype=np.float64):
    return make_blobs(n_rows, n_columns, centers=6, cluster_std=6, random_state=1)[0].astype(dtype)


def check_iterations(X, centres, backend, weights=None, jump=None):
    """Whatever the bounds skip, the labels are the nearest centres and the running sums give the means."""
    iteration, exact = Iteration(as_matrix(X), weights, backend, centres), X.astype(np.float64)
    counted = np.ones(len(X)) if weights is None else weights
    for turn in range(8):
        distances = cdist(exact, centres.astype(np.float64))
        assert_allclose(distances[np.arange(len(X)), iteration.labels], distances.min(axis=1), rtol=1e-14)
        assert_array_equal(iteration.labels, backend.assigner(centres)(X, None, None).labels)
        means = iteration.means()
        for j in np.unique(iteration.labels[counted > 0]):
            own = iteration.labels == j
            mean = np.average(exact[own], axis=0, weights=counted[own])
            assert_allclose(means[j], mean, rtol=0, atol=1e-9 * np.abs(exact[own]).max() + 1e-12)
        centres = means.astype(centres.dtype)
        if jump is not None and turn == 3:
            centres[0] = X[jump]
        iteration.assign(centres)


@given(
    n_rows=st.integers(1, 400),
    n_columns=st.sampled_from([1, 2, 9, 40, 140, 390]),
    k=st.integers(1, 40),
    dtype=st.sampled_from([np.float32, np.float64]),
    shape=st.sampled_from(["noise", "ties", "offset", "far apart", "outlier"]),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_bounds_never_change_an_iteration(n_rows, n_columns, k, dtype, shape, weighted, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 3)) @ rng.standard_normal((3, n_columns))
    X = {
        "noise": X,
        "ties": np.rint(X / 2),
        "offset": X + 1e5,
        "far apart": X + 1e5 * rng.integers(-1, 2, (n_rows, 1)),
        "outlier": X * np.where(np.arange(n_rows) == n_rows - 1, 1e13, 1)[:, None],
    }[shape].astype(dtype)
    weights = rng.choice([0, 0.3, 1, 1e12], n_rows, p=[0.2, 0.4, 0.39, 0.01]) if weighted else None
    starts = X[rng.integers(n_rows, size=k)]
    for backend in (KMEANS.compiled(), KMEANS.portable):
        check_iterations(X, starts, backend, weights, n_rows - 1)


@pytest.mark.parametrize("n_columns", [WIDE, 600])
def test_many_centres_share_bounds_where_memory_is_short(n_columns):
    X, backend = blobs(700, n_columns, np.float32), KMEANS.compiled()
    with memory_limit(2 * 700 * 4 * 20):
        lower = backend.assigner(X[:130], as_matrix(X))(X, None, None).bounds[1]
        assert 8 <= lower.shape[1] <= 20
        check_iterations(X, X[:130], backend, jump=500)


def test_bounds_spare_most_rows():
    X = make_blobs(3000, WIDE, centers=8, random_state=0)[0].astype(np.float32)
    centres = fd.KMeans(8).fit(X).cluster_centers_
    assigner = KMEANS.compiled().assigner(centres, as_matrix(X))
    labels, bounds, _ = assigner(X, None, None)
    upper = bounds[0].copy()
    moved = assigner.moved(centres + np.float32(0.01), np.full(8, 0.01 * WIDE**0.5))
    assert_array_equal(moved(X, labels, bounds).bounds[0], upper)


@pytest.mark.parametrize(("tol", "weighted"), [(0, False), (1e-3, True)])
@pytest.mark.parametrize(
    ("shape", "form"),
    [
        ((300, NARROW), np.asarray),
        ((12_000, NARROW), np.asarray),
        ((4_500, WIDE), np.asfortranarray),
        ((300, NARROW), csr_array),
        ((300, NARROW), array_api_strict.asarray),
        ((1_500, NARROW), array_api_strict.asarray),
    ],
)
def test_same_start_same_answer_as_scikit_learn(either_side, shape, form, tol, weighted):
    X = blobs(*shape)
    weights = np.random.default_rng(0).random(len(X)) if weighted else None
    ours = fd.KMeans(6, init=X[:6], tol=tol).fit(form(X), sample_weight=weights)
    theirs = cluster.KMeans(6, init=X[:6], tol=tol).fit(X, sample_weight=weights)
    assert_array_equal(to_host(ours.labels_), theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(to_host(ours.transform(form(X[:50]))), theirs.transform(X[:50]))
    assert ours.score(form(X), sample_weight=weights) == pytest.approx(-theirs.inertia_)


@pytest.mark.parametrize("k", [1, 5, 12, 29])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_sparse_iterations_are_the_dense_ones(k, offset):
    rng = np.random.default_rng(k)
    X = rng.random((3000, 40)) * (rng.random((3000, 40)) < 0.4)
    X[:, -1] += offset
    weights = rng.choice([0, 0.5, 2], len(X))
    ours, dense = (
        fd.KMeans(k, init=X[:k], tol=1).fit(rows, sample_weight=weights) for rows in (csr_array(X), X)
    )
    assert_array_equal(ours.labels_, dense.labels_)
    assert_allclose(ours.cluster_centers_, dense.cluster_centers_, rtol=1e-12, atol=1e-12)
    assert ours.inertia_ == pytest.approx(dense.inertia_)


@pytest.mark.parametrize("offset", [0, 1e6, 1e15])
@pytest.mark.parametrize("whole", [False, True])
def test_labels_by_products_are_those_by_differences(offset, whole):
    X = (np.rint(blobs(2000, NARROW) / 9) if whole else blobs(2000, NARROW)) + offset
    assigner = KMEANS.portable.assigner(X[:9].copy())
    assert_array_equal(assigner(X, None, None).labels, cdist(X, X[:9], "sqeuclidean").argmin(axis=1))
    X[70, 1] = np.nan
    assert np.isnan(assigner(X, None, None).checksum)


@pytest.mark.parametrize("n_rows", [100, 9000])
def test_swaps_on_sparse_rows_give_the_dense_answer(either_side, n_rows):
    X = blobs(n_rows, NARROW)
    sparse, dense = (fd.KMeans(9, n_init=1).fit(rows) for rows in (csr_array(X), X))
    assert_allclose(sparse.cluster_centers_, dense.cluster_centers_)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, ">f8"])
def test_other_dtypes_give_the_float64_answer(either_side, dtype):
    X = np.random.default_rng(0).integers(0, 255, (9000, NARROW))
    ours, plain = (fd.KMeans(8, init=X[:8], tol=0.01).fit(X.astype(kind)) for kind in (dtype, float))
    assert ours.cluster_centers_.dtype == np.float64
    assert_allclose(ours.cluster_centers_, plain.cluster_centers_)


@pytest.mark.parametrize("form", [np.asarray, csr_array, array_api_strict.asarray])
def test_weights_count_as_repeats(form):
    X, counts = blobs(200, NARROW), np.random.default_rng(0).integers(0, 4, 200)
    weighted = fd.KMeans(5, init=X[:5]).fit(form(X), sample_weight=counts)
    repeated = fd.KMeans(5, init=X[:5]).fit(form(X.repeat(counts, axis=0)))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)
    assert_array_equal(weighted.cluster_sizes_, repeated.cluster_sizes_)


@pytest.mark.parametrize("n_rows", [200, 12_000])
@pytest.mark.parametrize("form", [np.asarray, csr_array, array_api_strict.asarray])
def test_empty_clusters_are_refilled(form, n_rows):
    X = blobs(n_rows, NARROW)
    start = np.vstack([X[:1], X[:1], X[:1], np.full((3, NARROW), 1e4)])
    model = fd.KMeans(6, init=start, tol=0.01).fit(form(X))
    assert model.cluster_sizes_.min() > 0
    assert_array_equal(np.bincount(to_host(model.labels_)), model.cluster_sizes_)


@pytest.mark.parametrize("shape", [(30_000, NARROW), (2000, WIDE)])
def test_a_start_too_far_to_square(either_side, shape):
    X = blobs(*shape, np.float32)
    model = fd.KMeans(2, init=np.vstack([X[0], np.full(shape[1], 1e30)])).fit(X)
    assert model.cluster_sizes_.min() > len(X) / 10
    assert_array_equal(model.labels_, model.predict(X))


def documents(n_rows, seed):
    """Counts of 400 words in 5 topics. Some documents are empty."""
    rng = np.random.default_rng(seed)
    topics = rng.gamma(0.1, size=(5, 400))
    return rng.poisson(topics[rng.integers(5, size=n_rows)] * rng.uniform(0, 0.3, (n_rows, 1))) * rng.random(
        400
    )


@pytest.mark.filterwarnings("ignore:.*all zeros")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("tol", "heavy"), [(0, 1), (0.3, 1), (0, 1e12)])
def test_running_sums_of_sparse_rows_give_the_dense_iterations(either_side, metric, tol, heavy):
    for seed, k in enumerate([2, 7, 19]):
        X, weights = documents(500, seed), np.random.default_rng(seed).choice([0, 0.5, 2], 500)
        weights[::97] *= heavy
        start = X[:k] + X.mean(axis=0)
        ours, dense = (
            fd.KMeans(k, metric=metric, init=start, tol=tol).fit(rows, sample_weight=weights)
            for rows in (csr_array(X), X)
        )
        assert ours.n_iter_ == dense.n_iter_
        assert_allclose(ours.cluster_centers_, dense.cluster_centers_, atol=1e-9)
        assert_array_equal(ours.labels_, ours.predict(csr_array(X)))
        assert_array_equal(ours.labels_[:1], ours.predict(csr_array(X[:1])))


def test_splits_of_sparse_rows_are_those_of_dense_ones():
    X = documents(600, 0)
    samples = [whole(prepare(as_matrix(rows), None, False)) for rows in (csr_array(X), X)]
    found = from_centres(samples[1].points, X[:4] + X.mean(axis=0), Stopping(100, 0))
    sparse, dense = (split(sample, found, KMEANS.portable, 0) for sample in samples)
    assert_allclose(sparse.gains, dense.gains)
    assert_allclose(sparse.halves(2), dense.halves(2), atol=1e-12)
