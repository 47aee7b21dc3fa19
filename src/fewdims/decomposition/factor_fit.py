"""Maximum-likelihood factors of a correlation matrix.

For given uniquenesses ψ, the best loadings Λ come from an eigenproblem, and EM then moves ψ to 1 − diag(ΛΛᵀ).
That move, relative to ψ, is also the gradient in log ψ. Plain EM would crawl for thousands of steps towards a
uniqueness near zero, so its steps are taken only while they are quick. Then few columns take Newton's steps
(Jennrich and Robinson, 1969), and many take a quasi-Newton method's (Jamshidian and Jennrich, 1997).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from fewdims.linalg import orient
from fewdims.matrix import progress

from .correlations import Correlations, Inverse, degrees_of_freedom

# Up to this many columns, the whole spectrum that Newton's steps need costs little, and so do further starts.
_FEW = 128
# Beyond so many columns, and so many for each factor, a step of EM costs a small part of Newton's.
_FEWEST, _COLUMNS_A_FACTOR = 32, 6
_ROUGHLY, _SHORT_MOVE = 0.05, 0.3
# Random starts go on past the least number while there are fewer than three for each peak found.
_LEAST_STARTS, _MOST_STARTS, _STARTS_A_PEAK = 6, 18, 3
_SAME_PEAK, _CLOSE = 1e-6, 0.05
# Where steps end with no more than this left to move, rounding has ended them.
_ROUNDED = 1e-4
# R's factanal stops a uniqueness here.
HEYWOOD = 0.005


@dataclass(frozen=True, eq=False)
class Factors:
    """``misfits`` holds log|Σ| + tr(Σ⁻¹R) after each step; ``move`` is the largest that EM has left."""

    loadings: np.ndarray
    uniquenesses: np.ndarray
    misfits: list[float]
    move: float


@dataclass(frozen=True)
class Climb:
    """The search for a peak from a start. One that is plainly bound for a ``known`` peak returns that."""

    correlations: Correlations
    k: int
    floor: float
    tol: float
    max_iter: int

    def __call__(self, start: np.ndarray, known: Sequence[Factors] = ()) -> Factors:
        size, near, misfits = len(start), None, []
        if size > _FEWEST and 0 < _COLUMNS_A_FACTOR * self.k <= min(size, self.correlations.side):
            near = np.random.default_rng(0).random((size, self.k)) - 0.5
        point = _Point(self, start, near)

        def record(misfit: float) -> None:
            misfits.append(misfit)
            progress.report("factor analysis", len(misfits))

        while point.move > self.tol and len(misfits) < self.max_iter and (better := _step(point)):
            point = better
            record(point.misfit)
            if peak := next(filter(point.is_just_below, known), None):
                return peak
        if point.move > max(self.tol, _ROUNDED * point.has_whole_spectrum) and len(misfits) < self.max_iter:
            point = _by_quasi_newton(point, self.tol, self.max_iter - len(misfits), record)
        return Factors(point.loadings(), point.uniquenesses, [*misfits[:-1], point.misfit], point.move)


def best_factors(climb: Climb, inverse: Inverse | None, seed: int) -> Factors:
    """Start from even uniquenesses and from Jöreskog's, then at random if there may be more peaks."""
    size, k = climb.correlations.size, climb.k
    found = [climb(np.full(size, 0.5))]
    if size > _FEW or degrees_of_freedom(size, k) < 0:
        return found[0]
    if inverse is not None:
        found.append(climb((1 - k / size / 2) / inverse.matrix.diagonal(), known=found))
    disagree = abs(found[0].misfits[-1] - found[-1].misfits[-1]) > _SAME_PEAK
    if disagree or found[0].uniquenesses.min() < HEYWOOD:
        for count, start in enumerate(np.random.default_rng(seed).uniform(0.05, 1, (_MOST_STARTS, size)), 1):
            peak = climb(start**2, known=found)
            if all(abs(peak.misfits[-1] - other.misfits[-1]) > _SAME_PEAK for other in found):
                found.append(peak)
            if count >= max(_LEAST_STARTS, _STARTS_A_PEAK * len(set(found))):
                break
    least = min(factors.misfits[-1] for factors in found)
    return next(factors for factors in found if factors.misfits[-1] <= least + _SAME_PEAK)


