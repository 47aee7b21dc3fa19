"""linkage and AgglomerativeClustering. A tree's figure is the sum of its heights."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

import fewdims as fd
from benchmarks.survey.inputs import blobs, frame, sparse, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import estimator_calls, size

METHODS = ("ward", "average", "single")


def heights(tree: np.ndarray) -> float:
    return float(tree[:, 2].sum())


def of_rows(make: Callable[[], Any], metric: str, *methods: str) -> Iterator[Call]:
    import fastcluster

    X = make()
    for method in methods:
        peers = (
            {"fastcluster.linkage": partial(fastcluster.linkage, X, method, metric)} if len(X) < 9_000 else {}
        )
        if method in ("ward", "single"):
            peers["fastcluster.linkage_vector"] = partial(fastcluster.linkage_vector, X, method, metric)
        if len(X) < 500:
            peers["SciPy"] = partial(hierarchy.linkage, X, method, metric)
        yield Call(method, partial(fd.linkage, X, method, metric), peers, heights)


def of_distances(n_rows: int, square: bool, *methods: str) -> Iterator[Call]:
    import fastcluster

    given = squareform(pdist(table(n_rows, 8))) if square else pdist(table(n_rows, 8))

    def theirs(link: Callable[..., np.ndarray], method: str) -> np.ndarray:
        return link(squareform(given, checks=False) if square else given, method)

    for method in methods:
        links = {"fastcluster": fastcluster.linkage, "SciPy": hierarchy.linkage}
        peers = {name: partial(theirs, link, method) for name, link in links.items()}
        yield Call(method, partial(fd.linkage, given, method, "precomputed"), peers, heights)


def of_sparse(
    n_rows: int, n_columns: int, density: float, layout: str, method: str, metric: str
) -> Iterator[Call]:
    """No peer takes sparse rows, so scikit-learn measures them for fastcluster."""
    import fastcluster

    X = sparse(n_rows, n_columns, density, layout)

    def theirs() -> np.ndarray:
        return fastcluster.linkage(squareform(pairwise_distances(X, metric=metric), checks=False), method)

    yield Call(method, partial(fd.linkage, X, method, metric), {"scikit-learn, fastcluster": theirs}, heights)


def estimator(make: Callable[[], Any], *methods: str) -> Iterator[Call]:
    X = make()
    peers = {"scikit-learn": partial(cluster.AgglomerativeClustering, 5, compute_distances=True)}
    ours = partial(fd.AgglomerativeClustering, 5)
    yield from estimator_calls(ours, peers, X, quality=lambda m: m.distances_.sum(), methods=methods)
    model, new = ours().fit(X), X[::2] + 0.01
    cuts = {"SciPy": partial(hierarchy.fcluster, model.linkage_, 9, "maxclust")}
    yield Call("cut", partial(model.cut, 9), cuts, lambda labels: np.bincount(labels).max())
    searches = {"scikit-learn": lambda: model.labels_[pairwise_distances_argmin(new, X)]}
    yield Call("assign", partial(model.assign, new, X), searches, size)


def corner(name: str, calls: Callable[..., Iterator[Call]], *args: Any) -> Corner:
    return Corner(name, partial(calls, *args))


CORNERS = [
    corner("30 × 4", of_rows, partial(table, 30, 4), "euclidean", "ward"),
    corner("300 × 10", of_rows, partial(table, 300, 10), "euclidean", *METHODS),
    corner("1,500 × 10", of_rows, lambda: blobs(1_500, 10, 6)[0], "euclidean", *METHODS),
    corner("1,000 × 100 Fortran", of_rows, lambda: np.asfortranarray(table(1_000, 100)), "cosine", "average"),
    corner("5,000 × 20 flat", of_rows, partial(table, 5_000, 20, power=0), "euclidean", "ward", "complete"),
    corner("20,000 × 2", of_rows, partial(table, 20_000, 2), "euclidean", "ward", "single"),
    corner("10,000 × 30", of_rows, lambda: blobs(10_000, 30, 10)[0], "euclidean", "single"),
    corner("1,200 × 1,200", of_rows, partial(table, 1_200, 1_200), "euclidean", "complete"),
    corner("100 × 20,000", of_rows, partial(table, 100, 20_000), "euclidean", "ward"),
    corner("4,000 × 30 Manhattan", of_rows, partial(table, 4_000, 30), "cityblock", "single", "average"),
    corner("3,000 × 20 Chebyshev", of_rows, partial(table, 3_000, 20), "chebyshev", "complete"),
    corner("condensed, 200 rows", of_distances, 200, False, "average"),
    corner("condensed, 4,000 rows", of_distances, 4_000, False, "average", "single"),
    corner("square, 3,000 rows", of_distances, 3_000, True, "ward"),
    corner("CSC 3,000 × 10,000", of_sparse, 3_000, 10_000, 0.005, "csc", "average", "cosine"),
    corner("nearly dense CSR", of_sparse, 1_500, 200, 0.7, "csr", "ward", "euclidean"),
    corner("estimator, 100 × 5 frame", estimator, lambda: frame(table(100, 5)), "save and load"),
    corner("estimator, 4,000 × 16", estimator, partial(table, 4_000, 16)),
]


def linking(method: str, make: Callable[[int], Any]) -> Callable[[int], Callable[[], Any]]:
    return lambda size: partial(fd.linkage, make(size), method)


GROWTHS = [
    Growth("rows, Ward", linking("ward", lambda n: table(n, 10)), 2_500, 2),
    Growth("rows, single", linking("single", lambda n: table(n, 10)), 2_500, 2),
    Growth("rows, average", linking("average", lambda n: table(n, 50)), 600, 2),
    Growth("columns, average", linking("average", lambda p: table(1_500, p)), 400),
]
