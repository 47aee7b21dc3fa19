import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import check_estimator

import fewdims as fd
from fewdims.cluster.hierarchy import ward
from fewdims.matrix import memory_limit
from tests.neighbors.situations import after_fork, on_threads, untidy_csr

METHODS = ["ward", "average", "complete", "single"]
SETTINGS = [("ward", "euclidean")] + [
    (m, d) for m in METHODS[1:] for d in ("euclidean", "cosine", "cityblock", "chebyshev")
]


def noise(n_rows=300, n_columns=5, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def assert_same_tree(found, expected, rtol=1e-10):
    assert_array_equal(found[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(found[:, 2], expected[:, 2], rtol=rtol)


@pytest.mark.parametrize(("method", "metric"), SETTINGS)
def test_scipys_tree_from_rows_and_from_distances(either_side, method, metric):
    X = noise()
    expected, distances = hierarchy.linkage(X, method, metric), pdist(X, metric)
    assert_same_tree(fd.linkage(X, method, metric), expected)
    if metric != "chebyshev":
        assert_same_tree(fd.linkage(csr_array(X), method, metric), expected)
    assert_same_tree(fd.linkage(distances, method), expected)
    assert_same_tree(fd.linkage(squareform(distances), method, "precomputed"), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["offset", "offset32", "near-duplicates", "whole", "huge", "tiny", "curve"])
def test_hard_rows(either_side, method, kind):
    X, t = noise(), np.linspace(1, 3, 300)[:, None] ** 3
    X, unit = {
        "offset": (X + 1.7e9, 1),
        "offset32": ((X + 1e3).astype(np.float32), 1),
        "near-duplicates": (np.tile(X[:30], (10, 1)) + 1e-7 * X, 1),
        "whole": (np.rint(noise(300, 41) * 900), 1),
        "huge": (X, 1e160),
        "tiny": (X, 1e-170),
        "curve": (np.hstack([t, np.sqrt(t)]), 1),  # One pair at a time is mutually nearest.
    }[kind]
    expected = hierarchy.linkage(X.astype(float), method)
    found = fd.linkage(X * unit, method)
    assert_allclose(hierarchy.cophenet(found) / unit, hierarchy.cophenet(expected), rtol=1e-7)


@pytest.mark.parametrize(("method", "metric"), [SETTINGS[0], ("single", "cosine"), ("single", "cityblock")])
@pytest.mark.parametrize("shape", [(1500, 4), (200, 120)])
def test_many_rows_and_wide_rows(either_side, shape, method, metric):
    X = noise(*shape) + 3
    assert_same_tree(fd.linkage(X, method, metric), hierarchy.linkage(X, method, metric), rtol=1e-8)


@pytest.mark.parametrize("kind", ["offset", "repeats", "curve"])
def test_ward_by_rounds_on_hard_rows(kind):
    X, t = noise(1200, 3), np.linspace(1, 3, 1200)[:, None] ** 3
    X = {"offset": X + 1.7e9, "repeats": X[np.arange(1500) % 1200], "curve": np.hstack([t, np.sqrt(t)])}[kind]
    expected = hierarchy.cophenet(hierarchy.linkage(X, "ward"))
    assert_allclose(hierarchy.cophenet(fd.linkage(X, "ward")), expected, rtol=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_rows", [400, 2500])
def test_ties_are_broken_alike_with_and_without_kernels(request, method, n_rows):
    X = np.random.default_rng(0).integers(7, size=(n_rows, 4))
    portable = fd.linkage(X, method)
    request.getfixturevalue("compiled")
    assert_same_tree(fd.linkage(X, method), portable)


@pytest.mark.parametrize("method", ["ward", "single", "centroid"])
@pytest.mark.parametrize(("n_columns", "levels"), [(4, 5), (19, 2), (120, 2)])
def test_ties_that_rounding_breaks_go_alike_too(request, monkeypatch, method, n_columns, levels):
    monkeypatch.setattr(ward, "_FEW_CLUSTERS", 10)
    X = np.random.default_rng(0).integers(levels, size=(500, n_columns)) * np.resize([0.1, 0.3], n_columns)
    portable = fd.linkage(X, method)
    request.getfixturevalue("compiled")
    assert_array_equal(fd.linkage(X, method), portable)


@pytest.mark.parametrize("kind", ["noise", "offset", "repeats", "outlier", "tight", "mirrored", "curve"])
def test_ward_of_wide_rows_is_exact_whatever_float32_loses(compiled, monkeypatch, kind):
    monkeypatch.setattr(ward, "_FEW_CLUSTERS", 10)
    X, t = noise(300, 100), np.linspace(1, 3, 300)[:, None] ** 3
    X = {
        "noise": X,
        "offset": X + 1.7e9,
        "repeats": X[np.arange(450) % 300],
        "outlier": np.vstack([X, 1e25 * X[0]]),
        "tight": 1e3 * X[np.arange(300) % 3] + X,
        "mirrored": np.vstack([X + 1, -X - 1]),
        "curve": t * X[0] + np.sqrt(t) * X[1],
    }[kind]
    expected = hierarchy.cophenet(hierarchy.linkage(X, "ward"))
    assert_allclose(hierarchy.cophenet(fd.linkage(X, "ward")), expected, rtol=1e-9)


@pytest.mark.parametrize("method", ["weighted", "centroid", "median", "ward"])
def test_scipys_other_methods_and_leaf_order(either_side, method):
    X = noise(60)
    for data in (X, pdist(X), csr_array(X)):
        assert_same_tree(fd.linkage(data, method), hierarchy.linkage(X, method))
        expected = hierarchy.linkage(X, method, optimal_ordering=True)
        assert_same_tree(fd.linkage(data, method, optimal_ordering=True), expected)


@pytest.mark.parametrize("method", ["weighted", "centroid", "median"])
def test_the_other_methods_on_repeated_and_offset_rows(either_side, method):
    X = noise(560, 3)[np.arange(600) % 560] + 1e6
    expected = hierarchy.cophenet(hierarchy.linkage(X, method))
    assert_allclose(hierarchy.cophenet(fd.linkage(X, method)), expected, rtol=1e-7)
    assert not fd.linkage(np.ones((9, 2)), method)[:, 2].any()


@pytest.mark.parametrize("method", METHODS[1:])
def test_correlation_distance(method):
    X = noise(80) + 100 * noise(80, 1)
    assert_same_tree(fd.linkage(X, method, "correlation"), hierarchy.linkage(X, method, "correlation"), 1e-8)
    X[7] = 0.1
    with pytest.raises(ValueError, match="row 7 are equal"):
        fd.linkage(X, method, "correlation")


def test_a_square_matrix_of_distances_taken_as_rows_warns():
    square = squareform(pdist(noise(12)))
    with pytest.warns(hierarchy.ClusterWarning, match="metric='precomputed'"):
        fd.linkage(square, "average")
    with warnings.catch_warnings(action="error"):
        fd.linkage(square, "average", "precomputed")
        fd.linkage(noise(12, 12))


@pytest.mark.parametrize("method", METHODS)
def test_repeats_count_as_rows(either_side, method):
    X = noise(100)[np.random.default_rng(0).integers(100, size=250)]
    expected = hierarchy.cophenet(hierarchy.linkage(X, method))
    assert_allclose(hierarchy.cophenet(fd.linkage(X, method)), expected, rtol=1e-10)
    assert not fd.linkage(np.ones((9, 2)), method)[:, 2].any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_tied_distances_give_one_partition_in_any_order(either_side, method, metric):
    rng = np.random.default_rng(0)
    X = rng.integers(5, size=(200, 3))

    def labels(rows):
        given = squareform(pdist(rows)) if metric == "precomputed" else rows
        return fd.AgglomerativeClustering(6, linkage=method, metric=metric).fit_predict(given)

    expected = labels(X)
    for order in (rng.permutation(200) for _ in range(3)):
        assert len(set(zip(labels(X[order]), expected[order], strict=True))) == 6


@settings(max_examples=60)
@given(st.integers(2, 90), st.integers(1, 3), st.integers(1, 6), st.sampled_from(METHODS))
def test_with_ties_every_height_is_true_to_its_definition(n_rows, n_columns, levels, method):
    X = np.random.default_rng(n_rows).integers(levels, size=(n_rows, n_columns)).astype(float)
    tree = fd.linkage(X, method)
    assert hierarchy.is_valid_linkage(tree)
    assert hierarchy.is_monotonic(tree)
    members, distances = [[row] for row in range(n_rows)], squareform(pdist(X))
    for first, second, height, _ in tree:
        a, b = members[int(first)], members[int(second)]
        across = distances[np.ix_(a, b)]
        by_means = np.linalg.norm(X[a].mean(0) - X[b].mean(0)) * np.sqrt(2 / (1 / len(a) + 1 / len(b)))
        by_definition = {
            "ward": by_means,
            "average": across.mean(),
            "complete": across.max(),
            "single": across.min(),
        }
        assert height == pytest.approx(by_definition[method], abs=1e-9)
        members.append(a + b)
    if method == "single":
        assert_allclose(tree[:, 2], hierarchy.linkage(pdist(X))[:, 2])


@pytest.mark.parametrize("method", ["ward", "single"])
def test_memory_is_linear(method):
    X = noise(6_000, 3)
    fd.linkage(X[:2_100], method)  # Compiling allocates too.
    tracemalloc.start()
    fd.linkage(X, method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2  # an eighth of the distances


def test_distances_that_cannot_fit_are_refused():
    with memory_limit(10**9), pytest.raises(MemoryError, match=r"20,000 rows needs 3\.2"):
        fd.linkage(noise(20_000, 2), "average")


@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 7},
        {"n_clusters": None, "distance_threshold": 3.0, "linkage": "average", "metric": "l1"},
        {"n_clusters": 5, "linkage": "complete", "metric": "chebyshev"},
        {"n_clusters": 4, "connectivity": kneighbors_graph(noise(), 8)},
    ],
)
def test_scikit_learns_attributes(options):
    ours = fd.AgglomerativeClustering(**options).fit(noise())
    theirs = cluster.AgglomerativeClustering(**options, compute_distances=True).fit(noise())
    for name in ("labels_", "children_", "distances_", "n_clusters_", "n_leaves_", "n_connected_components_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), err_msg=name)
    assert ours.linkage_[-1, 3] == 300


def test_auto_cut_and_assign():
    X, truth = make_blobs(400, 4, centers=5, center_box=(-30, 30), random_state=1)
    model = fd.AgglomerativeClustering("auto").fit(X[:300])
    assert model.n_clusters_ == 5
    assert len(set(zip(model.assign(X, X[:300]), truth, strict=True))) == 5
    assert_array_equal(model.cut(9), fd.AgglomerativeClustering(9).fit_predict(X[:300]))
    assert_array_equal(model.cut(height=model.distances_[-3]), model.cut(4))
    with pytest.raises(ValueError, match="does not keep its rows"):
        model.assign(X)


@pytest.mark.parametrize("metric", ["cosine", "cityblock", "precomputed"])
def test_assign_takes_the_label_of_the_nearest_row(metric):
    X, new = noise(60), noise(20, seed=1)
    fitted, distances = squareform(pdist(X)), cdist(new, X, metric.replace("precomputed", "euclidean"))
    model = fd.AgglomerativeClustering(6, linkage="average", metric=metric)
    found = model.fit(fitted).assign(distances) if metric == "precomputed" else model.fit(X).assign(new, X)
    assert_array_equal(found, model.labels_[distances.argmin(axis=1)])
    assert f"{np.count_nonzero(model.labels_ == 5)}" == model.summary().split()[-1]


@pytest.mark.parametrize("metric", ["chebyshev", "hamming"])
def test_sparse_rows_are_told_which_metrics_they_take(metric):
    X, message = noise(20), f"Sparse rows take .* not '{metric}'"
    with pytest.raises(ValueError, match=message):
        fd.linkage(csr_array(X), "average", metric)
    with pytest.raises(ValueError, match=message):
        fd.AgglomerativeClustering(linkage="average", metric=metric).fit(X).assign(csr_array(X), X)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_long_rows_that_begin_alike_are_told_apart(either_side, form):
    X = np.hstack([np.ones((30, 70)), noise(30)])[np.arange(45) % 30]
    expected = hierarchy.cophenet(hierarchy.linkage(X, "ward"))
    assert_allclose(hierarchy.cophenet(fd.linkage(form(X), "ward")), expected, rtol=1e-10)


def test_rows_with_missing_values_are_clustered_and_assigned():
    X, truth = make_blobs(200, 8, centers=3, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    model = fd.AgglomerativeClustering(3).fit(X[:150])
    assert len(set(zip(model.assign(X, X[:150]), truth, strict=True))) == 3


def test_estimator_contract():
    check_estimator(fd.AgglomerativeClustering(), on_skip=None)


def test_untidy_sparse_rows_are_accepted_and_untouched():
    X = noise(40, 3)
    untidy = untidy_csr(X)
    assert_same_tree(fd.linkage(untidy, "ward"), hierarchy.linkage(X, "ward"))
    assert untidy.nnz == 240


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(noise(20, 3), columns=[1990, 2000, 2010])
    with pytest.raises(ValueError, match="same order"):
        fd.AgglomerativeClustering().fit(frame).assign(frame.iloc[:, ::-1], frame)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[0, 1], [np.inf, 2]], {}, "infinity, first at row 1"),
        ([[1, 1], [0, 0], [1, 2]], {"metric": "cosine", "linkage": "single"}, "row 1 are zero"),
        (np.eye(3), {"metric": "cosine"}, "Ward linkage needs Euclidean"),
        (np.eye(3), {"metric": "precomputed"}, "similarities"),
        (np.triu(1 - np.eye(3)), {"metric": "precomputed"}, "not symmetric"),
        (np.eye(3) - 1, {"metric": "precomputed"}, "Negative"),
        (np.ones((3, 2)), {"metric": "precomputed"}, "square"),
        (np.eye(3), {"n_clusters": 4}, "3 rows into 4"),
        (np.eye(3), {"distance_threshold": 1}, "Exactly one"),
        (np.eye(3), {"linkage": "median"}, "must be one of"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        fd.AgglomerativeClustering(**options).fit(X)


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ((5, 290), 9.0, r"not symmetric: from row 290 to row 5"),
        (7, np.nan, "NaN, first at row 0, column 8"),
        (7, -1, "row 0 and row 8"),
    ],
)
def test_bad_distances_are_named(cell, value, message):
    given = pdist(noise()) if cell == 7 else squareform(pdist(noise()))
    given[cell] = value
    with pytest.raises(ValueError, match=message):
        fd.linkage(given, "average", "precomputed")


@pytest.mark.parametrize("method", METHODS)
def test_tied_distances_give_one_tree_from_any_layout(either_side, method):
    condensed = pdist(np.random.default_rng(0).integers(9, size=(150, 3)), "cityblock")
    square = squareform(condensed)
    expected = hierarchy.cophenet(fd.linkage(square, method, "precomputed"))
    for layout in condensed, condensed.astype(int), np.asfortranarray(square):
        assert_array_equal(hierarchy.cophenet(fd.linkage(layout, method, "precomputed")), expected)


def large_trees():
    X = np.random.default_rng(0).integers(12, size=(2_300, 4))
    return [fd.linkage(X, method) for method in ("ward", "average", "single")]


def test_same_trees_after_a_fork_and_on_any_number_of_threads():
    expected = on_threads(1, large_trees)
    assert_array_equal(on_threads(8, large_trees), expected)
    assert_array_equal(after_fork(large_trees), expected)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis", "correlation"])
def test_assign_measures_as_the_fit_did(metric):
    X, new = noise(30) * [1, 2, 5, 10, 20], noise(20, seed=1) * 10
    params = {"seuclidean": {"V": X.var(axis=0, ddof=1)}, "mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))}}
    model = fd.AgglomerativeClustering(30, metric=metric, linkage="average").fit(X)
    nearest = cdist(new, X, metric, **params.get(metric, {})).argmin(axis=1)
    assert_array_equal(model.assign(new, X), model.labels_[nearest])


def test_assign_refuses_a_row_with_no_correlation():
    model = fd.AgglomerativeClustering(metric="correlation", linkage="average").fit(noise(10))
    with pytest.raises(ValueError, match="no correlation"):
        model.assign(np.ones((1, 5)), noise(10))


def test_a_metric_that_gives_negative_distances_is_refused():
    with pytest.raises(ValueError, match="negative distances"):
        fd.linkage(noise(6), "average", lambda a, b: -np.abs(a - b).sum())
