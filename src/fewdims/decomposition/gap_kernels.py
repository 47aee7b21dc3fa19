"""The compiled twins of the passes in ``gaps``. All take C-contiguous float64."""

from typing import Any

import numpy as np

from fewdims.kernels.simd import jit

from .gaps import NOT_QUITE_ZERO


@jit
def ends(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            cell = rows[i, j]
            low[j] = cell if cell < low[j] else low[j]
            high[j] = cell if cell > high[j] else high[j]


@jit
def sums(rows: Any, weights: Any, origin: Any, unit: Any, gaps: Any, found: Any) -> None:
    width = rows.shape[1]
    for i in range(len(rows)):
        weight, count = weights[i], 0
        for j in range(width):
            cell = (rows[i, j] - origin[j]) / unit[j]
            seen = cell == cell
            cell = cell if seen else 0.0
            found[0, j] += weight if seen else 0.0
            found[1, j] += weight * cell
            found[2, j] += weight * cell * cell
            count += seen
        gaps[i] = width - count


@jit
def mark(rows: np.ndarray, origin: np.ndarray, unit: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            cell = (rows[i, j] - origin[j]) / unit[j]
            out[i, j] = NOT_QUITE_ZERO if cell == 0 else cell if cell == cell else 0.0


@jit
def fill(rows: np.ndarray, means: np.ndarray, coefficients: np.ndarray, keep_empty: bool) -> None:
    columns = np.empty(rows.shape[1] + 1, np.uint32)
    for i in range(len(rows)):
        count = np.uint64(0)
        for j in range(rows.shape[1]):  # Listed first, since scattered gaps would defeat a branch.
            columns[count] = j
            count += np.uint64(rows[i, j] != rows[i, j])
        if keep_empty and count == np.uint64(rows.shape[1]):
            continue
        for at in range(count):
            column, cell = columns[at], 0.0
            for component in range(coefficients.shape[1]):
                cell += means[i, component] * coefficients[column, component]
            rows[i, column] = cell
