"""Factor analysis. Accuracy is the log-likelihood of a row, less that of independent columns."""

from typing import Any

import numpy as np
from sklearn.decomposition import FactorAnalysis

import fewdims as fd
from benchmarks.datasets import mnist
from benchmarks.harness import Case, Race


def digits() -> Race:
    X = mnist()[:, mnist().any(axis=0)].astype(np.float64)
    covariance = np.cov(X.T, bias=True)

    def gain(model: Any) -> float:
        fitted = model.components_.T @ model.components_ + np.diag(model.noise_variance_)
        misfit = np.linalg.slogdet(fitted)[1] + np.trace(np.linalg.solve(fitted, covariance))
        return float(np.sum(np.log(covariance.diagonal()) + 1) - misfit) / 2

    return Race(
        lambda: fd.FactorAnalysis(20).fit(X), {"scikit-learn": lambda: FactorAnalysis(20).fit(X)}, gain
    )


CASES = [Case("Factor analysis, MNIST without constant columns, k = 20", digits, "likelihood", 5, 20)]
