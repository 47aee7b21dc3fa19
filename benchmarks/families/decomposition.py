"""PCA with missing values, and factor analysis."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.decomposition import FactorAnalysis

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import mnist

# On the hidden cells, as a share of the error of mean imputation.
IMPUTATION_ERROR = Measure("imputation error", "lower", rtol=0.01)


def missing_values(load: Callable[[], np.ndarray], k: int) -> Race:
    from statsmodels.multivariate.pca import PCA

    truth = load()
    hidden = np.random.default_rng(0).random(truth.shape) < 0.2
    X = np.where(hidden, np.nan, truth)

    def error(filled: np.ndarray) -> float:
        return float(np.linalg.norm((filled - truth)[hidden]))

    return Race(
        lambda: fd.PCA(k).fit(X).impute(X),
        {"statsmodels": lambda: PCA(X, k, standardize=False, method="eig", missing="fill-em").projection},
        lambda filled: error(filled) / error(np.nanmean(X, axis=0)),
    )


def factor_analysis() -> Race:
    """The figure is the log-likelihood of a row, less that of independent columns."""
    X = digits(10_000)
    covariance = np.cov(X.T, bias=True)

    def gain(model: FactorAnalysis) -> float:
        fitted = model.components_.T @ model.components_ + np.diag(model.noise_variance_)
        misfit = np.linalg.slogdet(fitted)[1] + np.trace(np.linalg.solve(fitted, covariance))
        return float(np.sum(np.log(covariance.diagonal()) + 1) - misfit) / 2

    peers = {"scikit-learn": partial(FactorAnalysis(20).fit, X)}
    return Race(partial(fd.FactorAnalysis(20).fit, X), peers, gain)


def planted() -> np.ndarray:
    normal = np.random.default_rng(1).standard_normal
    return normal((5_000, 10)) @ normal((10, 200)) + normal((5_000, 200))


def digits(n_rows: int) -> np.ndarray:
    """MNIST without its constant columns."""
    rows = mnist()[:n_rows]
    return rows[:, rows.any(axis=0)].astype(np.float64)


CASES = [
    Case(
        "PCA, 20% missing, 5,000 × 200, k = 10",
        "estimator",
        partial(missing_values, planted, 10),
        IMPUTATION_ERROR,
        5,
    ),
    Case(
        "PCA, 20% missing, 2,000 MNIST digits, k = 20",
        "estimator",
        partial(missing_values, partial(digits, 2_000), 20),
        IMPUTATION_ERROR,
        5,
    ),
    Case(
        "Factor analysis, 10,000 MNIST digits, k = 20",
        "estimator",
        factor_analysis,
        Measure("likelihood", "higher"),
        5,
    ),
]
