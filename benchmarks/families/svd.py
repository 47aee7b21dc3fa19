"""PCA and SVD of complete data. Iterative peers stop at our tolerance."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds
from sklearn.decomposition import PCA

import fewdims as fd
from benchmarks.case import Case, Race
from benchmarks.datasets import cells, faces, falling, mnist, scratch, tfidf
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


def npy_file(dtype: type) -> Race:
    X, path = floats(dtype), scratch() / "rows.npy"
    np.save(path, X)
    peer = PCA(50, svd_solver="covariance_eigh")
    return Race(
        lambda: fd.PCA(50).fit(fd.scan(path)),
        {"scikit-learn on a memory map": lambda: peer.fit(np.load(path, mmap_mode="r"))},
        partial(pca_residual, X),
        path.unlink,
    )


def floats(dtype: type = np.float64) -> np.ndarray:
    return falling(80_000, 768).astype(dtype, copy=False)


singles = partial(floats, np.float32)
noise = partial(falling, 80_000, 768, power=0.0)
EIGH = "covariance_eigh"
CASES = [
    Case("PCA, MNIST uint8, k = 50", "estimator", partial(pca, mnist, 50, EIGH), RESIDUAL, 3),
    Case("PCA, 80,000 × 768 float64, k = 50", "estimator", partial(pca, floats, 50, EIGH), RESIDUAL, 1.5),
    Case("PCA, 80,000 × 768 float32, k = 50", "estimator", partial(pca, singles, 50, EIGH), RESIDUAL_32, 1.5),
    Case(
        "PCA, 80,000 × 768 float32, k = 2",
        "estimator",
        partial(pca, singles, 2, EIGH, "arpack"),
        RESIDUAL_32,
        1.5,
    ),
    Case("PCA, 80,000 × 768 float64 noise, k = 50", "estimator", partial(pca, noise, 50, EIGH), RESIDUAL),
    Case(
        "PCA, those float64 rows as .npy, k = 50", "estimator", partial(npy_file, np.float64), RESIDUAL, 1.5
    ),
    Case(
        "PCA, those float32 rows as .npy, k = 50",
        "estimator",
        partial(npy_file, np.float32),
        RESIDUAL_32,
        1.5,
    ),
    Case("PCA, single cells, k = 50", "estimator", partial(pca, cells, 50, "arpack"), RESIDUAL, 4),
    Case("SVD, single cells, k = 50", "function", partial(svd, cells, 50), RESIDUAL, 2),
    Case(
        "PCA, faces 400 × 10,304, k = 50",
        "estimator",
        partial(pca, lambda: faces().astype(np.float64), 50, "arpack"),
        RESIDUAL,
        3,
    ),
    Case("PCA, TF-IDF, k = 50", "estimator", partial(pca, tfidf, 50, "arpack"), RESIDUAL, 4),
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