class _Point:
    """Some uniquenesses with their best loadings: the misfit, and its ``slope`` in their logarithms.

    Given vectors ``near`` the top eigenvectors, those may be found only to a small part of the last ``move``.
    """

    def __init__(self, climb: Climb, shares: np.ndarray, near: Any = None, move: float = 1) -> None:
        self.climb, self.k, self.floor, correlations = climb, climb.k, climb.floor, climb.correlations
        self.uniquenesses = shares = np.minimum(np.maximum(shares, self.floor), 1)
        precisions, self.few = 1 / shares, len(shares) <= _FEW and not correlations.wide
        weights, wanted = np.sqrt(precisions), len(shares) if self.few else self.k
        found = None if near is None else correlations.refined(weights, near, _ROUGHLY * move)
        self.is_rough, self.has_whole_spectrum = found is not None, self.few and found is None
        pairs: tuple[Any, ...] = found or (*correlations.top(weights, wanted), 0)
        self.values, self.vectors, residual = pairs
        strong = [math.log(value) - value + 1 for value in self.values[: self.k].tolist() if value > 1]
        self.used, total = (used := len(strong)), float(precisions.sum())
        self.misfit, self.rounding = float(np.log(shares).sum()) + sum(strong) + total, 4e-15 * total
        if self.has_whole_spectrum:  # The other form cancels, and drowns the slope of a uniqueness near 0.
            self.slope = np.square(self.vectors[:, used:]).dot(1 - self.values[used:])
        else:
            self.slope = np.square(self.vectors[:, :used]).dot(self.values[:used] - 1) + (1 - precisions)
        self.move = max(float(np.abs(np.minimum(self.slope, 1 - self.floor * precisions)).max()), residual)

    def at(self, uniquenesses: np.ndarray, near: np.ndarray | None = None) -> "_Point":
        return _Point(self.climb, uniquenesses, near, self.move)

    def is_just_below(self, peak: Factors) -> bool:
        if not -self.rounding <= self.misfit - peak.misfits[-1] < _CLOSE:
            return False
        slack = _CLOSE * peak.uniquenesses + HEYWOOD * (peak.uniquenesses < 2 * self.floor)
        return bool((np.abs(self.uniquenesses - peak.uniquenesses) < slack).all())

    def loadings(self) -> np.ndarray:
        loadings, used = np.zeros((len(self.vectors), self.k)), self.used
        found = self.vectors[:, :used] * np.sqrt((self.values[:used] - 1) * self.uniquenesses[:, None])
        loadings[:, :used] = found * orient(found)
        return loadings


def _step(point: _Point) -> _Point | None:
    if point.has_whole_spectrum:
        return _newton_step(point)
    factors = np.maximum(1 - point.slope, point.floor)
    if point.is_rough and point.move < _SHORT_MOVE:
        # For a column of leverage h, EM's step falls short by a factor between 1 − h and its square.
        factors **= np.maximum(1 - np.vecdot(point.vectors, point.vectors), 0.4) ** -1.5
    near = point.vectors / np.sqrt(factors)[:, None] if point.is_rough else None
    better = point.at(point.uniquenesses * factors, near)
    if better.move < (0.4 if point.few else 0.6) * point.move or better.misfit < point.misfit - 1:
        return better
    return (better if better.has_whole_spectrum else point.at(better.uniquenesses)) if point.few else None


def _newton_step(point: _Point) -> _Point | None:
    """None where no step gains anything."""
    shares = point.uniquenesses
    lowest = np.maximum(point.floor / shares, np.minimum(3 * shares, 0.3)) - 1
    for curvature in _curvatures(point):
        if (change := _bounded_change(curvature, point.slope, lowest)) is None:
            continue
        for length in 1, 0.3:
            better = point.at(shares * (1 + length * change))
            gain = point.misfit - better.misfit
            if gain > point.rounding or (gain > -point.rounding and better.move < point.move / 2):
                return better
    return None


def _bounded_change(curvature: np.ndarray, slope: np.ndarray, lowest: np.ndarray) -> np.ndarray | None:
    """Of each uniqueness, relative to itself. One that would fall too far is held, and the rest adapt."""
    held, system, target = (lowest > -1e-9) & (slope > 0), curvature, -slope
    while True:
        if np.count_nonzero(held):
            system = np.where(held | held[:, None], 0, curvature)
            system.flat[:: len(held) + 1] += held
            target = np.where(held, lowest, -slope - curvature.dot(lowest * held))
        _, change, failed = lapack.dposv(system, target)
        if failed or not np.count_nonzero(beyond := change < lowest):
            return None if failed or change.dot(slope) >= 0 else change
        held |= beyond


def _curvatures(point: _Point) -> Iterator[np.ndarray]:
    """The Hessian, and then, for where that is not positive, its expected value with ever more damping."""
    used, size = point.used, len(point.slope)
    values, rest = point.values[used:], point.vectors[:, used:]
    across, twice = rest.dot(rest.T), values + values
    pairs = (point.vectors.T[:used, None] * rest.T).reshape(-1, size)
    pulls = twice * (1 - values) / (point.values[:used, None] - (values - 1e-12))
    yield (rest * (twice - 1)).dot(rest.T) * across + (pairs.T * pulls.ravel()).dot(pairs)
    expected = across**2
    for damping in 1e-4, 0.03, 1, 30:
        yield expected + np.diag(damping * expected.diagonal() + 1e-30)


def _by_quasi_newton(point: _Point, tol: float, max_iter: int, record: Callable[[float], None]) -> _Point:
    from scipy.optimize import Bounds, minimize

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        trial = point.at(np.exp(logs))
        return trial.misfit, trial.slope

    logs = minimize(
        objective,
        np.log(point.uniquenesses),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(np.log(point.floor), 0),
        callback=lambda intermediate_result: record(float(intermediate_result.fun)),
        options={"gtol": tol, "ftol": 0, "maxiter": max_iter, "maxfun": 20 * max_iter, "maxls": 8},
    ).x
    # Its line search stalls once the misfit's rounding hides the gain. EM's steps need only the slope.
    point = point.at(np.exp(logs))
    while tol < point.move < _ROUNDED:
        if (better := point.at(point.uniquenesses * (1 - point.slope))).move > 0.9 * point.move:
            break
        point = better
    return point
