"""Kernels over dense rows whose cluster is known."""

import numpy as np

from fewdims.kernels.simd import inline, jit

from .protocol import Entries


@jit
def add_entries(rows: np.ndarray, entries: Entries, reference: np.ndarray, sums: np.ndarray) -> None:
    for entry in range(np.uint64(len(entries.rows))):
        i, j = np.uint64(entries.rows[entry]), np.uint64(entries.clusters[entry])
        weight = entries.weights[entry]
        for t in range(np.uint64(rows.shape[1])):
            sums[j, t] += weight * (np.float64(rows[i, t]) - reference[j, t])


@inline
def squared_distance(rows: np.ndarray, i: int, centres: np.ndarray, j: np.int64) -> float:
    square = 0.0
    for t in range(np.uint64(rows.shape[1])):
        difference = np.float64(rows[np.uint64(i), t]) - np.float64(centres[np.uint64(j), t])
        square += difference * difference
    return square


@jit
def residuals(rows: np.ndarray, centres: np.ndarray, labels: np.ndarray, squares: np.ndarray) -> None:
    for i in range(len(rows)):
        squares[i] = squared_distance(rows, i, centres, np.int64(labels[i]))
