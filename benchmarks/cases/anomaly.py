"""Anomaly detection: fit to normal rows, then score as many new ones, of which one in a hundred is faulty."""

from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

import fewdims as fd
from benchmarks.harness import Case, Race


def fit_and_score(k: int | None) -> Race:
    from pyod.models.pca import PCA

    random = np.random.default_rng(0)
    rows = random.normal(size=(100_000, 8)) @ random.normal(size=(8, 50)) + random.normal(size=(100_000, 50))
    (normal, new), faulty = np.split(rows, 2), np.arange(50_000) % 100 == 0
    new[faulty] += random.normal(size=(500, 50))
    return Race(
        lambda: -fd.AnomalyDetector(k or "auto").fit(normal).score_samples(new),
        {"PyOD": lambda: PCA(k).fit(normal).decision_function(new)},
        lambda scores: roc_auc_score(faulty, scores),
    )


CASES = [
    Case("Anomaly fit and score, 50,000 × 50", partial(fit_and_score, None), "ROC-AUC", 2, 4),
    Case("Anomaly, the same with 8 components given", partial(fit_and_score, 8), "ROC-AUC", 2, 4),
]
