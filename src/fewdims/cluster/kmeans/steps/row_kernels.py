"""Compiled loops over rows whose cluster is known."""

import numpy as np

from fewdims.simd import jit

# Bounds are this much looser than computed, which covers the rounding of their drift.
MARGIN = 1e-4


@jit
def move_rows(
    rows: np.ndarray, weights: np.ndarray, centres: np.ndarray, moves: np.ndarray, tally: np.ndarray
) -> None:
    """Book each move, which is a row, its old cluster (or −1) and its new one."""
    n_columns = np.uint64(rows.shape[1])
    for move in range(np.uint64(len(moves))):
        i = np.uint64(moves[move, 0])
        weight = weights[i] if len(weights) else 1.0
        for side in range(np.uint64(1 + (moves[move, 1] < 0)), np.uint64(3)):
            j, sign = np.uint64(moves[move, side]), 2.0 * side - 3
            for t in range(n_columns):
                tally[j, t] += sign * weight * (np.float64(rows[i, t]) - np.float64(centres[j, t]))
            tally[j, -2] += sign * weight
            tally[j, -1] += sign * (weight > 0)


@jit
def own_squares(rows: np.ndarray, centres: np.ndarray, labels: np.ndarray, squares: np.ndarray) -> None:
    for i in range(np.uint64(len(rows))):
        j, square = np.uint64(labels[i]), 0.0
        for t in range(np.uint64(rows.shape[1])):
            gap = np.float64(rows[i, t] - centres[j, t])
            square += gap * gap
        squares[i] = square
