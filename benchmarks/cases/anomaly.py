"""Anomaly detection: fit to normal rows, then score as many new ones, of which one in a hundred is faulty."""

import numpy as np
from sklearn.metrics import roc_auc_score

import fewdims as fd
from benchmarks.harness import Case, Race


def fit_and_score() -> Race:
    from pyod.models.pca import PCA

    random = np.random.default_rng(0)
    rows = random.normal(size=(100_000, 8)) @ random.normal(size=(8, 50)) + random.normal(size=(100_000, 50))
    (normal, new), faulty = np.split(rows, 2), np.arange(50_000) % 100 == 0
    new[faulty] += random.normal(size=(500, 50))
    return Race(
        lambda: -fd.AnomalyDetector().fit(normal).score_samples(new),
        {
            "PyOD": lambda: PCA().fit(normal).decision_function(new),
            "PyOD, 8 components": lambda: PCA(8, svd_solver="auto").fit(normal).decision_function(new),
        },
        lambda scores: roc_auc_score(faulty, scores),
    )


CASES = [Case("Anomaly fit and score, 50,000 × 50", fit_and_score, "ROC-AUC", 2, 4)]
