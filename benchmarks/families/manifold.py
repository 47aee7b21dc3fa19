"""Manifold learning, kernel PCA and the neighbour graph."""

from collections.abc import Callable
from functools import cache, partial
from math import isqrt

import numpy as np
from sklearn.datasets import make_swiss_roll
from sklearn.decomposition import PCA, KernelPCA
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph
from sklearn.neighbors import NearestNeighbors

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import mnist

LLE_NEIGHBOURS, NEIGHBOURS, SAMPLE = 12, 15, 2_000
RECONSTRUCTION = Measure("reconstruction error", "lower", rtol=0.01)
KEPT = Measure("neighbours kept", "higher", rtol=0.03)
RECALL = Measure("recall", "higher", rtol=0.01)
EIGENVALUES = Measure("sum of eigenvalues", "higher", rtol=1e-9)


@cache
def digits() -> np.ndarray:
    return PCA(50).fit_transform(mnist().astype(np.float32))


# A long call is timed only once, so a peer first compiles its kernels on this many rows.
COMPILING_ROWS = 6_000


def swiss_roll() -> np.ndarray:
    return make_swiss_roll(20_000, noise=0.05, random_state=1)[0]


def sheets(n_rows: int) -> np.ndarray:
    """Forty overlapping Gaussian clusters in 50 columns, each with its own axes and a falling spectrum."""
    rng = np.random.default_rng(1)
    clusters = []
    for _ in range(40):
        axes = np.linalg.qr(rng.normal(size=(50, 50)))[0] * 4 / np.arange(1, 51)
        clusters.append(rng.normal(size=(n_rows // 40, 50)) @ axes.T + rng.normal(size=50) / 2)
    return rng.permutation(np.concatenate(clusters, dtype=np.float32))


def true_neighbours(X: np.ndarray) -> np.ndarray:
    """Those of the first rows, which stand for all."""
    return NearestNeighbors(n_neighbors=NEIGHBOURS + 1).fit(X).kneighbors(X[:SAMPLE])[1][:, 1:]


def overlap(truth: np.ndarray, found: np.ndarray) -> float:
    return float((truth[:, :, None] == found[:SAMPLE, None]).any(axis=2).mean())


def lle(load: Callable[[], np.ndarray]) -> Race:
    X = load()
    weights = barycenter_kneighbors_graph(X, LLE_NEIGHBOURS)
    peer = LocallyLinearEmbedding(n_neighbors=LLE_NEIGHBOURS, n_jobs=-1, random_state=0)
    return Race(
        partial(fd.LocallyLinearEmbedding(n_neighbors=LLE_NEIGHBOURS).fit_transform, X),
        {"scikit-learn": partial(peer.fit_transform, X)},
        lambda embedding: np.sum((embedding - weights @ embedding) ** 2),
    )


def neighbours_kept(X: np.ndarray) -> Callable[[np.ndarray], float]:
    truth = true_neighbours(X)
    return lambda embedding: overlap(truth, true_neighbours(np.asarray(embedding)))


def umap(n_rows: int) -> Race:
    import manifolds_rs
    from umap import UMAP

    X = digits()[:n_rows]
    UMAP().fit(X[:COMPILING_ROWS])
    peers = {"umap-learn": UMAP(), "manifolds-rs": manifolds_rs.UMAP(n_epochs=200, min_dist=0.1)}
    calls = {name: partial(peer.fit_transform, X) for name, peer in peers.items()}
    return Race(partial(fd.UMAP().fit_transform, X), calls, neighbours_kept(X))


def tsne(n_rows: int) -> Race:
    import manifolds_rs
    import openTSNE

    X = digits()[:n_rows]
    peers = {
        "openTSNE": partial(openTSNE.TSNE(n_jobs=-1, random_state=0).fit, X),
        "manifolds-rs": partial(manifolds_rs.TSNE(n_epochs=750).fit_transform, X),
    }
    return Race(partial(fd.TSNE().fit_transform, X), peers, neighbours_kept(X))


def graph(load: Callable[[], np.ndarray]) -> Race:
    import faiss
    from pynndescent import NNDescent

    X = load()
    truth = true_neighbours(X)

    def ours() -> np.ndarray:
        return fd.kneighbors_graph(X, NEIGHBOURS).indices.reshape(len(X), -1)

    def inverted_file(n_probes: int) -> faiss.IndexIVFFlat:
        index = faiss.index_factory(X.shape[1], f"IVF{2 * isqrt(len(X))},Flat")
        index.cp.max_points_per_centroid, index.nprobe = 64, n_probes
        index.train(X)
        index.add(X)
        return index

    # faiss is told, free of charge, the fewest cells that reach our recall.
    index, recall = inverted_file(1), overlap(truth, ours())
    while overlap(truth, index.search(X[:SAMPLE], NEIGHBOURS + 1)[1]) < recall:
        index.nprobe += 1
    NNDescent(X[:COMPILING_ROWS], n_neighbors=NEIGHBOURS + 1, n_jobs=-1)
    peers = {
        "faiss": lambda: inverted_file(index.nprobe).search(X, NEIGHBOURS + 1)[1],
        "pynndescent": lambda: NNDescent(X, n_neighbors=NEIGHBOURS + 1, n_jobs=-1).neighbor_graph[0],
    }
    return Race(ours, peers, partial(overlap, truth))


def kernel_pca() -> Race:
    X = digits()[:6_000].astype(np.float64)
    options = {"kernel": "rbf", "gamma": 1 / X.var(axis=0).sum()}
    peer = KernelPCA(10, eigen_solver="arpack", tol=1e-9, **options)
    return Race(
        partial(fd.KernelPCA(10, **options).fit, X),
        {"scikit-learn": partial(peer.fit, X)},
        lambda model: model.eigenvalues_.sum(),
    )


CASES = [
    Case("LLE, a Swiss roll of 20,000", "estimator", partial(lle, swiss_roll), RECONSTRUCTION, 2),
    Case(
        "LLE, MNIST 3,000 × 784", "estimator", partial(lle, lambda: mnist()[-3_000:] / 255), RECONSTRUCTION, 2
    ),
    Case("Kernel PCA, MNIST 6,000 × 50", "estimator", kernel_pca, EIGENVALUES, 2),
    Case("Neighbour graph, MNIST 70,000 × 50", "function", partial(graph, digits), RECALL, 1.5),
    Case(
        "Neighbour graph, 500,000 × 50",
        "function",
        partial(graph, partial(sheets, 500_000)),
        RECALL,
        1.5,
        large=True,
    ),
    Case("UMAP, MNIST 20,000 × 50", "estimator", partial(umap, 20_000), KEPT, 2),
    Case("UMAP, MNIST 70,000 × 50", "estimator", partial(umap, 70_000), KEPT, 2, large=True),
    Case("t-SNE, MNIST 20,000 × 50", "estimator", partial(tsne, 20_000), KEPT, 3, large=True),
    Case("t-SNE, MNIST 70,000 × 50", "estimator", partial(tsne, 70_000), KEPT, 3, large=True),
]
