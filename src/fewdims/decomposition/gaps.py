"""Passes over a dense block in which NaN is a missing cell."""

from importlib import import_module
from typing import Any

import numpy as np

from fewdims.matrix.blocks import COMPILED_CELLS

# EM does so much with each cell that Numba pays off sooner than elsewhere.
COMPILED_GAPPY_CELLS = COMPILED_CELLS // 4
# An observed zero is stored as this, so that one array holds both the values and the pattern.
NOT_QUITE_ZERO = 1e-60


def ends(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each column. They are infinite and crossed if it has none."""
    rows, kernels = _prepared(block)
    if kernels:
        kernels.ends(rows, low := np.full(rows.shape[1], np.inf), high := -low)
        return low, high
    return np.fmin.reduce(rows, initial=np.inf), np.fmax.reduce(rows, initial=-np.inf)


def sums(
    block: np.ndarray, weights: np.ndarray, origin: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's gaps, and each column's weighted sums of 1, z and z², for z = (x − origin) / unit."""
    rows, kernels = _prepared(block)
    if kernels:
        found = np.empty(len(rows), np.intp), np.zeros((3, rows.shape[1]))
        kernels.sums(rows, np.array(weights, np.float64), origin, unit, *found)
        return found
    holes = np.isnan(rows)
    rows = np.where(holes, 0, (rows - origin) / unit)
    return holes.sum(axis=1), np.array([weights @ ~holes, weights @ rows, weights @ rows**2])


def marked(block: np.ndarray, origin: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """z, with 0 for a gap and for nothing else."""
    if not origin.shape == unit.shape == block.shape[1:]:
        raise ValueError("The model's mean or scale does not fit its columns, so its file was damaged.")
    rows, kernels = _prepared(block)
    if kernels:
        kernels.mark(rows, origin, unit, out := np.empty(rows.shape))
        return out
    return np.where(np.isnan(rows), 0, (rows - origin) / unit + NOT_QUITE_ZERO)


def fill(rows: np.ndarray, means: np.ndarray, coefficients: np.ndarray, keep_empty: bool) -> None:
    """Write ``means @ coefficientsᵀ`` into the gaps of C-contiguous float64 rows."""
    if kernels := _prepared(rows)[1]:
        kernels.fill(rows, np.ascontiguousarray(means), coefficients, keep_empty)
        return
    holes = np.isnan(rows)
    if keep_empty:
        holes[holes.all(axis=1)] = False
    np.copyto(rows, means @ coefficients.T, where=holes)


def _prepared(block: np.ndarray) -> tuple[np.ndarray, Any]:
    large = block.size >= COMPILED_GAPPY_CELLS
    return np.ascontiguousarray(block, np.float64), large and import_module(".gap_kernels", __package__)
