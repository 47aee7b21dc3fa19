"""Kernels for CSR rows against points that are the padded columns of a float64 table."""

import numpy as np

from fewdims.kernels.csr import CsrArrays, csr_arrays
from fewdims.kernels.simd import Lanes, fma, inline, jit, load, splat, store
from fewdims.kernels.simd.rows import prefetch_row, upcoming, width_token
from fewdims.typing import Block

from .protocol import LINE_CELLS, Entries


class CompiledSteps:
    def best(
        self, rows: Block, table: np.ndarray, scales: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, scores = np.empty(rows.shape[0], np.int32), np.empty(rows.shape[0])
        _best(csr_arrays(rows), table, width_token(LINE_CELLS), scales, offsets, labels, scores)
        return labels, scores

    def dots(self, rows: Block, table: np.ndarray, entries: Entries) -> np.ndarray:
        products = np.empty(len(entries.rows))
        _dots(csr_arrays(rows), table, entries, products)
        return products

    def add(self, rows: Block, table: np.ndarray, entries: Entries) -> np.ndarray:
        growth = np.zeros(table.shape[1])
        _add(csr_arrays(rows), table, entries, growth)
        return growth


@inline
def _add_line(
    value: float, table: np.ndarray, at: int, later: int, line: np.ndarray, running: Lanes
) -> Lanes:
    prefetch_row(table, later, line)
    return fma(value, load(table, at * LINE_CELLS, LINE_CELLS), running)


@jit
def _best(
    rows: CsrArrays,
    table: np.ndarray,
    line: np.ndarray,
    scales: np.ndarray,
    offsets: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Three cache lines of clusters go at a time. The last ones overlap."""
    starts, columns, values = rows
    n_lines, products = table.shape[1] // LINE_CELLS, np.empty(table.shape[1])
    for i in range(len(labels)):
        for j0 in range(0, n_lines, 3):
            j1, j2 = min(j0 + 1, n_lines - 1), min(j0 + 2, n_lines - 1)
            a = b = c = splat(table, 0, LINE_CELLS)
            for entry in range(starts[i], starts[i + 1]):
                at, later = np.int64(columns[entry]) * n_lines, np.int64(upcoming(columns, entry)) * n_lines
                a = _add_line(values[entry], table, at + j0, later + j0, line, a)
                b = _add_line(values[entry], table, at + j1, later + j1, line, b)
                c = _add_line(values[entry], table, at + j2, later + j2, line, c)
            for j, sums in ((j0, a), (j1, b), (j2, c)):
                store(products, j * LINE_CELLS, sums)
        label, best = 0, products[0] * scales[0] - offsets[0]
        for j in range(1, len(scales)):
            score = products[j] * scales[j] - offsets[j]
            label, best = (j, score) if score > best else (label, best)
        labels[i], scores[i] = label, best


@jit
def _dots(rows: CsrArrays, table: np.ndarray, entries: Entries, products: np.ndarray) -> None:
    starts, columns, values = rows
    for place, i in enumerate(entries.rows):
        j, product = np.uint64(entries.clusters[place]), 0.0
        for at in range(starts[i], starts[i + 1]):
            product += values[at] * table[columns[at], j]
        products[place] = product


@jit
def _add(rows: CsrArrays, table: np.ndarray, entries: Entries, growth: np.ndarray) -> None:
    starts, columns, values = rows
    for place, i in enumerate(entries.rows):
        j, weight, grown = np.uint64(entries.clusters[place]), entries.weights[place], 0.0
        for at in range(starts[i], starts[i + 1]):
            step, before = weight * values[at], table[columns[at], j]
            table[columns[at], j] = before + step
            grown += step * (2 * before + step)
        growth[j] += grown
