"""Compiled loops over the centres, between one round and the next."""

from typing import Any

import numpy as np

from fewdims.kernels.simd import jit

from .measure_kernels import AT_ONCE, STRIP, Centres

# A running tally that has held this many times what it now holds has lost too many digits.
_WORN = 1e6


@jit
def with_rough_copy(centres: np.ndarray, origin: np.ndarray, unit: Any) -> Centres:
    k, n_columns = centres.shape
    rough = np.empty((k + -k % AT_ONCE, n_columns + -n_columns % STRIP), np.float32)
    lengths = np.empty(len(rough), np.float32)
    for j in range(len(rough)):
        length, filled = 0.0, np.uint64(n_columns if j < k else 0)
        for t in range(filled):
            value = np.float32((centres[j, t] - origin[t]) * unit[0])
            rough[j, t] = np.float32(-2) * value
            length += np.float64(value) ** 2
        for t in range(filled, np.uint64(rough.shape[1])):
            rough[j, t] = 0
        lengths[j] = length if j < k else np.inf
    return centres, rough, lengths, origin, unit[0]


@jit
def follow(before: np.ndarray, centres: np.ndarray, tally: np.ndarray, drifts: np.ndarray, size: int) -> None:
    """Move the tally to the new centres. Add each one's step, and each group's longest, to ``drifts``."""
    k = len(centres)
    for first in range(0, k, size):
        longest = 0.0
        for j in range(first, min(first + size, k)):
            square, mass = 0.0, tally[j, -2]
            for t in range(np.uint64(centres.shape[1])):
                step = np.float64(centres[j, t]) - np.float64(before[j, t])
                tally[j, t] -= mass * step
                square += step * step
            drifts[j] += np.sqrt(square)
            longest = max(longest, np.sqrt(square))
        drifts[k + first // size] += longest


@jit
def add_changes(
    tally: np.ndarray, changes: np.ndarray, centres: np.ndarray, drifts: np.ndarray, heaviest: np.ndarray
) -> bool:
    """Say whether the tally is worn, because a far outlier or a huge weight has passed through a cluster."""
    worn = False
    for j in range(len(centres)):
        filled, size = tally[j, -1] + changes[j, -1] > 0, 0.0
        for t in range(np.uint64(tally.shape[1])):
            tally[j, t] = tally[j, t] + changes[j, t] if filled else 0.0
        for t in range(np.uint64(centres.shape[1])):
            size += np.float64(centres[j, t]) ** 2
        heaviest[j], size = max(heaviest[j], tally[j, -2]), np.sqrt(size)
        worn |= filled and heaviest[j] * (drifts[j] + size) > _WORN * tally[j, -2] * size
    return worn
