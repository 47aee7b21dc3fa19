"""Every kind of block gives the rounds of a plain float64 Lloyd iteration."""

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
from fewdims.cluster.kmeans.lloyd import means
from fewdims.cluster.kmeans.steps import compiled, small, sparse, steps_for
from fewdims.matrix import as_matrix
from fewdims.matrix.devices import to_host

NARROW, WIDE = 5, 131


def blobs(n_rows, n_columns, dtype=np.float64):
    return make_blobs(n_rows, n_columns, centers=6, cluster_std=6, random_state=1)[0].astype(dtype)


def check_rounds(X, starts, weights=None, jump=None, steps=compiled):
    """Whatever the bounds skip, a round's labels are the nearest centres and its tally gives the means."""
    rounds, centres, exact = steps.Rounds(as_matrix(X), weights), starts.copy(), X.astype(np.float64)
    counted = np.ones(len(X)) if weights is None else weights
    for turn in range(8):
        rounds.assign(centres)
        distances = cdist(exact, centres.astype(np.float64))
        assert_allclose(distances[np.arange(len(X)), rounds.labels], distances.min(axis=1), rtol=1e-14)
        assert_array_equal(rounds.labels, steps.labeller(centres)(X)[0])
        moved = means(rounds.tally, rounds.about, centres.astype(np.float64))
        for j in np.unique(rounds.labels[counted > 0]):
            own = rounds.labels == j
            mean = np.average(exact[own], axis=0, weights=counted[own])
            assert_allclose(moved[j], mean, rtol=0, atol=1e-9 * np.abs(exact[own]).max() + 1e-12)
        centres = moved.astype(centres.dtype)
        if jump is not None and turn == 3:
            centres[0] = X[jump]


@given(
    n_rows=st.integers(1, 400),
    n_columns=st.sampled_from([1, 2, 9, 40, 140, 390]),
    k=st.integers(1, 40),
    dtype=st.sampled_from([np.float32, np.float64]),
    shape=st.sampled_from(["noise", "ties", "offset", "far apart", "outlier"]),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_bounds_never_change_a_round(n_rows, n_columns, k, dtype, shape, weighted, seed):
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
    for steps in (compiled, small):
        check_rounds(X, starts, weights, n_rows - 1, steps)


@pytest.mark.parametrize("n_columns", [WIDE, 600])
def test_many_centres_share_bounds_to_cap_memory(monkeypatch, n_columns):
    X = blobs(700, n_columns, np.float32)
    monkeypatch.setattr(compiled, "BOUND_BYTES", 700 * 4 * 20 - X.nbytes)
    rounds = compiled.Rounds(as_matrix(X), None)
    rounds.assign(X[:130])
    assert 15 <= rounds.bounds[1].shape[1] <= 20
    check_rounds(X, X[:130], jump=500)


def test_bounds_spare_most_rows():
    X = make_blobs(3000, WIDE, centers=8, random_state=0)[0].astype(np.float32)
    centres = fd.KMeans(8).fit(X).cluster_centers_
    rounds = compiled.Rounds(as_matrix(X), None)
    rounds.assign(centres)
    upper = rounds.bounds[0].copy()
    rounds.assign(centres + np.float32(0.01))
    assert_array_equal(rounds.bounds[0], upper)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("tol", [0, 1e-3])
@pytest.mark.parametrize(
    ("shape", "form", "steps"),
    [
        ((300, NARROW), np.asarray, "small"),
        ((12_000, NARROW), np.asarray, "compiled"),
        ((11_000, WIDE), np.asfortranarray, "compiled"),
        ((300, NARROW), csr_array, "sparse"),
        ((300, NARROW), array_api_strict.asarray, "device"),
    ],
)
def test_same_start_same_answer_as_scikit_learn(shape, form, steps, tol, weighted):
    X = blobs(*shape)
    weights = np.random.default_rng(0).random(len(X)) if weighted else None
    assert steps_for(as_matrix(form(X)), 6).__name__.endswith(steps)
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
def test_compiled_sparse_rounds_are_the_dense_ones(k, offset):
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


@pytest.mark.parametrize("n_rows", [300, 9000])
def test_every_kind_of_block_halves_clusters_alike(n_rows):
    X, rng = blobs(n_rows, NARROW), np.random.default_rng(0)
    halves, weights = X[6:9].repeat(2, axis=0) + rng.normal(size=(6, NARROW)), rng.random(n_rows)
    first = 2 * cdist(X, X[6:9]).argmin(axis=1)
    squares = np.take_along_axis(cdist(X, halves), first[:, None] + [0, 1], axis=1)
    labels = first + squares.argmin(axis=1)
    expected = [np.average(X[labels == j], axis=0, weights=weights[labels == j]) for j in range(6)]
    for steps, rows in (small, X), (compiled, X), (sparse, csr_array(X)):
        rounds = steps.Rounds(as_matrix(rows), weights)
        rounds.assign(X[6:9])
        assert_allclose(means(*rounds.halve(halves), halves), expected)


@pytest.mark.parametrize("offset", [0, 1e6, 1e15])
@pytest.mark.parametrize("whole", [False, True])
def test_labels_by_products_are_those_by_differences(offset, whole):
    X = (np.rint(blobs(2000, NARROW) / 9) if whole else blobs(2000, NARROW)) + offset
    assert_array_equal(small.labeller(X[:9])(X)[0], cdist(X, X[:9], "sqeuclidean").argmin(axis=1))
    X[7, 1] = np.nan
    assert np.isnan(small.labeller(X[:7])(X)[1])


def test_a_tiny_sparse_table_gives_the_same_answer_as_a_dense_one(monkeypatch):
    X = csr_array(blobs(100, NARROW))
    expected = fd.KMeans(4).fit(X)
    monkeypatch.undo()
    assert_allclose(fd.KMeans(4).fit(X).cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, ">f8"])
def test_other_dtypes_give_the_float64_answer(dtype):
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
def test_a_start_too_far_to_square(shape):
    X = blobs(*shape, np.float32)
    model = fd.KMeans(2, init=np.vstack([X[0], np.full(shape[1], 1e30)])).fit(X)
    assert model.cluster_sizes_.min() > len(X) / 10
    assert_array_equal(model.labels_, model.predict(X))
