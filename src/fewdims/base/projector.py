"""The one way in which a fitted model applies a linear map to new rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewdims.matrix import Matrix, blocks, centering_origin, host_rows, n_stored, select_backend
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.projected import project
from fewdims.typing import Block, FloatArray

# Up to this many cells read and written, setting up a sweep takes longer than the product.
_DIRECT_CELLS = 2**16


@dataclass(frozen=True)
class Projector:
    """``(X − mean) · weights + intercept``, with no copy of X and no digits lost to a large mean."""

    weights: np.ndarray  # columns × outputs
    mean: np.ndarray | None = None
    intercept: np.ndarray | None = None

    def __call__(self, matrix: Matrix, names: Sequence[object] | None = None) -> FloatArray:
        """Project every row. NaN or infinity among them raises, with its place."""
        if is_tiny(matrix, self.weights.shape[1]) and (out := self._directly(matrix.collect())) is not None:
            return out
        return collect_finite(self.lazily(matrix), matrix, names)

    def lazily(self, matrix: Matrix, dtype: np.dtype | None = None) -> Matrix:
        """The projected rows as a matrix, unchecked: float32 for float32 input, unless ``dtype`` is given."""
        dtype = dtype or blocks.float_dtype(matrix.dtype)
        origin, shift = None, self.intercept
        if self.mean is not None:
            if self.mean.shape != self.weights.shape[:1]:
                raise ValueError("The model's mean does not fit its weights, so its file was damaged.")
            # What cannot come off the rows, by rounding or because they are sparse, comes off the result.
            origin = centering_origin(matrix, self.mean).astype(dtype)
            rest = self.mean.astype(np.float64) - origin
            if rest.any():
                shift = (0 if shift is None else shift) - rest @ self.weights
            if not origin.any():
                origin = None
        return project(matrix, origin, self.weights, shift, dtype)

    @np.errstate(invalid="ignore", over="ignore")
    def _directly(self, rows: Block) -> FloatArray | None:
        """None if some result is not finite."""
        dtype = blocks.float_dtype(rows.dtype)
        out = select_backend(rows, dense=_dense_product, csr=_csr_product)(rows, self.mean, self.weights)
        # One output shows a bad cell anywhere in its row, since even 0 · NaN is NaN.
        if not math.isfinite(out[:, 0].dot(out[:, 0])):
            return None
        if self.intercept is not None:
            out += self.intercept
        return out.astype(dtype, copy=False)


def _dense_product(rows: Block, mean: np.ndarray | None, weights: np.ndarray) -> FloatArray:
    rows = rows.astype(blocks.float_dtype(rows.dtype), copy=False)
    return (rows if mean is None else rows - mean).dot(weights)


def _csr_product(rows: Block, mean: np.ndarray | None, weights: np.ndarray) -> FloatArray:
    """In double precision, since the mean comes off afterwards."""
    weights = weights.astype(np.float64, copy=False)
    return rows @ weights if mean is None else rows @ weights - mean @ weights


def is_tiny(matrix: Matrix, n_outputs: int) -> bool:
    """Whether these are so few rows, in host memory, that one product is quicker than a sweep."""
    few = n_stored(matrix) + matrix.shape[0] * n_outputs < _DIRECT_CELLS
    return few and n_outputs > 0 and host_rows(matrix) is not None
