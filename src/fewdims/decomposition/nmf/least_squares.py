"""Non-negative least squares for many rows at once: ``min ½ xᵀGx − bᵀx`` over x ≥ 0, for each row b.

With x = |y| + y, the answer is a fixed point of ``(ρ + G) y = (ρ − G) |y| + b`` (Bai, 2010). A step is one
product for all the coordinates, and the steps grow only as the root of G's condition number.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from fewdims.matrix.devices import namespace, to_device

# The share of y that a step keeps. With none, y would circle its goal.
DAMPING = 0.1
MOST_STEPS = 10_000
# The relative move in one step at which a row counts as solved.
SOLVED = 1e-11
_STEPS_A_CHECK = 8
# A smaller share of a row than this is rounding, and the weight is zero.
_ROUNDING = 1e-14
_NULL = 1e-10


class Splitting(NamedTuple):
    """y starts at ``guess · b``, and a step makes it ``reflection · |y| + pull · b + DAMPING · y``."""

    guess: np.ndarray
    pull: np.ndarray
    reflection: np.ndarray
    scales: np.ndarray  # of x, since G was scaled to a unit diagonal; 0 for a dead part

    @classmethod
    def of(cls, system: np.ndarray) -> "Splitting":
        scales = reciprocal(np.sqrt(system.diagonal()))
        values, axes = np.linalg.eigh(system * scales * scales[:, None])
        values *= values > _NULL
        rho, scaled = min(values[values > 0], default=1) ** 0.5, axes.T * scales
        damped = axes * ((1 - DAMPING) / (rho + values))
        # Where the unconstrained solution is not negative, the guess is the answer already.
        guess = axes * reciprocal(2 * values) @ scaled
        return cls(guess, damped @ scaled, damped * (rho - values) @ axes.T, scales)

    def solve(self, targets: Any) -> Any:
        xp, (guess, pull, reflection, scales) = (
            namespace(targets),
            (to_device(targets, part) for part in self),
        )
        points, offsets, ones = guess @ targets.T, pull @ targets.T, xp.ones_like(scales)
        for step in range(MOST_STEPS):
            before, sizes = points, xp.abs(points)
            points = reflection @ sizes
            points += offsets
            points += DAMPING * before
            if not step % _STEPS_A_CHECK and xp.all(ones @ xp.abs(points - before) <= SOLVED * ones @ sizes):
                break
        return (xp.abs(points) + points).T @ to_device(targets, np.diag(self.scales))


def row_by_row(system: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
    """By Lawson and Hanson's method, which needs no set-up. None if the answer may not be unique."""
    from scipy.optimize import nnls

    root, failed = dpotrf(system)
    if failed or (root.diagonal() ** 2 < _NULL**0.5 * system.diagonal()).any():
        return None
    found = np.array(
        [nnls(root, row, maxiter=MOST_STEPS)[0] for row in dtrtrs(root, targets.T, trans=1)[0].T]
    )
    sizes = found * root.diagonal()
    return found * (sizes > _ROUNDING * sizes.max(axis=1, keepdims=True))


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / x, or 0 for 0."""
    return (values > 0) / (values + (values <= 0))
