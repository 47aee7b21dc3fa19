"""Compiled loops over dense rows whose cluster is known."""

import numpy as np

from fewdims.simd import inline, jit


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
def add_rows(
    rows: np.ndarray, weights: np.ndarray, centres: np.ndarray, labels: np.ndarray, tally: np.ndarray
) -> None:
    for i in range(np.uint64(len(rows))):
        book(rows, i, weights, centres, np.uint64(labels[i]), 1.0, tally)


@jit
def own_squares(rows: np.ndarray, centres: np.ndarray, labels: np.ndarray, squares: np.ndarray) -> None:
    for i in range(np.uint64(len(rows))):
        j, square = np.uint64(labels[i]), 0.0
        for t in range(np.uint64(rows.shape[1])):
            gap = np.float64(rows[i, t] - centres[j, t])
            square += gap * gap
        squares[i] = square
