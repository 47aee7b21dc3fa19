import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn import neighbors

import fewdims as fd
from fewdims.neighbors import Metric, Targets, approximate
from tests.neighbors.situations import on_threads, untidy_csr

NOISE = np.random.default_rng(0).normal(size=(3000, 9))


def true_recall(X, graph):
    k = graph.nnz // len(X)
    farthest = KDTree(X).query(X, [k + 1])[0]
    return np.mean(graph.data.reshape(-1, k) <= farthest * (1 + 1e-9))


@pytest.mark.parametrize("kind", [np.asarray, untidy_csr])
@pytest.mark.parametrize("n_columns", [3, 9])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"include_self": "auto"},
        {"mode": "distance"},
        {"mode": "distance", "include_self": True},
        {"mode": "distance", "metric": "cosine"},
        {"mode": "distance", "p": 1},
    ],
    ids=str,
)
def test_the_graph_is_scikit_learns(kind, n_columns, options):
    X = NOISE[:200, :n_columns]
    ours, theirs = fd.kneighbors_graph(kind(X), 7, **options), neighbors.kneighbors_graph(X, 7, **options)
    assert_allclose(ours.toarray(), theirs.toarray(), atol=1e-7)
    assert_array_equal(ours.indices, theirs.indices)
    assert ours.recall == 1


@pytest.mark.parametrize("shape", ["noise", "islands", "offset32", "copies"])
def test_the_approximate_graph_reports_its_recall(either_side, shape):
    X = {
        "noise": NOISE,
        "islands": NOISE + 50 * np.random.default_rng(1).normal(size=(400, 9))[np.arange(3000) % 400],
        "offset32": (NOISE + 1e4).astype(np.float32),
        "copies": NOISE[np.arange(3000) % 100],
    }[shape]
    graph = fd.kneighbors_graph(X, 12, mode="distance", exact=False)
    assert graph.recall >= 0.95
    assert true_recall(X, graph) == pytest.approx(graph.recall, abs=0.02)
    rows = np.arange(len(X)).repeat(12)
    assert_allclose(graph.data, np.linalg.norm(X[rows].astype(float) - X[graph.indices], axis=1))
    assert (graph.indices != rows).all()
    assert (np.diff(np.sort(graph.indices.reshape(-1, 12))) > 0).all()


def test_a_search_that_falls_short_is_widened(monkeypatch):
    monkeypatch.setattr(approximate, "_RECALL_AIMS", (0.7, 0.8, 0.99))
    assert true_recall(NOISE, fd.kneighbors_graph(NOISE, 12, mode="distance", exact=False)) > 0.97


def test_the_approximate_graph_is_the_same_on_any_number_of_threads(compiled):
    one, many = (on_threads(n, lambda: fd.kneighbors_graph(NOISE, 5, exact=False)) for n in (1, 8))
    assert one.recall < 1
    assert_array_equal(one.indices, many.indices)


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
def test_an_empty_row_is_orthogonal_to_every_other(kind):
    graph = fd.kneighbors_graph(kind([[1.0, 0], [0, 0], [1, 3]]), 1, mode="distance", metric="cosine")
    assert_allclose(graph.data, [1 - 10**-0.5, 1, 1 - 10**-0.5])


@pytest.mark.parametrize("factor", [1e160, 1e-170])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_units_change_no_neighbour(factor, metric):
    found, expected = (
        fd.kneighbors_graph(NOISE[:99] * f, 4, mode="distance", metric=metric) for f in (factor, 1)
    )
    assert_array_equal(found.indices, expected.indices)
    assert_allclose(found.data, expected.data * (1 if metric == "cosine" else factor))


@pytest.mark.parametrize(
    ("X", "k", "message"),
    [(NOISE[:5], 5, "too many"), ([[0.0], [np.nan], [1]], 1, "NaN"), (NOISE, 0, "at least 1")],
)
def test_bad_input_is_named(X, k, message):
    with pytest.raises(ValueError, match=message):
        fd.kneighbors_graph(X, k)


@pytest.mark.parametrize(("name", "params"), [("l1", None), ("chebyshev", None), ("minkowski", {"p": 1})])
def test_manhattan_and_chebyshev_neighbours_of_long_rows(either_side, name, params):
    X, metric = np.random.default_rng(0).normal(size=(420, 9)).astype(np.float32), Metric(name, params)
    distances = cdist(X, X[:400], "chebyshev" if name == "chebyshev" else "cityblock")
    own, new = metric.own_neighbors(X[:400], 5), metric.query_neighbors(X[400:], Targets(X[:400]), 5)
    assert_array_equal(own.indices, distances[:400].argsort(axis=1)[:, 1:6])
    assert_allclose(new.distances, np.sort(distances[400:], axis=1)[:, :5])
