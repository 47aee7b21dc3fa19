"""Compiled loops over CSR rows. Dense operands are float64, in groups of ``GROUP`` columns."""

from collections.abc import Callable

import numpy as np

from fewdims.kernels.csr import CsrArrays
from fewdims.kernels.simd import fma, jit, load, prefetch, splat, store
from fewdims.kernels.simd.rows import upcoming

GROUP = 4


@jit
def multiply(rows: CsrArrays, right: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    """``out = rows · right + shift``, four groups at a time. The last ones overlap, so nothing is padded."""
    starts, columns, values = rows
    width, last = right.shape[1], right.shape[1] - GROUP
    for row in range(len(starts) - 1):
        for j in range(0, width, 4 * GROUP):
            j0, j1, j2, j3 = (
                min(j, last),
                min(j + GROUP, last),
                min(j + 2 * GROUP, last),
                min(j + 3 * GROUP, last),
            )
            s0, s1 = load(shift, j0, GROUP), load(shift, j1, GROUP)
            s2, s3 = load(shift, j2, GROUP), load(shift, j3, GROUP)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                value, at = values[entry], np.int64(columns[entry]) * width
                s0, s1 = (
                    fma(value, load(right, at + j0, GROUP), s0),
                    fma(value, load(right, at + j1, GROUP), s1),
                )
                s2, s3 = (
                    fma(value, load(right, at + j2, GROUP), s2),
                    fma(value, load(right, at + j3, GROUP), s3),
                )
            store(out, row * width + j0, s0)
            store(out, row * width + j1, s1)
            store(out, row * width + j2, s2)
            store(out, row * width + j3, s3)


@jit
def multiply_transposed(rows: CsrArrays, left: np.ndarray, out: np.ndarray) -> None:
    """``out += rowsᵀ · left``."""
    starts, columns, values = rows
    width = left.shape[1]
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            value, target = values[at], columns[at] * width
            for j in range(0, width, GROUP):
                term = load(left, row * width + j, GROUP)
                store(out, target + j, fma(value, term, load(out, target + j, GROUP)))


def _normal_kernel(group: int) -> Callable[[CsrArrays, np.ndarray, np.ndarray, np.ndarray], None]:
    @jit
    def multiply_normal(rows: CsrArrays, weights: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
        """``out = rowsᵀ · weights · rows · right``, reading each row once for each ``group`` columns."""
        starts, columns, values = rows
        one, two, line, width = np.uint64(1), np.uint64(2), 2 * group, right.shape[1]
        # A column's operand and result lie side by side, so fetching one brings the other.
        lines = np.empty((len(right) + 1) * line)
        lines = lines[-(np.int64(lines.ctypes.data) // 8) % line :]
        for j in range(0, width, group):
            for column in range(len(right)):
                store(lines, column * line, load(right, column * width + j, group))
                store(lines, column * line + group, splat(lines, 0, group))
            for row in range(len(starts) - 1):
                start, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
                # Two sums, so that an addition need not wait for the one before it.
                even = odd = splat(lines, 0, group)
                at = start
                while at + one < stop:
                    even = fma(values[at], load(lines, columns[at] * line, group), even)
                    odd = fma(values[at + one], load(lines, columns[at + one] * line, group), odd)
                    at += two
                if at < stop:
                    even = fma(values[at], load(lines, columns[at] * line, group), even)
                score = (even + odd) * weights[row] if len(weights) else even + odd
                for entry in range(start, stop):
                    target = columns[entry] * line + group
                    store(lines, target, fma(values[entry], score, load(lines, target, group)))
            for column in range(len(right)):
                store(out, column * width + j, load(lines, column * line + group, group))

    return multiply_normal


# Finding an entry's place costs more than its arithmetic, so twice the columns take only a fifth longer.
multiply_normal, multiply_normal_wide = _normal_kernel(GROUP), _normal_kernel(2 * GROUP)


@jit
def count_columns(rows: CsrArrays, counts: np.ndarray) -> None:
    for column in rows[1]:
        counts[column] += 1


@jit
def scatter_columns(
    rows: CsrArrays, top: int, places: np.ndarray, out_rows: np.ndarray, out_values: np.ndarray
) -> None:
    """Write each entry at its column's next place in the transpose."""
    starts, columns, values = rows
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            place, later = np.uint64(places[columns[at]]), places[upcoming(columns, at)]
            prefetch(out_rows, later)
            prefetch(out_values, later)
            places[columns[at]] += 1
            out_rows[place], out_values[place] = top + row, values[at]


@jit
def add_half_gram(rows: CsrArrays, weights: np.ndarray, out: np.ndarray) -> None:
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
def column_sums(rows: CsrArrays, weights: np.ndarray, out: np.ndarray) -> None:
    """Add weighted squares to ``out[:, 0]`` and weighted values to ``out[:, 1]``."""
    starts, columns, values = rows
    for row in range(len(starts) - 1):
        weight = weights[row] if len(weights) else 1.0
        for at in range(starts[row], starts[row + 1]):
            out[columns[at], 0] += weight * values[at] * values[at]
            out[columns[at], 1] += weight * values[at]


@jit
def has_duplicates(rows: CsrArrays, n_columns: int) -> bool:
    starts, columns, _ = rows
    last_row = np.full(n_columns, -1)
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            if last_row[columns[at]] == row:
                return True
            last_row[columns[at]] = row
    return False
