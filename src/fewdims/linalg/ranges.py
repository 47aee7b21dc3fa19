"""One pass over data of any magnitude: squares of 1e160 overflow, and those of 1e-160 vanish."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from fewdims.matrix import Matrix, Moments, blocks, require_finite

Summary = TypeVar("Summary")


def summarise_in_range(
    matrix: Matrix,
    summarise: Callable[[Matrix], Summary],
    moments_of: Callable[[Summary], Moments],
    *,
    by_column: bool,
    names: Iterable[object] | None = None,
    widest: float = 1e60,
) -> tuple[Summary, np.ndarray]:
    """The summary of ``in_units(matrix, unit)``, and that unit. NaN or infinity raises, with its place.

    The unit is 1 unless the first pass shows magnitudes beyond ``widest`` or its reciprocal. Without
    ``by_column`` all columns share one.
    """
    with np.errstate(all="ignore"):
        summary = summarise(matrix)
        found = moments_of(summary)
        sizes = np.abs(found.origin) + np.abs(found.offset) + np.sqrt(found.squares / found.count)
    largest = sizes.max()
    smallest = sizes.min(where=sizes > 0, initial=largest) if by_column else largest
    if 1 / widest < smallest <= largest < widest:
        return summary, np.ones(matrix.shape[1])
    with np.errstate(invalid="ignore"):
        peaks = peaks_of(matrix)
    if not np.isfinite(peaks).all():
        require_finite(matrix, names)
    unit = units(peaks, by_column)
    return summarise(in_units(matrix, unit)), unit


def peaks_of(matrix: Matrix) -> np.ndarray:
    """The largest magnitude in each column, from one pass."""
    return matrix.sweep(lambda block, _: (None, blocks.peaks(block)), merge=_larger)[1]


def _larger(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.maximum(first, second)


def units(peaks: np.ndarray, by_column: bool) -> np.ndarray:
    """Powers of two that bring columns with these largest magnitudes near 1, without rounding."""
    exponents = np.frexp(peaks if by_column else np.full_like(peaks, peaks.max()))[1]
    return np.ldexp(1.0, np.clip(exponents, -1000, 1000))


def in_units(matrix: Matrix, unit: np.ndarray) -> Matrix:
    wide = np.result_type(blocks.float_dtype(matrix.dtype), np.float64)
    return matrix if (unit == 1).all() else matrix.map(blocks.affine, 1 / unit, None, wide)
