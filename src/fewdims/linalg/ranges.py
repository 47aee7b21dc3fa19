"""One pass over data of any magnitude: squares of 1e160 overflow, and those of 1e-160 vanish."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fewdims.matrix import Matrix, Moments, blocks

from .decompose import units_of

Summary = TypeVar("Summary")

_WIDEST = 1e60


def summarise_in_range(
    matrix: Matrix,
    summarise: Callable[[Matrix], Summary],
    moments_of: Callable[[Summary], Moments],
    *,
    by_column: bool,
    names: Any = None,
) -> tuple[Summary, np.ndarray]:
    """The summary of ``in_units(matrix, unit)``, and that unit. NaN or infinity raises, with its place.

    The unit is 1 unless the first pass shows a need. Without ``by_column`` all columns share one.
    """
    with np.errstate(all="ignore"):
        summary = summarise(matrix)
        found = moments_of(summary)
        sizes = np.maximum(np.abs(found.mean), np.sqrt(found.squares / found.count))
        smallest = sizes[sizes > 0].min(initial=1) if by_column else sizes.max()
        if sizes.any() and smallest > 1 / _WIDEST and sizes.max() < _WIDEST:
            return summary, np.ones(matrix.shape[1])
    unit = units_of(matrix, by_column, names)
    return summarise(in_units(matrix, unit)), unit


def in_units(matrix: Matrix, unit: np.ndarray) -> Matrix:
    return matrix if (unit == 1).all() else matrix.map(blocks.affine, 1 / unit, None, np.dtype(np.float64))
