"""Compiled loops over CSR rows. ``columns`` has a float64 column for each centre."""

import numpy as np

from fewdims.matrix.sparse_kernels import Rows
from fewdims.simd import fma, inline, jit, load, splat, store

_GROUP = 12


@inline
def _products(rows: Rows, row: int, columns: np.ndarray, first: int, out: np.ndarray) -> None:
    """With twelve centres from ``first`` on. Lanes past the last centre mean nothing."""
    starts, places, values = rows
    k, last = columns.shape[1], columns.size - _GROUP
    a = b = c = splat(columns, 0, 4)
    for lane in range(_GROUP):
        out[first + lane] = 0
    for entry in range(starts[row], starts[row + 1]):
        at, value = np.int64(places[entry]) * k + first, np.float64(values[entry])
        if at <= last:
            a, b = fma(value, load(columns, at, 4), a), fma(value, load(columns, at + 4, 4), b)
            c = fma(value, load(columns, at + 8, 4), c)
        else:  # Vectors would reach past the end.
            for j in range(first, k):
                out[j] += value * columns[places[entry], j]
    for at, sums in ((first, a), (first + 4, b), (first + 8, c)):
        store(out, at, load(out, at, 4) + sums)


@jit
def label(rows: Rows, columns: np.ndarray, halves: np.ndarray) -> tuple[np.ndarray, float]:
    labels, products, check = np.empty(len(rows[0]) - 1, np.int32), np.empty(len(halves) + _GROUP), 0.0
    for row in range(len(labels)):
        for first in range(0, len(halves), _GROUP):
            _products(rows, row, columns, first, products)
        best, least = np.uint64(0), np.inf
        for j in range(np.uint64(len(halves))):
            score = halves[j] - products[j]
            best, least = (j, score) if score < least else (best, least)
        labels[row] = best
        check += products[0]
    return labels, check


@jit
def own_terms(rows: Rows, columns: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """‖x‖² − 2x·c for each row and its own centre."""
    (starts, places, values), terms = rows, np.empty(len(labels))
    for row in range(len(labels)):
        term, j = 0.0, np.uint64(labels[row])
        for entry in range(starts[row], starts[row + 1]):
            term += values[entry] * (values[entry] - 2 * columns[places[entry], j])
        terms[row] = term
    return terms


@jit
def add_rows(rows: Rows, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    starts, places, values = rows
    for row in range(len(labels)):
        weight, j = weights[row], np.uint64(labels[row])
        for entry in range(starts[row], starts[row + 1]):
            sums[places[entry], j] += weight * values[entry]
