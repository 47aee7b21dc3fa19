"""Compiled products of a dense block with a thin matrix, on either side or both in one reading."""

import numpy as np

from fewdims.kernels.simd import jit, lanes, load, store, subroutine, tile

from .row_kernels import TILE_ROWS, TILE_VECTORS, Buffer, Part, Prefetch, Strided, shift_rows

# Where some rows lie: the first cell, the steps to the next row and column, and how many rows.
Place = tuple[int, int, int, int]

THIN_ROWS = 8
PRODUCT_DEPTH = 256

_wide_tile = tile(TILE_ROWS, TILE_VECTORS)
_double_tile = tile(TILE_ROWS, 2)
_thin_tile = tile(THIN_ROWS, 1)


@subroutine
def _list_nonzero_columns(
    rows: np.ndarray, at: int, step: int, depth: int, nonzero: np.ndarray, strip: int
) -> None:
    """List the columns in which a tile's rows are not all zero, with their number last."""
    for t in range(np.uint64(depth)):
        anything = False
        for i in range(TILE_ROWS):
            anything |= rows[np.uint64(at + i * step) + t] != 0
        nonzero[strip, t] = anything
    count = np.uint64(0)
    for t in range(np.uint64(depth)):
        anything = nonzero[strip, t]
        nonzero[strip, count] = t
        count += np.uint64(anything)
    nonzero[strip, PRODUCT_DEPTH] = count


@subroutine
def _forward(
    rows: np.ndarray,
    place: Place,
    right: np.ndarray,
    part: Part,
    scores: np.ndarray,
    nonzero: np.ndarray,
    prefetch: Prefetch,
) -> int:
    """``scores += rows · right[part]``. With lists in ``nonzero``, zeros are skipped.

    Return how far the fetching has come.
    """
    (at, row_step, step, count), (top, n_terms, first, k) = place, part
    lane, stride = lanes(right), scores.shape[1]
    n_depths, width = right.shape[1], right.shape[2]
    for start in range(0, n_terms, PRODUCT_DEPTH):
        depth = min(PRODUCT_DEPTH, n_terms - start)
        for strip in range(len(nonzero)):
            _list_nonzero_columns(
                rows, at + strip * TILE_ROWS * row_step + start, row_step, depth, nonzero, strip
            )
        for column in range(0, k, width):
            b = (((first + column) // width * n_depths + top + start) * width, width)
            for i in range(0, count, THIN_ROWS if k - column <= lane else TILE_ROWS):
                c, a = (i * stride + column, stride), (at + i * row_step + start * step, row_step, step)
                if k - column <= lane:
                    _thin_tile(scores, c, rows, a, right, b, depth, prefetch)
                elif len(nonzero):
                    listed = (
                        nonzero,
                        i // TILE_ROWS * nonzero.shape[1],
                        np.int64(nonzero[i // TILE_ROWS, -1]),
                    )
                    _wide_tile(scores, c, rows, a, right, b, listed, prefetch)
                elif k - column <= 2 * lane:
                    _double_tile(scores, c, rows, a, right, b, depth, prefetch)
                else:
                    _wide_tile(scores, c, rows, a, right, b, depth, prefetch)
                prefetch = (prefetch[0], prefetch[1] + depth * prefetch[2], prefetch[2])
    return prefetch[1]


@subroutine
def _backward(
    rows: np.ndarray, place: Place, scores: np.ndarray, out: np.ndarray, prefetch: Prefetch
) -> None:
    """``out += scoresᵀ · rows``."""
    at, row_step, _, count = place
    stride, width = out.shape[1], TILE_VECTORS * lanes(rows)
    for j in range(0, stride, width):
        for i in range(0, len(out), TILE_ROWS):
            a = (i, 1, scores.shape[1])
            _wide_tile(out, (i * stride + j, stride), scores, a, rows, (at + j, row_step), count, prefetch)
            prefetch = (prefetch[0], prefetch[1] + count * prefetch[2], prefetch[2])


@subroutine
def _copy_rows(
    source: np.ndarray, at: int, step: int, target: np.ndarray, to: int, count: int, length: int
) -> None:
    """Whole registers spill into the next row, which is written later. Only the last rows must be exact."""
    reach = length + -length % lanes(source)
    for i in range(count):
        row, target_row = at + i * step, to + i * target.shape[1]
        if row + reach <= source.size and target_row + reach <= target.size:
            for j in range(0, length, lanes(source)):
                store(target, target_row + j, load(source, row + j))
        else:
            for j in range(length):
                target.flat[target_row + j] = source.flat[row + j]


@jit
def multiply(
    block: Strided,
    in_place: np.ndarray,
    origins: np.ndarray,
    weights: np.ndarray,
    buffers: tuple[Buffer, np.ndarray, np.ndarray, np.ndarray],
    right: np.ndarray,
    shift: np.ndarray,
    thin: np.ndarray,
    from_left: np.ndarray,
    span: int,
    pace: int,
) -> None:
    """With A = block − origin, one of three products, by which of these is empty.

    ``from_left``: ``thin = A · right + shift``. ``right``: ``from_left += thinᵀ · A``.
    ``thin``: ``from_left += (weights · A · right)ᵀ · A``.

    ``in_place`` is the block's cells where tiles can read them as they lie, or empty. Tiles overrun a row's
    end, so the last rows always go through a buffer, ``span`` columns at a time. ``buffers`` are that one, a
    read-only view of it, the scores of a group of rows, and lists for skipping zeros. For each step that a
    tile takes, ``pace`` cells of the next group are fetched, so that memory and arithmetic are busy at once.
    """
    buffer, buffered, scores, nonzero = buffers
    n_rows, n_columns, row_step = block[1], origins.shape[1], block[2]
    (group, run), k = scores.shape, thin.shape[1]
    for top in range(0, n_rows, group):
        count, fetched = min(group, n_rows - top), (top + group) * row_step
        ready = len(in_place) > 0 and top + group < n_rows
        rows = in_place if ready else buffered
        place = (top * row_step, row_step, 1, count) if ready else (0, buffer[1][0], buffer[1][1], count)
        # From the right, since a row's end spills over the start of the next.
        for first in range((k - 1) // run * run, -1, -run):
            length = min(run, k - first)
            for i in range(count):
                for j in range(0, length, lanes(scores)):
                    store(scores, i * run + j, load(shift, first + j))
            for left in range(0, n_columns, span):
                depth = min(span, n_columns - left)
                if not ready and (span < n_columns or first + run >= k):
                    shift_rows(block, (top, count, left, depth), origins, buffer)
                if len(right):
                    here = (place[0] + left * ready, place[1], place[2], count)
                    prefetch = (block[0], fetched, pace)
                    fetched = _forward(
                        rows, here, right, (left, depth, first, length), scores, nonzero, prefetch
                    )
            if not len(from_left):
                _copy_rows(scores, 0, run, thin, top * k + first, count, length)
        if not len(right):
            _copy_rows(thin, top * k, k, scores, 0, count, k)
        for i in range(count if len(weights) else 0):
            for j in range(run):
                scores[i, j] *= weights[top + i]
        _backward(rows, place, scores, from_left, (block[0], fetched, pace))
