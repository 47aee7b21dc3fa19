"""PCA with missing values, and factor analysis."""

import shutil
import subprocess
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA, FactorAnalysis

import fewdims as fd
from benchmarks.case import Case, Measure, Race, SelfTimed, Unavailable
from benchmarks.datasets import csv_file, mnist, path

# On the hidden cells, as a share of the error of mean imputation.
IMPUTATION_ERROR = Measure("imputation error", "lower", rtol=0.01)
# R's start and its reading are not timed.
PSYCH = """
suppressMessages({library(psych); library(GPArotation)})
X <- read.csv(commandArgs(TRUE)[1])
seconds <- system.time(fit <- fa(polychoric(X)$rho, 5, nrow(X), rotate = "oblimin", fm = "ml"))[["elapsed"]]
cat(seconds, fit$objective)
"""


def missing_values(load: Callable[[], np.ndarray], k: int) -> Race:
    from statsmodels.multivariate.pca import PCA as StatsmodelsPCA

    truth = load()
    hidden = np.random.default_rng(0).random(truth.shape) < 0.2
    X = np.where(hidden, np.nan, truth)

    def error(filled: np.ndarray) -> float:
        return float(np.linalg.norm((filled - truth)[hidden]))

    return Race(
        lambda: fd.PCA(k).fit(X).impute(X),
        {
            "statsmodels": lambda: (
                StatsmodelsPCA(X, k, standardize=False, method="eig", missing="fill-em").projection
            )
        },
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


def polychoric() -> Race:
    """The figure is the discrepancy of maximum likelihood. It needs Rscript, with psych and GPArotation."""
    if not shutil.which("Rscript"):
        raise Unavailable("R is not installed")
    X = pd.read_csv(path("tables/bfi.csv")).loc[:, "A1":"O5"].dropna()
    file = csv_file("bfi", X)

    def ours() -> float:
        test = fd.FactorAnalysis(5, correlation="polychoric", rotation="oblimin").fit(X).chi_square_
        return test.statistic / (len(X) - 1 - (2 * X.shape[1] + 5) / 6 - 2 * 5 / 3)

    def psych() -> SelfTimed[float]:
        done = subprocess.run(["Rscript", "-e", PSYCH, file], capture_output=True, text=True, check=True)
        seconds, discrepancy = map(float, done.stdout.split()[-2:])
        return SelfTimed(discrepancy, seconds)

    return Race(ours, {"psych": psych}, float)


def varimax() -> Race:
    """The figure is the varimax criterion. The peer rotates the same loadings."""
    from statsmodels.multivariate.factor_rotation import rotate_factors

    X = digits(10_000)

    def normalized(loadings: np.ndarray) -> np.ndarray:
        return loadings / np.linalg.norm(loadings, axis=1, keepdims=True)

    def peer() -> np.ndarray:
        pca = PCA(20, svd_solver="covariance_eigh").fit(X)
        return rotate_factors(normalized(pca.components_.T * np.sqrt(pca.explained_variance_)), "varimax")[0]

    return Race(
        lambda: fd.PCA(20, rotation="varimax").fit(X).rotation_.loadings,
        {"scikit-learn and statsmodels": peer},
        lambda loadings: float(np.var(normalized(loadings) ** 2, axis=0).sum()),
    )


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
    Case(
        "Polychoric factor analysis, bfi, k = 5", "estimator", polychoric, Measure("discrepancy", "lower"), 5
    ),
    Case(
        "PCA with varimax, 10,000 MNIST digits, k = 20",
        "estimator",
        varimax,
        Measure("varimax criterion", "higher"),
    ),
]
