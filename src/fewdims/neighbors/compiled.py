"""Hands NumPy blocks to the kernels of linkage and k-means."""

import numpy as np
from numpy.typing import DTypeLike

from fewdims.kernels.simd import aligned

from . import gap_kernels


def as_panels(points: np.ndarray) -> np.ndarray:
    width, (n_points, n_columns) = gap_kernels.PANEL_BYTES // points.itemsize, points.shape
    whole, rest = divmod(n_points, width)
    panels = aligned((whole + bool(rest), n_columns, width), points.dtype)
    panels[:whole] = points[: whole * width].reshape(whole, width, n_columns).mT
    panels[whole:, :, :rest] = points[whole * width :].T
    return panels


def fixed(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Contiguous, aligned and read-only. Numba would compile once more for each other kind of array."""
    array = np.ascontiguousarray(array, dtype)
    view = array.view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view
