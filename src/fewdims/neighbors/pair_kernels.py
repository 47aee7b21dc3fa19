"""Compiled loops over rows ``top`` to ``stop`` of a square matrix of distances."""

import numpy as np

from fewdims.simd import REGISTER_BYTES, jit, tile

from .kernels import squared_gap

# Without a fused multiply-add, each integer product needs a register of its own.
_ROWS = 8 if REGISTER_BYTES == 64 else 3
PANEL = 3 * REGISTER_BYTES // 4
_CACHED_ROWS = 32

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
def manhattan(out: np.ndarray, top: int, stop: int, points: np.ndarray) -> None:
    """Four rows at a time, so that each cell of the other row is loaded once for all."""
    for first in range(0, stop, _CACHED_ROWS):
        for i in range(top, stop, 4):
            b, c, d = min(i + 1, stop - 1), min(i + 2, stop - 1), min(i + 3, stop - 1)
            for j in range(first, min(first + _CACHED_ROWS, stop)):
                to_i = to_b = to_c = to_d = 0.0
                for t in range(np.uint64(points.shape[1])):
                    to_i += abs(points[i, t] - points[j, t])
                    to_b += abs(points[b, t] - points[j, t])
                    to_c += abs(points[c, t] - points[j, t])
                    to_d += abs(points[d, t] - points[j, t])
                out[i, j], out[b, j], out[c, j], out[d, j] = to_i, to_b, to_c, to_d


@jit
def mirror(out: np.ndarray, top: int, stop: int) -> None:
    """Copy what lies under the diagonal to its place above it."""
    for j in range(stop):
        for i in range(np.uint64(max(top, j + 1)), np.uint64(stop)):
            out[j, i] = out[i, j]
