"""Recognising a correlation, covariance or distance matrix, which holds no samples."""

from dataclasses import replace

import numpy as np

from .dataset import Dataset, SquareKind

_SMALLEST = 3
# Two halves of a printed matrix may differ in their last digit.
_TOLERANCE = 1e-6


def square_kind(values: np.ndarray) -> SquareKind | None:
    """The kind of symmetric matrix that this is, or None. One triangle may be missing."""
    if values.ndim != 2 or not _SMALLEST <= len(values) == values.shape[1] or values.dtype.kind not in "iuf":
        return None
    if not _is_symmetric(_filled_in(values[:50, :50])) or not _is_symmetric(full := _filled_in(values)):
        return None
    diagonal = np.diagonal(full)
    if not diagonal.any():
        # A matrix that is largely zeros is a graph's.
        n_apart = np.count_nonzero(full > 0)
        return "distance" if full.min() >= 0 and 4 * n_apart > 3 * (full.size - len(full)) else None
    if diagonal.min() <= 0 or np.ptp(full) == 0:
        return None
    deviations = np.sqrt(diagonal)
    if np.abs(full / deviations / deviations[:, None]).max() > 1 + _TOLERANCE:
        return None
    return "correlation" if np.allclose(diagonal, 1, rtol=0, atol=_TOLERANCE) else "covariance"


def with_square(data: Dataset) -> Dataset:
    """The data set with ``square`` set, if it is such a matrix or some of the columns of one."""
    if not isinstance(data.values, np.ndarray) or data.image_shape:
        return data
    part = data
    if data.row_names is not None and len(data.values) <= data.values.shape[1] + len(data.set_aside):
        rows = {name: row for row, name in enumerate(data.row_names)}
        if data.columns and rows.keys() >= set(data.columns):
            part = data.take([rows[name] for name in data.columns])
    values = np.asarray(part.values)
    if not (kind := square_kind(values)):
        if part is not data and len(values) >= _SMALLEST and _is_symmetric_but_for_gaps(values):
            doubt = (
                "The table is a symmetric matrix with missing entries. Fill them in, and its diagonal too."
            )
            return replace(data, doubts=(*data.doubts, doubt))
        return data
    full = _filled_in(values)
    return replace(part, values=full, square=kind, layout=(*data.layout, f"This is a {kind} matrix."))


def _filled_in(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), values.T, values) if np.isnan(values).any() else values


def _is_symmetric_but_for_gaps(values: np.ndarray) -> bool:
    return bool(np.isnan(values).any()) and _is_symmetric(np.nan_to_num(_filled_in(values)))


def _is_symmetric(values: np.ndarray) -> bool:
    if not np.isfinite(values).all():
        return False
    return np.allclose(values, values.T, rtol=_TOLERANCE, atol=_TOLERANCE**2 * np.abs(values).max())
