"""Factor extraction, by maximum likelihood or by least squares.

For given uniquenesses ψ, the best loadings Λ come from an eigenproblem, so only ψ is searched for. The step
ψ ← 1 − diag(ΛΛᵀ) is EM's for the likelihood, and that of iterated principal axes for least squares. It is
taken for as long as it is quick. It crawls towards a uniqueness near zero, and L-BFGS-B then takes over.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from fewdims.linalg import orient, top_eigenpairs
from fewdims.matrix import progress

from .correlations import Correlations
from .fit_indices import degrees_of_freedom

Method: TypeAlias = Literal["ml", "minres", "principal"]

# R's factanal stops a uniqueness here.
HEYWOOD = 0.005
# Further starts are tried up to this many columns.
_MAX_RESTARTED_SIZE = 128
_N_RANDOM_STARTS = 10
_SCREENING_TOL, _SAME_OPTIMUM = 1e-3, 1e-6
# A fixed-point step is quick if it leaves no more than this fraction of the gradient.
_QUICK = 0.6
_COLUMNS_PER_FACTOR, _REFINEMENT = 6, 0.02


@dataclass(frozen=True)
class Factors:
    """Uniquenesses with their best loadings.

    For maximum likelihood the objective is log|Σ| + tr(Σ⁻¹R), and the gradient is in log ψ. For least squares
    they are half the squared residuals, and in ψ.
    """

    uniquenesses: np.ndarray
    loadings: np.ndarray
    objective: float
    gradient: np.ndarray
    residual: float  # the largest entry of the gradient, short of the bounds
    is_refined: bool = False  # whether subspace iteration found the loadings, to a fraction of the residual
    history: tuple[float, ...] = ()  # the objective after each step


@dataclass(frozen=True)
class Extraction:
    """The search for ``k`` factors. No uniqueness goes under ``floor``."""

    correlations: Correlations
    k: int
    method: Method
    floor: float
    tol: float
    max_iter: int

    def best(self, seed: int) -> Factors:
        """Start from even uniquenesses and from Jöreskog's, then at random if there may be more optima."""
        size, inverse = self.correlations.size, self.correlations.inverse
        best = self.run(np.full(size, 0.5))
        if size > _MAX_RESTARTED_SIZE or degrees_of_freedom(size, self.k) < 0:
            return best
        screening, others = replace(self, tol=max(self.tol, _SCREENING_TOL)), []
        if inverse is not None:
            others.append(screening.run((1 - self.k / size / 2) / inverse.matrix.diagonal()))
        disagree = any(np.abs(other.uniquenesses - best.uniquenesses).max() > 0.05 for other in others)
        if disagree or best.uniquenesses.min() < HEYWOOD:
            starts = np.random.default_rng(seed).uniform(0.05, 1, (_N_RANDOM_STARTS, size)) ** 2
            others += map(screening.run, starts)
        rival = min(others, key=lambda other: other.objective, default=best)
        if rival.objective < best.objective - _SAME_OPTIMUM:
            best = self.run(rival.uniquenesses, rival.history)
        return best

    def run(self, start: np.ndarray, earlier: tuple[float, ...] = ()) -> Factors:
        """Descend from these uniquenesses to an optimum."""
        history = list(earlier)
        point = self._fixed_point_steps(self._evaluate(start, self._random_guess()), history, _QUICK)
        if point.residual > self.tol and len(history) < self.max_iter:
            point = self._quasi_newton(point, history)
            # Its line search stalls once rounding hides the gain. Fixed-point steps need only the gradient.
            point = self._fixed_point_steps(point, history, 0.99)
        loadings = point.loadings * orient(point.loadings)
        return replace(point, loadings=loadings, history=(*history[:-1], point.objective))

    def _fixed_point_steps(self, point: Factors, history: list[float], rate: float) -> Factors:
        while point.residual > self.tol and len(history) < self.max_iter:
            following = self._evaluate(
                1 - np.vecdot(point.loadings, point.loadings), point if point.is_refined else None
            )
            if following.residual > rate * point.residual and following.objective > point.objective - 1:
                break
            point = following
            _record(history, point.objective)
        return point

    def _quasi_newton(self, point: Factors, history: list[float]) -> Factors:
        to_variable, from_variable = (np.log, np.exp) if self.method == "ml" else (np.positive, np.positive)

        def objective(variables: np.ndarray) -> tuple[float, np.ndarray]:
            trial = self._evaluate(from_variable(variables))
            return trial.objective, trial.gradient

        def record(intermediate_result: OptimizeResult) -> None:
            _record(history, float(intermediate_result.fun))

        steps = self.max_iter - len(history)
        result = minimize(
            objective,
            to_variable(point.uniquenesses),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(to_variable(self.floor), to_variable(1.0)),
            callback=record,
            options={"gtol": self.tol, "ftol": 0, "maxiter": steps, "maxfun": 20 * steps, "maxls": 8},
        )
        return self._evaluate(from_variable(result.x))

    def _random_guess(self) -> Factors | None:
        """A start for subspace iteration, where that may be cheaper than an exact solution."""
        size = self.correlations.size
        if size <= _MAX_RESTARTED_SIZE or not 0 < _COLUMNS_PER_FACTOR * self.k <= self.correlations.max_rank:
            return None
        loadings = np.random.default_rng(0).random((size, self.k)) - 0.5
        return Factors(np.ones(size), loadings, np.inf, np.ones(size), 1.0)

    def _evaluate(self, uniquenesses: np.ndarray, near: Factors | None = None) -> Factors:
        uniquenesses, refined, error = np.clip(uniquenesses, self.floor, 1), None, 0.0
        if self.method == "ml":
            weights = uniquenesses**-0.5
            if near is not None:
                tol = _REFINEMENT * min(near.residual, 1)
                refined = self.correlations.refine_eigenpairs(weights, near.loadings * weights[:, None], tol)
                error = 0 if refined is None else tol
            values, vectors = refined or self.correlations.top_eigenpairs(weights, self.k)
            found, objective = _maximum_likelihood(values, vectors, uniquenesses)
        else:
            found, objective = _least_squares(self.correlations, uniquenesses, self.k)
        loadings = np.zeros((len(found), self.k))
        loadings[:, : found.shape[1]] = found
        excess = uniquenesses + np.vecdot(found, found) - 1
        unit = uniquenesses if self.method == "ml" else 1
        residual = np.abs(np.minimum(excess, uniquenesses - self.floor) / unit).max()
        return Factors(
            uniquenesses, loadings, objective, excess / unit, max(float(residual), error), refined is not None
        )


def _maximum_likelihood(
    values: np.ndarray, vectors: np.ndarray, uniquenesses: np.ndarray
) -> tuple[np.ndarray, float]:
    """The loadings and the objective, from the top eigenpairs of Ψ^-½ R Ψ^-½."""
    values = np.maximum(values, 1)
    objective = np.sum(np.log(uniquenesses) + 1 / uniquenesses) + np.sum(np.log(values) - values + 1)
    return vectors * np.sqrt((values - 1) * uniquenesses[:, None]), float(objective)


def _least_squares(correlations: Correlations, uniquenesses: np.ndarray, k: int) -> tuple[np.ndarray, float]:
    reduced = correlations.values - np.diag(uniquenesses)
    values, vectors = top_eigenpairs(reduced, min(max(k, 1), correlations.size))
    values = np.maximum(values[:k], 0)
    return vectors[:, :k] * np.sqrt(values), float(np.vdot(reduced, reduced) - values @ values) / 2


def _record(history: list[float], objective: float) -> None:
    history.append(objective)
    progress.report("factor analysis", len(history))
