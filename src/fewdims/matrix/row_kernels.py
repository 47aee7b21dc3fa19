"""How compiled loops read a dense block: a few rows at a time, shifted into a small buffer.

A block arrives as ``(cells, n_rows, row_step, column_step)``, so one compilation serves every layout.
"""

import numpy as np

from fewdims.simd import REGISTER_BYTES, inline, jit, prefetch

Strided = tuple[np.ndarray, int, int, int]
Ahead = tuple[np.ndarray, int, int]  # cells to fetch: the next one, and how many for each step of a tile

# A tile has three registers a row, and as many rows as the other registers hold.
TILE_ROWS = 8 if REGISTER_BYTES == 64 else 4
TILE_VECTORS = 3
_NARROW = 8
_RUN = 1024


@inline
def fetch_run(cells: np.ndarray, at: int, count: int) -> None:
    """A column's next cells, since the CPU itself follows only a few columns at once."""
    for ahead in range(at, at + count, 64 // cells.itemsize):
        prefetch(cells, ahead)


@jit
def shift_rows(block: Strided, start: int, origin: np.ndarray, buffer: np.ndarray) -> int:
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
            shift = origin[column]
            fetch_run(cells, (start + count) * row_step + column * column_step, count)
            for i in range(count):
                cell = cells[np.uint64((start + i) * row_step + column * column_step)]
                buffer[np.uint64(i), np.uint64(column)] = cell - shift
    for i in range(count, len(buffer)):
        for column in range(buffer.shape[1]):
            buffer[i, column] = 0
    return count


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
