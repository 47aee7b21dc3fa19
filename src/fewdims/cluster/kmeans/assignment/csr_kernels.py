"""Kernels for CSR rows against points that are the padded columns of a float64 table."""

import numpy as np

from fewdims.kernels.csr import CsrArrays, csr_arrays
from fewdims.kernels.simd import fma, jit, lanes, load, splat, store
from fewdims.typing import Block

from .protocol import Entries

_U1, _U2, _U3, _U4 = np.arange(1, 5, dtype=np.uint64)


class CompiledSteps:
    def best(
        self, rows: Block, table: np.ndarray, scales: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, scores = np.empty(rows.shape[0], np.int32), np.empty(rows.shape[0])
        _best(csr_arrays(rows), table, scales, offsets, labels, scores)
        return labels, scores

    def dots(self, rows: Block, table: np.ndarray, entries: Entries) -> np.ndarray:
        products = np.empty(len(entries.rows))
        _dots(csr_arrays(rows), table, entries, products)
        return products

    def add(self, rows: Block, table: np.ndarray, entries: Entries) -> np.ndarray:
        growth = np.zeros(table.shape[1])
        _add(csr_arrays(rows), table, entries, growth)
        return growth


@jit
def _best(
    rows: CsrArrays,
    table: np.ndarray,
    scales: np.ndarray,
    offsets: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
) -> None:
    starts, columns, values = rows
    width, step = table.shape[1], lanes(table)
    products = np.empty(width)
    for i in range(len(labels)):
        for j in range(0, width, step):
            store(products, j, splat(table, 0))
        at, stop = starts[i], starts[i + 1]
        while at + _U4 <= stop:  # Four entries at a time, so that their cache misses overlap.
            a, b = np.int64(columns[at]) * width, np.int64(columns[at + _U1]) * width
            c, d = np.int64(columns[at + _U2]) * width, np.int64(columns[at + _U3]) * width
            u, v, w, x = values[at], values[at + _U1], values[at + _U2], values[at + _U3]
            for j in range(0, width, step):
                first = fma(u, load(table, a + j), load(table, b + j) * v)
                second = fma(w, load(table, c + j), load(table, d + j) * x)
                store(products, j, load(products, j) + (first + second))
            at += _U4
        for entry in range(at, stop):
            a = np.int64(columns[entry]) * width
            for j in range(0, width, step):
                store(products, j, fma(values[entry], load(table, a + j), load(products, j)))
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
