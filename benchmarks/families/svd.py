"""PCA and SVD of complete data. Iterative peers stop at our tolerance."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds
from sklearn.decomposition import PCA

import fewdims as fd
from benchmarks.case import Case, Race
from benchmarks.datasets import faces, falling, mnist, scratch, tfidf
from benchmarks.measures import RESIDUAL, RESIDUAL_32, pca_residual, residual

TOLERANCE = 1e-9
Load = Callable[[], np.ndarray | csr_array]


def pca(load: Load, k: int, *solvers: str) -> Race:
    X = load()

    def fitted(model: PCA) -> PCA:
        model.fit_transform(X)
        return model

    peers = {f"scikit-learn {s}": partial(fitted, PCA(k, svd_solver=s, tol=TOLERANCE)) for s in solvers}
    return Race(partial(fitted, fd.PCA(k)), peers, partial(pca_residual, X))


def svd(load: Load, k: int) -> Race:
    X = load()
    propack = partial(svds, X, k, tol=TOLERANCE, solver="propack", maxiter=max(10 * k, 400), rng=0)
    return Race(partial(fd.svd, X, k), {"PROPACK": propack}, lambda found: residual(X, found[1], found[2]))


def npy_file() -> Race:
    X, path = falling(100_000, 512).astype(np.float32), scratch() / "rows.npy"
    np.save(path, X)
    peer = PCA(50, svd_solver="covariance_eigh")
    return Race(
        lambda: fd.PCA(50).fit(fd.scan(path)),
        {"scikit-learn on a memory map": lambda: peer.fit(np.load(path, mmap_mode="r"))},
        partial(pca_residual, X),
        path.unlink,
    )


def floats(dtype: type = np.float64) -> np.ndarray:
    return falling(70_000, 784).astype(dtype, copy=False)


EIGH = "covariance_eigh"
CASES = [
    Case("PCA, MNIST uint8, k = 50", "estimator", partial(pca, mnist, 50, EIGH), RESIDUAL, 3),
    Case("PCA, 70,000 × 784 float64, k = 50", "estimator", partial(pca, floats, 50, EIGH), RESIDUAL, 1.2),
    Case(
        "PCA, 70,000 × 784 float32, k = 2",
        "estimator",
        partial(pca, partial(floats, np.float32), 2, EIGH, "arpack"),
        RESIDUAL_32,
        1.2,
    ),
    Case(
        "PCA, faces 400 × 10,304, k = 50",
        "estimator",
        partial(pca, lambda: faces().astype(np.float64), 50, "arpack"),
        RESIDUAL,
        3,
    ),
    Case("PCA, TF-IDF, k = 50", "estimator", partial(pca, tfidf, 50, "arpack"), RESIDUAL, 4),
    Case("PCA, a .npy file of 100,000 × 512 float32, k = 50", "estimator", npy_file, RESIDUAL_32),
    Case(
        "SVD, 4,000 × 3,000, k = 50",
        "function",
        partial(svd, partial(falling, 4_000, 3_000), 50),
        RESIDUAL,
        2,
    ),
    Case("SVD, TF-IDF, k = 10", "function", partial(svd, tfidf, 10), RESIDUAL, 2),
    Case("SVD, TF-IDF, k = 100", "function", partial(svd, tfidf, 100), RESIDUAL, 2),
]
