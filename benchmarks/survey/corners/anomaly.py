"""The anomaly detector. The peers find one plane; we find eleven, to set the limits on held-out rows.

A fit's figure is the ROC-AUC of its scores, among rows of which every tenth has noise added.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

import fewdims as fd
from benchmarks.survey.inputs import frame, sparse, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import estimator_calls


class Pyod:
    """PyOD's PCA, with scikit-learn's signs. It takes no sparse rows, and has no SPE or contributions."""

    def __init__(self, k: int | None, solver: str) -> None:
        from pyod.models.pca import PCA

        self.model = PCA(k, svd_solver=solver)

    def fit(self, X: Any, y: None) -> "Pyod":
        self.model.fit(X)
        return self

    def score_samples(self, X: Any) -> Any:
        return -self.model.decision_function(X)

    decision_function = score_samples

    def predict(self, X: Any) -> Any:
        return 1 - 2 * self.model.predict(X)


class Lines:
    """SPE and T² on scikit-learn's PCA, with limits from the fitted rows."""

    def __init__(self, k: int | None, solver: str) -> None:
        self.pca = PCA(k, svd_solver=solver)

    def fit(self, X: Any, y: None) -> "Lines":
        X = dense(X)
        self.mean, self.deviation = X.mean(axis=0), X.std(axis=0, ddof=1)
        self.pca.fit((X - self.mean) / self.deviation)
        self.limits = np.quantile(self.statistics(X), 0.995, axis=1)
        return self

    def split(self, X: Any) -> tuple[Any, Any]:
        rows = (dense(X) - self.mean) / self.deviation
        scores = rows @ self.pca.components_.T
        return scores / self.pca.explained_variance_**0.5, rows - scores @ self.pca.components_

    def statistics(self, X: Any) -> tuple[Any, Any]:
        whitened, residuals = self.split(X)
        return np.einsum("ij,ij->i", residuals, residuals), np.einsum("ij,ij->i", whitened, whitened)

    def score_samples(self, X: Any) -> Any:
        spe, t2 = self.statistics(X)
        return -np.maximum(spe / self.limits[0], t2 / self.limits[1])

    def decision_function(self, X: Any) -> Any:
        return 1 + self.score_samples(X)

    def predict(self, X: Any) -> Any:
        return np.where(self.score_samples(X) < -1, -1, 1)

    def contributions(self, X: Any) -> Any:
        whitened, residuals = self.split(X)
        spe, t2 = residuals**2 / self.limits[0], (whitened @ self.pca.components_) ** 2 / self.limits[1]
        return np.where((spe.sum(axis=1) >= t2.sum(axis=1))[:, None], spe, t2)


def dense(X: Any) -> np.ndarray:
    return X.toarray() if issparse(X) else np.asarray(X)


def detector(make: Callable[[], Any], k: Any, solver: str, *methods: str) -> Iterator[Call]:
    """Where we choose the count, the peers are given it."""
    X = make()
    count = fd.AnomalyDetector().fit(X).n_components_ if k == "auto" else k
    new = dense(X[:2_000]).copy()
    faulty = np.arange(len(new)) % 10 == 0
    new[faulty] += new.std() * np.random.default_rng(0).standard_normal(new[faulty].shape) / 2

    def area(model: Any) -> float:
        return float(roc_auc_score(faulty, -model.score_samples(new)))

    ours, lines = partial(fd.AnomalyDetector, k), {"NumPy lines": partial(Lines, count, solver)}
    peers = lines if issparse(X) else lines | {"PyOD": partial(Pyod, count, solver)}
    only_lines = [method for method in methods if method in ("statistics", "contributions")]
    shared = [method for method in methods if method not in only_lines]
    yield from estimator_calls(ours, peers, X, quality=area, methods=shared)
    _, *rest = estimator_calls(ours, lines, X, quality=area, methods=only_lines)
    yield from rest


def corner(name: str, *args: Any) -> Corner:
    return Corner(name, partial(detector, *args))


GRAM, KRYLOV = "covariance_eigh", "arpack"
SCORES = ("score_samples", "predict", "statistics", "contributions")

CORNERS = [
    corner("60 × 5", partial(table, 60, 5), 2, GRAM, *SCORES, "decision_function", "save and load"),
    corner("1,000 × 50", partial(table, 1_000, 50), "auto", GRAM, "score_samples", "predict one row"),
    corner("2M × 10", partial(table, 2_000_000, 10), 3, GRAM, "predict"),
    corner("30,000 × 200", partial(table, 30_000, 200), 20, GRAM, *SCORES),
    corner("200,000 × 30 float32", partial(table, 200_000, 30, np.float32), "auto", GRAM, "score_samples"),
    corner("100,000 × 40 frame", lambda: frame(table(100_000, 40)), 5, GRAM, "predict", "contributions"),
    corner("50,000 × 80 Fortran", lambda: np.asfortranarray(table(50_000, 80)), 0.8, GRAM, "score_samples"),
    corner("3,000 × 150, k = 140", partial(table, 3_000, 150), 140, GRAM, "score_samples"),
    corner("800 × 800", partial(table, 800, 800), 10, KRYLOV, "score_samples"),
    corner("5,000 × 300 flat", partial(table, 5_000, 300, power=0), 10, GRAM),
    corner("150 × 10,000", partial(table, 150, 10_000), 8, KRYLOV, "score_samples"),
    corner("CSR 50,000 × 200", partial(sparse, 50_000, 200, 0.05), 10, GRAM, "score_samples"),
    corner("CSC 5,000 × 2,000", partial(sparse, 5_000, 2_000, 0.01, "csc"), 5, KRYLOV, "score_samples"),
]


def fitting(make: Callable[[int], Any]) -> Callable[[int], Callable[[], Any]]:
    return lambda size: partial(fd.AnomalyDetector(5).fit, make(size))


GROWTHS = [
    Growth("rows of a tall table", fitting(lambda n: table(n, 40)), 50_000),
    Growth("columns of a wide table", fitting(lambda p: table(100, p)), 3_000),
]
