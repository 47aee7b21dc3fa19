"""Compiled loops over CSR rows. ``columns`` has a float64 column for each centre."""

import numpy as np

from fewdims.kernels.simd import fma, inline, jit, load, splat, store
from fewdims.matrix.sparse_kernels import Rows

_GROUP = 12


@inline
def _products(rows: Rows, row: int, columns: np.ndarray, first: int, out: np.ndarray) -> float:
    """With up to twelve centres from ``first`` on. It gives the product of the row with itself."""
    starts, places, values = rows
    k, last, own = columns.shape[1], columns.size - _GROUP, 0.0
    a = b = c = splat(columns, 0, 4)
    for lane in range(_GROUP):
        out[first + lane] = 0
    for entry in range(starts[row], starts[row + 1]):
        at, value = np.int64(places[entry]) * k + first, np.float64(values[entry])
        own += value * value
        if at <= last:
            a, b = fma(value, load(columns, at, 4), a), fma(value, load(columns, at + 4, 4), b)
            c = fma(value, load(columns, at + 8, 4), c)
        else:  # Vectors would reach past the end.
            for j in range(first, k):
                out[j] += value * columns[places[entry], j]
    for at, sums in ((first, a), (first + 4, b), (first + 8, c)):
        store(out, at, load(out, at, 4) + sums)
    return own


@jit
def among_all(rows: Rows, columns: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts, products = rows[0], np.empty(len(lengths) + _GROUP)
    labels, squares = np.empty(len(starts) - 1, np.int32), np.empty(len(starts) - 1)
    for row in range(len(labels)):
        for first in range(0, len(lengths), _GROUP):
            own = _products(rows, row, columns, first, products)
        best, least = 0, np.inf
        for j in range(len(lengths)):
            score = lengths[np.uint64(j)] - 2 * products[np.uint64(j)]
            best, least = (j, score) if score < least else (best, least)
        labels[row], squares[row] = best, least + own
    return labels, squares


@jit
def among_own(
    rows: Rows, columns: np.ndarray, lengths: np.ndarray, first: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    (starts, places, values), labels, squares = rows, np.empty(len(first), np.int32), np.empty(len(first))
    for row in range(len(first)):
        a, b = np.uint64(first[row]), np.uint64(first[row] + count - 1)
        to_a, to_b = lengths[a], lengths[b]
        for entry in range(starts[row], starts[row + 1]):
            to_a += values[entry] * (values[entry] - 2 * columns[places[entry], a])
            to_b += values[entry] * (values[entry] - 2 * columns[places[entry], b])
        labels[row], squares[row] = (b, to_b) if to_b < to_a else (a, to_a)
    return labels, squares


@jit
def add_rows(rows: Rows, weights: np.ndarray, labels: np.ndarray, tally: np.ndarray) -> None:
    starts, places, values = rows
    for row in range(len(labels)):
        weight, j = weights[row], np.uint64(labels[row])
        for entry in range(starts[row], starts[row + 1]):
            tally[places[entry], j] += weight * values[entry]
        tally[-2, j] += weight
        tally[-1, j] += weight > 0
