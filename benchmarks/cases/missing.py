"""PCA with missing cells. Accuracy is the error on the hidden cells, as a share of that of mean filling."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.datasets import load_wine

import fewdims as fd
from benchmarks.datasets import falling, mnist
from benchmarks.harness import Case, Race


def filling(load: Callable[[], np.ndarray], k: int, share: float, scale: bool = False) -> Race:
    from statsmodels.multivariate.pca import PCA

    truth = load().astype(np.float64)
    hidden = np.random.default_rng(0).random(truth.shape) < share
    X, unit = np.where(hidden, np.nan, truth), truth.std(axis=0) if scale else 1

    def ours() -> Callable[[], np.ndarray]:
        model = fd.PCA(k, scale=scale)
        model.fit_transform(X)
        return partial(model.impute, X)

    def peer(method: str) -> Callable[[], np.ndarray]:
        fitted = PCA(X, k, standardize=scale, method=method, missing="fill-em")
        return lambda: fitted.projection

    def error(filled: np.ndarray) -> float:
        return float(np.linalg.norm(((filled - truth) / unit)[hidden]))

    peers = {f"statsmodels {method}": partial(peer, method) for method in ("eig", "svd")}
    return Race(ours, peers, lambda fill: error(fill()) / error(np.nanmean(X, axis=0)))


def planted(n_rows: int, n_columns: int, rank: int) -> np.ndarray:
    normal = np.random.default_rng(1).standard_normal
    return normal((n_rows, rank)) @ normal((rank, n_columns)) + normal((n_rows, n_columns))


def digits() -> np.ndarray:
    rows = mnist()[:2_000]
    return rows[:, rows.any(axis=0)]


CASES = [
    Case(
        f"PCA, {share:.0%} missing, {name}, k = {k}", partial(filling, load, k, share, *more), "error", 5, 20
    )
    for name, load, k, share, *more in [
        ("rank 10 and noise, 5,000 × 200", partial(planted, 5_000, 200, 10), 10, 0.2),
        ("rank 5 and noise, 1,000 × 50", partial(planted, 1_000, 50, 5), 5, 0.3),
        ("fractions 2,000 × 300", partial(falling, 2_000, 300), 10, 0.1),
        ("2,000 MNIST digits", digits, 20, 0.2),
        ("wine 178 × 13, scaled", lambda: load_wine().data, 3, 0.1, True),
    ]
]
