"""How compiled loops read a dense block: a few rows at a time, shifted into a small buffer.

A block arrives as ``(cells, n_rows, row_step, column_step)``, so one compilation serves every layout.
"""

import numpy as np

from fewdims.simd import REGISTER_BYTES, jit

Strided = tuple[np.ndarray, int, int, int]

# A tile has three registers a row, and as many rows as the other registers hold.
TILE_ROWS = 8 if REGISTER_BYTES == 64 else 4
TILE_VECTORS = 3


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
            for i in range(count):
                cell = cells[np.uint64((start + i) * row_step + column * column_step)]
                buffer[np.uint64(i), np.uint64(column)] = cell - shift
    for i in range(count, len(buffer)):
        for column in range(buffer.shape[1]):
            buffer[i, column] = 0
    return count


@jit
def column_sums(
    block: Strided, origin: np.ndarray, weights: np.ndarray, buffer: np.ndarray, out: np.ndarray
) -> None:
    """Add weighted squares to ``out[0]`` and weighted values to ``out[1]``."""
    squares, sums = out[0], out[1]
    for start in range(0, block[1], len(buffer)):
        for i in range(shift_rows(block, start, origin, buffer)):
            weight = weights[start + i] if len(weights) else 1.0
            for j in range(np.uint64(len(origin))):
                squares[j] += weight * buffer[i, j] * buffer[i, j]
                sums[j] += weight * buffer[i, j]
