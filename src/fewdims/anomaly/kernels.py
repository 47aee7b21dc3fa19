"""Compiled distances and contributions. A strip of rows is turned on its side, so that each lane is a row.

``plane`` is ``(columns, axes, precisions, jump, clear)``: each column's mean, factor and slack; the axes and
precisions padded to whole tiles; what a constant column counts as once it moves; and the share of its terms
under which a difference of squares has cancelled. ``strip`` is ``(rows, scores, sums)``.
"""

import numpy as np

from fewdims.kernels.simd import (
    REGISTER_BYTES,
    fma,
    inline,
    jit,
    load,
    maximum,
    prefetch,
    splat,
    store,
    tile,
    where_less,
)

HEIGHT = 4
_LANES = REGISTER_BYTES // 8
STRIP = 3 * _LANES

_tile = tile(HEIGHT, 3)


@inline
def _read(block: np.ndarray, top: int, rows: np.ndarray) -> int:
    count, n_columns = np.uint64(min(STRIP, len(block) - top)), np.uint64(block.shape[1])
    if block.strides[1] <= block.strides[0]:
        for i in range(count):
            for j in range(n_columns):
                rows[j, i] = block[np.uint64(top) + i, j]
    else:
        for j in range(n_columns):
            # The processor cannot follow so many columns by itself.
            ahead = (np.int64(j) * block.strides[1] + (top + 2 * STRIP) * block.strides[0]) // block.itemsize
            for line in range(0, STRIP, 8):
                prefetch(block, ahead + line)
            for i in range(count):
                rows[j, i] = block[np.uint64(top) + i, j]
    return int(np.int64(count))


@inline
def _clear(cells: np.ndarray, start: int) -> None:
    for at in range(start * STRIP, cells.size, _LANES):
        store(cells, at, splat(cells, 0))


@inline
def _standardise(rows: np.ndarray, columns: np.ndarray, jump: float) -> None:
    for j in range(columns.shape[1]):
        mean, factor = columns[0, np.uint64(j)], columns[1, np.uint64(j)]
        for lane in range(0, STRIP, _LANES):
            gaps = load(rows, j * STRIP + lane) - mean
            cells = gaps * factor
            if factor == 0:
                slack, sizes = splat(rows, columns[2, j]), maximum(gaps, 0 - gaps)
                cells = cells + where_less(slack, sizes, jump, splat(rows, 0))
            store(rows, j * STRIP + lane, cells)
    _clear(rows, columns.shape[1])


@inline
def _sum_squares(cells: np.ndarray, weights: np.ndarray | None, sums: np.ndarray, which: int) -> None:
    first = second = third = splat(cells, 0)
    for j in range(len(cells)):
        at, weight = j * STRIP, 1.0 if weights is None else weights[np.uint64(j)]
        a, b, c = load(cells, at), load(cells, at + _LANES), load(cells, at + 2 * _LANES)
        first, second, third = (
            fma(a * weight, a, first),
            fma(b * weight, b, second),
            fma(c * weight, c, third),
        )
    store(sums, which * STRIP, first)
    store(sums, which * STRIP + _LANES, second)
    store(sums, which * STRIP + 2 * _LANES, third)


@inline
def _add_product(out: np.ndarray, axes: np.ndarray, across: int, along: int, right: np.ndarray) -> None:
    """``out += axes · right``, with the axes transposed or not as their two steps say."""
    for i in range(0, len(out), HEIGHT):
        _tile(out, (i * STRIP, STRIP), axes, (i * across, across, along), right, (0, STRIP), len(right))


@inline
def _measure(plane: tuple, strip: tuple, count: int) -> bool:
    """Put SPE and T² in ``sums``. True if that took the residuals, which then stand in place of the rows."""
    (columns, axes, precisions, jump, clear), (rows, scores, sums) = plane, strip
    _standardise(rows, columns, jump)
    _clear(scores, 0)
    _add_product(scores, axes, axes.shape[1], 1, rows)
    _sum_squares(rows, None, sums, 0)
    _sum_squares(scores, precisions, sums, 1)
    _sum_squares(scores, None, sums, 2)
    cancelled = False
    for i in range(np.uint64(count)):
        norm = sums[0, i]
        sums[0, i] = norm - sums[2, i]
        cancelled |= not sums[0, i] > clear * norm
    if cancelled:
        for at in range(0, scores.size, _LANES):
            store(scores, at, 0 - load(scores, at))
        _add_product(rows, axes, 1, axes.shape[1], scores)
        _sum_squares(rows, None, sums, 0)
    return cancelled


@jit
def distances(block: np.ndarray, plane: tuple, strip: tuple, out: np.ndarray) -> None:
    rows, _, sums = strip
    for top in range(0, len(block), STRIP):
        count = _read(block, top, rows)
        _measure(plane, strip, count)
        for i in range(np.uint64(count)):
            for which in range(2):
                value = sums[which, i]
                out[which, np.uint64(top) + i] = value if value == value else np.inf


@jit
def contributions(
    block: np.ndarray, plane: tuple, strip: tuple, limits: np.ndarray, which: int, out: np.ndarray
) -> None:
    """Split SPE (``which`` 0), T² (1), or in each row the larger over its limit (−1)."""
    (rows, scores, sums), axes, roots = strip, plane[1], np.sqrt(plane[2])
    for top in range(0, len(block), STRIP):
        count = _read(block, top, rows)
        to_remove = 0.0 if _measure(plane, strip, count) else -1.0
        for i in range(np.uint64(count)):
            by_spe = sums[0, i] / limits[0] >= sums[1, i] / limits[1] if which < 0 else which == 0
            sums[2, i] = 1 / limits[0 if by_spe else 1]
            for axis in range(np.uint64(len(scores))):
                scores[axis, i] *= to_remove if by_spe else roots[axis]
            for j in range(np.uint64(0 if by_spe else len(rows))):
                rows[j, i] = 0
        _add_product(rows, axes, 1, axes.shape[1], scores)
        for i in range(np.uint64(count)):
            share = sums[2, i]
            for j in range(np.uint64(out.shape[1])):
                out[np.uint64(top) + i, j] = rows[j, i] * rows[j, i] * share
