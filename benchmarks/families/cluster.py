"""k-means, hierarchical clustering, and the analysis of categories."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import pairwise_distances

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import falling, mnist, tfidf
from benchmarks.measures import INERTIA, inertia

ITERATIONS = 20
EIGENVALUES = Measure("sum of eigenvalues", "higher", rtol=1e-6)
HEIGHTS = Measure("sum of heights", "lower", rtol=1e-6)


def centres(model: KMeans, X: np.ndarray | csr_array) -> np.ndarray:
    return model.fit(X).cluster_centers_


def same_start(load: Callable[[], np.ndarray], k: int) -> Race:
    """Lloyd's iterations from the same random rows."""
    import faiss
    from sklearnex.cluster import KMeans as IntelKMeans

    X = load()
    start = X[np.random.default_rng(1).choice(len(X), k, replace=False)]
    options = {"init": start, "n_init": 1, "max_iter": ITERATIONS, "tol": 0}

    def by_faiss() -> np.ndarray:
        model = faiss.Kmeans(X.shape[1], k, niter=ITERATIONS, max_points_per_centroid=len(X))
        model.train(X, init_centroids=start)
        return model.centroids

    peers = {
        "scikit-learn": partial(centres, KMeans(k, **options), X),
        "scikit-learn-intelex": partial(centres, IntelKMeans(k, **options), X),
        "faiss": by_faiss,
    }
    return Race(partial(centres, fd.KMeans(k, **options), X), peers, partial(inertia, X))


def defaults(load: Callable[[], np.ndarray | csr_array], k: int) -> Race:
    """The default call from three seeds, since the number of iterations varies widely with the seed."""
    X = load()

    def fits(kind: type) -> list[np.ndarray]:
        return [centres(kind(k, random_state=seed), X) for seed in range(3)]

    peers = {"scikit-learn": partial(fits, KMeans)}
    return Race(partial(fits, fd.KMeans), peers, lambda found: np.mean([inertia(X, each) for each in found]))


def linkage(method: str, n_rows: int, n_columns: int, metric: str = "euclidean") -> Race:
    import fastcluster

    X = falling(n_rows, n_columns)

    def from_distances() -> np.ndarray:
        distances = squareform(pairwise_distances(X, metric=metric), checks=False)
        return fastcluster.linkage(distances, method, preserve_input=False)

    if metric == "precomputed":
        X = pdist(X)
        peers = {"fastcluster": partial(fastcluster.linkage, X, method)}
    elif n_columns > 20:
        peers = {"pairwise_distances, fastcluster": from_distances}
    else:
        peers = {"fastcluster.linkage_vector": partial(fastcluster.linkage_vector, X, method)}
    return Race(partial(fd.linkage, X, method, metric), peers, lambda tree: tree[:, 2].sum())


def categories(kind: str, n_categorical: int) -> Race:
    """Answers to 40 questions that follow four traits. Those that are categorical have five levels."""
    import prince

    rng = np.random.default_rng(1)
    answers = rng.normal(size=(200_000, 4)) @ rng.normal(size=(4, 40)) + 2 * rng.normal(size=(200_000, 40))
    table = pd.DataFrame(answers).add_prefix("q")
    levels = pd.array(["never", "rarely", "sometimes", "often", "always"], dtype="str")
    for name in table.columns[:n_categorical]:
        table[name] = levels.take(np.digitize(table[name], [-2.5, -0.8, 0.8, 2.5]))
    peer = getattr(prince, kind)(n_components=10, random_state=0)
    peers = {"prince": lambda: peer.fit(table).eigenvalues_}
    return Race(lambda: getattr(fd, kind)(10).fit(table).eigenvalues_, peers, np.sum)


def digits() -> np.ndarray:
    return mnist()[:30_000].astype(np.float32)


def overlapping_blobs() -> np.ndarray:
    return make_blobs(500_000, 8, centers=50, cluster_std=3.0, random_state=1)[0].astype(np.float32)


CASES = [
    Case(
        "k-means, MNIST 30,000 × 784, k = 100, same start",
        "estimator",
        partial(same_start, digits, 100),
        INERTIA,
        2,
    ),
    Case(
        "k-means, 500,000 × 8, k = 50, same start",
        "estimator",
        partial(same_start, overlapping_blobs, 50),
        INERTIA,
        2,
    ),
    Case("k-means, TF-IDF, k = 20, three seeds", "estimator", partial(defaults, tfidf, 20), INERTIA, 2),
    Case(
        "k-means, 50,000 × 64, k = 100, three seeds",
        "estimator",
        partial(defaults, partial(falling, 50_000, 64), 100),
        INERTIA,
        2,
    ),
    Case("Ward linkage, 6,000 × 768", "function", partial(linkage, "ward", 6_000, 768), HEIGHTS, 2),
    Case("Ward linkage, 10,000 × 10", "function", partial(linkage, "ward", 10_000, 10), HEIGHTS, 2),
    Case("Single linkage, 20,000 × 8", "function", partial(linkage, "single", 20_000, 8), HEIGHTS, 2),
    Case("Centroid linkage, 8,000 × 10", "function", partial(linkage, "centroid", 8_000, 10), HEIGHTS, 2),
    Case(
        "Average linkage, cosine, 5,000 × 384",
        "function",
        partial(linkage, "average", 5_000, 384, "cosine"),
        HEIGHTS,
        2,
    ),
    Case(
        "Average linkage, 5,000 rows' condensed distances",
        "function",
        partial(linkage, "average", 5_000, 10, "precomputed"),
        HEIGHTS,
        2,
    ),
    Case(
        "MCA, 200,000 × 40, k = 10", "estimator", partial(categories, "MCA", 40), EIGENVALUES, 4, large=True
    ),
    Case(
        "FAMD, 200,000 × 40, k = 10", "estimator", partial(categories, "FAMD", 20), EIGENVALUES, 4, large=True
    ),
]
