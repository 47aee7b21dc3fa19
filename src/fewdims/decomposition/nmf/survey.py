"""The first pass over data that must not be negative."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block, Matrix, blocks, require_finite, row_numbers
from fewdims.matrix.devices import namespace, to_host

# Peaks within this range leave room for the products to come, even in float32.
_SMALL, _LARGE = 1e-4, 1e6


@dataclass(frozen=True)
class Survey:
    """Checked data, divided by ``unit`` if it was very large or small. ``peak`` is its largest cell."""

    matrix: Matrix
    unit: float
    peak: float


def survey(matrix: Matrix, method: str, names: Sequence[Any] | None = None) -> Survey:
    """Refuse NaN, infinity and negative cells, saying where the first one is."""
    depth, peak = matrix.sweep(_extremes, merge=np.maximum)[1].tolist()
    if not (math.isfinite(depth) and math.isfinite(peak)):
        require_finite(matrix, names)
    if depth > 0:
        row, column, value = _first_negative(matrix)
        raise ValueError(
            f"Negative values in data passed to {method}: the first is {value:g}, at row {row}, column "
            f"{column if names is None else names[column]!r}. Shift or clip them, or use PCA for signed data."
        )
    if (unit := unit_for(peak)) != 1:
        matrix = matrix.map(blocks.affine, np.full(matrix.shape[1], 1 / unit), None, np.dtype(np.float64))
    return Survey(matrix, unit, peak / unit)


def column_sums(matrix: Matrix) -> np.ndarray:
    def step(block: Block, _: None) -> tuple[None, np.ndarray]:
        if issparse(block):
            return None, np.bincount(block.indices, block.data, block.shape[1])
        return None, blocks.transposed_times(block, None, np.ones((block.shape[0], 1)))[:, 0]

    return matrix.sweep(step)[1]


def unit_for(peak: float) -> float:
    """1, or a power of four near an extreme ``peak``: dividing by it or by its root rounds nothing."""
    if not peak or _SMALL < peak < _LARGE:
        return 1.0
    return 4.0 ** int(np.clip(np.frexp(peak)[1] // 2, -500, 500))


def _extremes(block: Block, _: None) -> tuple[None, np.ndarray]:
    values = block.data if issparse(block) else block
    if 0 in values.shape:
        return None, np.zeros(2)
    if isinstance(values, np.ndarray) and values.dtype in (np.float64, np.float32):
        # Read as unsigned, floats keep their order and negative ones come last, so one pass serves.
        top = values.view(f"u{values.itemsize}").max().view(values.dtype)
        if top > 0:
            return None, np.array([0, top])
    xp = namespace(values)
    return None, np.array([-float(xp.min(values)), float(xp.max(values))])


def _first_negative(matrix: Matrix) -> tuple[int, int, float]:
    def step(block: Block, numbers: np.ndarray) -> tuple[None, tuple[float, int, float]]:
        cells = block.copy() if issparse(block) else to_host(block)
        rows, columns = (cells < 0).nonzero()
        if not len(rows):
            return None, (np.inf, 0, 0)
        return None, (int(numbers[rows[0]]), int(columns[0]), float(cells[rows[0], columns[0]]))

    return matrix.sweep(step, state=row_numbers(matrix), merge=min)[1]
