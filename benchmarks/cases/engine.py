"""PCA and SVD. Accuracy is the largest residual ‖Cv − λv‖ / λ₁, worked out in float64."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import svds
from sklearn import decomposition
from sklearn.datasets import load_iris

import fewdims as fd
from benchmarks.datasets import faces, falling, mnist, tfidf
from benchmarks.harness import Case, Race


def residual(X: Any, values: np.ndarray, axes: np.ndarray, centre: bool) -> float:
    X, V, squares = (
        X.astype(np.float64, copy=False),
        axes.T.astype(np.float64),
        values.astype(np.float64) ** 2,
    )
    scores = X @ V
    if centre:
        scores -= scores.mean(axis=0)
    return float(np.linalg.norm(X.T @ scores - V * squares, axis=0).max() / squares.max())


def pca(load: Callable[[], Any], k: int | None, dtype: Any = None) -> Race:
    X = load() if dtype is None else load().astype(dtype)

    def fitted(kind: Any, **options: Any) -> Any:
        model = kind(k, **options)
        model.fit_transform(X)
        return model

    if issparse(X):
        solvers = ["arpack"]
    elif X.shape[0] < X.shape[1]:
        solvers = ["randomized", "arpack", "full"]
    else:
        solvers = ["covariance_eigh", *["randomized", "arpack"] * (k == 2), *["full"] * (len(X) < 1000)]
    peers = {f"scikit-learn {name}": partial(fitted, decomposition.PCA, svd_solver=name) for name in solvers}
    return Race(
        partial(fitted, fd.PCA), peers, lambda m: residual(X, m.singular_values_, m.components_, True)
    )


def svd(load: Callable[[], Any], k: int) -> Race:
    X = load()
    peers = {"PROPACK": lambda: svds(X, k, solver="propack", maxiter=max(10 * k, 400), rng=0)}
    return Race(lambda: fd.svd(X, k), peers, lambda found: residual(X, found[1], found[2], False))


def fractions() -> np.ndarray:
    """MNIST's shape, with values that no integer sum can serve."""
    return falling(70_000, 784)


def dense_bytes() -> np.ndarray:
    """MNIST's shape, with no blank margins."""
    return np.clip(fractions() * 300 + 128, 0, 255).astype(np.uint8)


def case(name: str, race: Callable[..., Race], *args: Any, goal: tuple[float, float]) -> Case:
    return Case(name, partial(race, *args), "residual", *goal)


CASES = [
    case("PCA, MNIST uint8, k = 50", pca, mnist, 50, goal=(3, 5)),
    case("PCA, dense bytes 70,000 × 784, k = 50", pca, dense_bytes, 50, goal=(3, 5)),
    *(
        case(f"PCA, {name} {dtype}, k = {k}", pca, load, k, dtype, goal=(1.2, 2))
        for name, load in [("MNIST", mnist), ("fractions 70,000 × 784", fractions)]
        for dtype in ("float64", "float32")
        for k in (2, 50)
    ),
    case("PCA, faces 400 × 10,304, k = 50", pca, faces, 50, np.float64, goal=(3, 5)),
    case("SVD, dense 8,000 × 6,000, k = 50", svd, partial(falling, 8_000, 6_000), 50, goal=(2, 3)),
    case("SVD, TF-IDF, k = 10", svd, tfidf, 10, goal=(2, 4)),
    case("SVD, TF-IDF of all words, k = 10", svd, partial(tfidf, False), 10, goal=(2, 4)),
    case("SVD, TF-IDF, k = 100", svd, tfidf, 100, goal=(2, 4)),
    case("PCA, TF-IDF, k = 50", pca, tfidf, 50, goal=(4, 10)),
    case("PCA, iris 150 × 4", pca, lambda: load_iris().data, None, goal=(1, 2)),
    case("PCA, MNIST float64, all components", pca, mnist, None, np.float64, goal=(1, 2)),
]
