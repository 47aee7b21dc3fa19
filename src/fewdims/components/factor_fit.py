"""Maximum-likelihood factors of a correlation matrix, by accelerated EM.

For given uniquenesses ψ, the best loadings Λ come from an eigenproblem, and EM then moves ψ to 1 − diag(ΛΛᵀ).
That move, relative to ψ, is also the gradient in log ψ. So a quasi-Newton method can choose the steps
(Jamshidian and Jennrich, 1997), where plain EM would crawl for thousands towards a uniqueness near zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from fewdims.linalg import orient
from fewdims.matrix import progress

from .correlations import Correlations, Inverse, degrees_of_freedom

# The likelihood often has several peaks. Up to this many columns, looking for others costs little.
_RESTARTED = 128
_RANDOM_STARTS = 6
_SAME_PEAK = 1e-6
# R's factanal stops a uniqueness here.
HEYWOOD = 0.005


@dataclass(frozen=True)
class Factors:
    """``misfits`` holds log|Σ| + tr(Σ⁻¹R) after each step; ``move`` is the largest that EM has left."""

    loadings: np.ndarray
    uniquenesses: np.ndarray
    misfits: list[float]
    move: float


def best_factors(
    climb: Callable[[np.ndarray], Factors], size: int, k: int, inverse: Inverse | None, seed: int
) -> Factors:
    """Start from even uniquenesses and from Jöreskog's, then at random if there may be more peaks."""
    found = [climb(np.full(size, 0.5))]
    if size > _RESTARTED or degrees_of_freedom(size, k) < 0:
        return found[0]
    if inverse is not None:
        found.append(climb((1 - k / size / 2) / inverse.matrix.diagonal()))
    if (
        abs(found[0].misfits[-1] - found[-1].misfits[-1]) > _SAME_PEAK
        or found[0].uniquenesses.min() < HEYWOOD
    ):
        found += map(climb, np.random.default_rng(seed).uniform(0.05, 1, (_RANDOM_STARTS, size)))
    least = min(factors.misfits[-1] for factors in found)
    return next(factors for factors in found if factors.misfits[-1] <= least + _SAME_PEAK)


def fit_factors(
    correlations: Correlations, k: int, start: np.ndarray, floor: float, tol: float, max_iter: int
) -> Factors:
    lowest, misfits = np.log(floor), []

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        return _assess(correlations, k, logs)[1:]

    def record(intermediate_result: Any) -> None:
        misfits.append(float(intermediate_result.fun))
        progress.report("factor analysis", len(misfits))

    logs = minimize(
        objective,
        np.log(np.clip(start, floor, 1)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lowest, 0),
        callback=record,
        options={"gtol": tol, "ftol": 0, "maxiter": max_iter, "maxfun": 20 * max_iter, "maxls": 8},
    ).x
    loadings, misfit, slope = _assess(correlations, k, logs)
    move = np.abs(np.clip(logs - slope, lowest, 0) - logs).max()
    loadings = np.pad(loadings * orient(loadings), ((0, 0), (0, k - loadings.shape[1])))
    return Factors(loadings, np.exp(logs), [*misfits[:-1], misfit], float(move))


def _assess(correlations: Correlations, k: int, logs: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """The best loadings for these log-uniquenesses, their misfit, and its gradient."""
    weights = np.exp(-logs / 2)
    values, vectors = correlations.top(weights, k)
    excess = np.maximum(values - 1, 0)
    weighted = vectors * np.sqrt(excess)
    misfit = np.sum(logs + weights**2) + np.sum(np.log1p(excess) - excess)
    return weighted / weights[:, None], float(misfit), 1 - weights**2 + np.sum(weighted**2, axis=1)
