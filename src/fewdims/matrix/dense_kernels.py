"""Compiled loops over a dense block. Each shifts a few rows into a small buffer and multiplies from there.

A block arrives as ``(cells, n_rows, row_step, column_step)``, so one compilation serves every layout.
"""

import numpy as np

from fewdims.simd import REGISTER_BYTES, jit, lanes, load, store, tile

Strided = tuple[np.ndarray, int, int, int]

# Three registers a row, and as many rows as the other registers hold.
TILE_ROWS = 8 if REGISTER_BYTES == 64 else 4
TILE_VECTORS = 3
THIN_ROWS = 8
# Without a fused multiply-add, each integer product needs a register of its own.
PAIR_ROWS = 8 if REGISTER_BYTES == 64 else 3
# 512 rows of such values keep a sum of products under 2³¹.
LARGEST_WHOLE = 2047
_PRODUCT_DEPTH = 256

_wide_tile = tile(TILE_ROWS, TILE_VECTORS)
_pair_tile = tile(PAIR_ROWS, TILE_VECTORS)
_double_tile = tile(TILE_ROWS, 2)
_thin_tile = tile(THIN_ROWS, 1)


@jit
def _shift_rows(block: Strided, start: int, origin: np.ndarray, buffer: np.ndarray) -> int:
    """Fill ``buffer`` with rows from ``start`` on, less ``origin``, then zeros. Return how many rows."""
    cells, n_rows, row_step, column_step = block
    count, n_columns = max(0, min(len(buffer), n_rows - start)), len(origin)
    if column_step == 1:
        for i in range(count):
            at = np.uint64((start + i) * row_step)
            for j in range(np.uint64(n_columns)):
                buffer[i, j] = cells[at + j] - origin[j]
    else:
        for column in range(n_columns):
            for i in range(count):
                cell = cells[np.uint64((start + i) * row_step + column * column_step)]
                buffer[i, column] = cell - origin[column]
    for i in range(count, len(buffer)):
        for column in range(buffer.shape[1]):
            buffer[i, column] = 0
    return count


@jit
def _pack(rows: np.ndarray, row: int, panels: np.ndarray, depth: int) -> None:
    """Deal one row out to ``panels[:, depth]``."""
    n_panels, n_depths, width = panels.shape
    for panel in range(n_panels):
        for vector in range(TILE_VECTORS):
            at = vector * lanes(panels)
            values = load(rows, row * n_panels * width + panel * width + at)
            store(panels, (panel * n_depths + depth) * width + at, values)


@jit
def _add_gram(panels: np.ndarray, depth: int, n_columns: int, gram: np.ndarray) -> None:
    """Add the tiles on and above the diagonal. ``gram[q, i]`` is row ``i`` of column panel ``q``."""
    n_panels, n_depths = panels.shape[0], panels.shape[1]
    width = TILE_VECTORS * lanes(panels)
    paired = isinstance(panels[0, 0, 0], np.int32)
    for right in range(n_panels):
        b = (right * n_depths * width, width)
        for left in range(right + 1):
            for i in range(0, min(width, n_columns - left * width), PAIR_ROWS if paired else TILE_ROWS):
                c = ((right * gram.shape[1] + left * width + i) * width, width)
                a = (left * n_depths * width + i, 1, width)
                if paired:
                    _pair_tile(gram, c, panels, a, panels, b, depth)
                else:
                    _wide_tile(gram, c, panels, a, panels, b, depth)


@jit
def unpack_gram(gram: np.ndarray, out: np.ndarray) -> None:
    size, width = len(out), gram.shape[2]
    for panel in range(len(gram)):
        for i in range(min(size, (panel + 1) * width)):
            for j in range(max(i, panel * width), min(size, (panel + 1) * width)):
                out[i, j] = out[j, i] = gram[panel, i, j - panel * width]


@jit
def float_gram(
    block: Strided,
    origin: np.ndarray,
    roots: np.ndarray,
    buffer: np.ndarray,
    panels: np.ndarray,
    gram: np.ndarray,
) -> None:
    """The Gram matrix of ``roots · [block − origin, 1]``. The last column gives the sums for free."""
    n_rows, n_columns, n_depths = block[1], len(origin), panels.shape[1]
    for chunk in range(0, n_rows, n_depths):
        depth = min(n_depths, n_rows - chunk)
        for start in range(0, depth, len(buffer)):
            for i in range(_shift_rows(block, chunk + start, origin, buffer)):
                buffer[i, n_columns] = 1
                if len(roots):
                    for j in range(n_columns + 1):
                        buffer[i, j] *= roots[chunk + start + i]
                _pack(buffer, i, panels, start + i)
        _add_gram(panels, depth, n_columns, gram)


