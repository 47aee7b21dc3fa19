"""Checks of non-negative data, and of what a fit gives away of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewdims.base.checks import refuse_cells
from fewdims.matrix import Matrix, blocks, require_finite
from fewdims.matrix.devices import namespace
from fewdims.typing import Block

# Largest values within this range leave room for the products to come, even in float32.
_SMALL, _LARGE = 1e-4, 1e6
_DECIDING = 0.8


@dataclass(frozen=True)
class NonNegativeData:
    """Checked data, divided by ``unit`` if it was very large or small. ``peak`` is its largest value then."""

    matrix: Matrix
    unit: float
    peak: float


def check_non_negative(matrix: Matrix, method: str, names: Sequence[object] | None = None) -> NonNegativeData:
    """Refuse NaN, infinity and negative values, saying where the first one is."""
    depth, peak = matrix.sweep(_extremes, merge=lambda first, second: np.maximum(first, second))[1].tolist()
    if not (math.isfinite(depth) and math.isfinite(peak)):
        require_finite(matrix, names)
    if depth > 0:
        problem = (
            f"Negative values in data passed to {method}: the first is $value, at $row, $column. "
            "Shift or clip them, or use PCA for signed data."
        )
        refuse_cells(matrix, names, lambda cells: cells < 0, problem)
    unit = unit_for(peak)
    if unit != 1:
        matrix = matrix.map(blocks.affine, np.full(matrix.shape[1], 1 / unit), None, np.dtype(np.float64))
    return NonNegativeData(matrix, unit, peak / unit)


def column_sums(matrix: Matrix) -> np.ndarray:
    """The sum of each column, in double precision."""
    return matrix.sweep(lambda block, _: (None, _block_sums(block)))[1]


def reveals_rows(weights: Matrix, beta: float) -> bool:
    """Whether there is a component for every row, or one row has nearly all the say in a component.

    Under a beta divergence, a row's say in a component goes as that power of its weight.
    """

    def step(block: Block, _: None) -> tuple[None, list[tuple[np.ndarray, np.ndarray]]]:
        says = blocks.affine(block, None, None, np.dtype(np.float64)) ** beta
        return None, [(blocks.peaks(says), _block_sums(says))]

    with np.errstate(over="ignore"):
        peaks, sums = np.array(weights.sweep(step)[1]).transpose(1, 0, 2)
    is_decided = peaks.max(axis=0) > _DECIDING * sums.sum(axis=0)
    return weights.shape[0] <= weights.shape[1] or bool(is_decided.any())


def unit_for(peak: float) -> float:
    """1, or a power of four near an extreme ``peak``: dividing by it or by its root rounds nothing."""
    if not peak or _SMALL < peak < _LARGE:
        return 1.0
    return 4.0 ** int(np.clip(np.frexp(peak)[1] // 2, -500, 500))


def _block_sums(block: Block) -> np.ndarray:
    return blocks.transposed_times(block, None, np.ones((block.shape[0], 1)))[:, 0]


def _extremes(block: Block, _: None) -> tuple[None, np.ndarray]:
    """Minus the least stored value, and the largest."""
    values = blocks.stored_values(block)
    if 0 in values.shape:
        return None, np.zeros(2)
    xp = namespace(values)
    return None, np.array([-float(xp.min(values)), float(xp.max(values))])
