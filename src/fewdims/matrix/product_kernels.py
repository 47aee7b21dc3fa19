"""Compiled products of a dense block with a thin matrix, on either side or both in one reading."""

import numpy as np

from fewdims.simd import jit, lanes, tile

from .row_kernels import TILE_ROWS, TILE_VECTORS, Strided, shift_rows

Place = tuple[int, int, int, int]  # of some rows: their first cell, their step, the first row and how many

THIN_ROWS = 8
PRODUCT_DEPTH = 256

_wide_tile = tile(TILE_ROWS, TILE_VECTORS)
_double_tile = tile(TILE_ROWS, 2)
_thin_tile = tile(THIN_ROWS, 1)


@jit
def _list_live_columns(rows: np.ndarray, at: int, step: int, depth: int, live: np.ndarray) -> None:
    """List the columns in which a tile's rows are not all zero, with their number last."""
    for t in range(np.uint64(depth)):
        anything = False
        for i in range(TILE_ROWS):
            anything |= rows[np.uint64(at + i * step) + t] != 0
        live[t] = anything
    count = np.uint64(0)
    for t in range(np.uint64(depth)):
        anything = live[t]
        live[count] = t
        count += np.uint64(anything)
    live[-1] = count


@jit
def _forward(
    rows: np.ndarray, place: Place, right: np.ndarray, out: np.ndarray, live: np.ndarray, skip_zeros: bool
) -> None:
    """``out[top : top + count] += rows · right``, with ``right`` in panels as wide as ``out`` needs."""
    at, step, top, count = place
    lane, stride = lanes(right), out.shape[1]
    n_depths, width = right.shape[1], right.shape[2]
    for first in range(0, n_depths, PRODUCT_DEPTH):
        depth = min(PRODUCT_DEPTH, n_depths - first)
        for i in range(0, count if skip_zeros else 0, TILE_ROWS):
            _list_live_columns(rows, at + i * step + first, step, depth, live[i // TILE_ROWS])
        for panel in range(len(right)):
            vectors = min(width, stride - panel * width) // lane
            b = ((panel * n_depths + first) * width, width)
            for i in range(0, count, THIN_ROWS if vectors == 1 else TILE_ROWS):
                c, a = ((top + i) * stride + panel * width, stride), (at + i * step + first, step, 1)
                strip = i // TILE_ROWS
                listed = (live, strip * live.shape[1], np.int64(live[strip, -1]) if skip_zeros else depth)
                if vectors == 1:
                    _thin_tile(out, c, rows, a, right, b, depth)
                elif vectors == 2:
                    _double_tile(out, c, rows, a, right, b, listed)
                else:
                    _wide_tile(out, c, rows, a, right, b, listed)


@jit
def _backward(rows: np.ndarray, place: Place, left: np.ndarray, out: np.ndarray) -> None:
    """``out += left[top : top + count]ᵀ · rows``."""
    at, step, top, count = place
    stride, width = out.shape[1], TILE_VECTORS * lanes(rows)
    for j in range(0, stride, width):
        for i in range(0, len(out), TILE_ROWS):
            a = (top * left.shape[1] + i, 1, left.shape[1])
            _wide_tile(out, (i * stride + j, stride), left, a, rows, (at + j, step), count)


@jit
def multiply(
    block: Strided,
    in_place: np.ndarray,
    origin: np.ndarray,
    weights: np.ndarray,
    buffers: tuple[np.ndarray, np.ndarray, np.ndarray],
    right: np.ndarray,
    scores: np.ndarray,
    back: np.ndarray,
    skip_zeros: bool,
) -> None:
    """With A = block − origin: ``scores += A · right``, weighted, then ``back += scoresᵀ · A``.

    An empty ``right`` or ``back`` skips that half. ``in_place`` is the block's cells where tiles can read
    them as they lie, or empty. Tiles overrun a row's end, so the last rows always go through the buffer.
    ``buffers`` are that buffer, a flat read-only view of it, and lists of every depth for each tile.
    """
    buffer, buffered, live = buffers
    n_rows, row_step, group = block[1], block[2], len(buffer)
    for top in range(0, n_rows, group):
        if len(in_place) and top + group < n_rows:
            rows, place = in_place, (top * row_step, row_step, top, group)
        else:
            rows, place = buffered, (0, buffer.shape[1], top, shift_rows(block, top, origin, buffer))
        _forward(rows, place, right, scores, live, skip_zeros)
        for i in range(top, min(top + group, len(weights))):
            for j in range(scores.shape[1]):
                scores[i, j] *= weights[i]
        _backward(rows, place, scores, back)
