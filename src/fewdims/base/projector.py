"""The linear map that most fitted models apply to new rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.matrix import Matrix, blocks
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.projected import project


@dataclass(frozen=True)
class Projector:
    """``(X − mean) · weights + intercept``, with no copy of X and no digits lost to a large mean."""

    weights: np.ndarray  # columns × outputs
    mean: np.ndarray | None = None
    intercept: np.ndarray | None = None

    def __call__(self, matrix: Matrix, names: Sequence[Any] | None = None) -> Any:
        """Project every row. NaN or infinity among them raises, with its place."""
        if is_tiny(matrix, self.weights.shape[1]) and (out := self._at_once(matrix)) is not None:
            return out
        return collect_finite(self.lazily(matrix), matrix, names)

    @np.errstate(invalid="ignore", over="ignore")
    def _at_once(self, matrix: Matrix) -> np.ndarray | None:
        """None if some result is not finite."""
        rows, mean, dtype = matrix.collect(), self.mean, blocks.float_dtype(matrix.dtype)
        if matrix.traits.sparse:  # In double precision, since the mean comes off afterwards.
            weights = self.weights.astype(np.float64, copy=False)
            out = rows @ weights if mean is None else rows @ weights - mean @ weights
        else:
            rows = rows.astype(dtype, copy=False)
            out = (rows if mean is None else rows - mean).dot(self.weights)
        # One output shows a bad cell anywhere in its row, since even 0 · NaN is NaN.
        if not math.isfinite(out[:, 0].dot(out[:, 0])):
            return None
        if self.intercept is not None:
            out += self.intercept
        return out.astype(dtype, copy=False)

    def lazily(self, matrix: Matrix, dtype: np.dtype | None = None) -> Matrix:
        """The projected rows as a matrix, unchecked: float32 for float32 input, unless ``dtype`` is given."""
        dtype = dtype or blocks.float_dtype(matrix.dtype)
        origin, shift = None, self.intercept
        if self.mean is not None:
            if self.mean.shape != self.weights.shape[:1]:
                raise ValueError("The model's mean does not fit its weights, so its file was damaged.")
            rest = self.mean.astype(np.float64)
            if not matrix.traits.sparse:
                origin = self.mean.astype(dtype)
                rest -= origin
            if rest.any():
                shift = (0 if shift is None else shift) - rest @ self.weights
        return project(matrix, origin, self.weights, shift, dtype)


def is_tiny(matrix: Matrix, n_outputs: int) -> bool:
    """Whether setting up a sweep would take longer than the product."""
    traits = matrix.traits
    few = traits.stored * (8 if traits.sparse else 1) + matrix.shape[0] * n_outputs < blocks.COMPILED_CELLS
    return few and n_outputs > 0 and traits.resident and traits.host
