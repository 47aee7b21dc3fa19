"""KMeans, at its defaults and from a given start. A fit's figure is the mean squared distance to a centre."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import cluster

import fewdims as fd
from benchmarks.cases.kmeans import fitted, inertia, with_faiss
from benchmarks.survey.inputs import blobs, frame, sparse, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import estimator_calls

ROUNDS = 20
BOTH = ("predict", "transform")
EVERYTHING = (*BOTH, "score", "predict one row", "transform one row", "save and load")


def mean_square(X: Any, centres: np.ndarray) -> float:
    rows = X[:: max(X.shape[0] // 50_000, 1)]
    return inertia(rows if issparse(rows) else np.asarray(rows), centres) / rows.shape[0]


def kinds(names: str) -> dict[str, Callable[..., Any]]:
    from sklearnex.cluster import KMeans as IntelKMeans

    known = {
        "scikit-learn Lloyd": cluster.KMeans,
        "scikit-learn Elkan": partial(cluster.KMeans, algorithm="elkan"),
        "scikit-learn-intelex": IntelKMeans,
    }
    return {name: kind for name, kind in known.items() if any(word in name for word in names.split())}


def defaults(make: Callable[[], Any], k: int, names: str, *methods: str) -> Iterator[Call]:
    X = make()
    peers = {name: partial(kind, k, random_state=0) for name, kind in kinds(names).items()}
    return estimator_calls(
        partial(fd.KMeans, k), peers, X, quality=lambda m: mean_square(X, m.cluster_centers_), methods=methods
    )


def same_start(make: Callable[[], Any], k: int, names: str) -> Iterator[Call]:
    """faiss cannot tell when to stop, so it is told how many rounds it takes."""
    X = make()
    start = X[np.random.default_rng(1).choice(X.shape[0], k, replace=False)]
    start = start.toarray() if issparse(start) else start
    options = {"init": start, "n_init": 1, "max_iter": ROUNDS, "tol": 0}
    peers = {name: partial(fitted, kind, X, k, **options) for name, kind in kinds(names).items()}
    if "faiss" in names:
        peers["faiss"] = partial(with_faiss, X, start, fd.KMeans(k, **options).fit(X).n_iter_)
    yield Call("fit", partial(fitted, fd.KMeans, X, k, **options), peers, partial(mean_square, X))


def groups(*shape: Any) -> Callable[[], np.ndarray]:
    return lambda: blobs(*shape)[0]


def noise(n_rows: int, n_columns: int, dtype: Any = np.float64) -> Callable[[], np.ndarray]:
    return partial(table, n_rows, n_columns, dtype, power=0)


def corner(name: str, calls: Callable[..., Iterator[Call]], *args: Any) -> Corner:
    return Corner(name + ", same start" * (calls is same_start), partial(calls, *args))


BEST, ALL = "Lloyd intelex", "Lloyd intelex faiss"

CORNERS = [
    corner("40 × 3, k = 3", defaults, groups(40, 3, 3), 3, BEST, *EVERYTHING),
    corner("500 × 10 frame, k = 5", defaults, lambda: frame(blobs(500, 10, 5)[0]), 5, BEST, "predict"),
    corner("3,000 × 10, k = 8", defaults, groups(3_000, 10, 8), 8, BEST, *BOTH),
    corner("1,000 × 6 float32, k = 4", same_start, groups(1_000, 6, 4, np.float32), 4, ALL),
    corner("10,000 × 20, k = 10", defaults, groups(10_000, 20, 10), 10, BEST),
    corner("2M × 10, k = 8", defaults, groups(2_000_000, 10, 8), 8, BEST, *BOTH),
    corner("50,000 × 32 noise, k = 30", same_start, noise(50_000, 32), 30, BEST),
    corner("50,000 × 80 noise float32, k = 100", same_start, noise(50_000, 80, np.float32), 100, ALL),
    corner("20,000 × 300 noise, k = 40", same_start, noise(20_000, 300), 40, BEST),
    corner(
        "50,000 × 64 Fortran, k = 20",
        defaults,
        lambda: np.asfortranarray(table(50_000, 64)),
        20,
        BEST,
        "predict",
    ),
    corner("30,000 × 256 float32, k = 64", defaults, groups(30_000, 256, 64, np.float32), 64, BEST, *BOTH),
    corner("2,000 × 2,000, k = 10", defaults, partial(table, 2_000, 2_000), 10, "Elkan intelex"),
    corner("200 × 20,000, k = 5", defaults, partial(table, 200, 20_000), 5, BEST, "predict one row"),
    corner("2,000 × 8, k = 1,000", defaults, groups(2_000, 8, 20), 1_000, BEST),
    corner("CSR 20,000 × 10,000, k = 20", same_start, partial(sparse, 20_000, 10_000, 0.003), 20, "Lloyd"),
    corner(
        "CSC 30,000 × 2,000, k = 10",
        defaults,
        partial(sparse, 30_000, 2_000, 0.01, "csc"),
        10,
        "Lloyd",
        *BOTH,
    ),
    corner("very sparse, k = 10", same_start, partial(sparse, 50_000, 100_000, 5e-5), 10, "Lloyd"),
    corner("nearly dense CSR, k = 10", same_start, partial(sparse, 10_000, 200, 0.7), 10, "Lloyd Elkan"),
    corner("CSR 200 × 50, k = 4", defaults, partial(sparse, 200, 50, 0.1), 4, "Lloyd", "predict one row"),
]


def fitting(make: Callable[[int], Any], count: Callable[[int], int]) -> Callable[[int], Callable[[], Any]]:
    """Ten rounds, since a larger input would otherwise take more of them."""
    return lambda size: partial(fd.KMeans(count(size), max_iter=10, tol=0).fit, make(size))


GROWTHS = [
    Growth("rows", fitting(lambda n: table(n, 16), lambda _: 20), 100_000),
    Growth("columns", fitting(lambda p: table(2_000, p), lambda _: 20), 300),
    Growth("clusters", fitting(lambda _: table(30_000, 64), lambda k: k), 30),
    Growth("rows of a sparse matrix", fitting(lambda n: sparse(n, 10_000, 0.003), lambda _: 20), 10_000),
]
