"""k-means. Accuracy is the inertia of the centres that each returns, worked out in float64."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import pairwise_distances_argmin_min

import fewdims as fd
from benchmarks.datasets import mnist, tfidf
from benchmarks.harness import Case, Race

ROUNDS = 50


def inertia(X: Any, centres: np.ndarray) -> float:
    distances = pairwise_distances_argmin_min(X.astype(np.float64), centres.astype(np.float64))[1]
    return float(distances @ distances)


def fitted(kind: Any, X: Any, k: int, **options: Any) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return kind(k, **options).fit(X).cluster_centers_


def with_faiss(X: np.ndarray, start: np.ndarray, rounds: int) -> np.ndarray:
    import faiss

    model = faiss.Kmeans(X.shape[1], len(start), niter=rounds, max_points_per_centroid=len(X))
    model.train(X, init_centroids=start.astype(np.float32))
    return model.centroids


def with_superkmeans(X: np.ndarray, k: int, rounds: int) -> np.ndarray:
    """It takes no start, so it gets as many rounds from random rows of its own."""
    from superkmeans import SuperKMeans

    every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X), "hierarchical": False}
    return SuperKMeans(k, X.shape[1], iters=rounds, early_termination=False, **every_row).train(X)


def same_start(load: Callable[[], np.ndarray], k: int, *names: str) -> Race:
    """Up to 50 rounds from the same random rows. ``names`` picks the peers that can win this case."""
    from sklearnex.cluster import KMeans as IntelKMeans

    X = load()
    start = X[np.random.default_rng(1).choice(len(X), k, replace=False)]
    options: dict[str, Any] = {"init": start, "n_init": 1, "max_iter": ROUNDS, "tol": 0}
    with warnings.catch_warnings(action="ignore"):
        rounds = fd.KMeans(k, **options).fit(X).n_iter_ if len(X) < 1000 else ROUNDS
    peers = {
        "scikit-learn Lloyd": partial(fitted, cluster.KMeans, X, k, **options),
        "scikit-learn Elkan": partial(fitted, cluster.KMeans, X, k, algorithm="elkan", **options),
        "scikit-learn-intelex": partial(fitted, IntelKMeans, X, k, **options),
        "faiss": partial(with_faiss, X, start, rounds),
        "SuperKMeans": partial(with_superkmeans, X, k, rounds),
    }
    chosen = {name: call for name, call in peers.items() if any(word in name for word in names)}
    return Race(partial(fitted, fd.KMeans, X, k, **options), chosen, partial(inertia, X))


def defaults(load: Callable[[], Any], k: int) -> Race:
    X = load()
    peers = {"scikit-learn": partial(fitted, cluster.KMeans, X, k, random_state=0)}
    return Race(partial(fitted, fd.KMeans, X, k), peers, partial(inertia, X))


def digits() -> np.ndarray:
    return mnist().astype(np.float32)


def blobs() -> np.ndarray:
    """Fifty that overlap, so that rows keep moving."""
    return make_blobs(1_000_000, 8, centers=50, cluster_std=3.0, random_state=1)[0].astype(np.float32)


def iris() -> np.ndarray:
    return load_iris().data


def case(name: str, race: Callable[..., Race], *args: Any, goal: tuple[Any, Any] = (None, None)) -> Case:
    return Case(f"k-means, {name}", partial(race, *args), "inertia", *goal)


CASES = [
    case("MNIST float32, k = 10, same start", same_start, digits, 10, "scikit", "faiss", goal=(2, 4)),
    case("MNIST float32, k = 256, same start", same_start, digits, 256, "intelex", "Super", goal=(2.5, 5)),
    case("MNIST float32, k = 256, defaults", defaults, digits, 256, goal=(3, 8)),
    case("1,000,000 × 8 float32, k = 50, same start", same_start, blobs, 50, "Lloyd", "faiss", goal=(2, 4)),
    case("iris 150 × 4, k = 3, same start", same_start, iris, 3, "scikit", "faiss", goal=(1, 2)),
    case("iris 150 × 4, k = 3, defaults", defaults, iris, 3, goal=(1, 2)),
    case("TF-IDF, k = 20, defaults", defaults, tfidf, 20),
]
