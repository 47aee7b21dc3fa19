"""The minimum of a smooth convex function, until no entry of its gradient exceeds ``tol``."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# A point, to the value, the gradient in the point's shape, and the Hessian or None.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray, Any]]

_MOST_HALVINGS = 40
# A rise this small may be only rounding.
_LEVEL = 1e-13


class Minimum(NamedTuple):
    point: np.ndarray
    gradient: float  # its largest entry
    steps: int


def by_newton(objective: Objective, point: np.ndarray, tol: float, max_iter: int) -> Minimum:
    """Each step is halved until the value falls."""
    (value, slope, hessian), steps = objective(point), 0
    while (gradient := float(np.abs(slope).max())) > tol and steps < max_iter:
        step = np.linalg.solve(hessian, slope.ravel()).reshape(point.shape)
        for _ in range(_MOST_HALVINGS):
            trial = objective(point - step)
            if trial[0] <= value - 1e-4 * np.vdot(slope, step) + _LEVEL:
                break
            step /= 2
        else:
            break
        point, (value, slope, hessian), steps = point - step, trial, steps + 1
    return Minimum(point, gradient, steps)


def by_lbfgs(objective: Objective, point: np.ndarray, tol: float, max_iter: int) -> Minimum:
    from scipy.optimize import minimize

    def flat(cells: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope, _ = objective(cells.reshape(point.shape))
        return value, slope.ravel()

    options = {"gtol": tol, "ftol": 0, "maxiter": max_iter, "maxfun": 50 * max_iter, "maxcor": 20}
    found = minimize(flat, point.ravel(), jac=True, method="L-BFGS-B", options=options)
    return Minimum(found.x.reshape(point.shape), float(np.abs(found.jac).max()), int(found.nit))
