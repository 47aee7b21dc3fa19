"""How compiled loops read a dense block: a few rows at a time, shifted into a small buffer.

A block arrives as ``(cells, n_rows, row_step, column_step)``, so one compilation serves every layout.
"""

import numpy as np

from fewdims.kernels.simd import REGISTER_BYTES, jit, lanes, prefetch, subroutine
from fewdims.kernels.simd.rows import transpose

Strided = tuple[np.ndarray, int, int, int]
Part = tuple[int, int, int, int]  # the first row and how many, the first column and how many
Buffer = tuple[np.ndarray, tuple[int, int], np.ndarray]  # cells, steps to the next row and column, scratch
Prefetch = tuple[np.ndarray, int, int]  # cells to fetch: the next one, and how many for each step of a tile

# A tile has three registers a row, and as many rows as the other registers hold.
TILE_ROWS = 8 if REGISTER_BYTES == 64 else 4
TILE_VECTORS = 3
_NARROW = 8
_RUN = 1024


@subroutine
def shift_rows(block: Strided, part: Part, origins: np.ndarray, buffer: Buffer) -> None:
    """Copy a part of the block, less the origin. Where ``origins`` repeats that, so many rows are one run."""
    (cells, _, row_step, column_step), (top, count, left, n_columns) = block, part
    (target, (to_row, to_column), strip), origin = buffer, origins.flat
    if column_step == 1:
        for i in range(0, count, len(origins)):
            at, to, first = np.uint64((top + i) * row_step + left), np.uint64(i * to_row), np.uint64(left)
            for j in range(np.uint64(min(len(origins), count - i) * n_columns)):
                target[to + j] = cells[at + j] - origin[first + j]
    elif to_row == 1:
        for column in range(n_columns):
            _shift_column(block, top, count, left + column, origin[left + column], target, column * to_column)
    else:
        # A register's width of columns at a time. From the right, since the last may spill into the next row.
        lane = lanes(target)
        height = len(strip) // lane
        for start in range((n_columns - 1) // lane * lane, -1, -lane):
            for column in range(left + start, left + min(start + lane, n_columns)):
                _shift_column(
                    block, top, count, column, origin[column], strip, (column - left - start) * height
                )
            for i in range(0, count, lane):
                transpose(strip, i, height, target, i * to_row + start, to_row)


@subroutine
def _shift_column(
    block: Strided, top: int, count: int, column: int, shift: float, target: np.ndarray, to: int
) -> None:
    cells, _, row_step, column_step = block
    first = top * row_step + column * column_step
    at, into, down = np.uint64(first), np.uint64(to), np.uint64(row_step)
    if row_step == 1:
        # The CPU itself follows only a few columns at once.
        for ahead in range(first + count, first + 2 * count, 64 // cells.itemsize):
            prefetch(cells, ahead)
        for i in range(np.uint64(count)):
            target[into + i] = cells[at + i] - shift
    else:
        for i in range(np.uint64(count)):
            target[into + i] = cells[at + i * down] - shift


@jit
def column_sums(block: Strided, origin: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add weighted squares to ``out[0]`` and weighted values to ``out[1]``."""
    cells, n_rows, row_step, column_step = block
    squares, sums, step = out[0], out[1], np.uint64(row_step)
    # Along the rows, four at a time, where they lie that way; all the rest down the columns.
    done = n_rows - n_rows % 4 if column_step == 1 and len(origin) >= _NARROW else 0
    for i in range(0, done, 4):
        first = np.uint64(i * row_step)
        w = (
            (weights[i], weights[i + 1], weights[i + 2], weights[i + 3])
            if len(weights)
            else (1.0, 1.0, 1.0, 1.0)
        )
        for j in range(np.uint64(len(origin))):
            at = first + j
            a, b = cells[at] - origin[j], cells[at + step] - origin[j]
            c, d = cells[at + step + step] - origin[j], cells[at + step + step + step] - origin[j]
            squares[j] += w[0] * a * a + w[1] * b * b + w[2] * c * c + w[3] * d * d
            sums[j] += w[0] * a + w[1] * b + w[2] * c + w[3] * d
    for top in range(done, n_rows, _RUN):
        for column in range(len(origin)):
            first, square, total = np.uint64(top * row_step + column * column_step), 0.0, 0.0
            for row in range(np.uint64(min(_RUN, n_rows - top))):
                value = cells[first + row * step] - origin[column]
                weighted = value * weights[np.uint64(top) + row] if len(weights) else value
                square, total = square + weighted * value, total + weighted
            squares[column] += square
            sums[column] += total
