"""Compiled loops over rows ``top`` to ``stop`` of the distances that a user gives."""

import numpy as np

from fewdims.kernels.simd import inline, jit
from fewdims.neighbors.distinct import MIXER

_SIDE = 32


@jit
def unfold(condensed: np.ndarray, out: np.ndarray, top: int, stop: int) -> None:
    """Write SciPy's vector under the diagonal, with the rows in reverse so that both are read in order."""
    for i in range(top, stop):
        part, row = condensed[len(condensed) - i * (i + 1) // 2 :][:i], out[i]
        for j in range(np.uint64(i)):
            row[j] = part[np.uint64(i - 1) - j]
        row[i] = 0


@inline
def _hash(value: float) -> np.uint64:
    bits = np.float64(value).view(np.uint64) << np.uint64(1)  # Without the sign, −0 is 0.
    bits = (bits ^ (bits >> np.uint64(32))) * MIXER
    return bits ^ (bits >> np.uint64(29))


@jit
def fingerprint(distances: np.ndarray, prints: np.ndarray, top: int, stop: int) -> None:
    """A hash of each row's values, in whatever order they are."""
    for i in range(top, stop):
        total = np.uint64(0)
        for j in range(np.uint64(len(distances))):
            total += _hash(distances[i, j])
        prints[i] = total


@jit
def is_symmetric(distances: np.ndarray, allowed: float, top: int, stop: int) -> bool:
    faults = 0
    for first in range(0, stop, _SIDE):
        for i in range(np.uint64(top), np.uint64(stop)):
            for j in range(np.uint64(first), np.uint64(min(first + _SIDE, stop))):
                faults += abs(distances[i, j] - distances[j, i]) > allowed
    return not faults


@jit
def gather(rows: np.ndarray, order: np.ndarray, unit: float, squared: bool, out: np.ndarray) -> None:
    """Put the columns in this order and unit. ``out`` may be ``rows`` themselves."""
    line = np.empty(len(order))
    for i in range(len(rows)):
        for j in range(np.uint64(len(order))):
            value = max(rows[i, j] * unit, 0.0)
            line[j] = value * value if squared else value
        for j in range(np.uint64(len(order))):
            out[i, j] = line[np.uint64(order[j])]
