"""Compiled products of a dense block with a thin matrix, on either side or both in one reading."""

import numpy as np

from fewdims.simd import inline, jit, lanes, load, store, tile

from .row_kernels import TILE_ROWS, TILE_VECTORS, Ahead, Strided, fetch_run

Place = tuple[
    int, int, int, int
]  # of some rows: the first cell, the steps to the next row and column, how many


THIN_ROWS = 8
PRODUCT_DEPTH = 256

_wide_tile = tile(TILE_ROWS, TILE_VECTORS)
_double_tile = tile(TILE_ROWS, 2)
_thin_tile = tile(THIN_ROWS, 1)


@inline
def _gather(
    block: Strided, top: int, count: int, origins: np.ndarray, steps: tuple[int, int], buffer: np.ndarray
) -> None:
    """Copy rows less the origin. Where ``origins`` repeats it, that many rows are one run."""
    cells, _, row_step, column_step = block
    together, n_columns = origins.shape
    if column_step == 1:
        origin = origins.flat
        for i in range(0, count, together):
            at, to = np.uint64((top + i) * row_step), np.uint64(i * steps[0])
            for j in range(np.uint64(min(together, count - i) * n_columns)):
                buffer[to + j] = cells[at + j] - origin[j]
    else:
        down, to_down = np.uint64(row_step), np.uint64(steps[0])
        for column in range(n_columns):
            at, to = np.uint64(top * row_step + column * column_step), np.uint64(column * steps[1])
            shift = origins[0, column]
            fetch_run(cells, (top + count) * row_step + column * column_step, count)
            if down == to_down == 1:
                for j in range(np.uint64(count)):
                    buffer[to + j] = cells[at + j] - shift
            else:
                for j in range(np.uint64(count)):
                    buffer[to + j * to_down] = cells[at + j * down] - shift


@inline
def _list_live_columns(
    rows: np.ndarray, at: int, step: int, depth: int, live: np.ndarray, strip: int
) -> None:
    """List the columns in which a tile's rows are not all zero, with their number last."""
    for t in range(np.uint64(depth)):
        anything = False
        for i in range(TILE_ROWS):
            anything |= rows[np.uint64(at + i * step) + t] != 0
        live[strip, t] = anything
    count = np.uint64(0)
    for t in range(np.uint64(depth)):
        anything = live[strip, t]
        live[strip, count] = t
        count += np.uint64(anything)
    live[strip, PRODUCT_DEPTH] = count


@inline
def _forward(
    rows: np.ndarray,
    place: Place,
    right: np.ndarray,
    first: int,
    k: int,
    scores: np.ndarray,
    live: np.ndarray,
    ahead: Ahead,
) -> int:
    """``scores += rows · right[:, first : first + k]``. With lists in ``live``, zeros are skipped.

    Return how far the fetching has come.
    """
    at, row_step, step, count = place
    lane, stride = lanes(right), scores.shape[1]
    n_depths, width = right.shape[1], right.shape[2]
    for start in range(0, n_depths, PRODUCT_DEPTH):
        depth = min(PRODUCT_DEPTH, n_depths - start)
        for strip in range(len(live)):
            _list_live_columns(rows, at + strip * TILE_ROWS * row_step + start, row_step, depth, live, strip)
        for column in range(0, k, width):
            b = (((first + column) // width * n_depths + start) * width, width)
            for i in range(0, count, THIN_ROWS if k - column <= lane else TILE_ROWS):
                c, a = (i * stride + column, stride), (at + i * row_step + start * step, row_step, step)
                if k - column <= lane:
                    _thin_tile(scores, c, rows, a, right, b, depth, ahead)
                elif len(live):
                    listed = (live, i // TILE_ROWS * live.shape[1], np.int64(live[i // TILE_ROWS, -1]))
                    _wide_tile(scores, c, rows, a, right, b, listed, ahead)
                elif k - column <= 2 * lane:
                    _double_tile(scores, c, rows, a, right, b, depth, ahead)
                else:
                    _wide_tile(scores, c, rows, a, right, b, depth, ahead)
                ahead = (ahead[0], ahead[1] + depth * ahead[2], ahead[2])
    return ahead[1]


@inline
def _backward(rows: np.ndarray, place: Place, scores: np.ndarray, out: np.ndarray, ahead: Ahead) -> None:
    """``out += scoresᵀ · rows``."""
    at, row_step, _, count = place
    stride, width = out.shape[1], TILE_VECTORS * lanes(rows)
    for j in range(0, stride, width):
        for i in range(0, len(out), TILE_ROWS):
            a = (i, 1, scores.shape[1])
            _wide_tile(out, (i * stride + j, stride), scores, a, rows, (at + j, row_step), count, ahead)
            ahead = (ahead[0], ahead[1] + count * ahead[2], ahead[2])


@inline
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
    buffers: tuple[np.ndarray, np.ndarray, tuple[int, int], np.ndarray, np.ndarray],
    right: np.ndarray,
    shift: np.ndarray,
    thin: np.ndarray,
    back: np.ndarray,
    pace: int,
) -> None:
    """With A = block − origin, one of three products, by which of these is empty.

    ``back``: ``thin = A · right + shift``. ``right``: ``back += thinᵀ · A``.
    ``thin``: ``back += (weights · A · right)ᵀ · A``.

    ``in_place`` is the block's cells where tiles can read them as they lie, or empty. Tiles overrun a row's
    end, so the last rows always go through a buffer. ``buffers`` are that one, a read-only view of it, its
    steps, the scores of a group of rows, and lists for skipping zeros. For each step that a tile takes,
    ``pace`` cells of the next group are fetched, so that memory and arithmetic are busy at once.
    """
    buffer, buffered, steps, scores, live = buffers
    n_rows, row_step, (group, run), k = block[1], block[2], scores.shape, thin.shape[1]
    for top in range(0, n_rows, group):
        count = min(group, n_rows - top)
        if len(in_place) and top + group < n_rows:
            rows, place = in_place, (top * row_step, row_step, 1, count)
        else:
            _gather(block, top, count, origins, steps, buffer)
            rows, place = buffered, (0, steps[0], steps[1], count)
        fetched = (top + group) * row_step
        # From the right, since a row's end spills over the start of the next.
        for first in range((k - 1) // run * run, -1, -run):
            length = min(run, k - first)
            if not len(right):
                _copy_rows(thin, top * k, k, scores, 0, count, k)
                continue
            for i in range(count):
                for j in range(0, length, lanes(scores)):
                    store(scores, i * run + j, load(shift, first + j))
            fetched = _forward(rows, place, right, first, length, scores, live, (block[0], fetched, pace))
            if not len(back):
                _copy_rows(scores, 0, run, thin, top * k + first, count, length)
        for i in range(count if len(weights) else 0):
            for j in range(run):
                scores[i, j] *= weights[top + i]
        _backward(rows, place, scores, back, (block[0], fetched, pace))
