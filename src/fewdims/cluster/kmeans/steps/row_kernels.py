"""Compiled loops over dense rows whose cluster is known."""

import numpy as np

from fewdims.kernels.simd import inline, jit


@inline
def book(
    rows: np.ndarray, i: int, weights: np.ndarray, centres: np.ndarray, j: int, sign: float, tally: np.ndarray
) -> None:
    """Add row ``i`` to cluster ``j``, or take it away. Empty ``weights`` stand for ones."""
    weight = weights[i] if len(weights) else 1.0
    for t in range(np.uint64(rows.shape[1])):
        tally[j, t] += sign * weight * (np.float64(rows[i, t]) - np.float64(centres[j, t]))
    tally[j, -2] += sign * weight
    tally[j, -1] += sign * (weight > 0)


@jit
def add_halves(
    rows: np.ndarray, weights: np.ndarray, halves: np.ndarray, first: np.ndarray, tally: np.ndarray
) -> None:
    for i in range(np.uint64(len(rows))):
        a, b, lead = np.uint64(first[i]), np.uint64(first[i] + 1), halves.dtype.type(0)
        for t in range(np.uint64(rows.shape[1])):
            to_a, to_b = rows[i, t] - halves[a, t], rows[i, t] - halves[b, t]
            lead += (to_a - to_b) * (to_a + to_b)
        book(rows, i, weights, halves, b if lead > 0 else a, 1.0, tally)


@jit
def own_squares(rows: np.ndarray, centres: np.ndarray, labels: np.ndarray, squares: np.ndarray) -> None:
    for i in range(np.uint64(len(rows))):
        j, square = np.uint64(labels[i]), 0.0
        for t in range(np.uint64(rows.shape[1])):
            gap = np.float64(rows[i, t] - centres[j, t])
            square += gap * gap
        squares[i] = square
