"""Compiled loops over CSR rows. Dense operands are float64, padded to whole groups of ``GROUP`` columns."""

import numpy as np

from fewdims.simd import fma, jit, load, splat, store

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # row starts, columns (both unsigned) and values

GROUP = 4
_WIDE_GROUP = 16


@jit
def multiply(rows: Rows, right: np.ndarray, out: np.ndarray) -> None:
    """``out = rows · right``."""
    starts, columns, values = rows
    width = right.shape[1]
    wide = width - width % _WIDE_GROUP
    for row in range(len(starts) - 1):
        for j in range(0, wide, _WIDE_GROUP):
            wide_sum = splat(right, 0, _WIDE_GROUP)
            for at in range(starts[row], starts[row + 1]):
                wide_sum = fma(values[at], load(right, columns[at] * width + j, _WIDE_GROUP), wide_sum)
            store(out, row * width + j, wide_sum)
        for j in range(wide, width, GROUP):
            running = splat(right, 0, GROUP)
            for at in range(starts[row], starts[row + 1]):
                running = fma(values[at], load(right, columns[at] * width + j, GROUP), running)
            store(out, row * width + j, running)


@jit
def multiply_transposed(rows: Rows, left: np.ndarray, out: np.ndarray) -> None:
    """``out += rowsᵀ · left``."""
    starts, columns, values = rows
    width = left.shape[1]
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            value, target = values[at], columns[at] * width
            for j in range(0, width, GROUP):
                term = load(left, row * width + j, GROUP)
                store(out, target + j, fma(value, term, load(out, target + j, GROUP)))


@jit
def multiply_normal(rows: Rows, weights: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """``out += rowsᵀ · weights · rows · right`` for one group, reading each row once."""
    starts, columns, values = rows
    one, two = np.uint64(1), np.uint64(2)
    for row in range(len(starts) - 1):
        start, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
        # Two sums, so that an addition need not wait for the one before it.
        even = odd = splat(right, 0, GROUP)
        at = start
        while at + one < stop:
            even = fma(values[at], load(right, columns[at] * GROUP, GROUP), even)
            odd = fma(values[at + one], load(right, columns[at + one] * GROUP, GROUP), odd)
            at += two
        if at < stop:
            even = fma(values[at], load(right, columns[at] * GROUP, GROUP), even)
        score = (even + odd) * weights[row] if len(weights) else even + odd
        for at in range(start, stop):
            target = columns[at] * GROUP
            store(out, target, fma(values[at], score, load(out, target, GROUP)))


@jit
def add_half_gram(rows: Rows, weights: np.ndarray, out: np.ndarray) -> None:
    """Add each pair of a row's entries once, so that ``out + outᵀ`` is the Gram matrix."""
    starts, columns, values = rows
    for row in range(len(starts) - 1):
        weight = weights[row] if len(weights) else 1.0
        for at in range(starts[row], starts[row + 1]):
            value, target = weight * values[at], out[columns[at]]
            target[columns[at]] -= 0.5 * value * values[at]
            for other in range(at, starts[row + 1]):
                target[columns[other]] += value * values[other]


@jit
def column_sums(rows: Rows, weights: np.ndarray, out: np.ndarray) -> None:
    """Add weighted squares to ``out[:, 0]`` and weighted values to ``out[:, 1]``."""
    starts, columns, values = rows
    for row in range(len(starts) - 1):
        weight = weights[row] if len(weights) else 1.0
        for at in range(starts[row], starts[row + 1]):
            out[columns[at], 0] += weight * values[at] * values[at]
            out[columns[at], 1] += weight * values[at]


@jit
def has_repeats(rows: Rows, n_columns: int) -> bool:
    starts, columns, _ = rows
    last_row = np.full(n_columns, -1)
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            if last_row[columns[at]] == row:
                return True
            last_row[columns[at]] = row
    return False
