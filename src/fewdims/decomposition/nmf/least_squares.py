"""Non-negative least squares for many rows at once: ``min ½ xᵀGx − bᵀx`` over x ≥ 0, for each row b.

By modulus-based matrix splitting (Bai, 2010): with x = |y| + y, the answer is a fixed point of
``(ρ + G) y = (ρ − G) |y| + b``. A step is one product for all the coordinates, and the number of steps grows
only as the root of G's condition number.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from fewdims.matrix.devices import namespace, to_device, to_host

from .factors import reciprocal

# The share of y that a step keeps. With none, y would circle its fixed point.
DAMPING = 0.1
MAX_STEPS = 10_000
# The relative change in one step at which a row counts as solved.
TOLERANCE = 1e-11
_STEPS_PER_CHECK = 8
_NULL_EIGENVALUE = 1e-10
_ROWS_AT_ONCE = 1024
# Up to so many rows, the overhead of the steps is more than SciPy's active-set method takes for each in turn.
_FEW_ROWS = 8


class Splitting(NamedTuple):
    """y starts at ``guess · b``, and a step makes it ``reflection · |y| + offset · b + DAMPING · y``."""

    guess: np.ndarray
    offset: np.ndarray
    reflection: np.ndarray
    scales: np.ndarray  # of x, since G was scaled to a unit diagonal; 0 for an empty component
    roots: tuple[np.ndarray, np.ndarray] | None  # R and R⁻¹, where RᵀR = G; None if G is singular


def split(gram: np.ndarray) -> Splitting:
    """The iteration for the Gram matrix G, which may be singular."""
    return _split(gram.astype(np.float64, copy=False).tobytes(), len(gram))


@lru_cache(maxsize=2)  # This takes longer than solving a row, and rows often come one at a time.
def _split(content: bytes, k: int) -> Splitting:
    gram = np.frombuffer(content).reshape(k, k)
    scales = reciprocal(np.sqrt(gram.diagonal()))
    values, vectors = np.linalg.eigh(gram * scales * scales[:, None])
    values[values <= _NULL_EIGENVALUE] = 0
    rho = min(values[values > 0], default=1) ** 0.5
    scaled = vectors.T * scales
    damped = vectors * ((1 - DAMPING) / (rho + values))
    # Where the unconstrained solution is not negative, the guess is the answer already.
    guess = vectors * reciprocal(2 * values) @ scaled
    lengths = np.sqrt(values)
    roots = ((vectors * lengths).T / scales, scaled.T / lengths) if values.all() else None
    return Splitting(guess, damped @ scaled, damped * (rho - values) @ vectors.T, scales, roots)


def solve(splitting: Splitting, targets: np.ndarray) -> np.ndarray:
    """x for each row b of ``targets``."""
    xp, n_rows = namespace(targets), targets.shape[0]
    if splitting.roots is not None and 0 < n_rows <= _FEW_ROWS:
        root, inverse = splitting.roots
        solved = np.array([nnls(root, row, maxiter=MAX_STEPS)[0] for row in to_host(targets) @ inverse])
        sizes = solved / splitting.scales
        return to_device(targets, solved * (sizes > TOLERANCE * sizes.sum(axis=1, keepdims=True)))
    guess, offset, reflection, scales = (to_device(targets, part) for part in splitting[:-1])
    on_device = Splitting(guess, offset, reflection, scales, None)
    starts = range(0, n_rows, _ROWS_AT_ONCE)
    return xp.concat([_solve(on_device, targets[at : min(at + _ROWS_AT_ONCE, n_rows), :]) for at in starts])


def _solve(splitting: Splitting, targets: np.ndarray) -> np.ndarray:
    xp = namespace(targets)
    points, offsets = splitting.guess @ targets.T, splitting.offset @ targets.T
    ones = xp.ones_like(splitting.scales)
    for step in range(MAX_STEPS):
        before, sizes = points, xp.abs(points)
        points = splitting.reflection @ sizes
        points += offsets
        points += DAMPING * before
        if step % _STEPS_PER_CHECK == 0 and xp.all(
            ones @ xp.abs(points - before) <= TOLERANCE * ones @ sizes
        ):
            break
    # A smaller weight cannot be told from zero.
    is_positive = points > TOLERANCE * ones @ sizes
    return xp.where(is_positive, points, xp.zeros_like(points)).T * (2 * splitting.scales)