@jit
def whole_gram(
    block: Strided,
    origin: np.ndarray,
    rule: np.ndarray,
    buffer: np.ndarray,
    panels: np.ndarray,
    gram: np.ndarray,
) -> bool:
    """The exact Gram matrix of ``[block · factor − origin, 1]``, or False if that is not small and whole.

    ``rule`` holds the factor, the relative slack that its rounding needs, and the largest value allowed it.
    """
    n_rows, n_columns, n_depths = block[1], len(origin), panels.shape[1]
    factor, slack, largest = rule[0], rule[1], rule[2]
    nothing = np.zeros(n_columns, buffer.dtype)
    pairs = np.zeros(buffer.shape[1], np.int32)
    for chunk in range(0, n_rows, 2 * n_depths):
        depth = min(2 * n_depths, n_rows - chunk)
        for start in range(0, depth, len(buffer)):
            count = _shift_rows(block, chunk + start, nothing, buffer)
            for i in range(0, count, 2):
                paired = np.int32(i + 1 < count)
                second, mask, faults = i + paired, np.int32(-paired << 16), np.int32(0)
                for j in range(np.uint64(n_columns)):
                    x, y = buffer[i, j] * factor, buffer[second, j] * factor
                    whole_x, whole_y = np.rint(x), np.rint(y)
                    low, high = whole_x - origin[j], whole_y - origin[j]
                    good = (abs(x - whole_x) <= slack * abs(x)) & (abs(y - whole_y) <= slack * abs(y))
                    good &= (abs(low) <= largest) & (abs(high) <= largest)
                    faults = np.int32(faults | np.int32(not good))
                    pairs[j] = (np.int32(low) & 0xFFFF) | (np.int32(high) << 16 & mask)
                if faults:
                    return False
                pairs[n_columns] = 1 | paired << 16
                _pack(pairs, 0, panels, (start + i) // 2)
        _add_gram(panels, (depth + 1) // 2, n_columns, gram)
    return True


@jit
def column_sums(
    block: Strided, origin: np.ndarray, weights: np.ndarray, buffer: np.ndarray, out: np.ndarray
) -> None:
    """Add weighted squares to ``out[0]`` and weighted values to ``out[1]``."""
    squares, sums = out[0], out[1]
    for start in range(0, block[1], len(buffer)):
        for i in range(_shift_rows(block, start, origin, buffer)):
            weight = weights[start + i] if len(weights) else 1.0
            for j in range(np.uint64(len(origin))):
                squares[j] += weight * buffer[i, j] * buffer[i, j]
                sums[j] += weight * buffer[i, j]


@jit
def _forward(
    rows: np.ndarray, at: int, step: int, count: int, right: np.ndarray, out: np.ndarray, top: int
) -> None:
    """``out[top : top + count] += rows · right``, with ``right`` in panels as wide as ``out`` needs."""
    lane, stride = lanes(right), out.shape[1]
    n_depths, width = right.shape[1], right.shape[2]
    for first in range(0, n_depths, _PRODUCT_DEPTH):
        depth = min(_PRODUCT_DEPTH, n_depths - first)
        for panel in range(len(right)):
            vectors = min(width, stride - panel * width) // lane
            b = ((panel * n_depths + first) * width, width)
            for i in range(0, count, THIN_ROWS if vectors == 1 else TILE_ROWS):
                c, a = ((top + i) * stride + panel * width, stride), (at + i * step + first, step, 1)
                if vectors == 1:
                    _thin_tile(out, c, rows, a, right, b, depth)
                elif vectors == 2:
                    _double_tile(out, c, rows, a, right, b, depth)
                else:
                    _wide_tile(out, c, rows, a, right, b, depth)


@jit
def _backward(
    rows: np.ndarray, at: int, step: int, count: int, left: np.ndarray, top: int, out: np.ndarray
) -> None:
    """``out += left[top : top + count]ᵀ · rows``."""
    stride, width = out.shape[1], TILE_VECTORS * lanes(rows)
    for j in range(0, stride, width):
        for i in range(0, len(out), TILE_ROWS):
            a = (top * left.shape[1] + i, 1, left.shape[1])
            _wide_tile(out, (i * stride + j, stride), left, a, rows, (at + j, step), count)


@jit
def _multiply_rows(
    rows: np.ndarray,
    at: int,
    step: int,
    top: int,
    count: int,
    weights: np.ndarray,
    right: np.ndarray,
    scores: np.ndarray,
    back: np.ndarray,
) -> None:
    _forward(rows, at, step, count, right, scores, top)
    for i in range(top, min(top + count, len(weights))):
        for j in range(scores.shape[1]):
            scores[i, j] *= weights[i]
    _backward(rows, at, step, count, scores, top, back)


@jit
def multiply(
    block: Strided,
    in_place: np.ndarray,
    origin: np.ndarray,
    weights: np.ndarray,
    buffer: np.ndarray,
    right: np.ndarray,
    scores: np.ndarray,
    back: np.ndarray,
) -> None:
    """With A = block − origin: ``scores += A · right``, weighted, then ``back += scoresᵀ · A``.

    An empty ``right`` or ``back`` skips that half. ``in_place`` is the block's cells where tiles can read
    them as they lie, or empty. Tiles overrun a row's end, so the last rows always go through the buffer.
    """
    n_rows, row_step, group = block[1], block[2], len(buffer)
    for top in range(0, n_rows, group):
        if len(in_place) and top + group < n_rows:
            _multiply_rows(in_place, top * row_step, row_step, top, group, weights, right, scores, back)
        else:
            count = _shift_rows(block, top, origin, buffer)
            _multiply_rows(buffer.ravel(), 0, buffer.shape[1], top, count, weights, right, scores, back)
