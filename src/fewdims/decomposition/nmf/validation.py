"""Checks of non-negative data, and of what a fit gives away of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewdims.matrix import Matrix, blocks, require_finite, row_numbers
from fewdims.matrix.devices import namespace
from fewdims.messages import Column, Message, Row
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
        row, column, value = _first_negative(matrix)
        raise ValueError(
            Message(
                f"Negative values in data passed to {method}: the first is {value:g}, at $row, $column. "
                "Shift or clip them, or use PCA for signed data.",
                row=Row(int(row)),
                column=Column(column, None if names is None else names[column]),
            )
        )
    unit = unit_for(peak)
    if unit != 1:
        matrix = matrix.map(blocks.affine, np.full(matrix.shape[1], 1 / unit), None, np.dtype(np.float64))
    return NonNegativeData(matrix, unit, peak / unit)


def column_sums(matrix: Matrix) -> np.ndarray:
    """The sum of each column, in double precision."""

    def step(block: Block, _: None) -> tuple[None, np.ndarray]:
        return None, blocks.transposed_times(block, None, np.ones((block.shape[0], 1)))[:, 0]

    return matrix.sweep(step)[1]


def reveals_rows(weights: Matrix, beta: float) -> bool:
    """Whether there is a component for every row, or one row has nearly all the say in a component.

    Under a beta divergence, a row's say in a component goes as that power of its weight.
    """

    def step(block: Block, _: None) -> tuple[None, list[tuple[np.ndarray, np.ndarray]]]:
        says = blocks.affine(block, None, None, np.dtype(np.float64)) ** beta
        return None, [
            (blocks.peaks(says), blocks.transposed_times(says, None, np.ones((says.shape[0], 1)))[:, 0])
        ]

    with np.errstate(over="ignore"):
        peaks, sums = np.array(weights.sweep(step)[1]).transpose(1, 0, 2)
    return weights.shape[0] <= weights.shape[1] or bool(
        (peaks.max(axis=0) > _DECIDING * sums.sum(axis=0)).any()
    )


def unit_for(peak: float) -> float:
    """1, or a power of four near an extreme ``peak``: dividing by it or by its root rounds nothing."""
    if not peak or _SMALL < peak < _LARGE:
        return 1.0
    return 4.0 ** int(np.clip(np.frexp(peak)[1] // 2, -500, 500))


def _extremes(block: Block, _: None) -> tuple[None, np.ndarray]:
    """Minus the least stored value, and the largest."""
    values = blocks.stored_values(block)
    if 0 in values.shape:
        return None, np.zeros(2)
    xp = namespace(values)
    return None, np.array([-float(xp.min(values)), float(xp.max(values))])


def _first_negative(matrix: Matrix) -> tuple[float, int, float]:
    """Its row, column and value."""

    def step(block: Block, numbers: np.ndarray) -> tuple[None, tuple[float, int, float]]:
        entries = blocks.to_csr(block, np.dtype(np.float64)).tocoo()
        negative = entries.data < 0
        found = zip(
            numbers[entries.row[negative]],
            entries.col[negative].tolist(),
            entries.data[negative],
            strict=True,
        )
        return None, min(found, default=(np.inf, 0, 0.0))

    return matrix.sweep(step, state=row_numbers(matrix), merge=min)[1]
