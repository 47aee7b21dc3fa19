"""Compiled loops over rows ``top`` to ``stop`` of a square matrix of distances."""

import numpy as np

from fewdims.kernels.simd import REGISTER_BYTES, jit, lanes, tile
from fewdims.kernels.simd.rows import transpose
from fewdims.matrix.sparse_kernels import Rows

from .kernels import squared_gap

# Without a fused multiply-add, each integer product needs a register of its own.
_ROWS = 8 if REGISTER_BYTES == 64 else 3
PANEL = 3 * REGISTER_BYTES // 4

_tile = tile(_ROWS, 3)


@jit
def whole_products(out: np.ndarray, top: int, stop: int, rows: np.ndarray, panels: np.ndarray) -> None:
    """Exact products of rows of 16-bit pairs. ``panels`` holds the same rows, turned, and both are padded."""
    depth, sums = rows.shape[1], np.empty((_ROWS, PANEL))
    for first in range(0, stop, PANEL):
        for i in range(top, stop, _ROWS):
            sums.fill(0)
            _tile(sums, (0, PANEL), rows, (i * depth, depth, 1), panels, (first * depth, PANEL), depth)
            for r in range(min(_ROWS, stop - i)):
                for j in range(np.uint64(min(PANEL, stop - first))):
                    out[i + r, np.uint64(first) + j] = sums[r, j]


@jit
def finish(
    out: np.ndarray,
    top: int,
    stop: int,
    norms: np.ndarray,
    points: np.ndarray,
    cancelled: float,
    squared: bool,
) -> None:
    """Turn products into distances, and measure again those that cancel."""
    for i in range(top, stop):
        row, own, doubtful = out[i], norms[i], 0
        for j in range(np.uint64(i)):
            row[j] = own + norms[j] - 2 * row[j]
            doubtful += row[j] < cancelled * (own + norms[j])
        for t in range(i if doubtful else 0):
            if row[t] < cancelled * (own + norms[t]):
                row[t] = squared_gap(points, i, points, t)
        for j in range(np.uint64(0 if squared else i)):
            row[j] = np.sqrt(row[j])
        row[i] = 0


@jit
def sparse_products(rows: Rows, columns: Rows, out: np.ndarray) -> None:
    """Add the product of two CSR matrices to a dense one."""
    (starts, places, values), (tops, numbers, others) = rows, columns
    for i in range(len(out)):
        for entry in range(starts[i], starts[i + 1]):
            value, place = values[entry], np.int64(places[entry])
            for at in range(tops[place], tops[place + 1]):
                out[i, numbers[at]] += value * others[at]


@jit
def mirror(out: np.ndarray, top: int, stop: int) -> None:
    """Copy what lies under the diagonal to its place above it."""
    n, lane = len(out), lanes(out)
    squares = (stop - top) - (stop - top) % lane  # the rows that whole squares of registers cover
    for j in range(0, top - top % lane, lane):
        for i in range(top, top + squares, lane):
            transpose(out, i * n + j, n, out, j * n + i, n)
    for j in range(stop):
        first = top + squares if j < top - top % lane else max(top, j + 1)
        for i in range(np.uint64(first), np.uint64(stop)):
            out[j, i] = out[i, j]
