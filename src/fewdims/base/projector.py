"""The linear map that most fitted models apply to new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.matrix import Matrix, blocks
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.standardized import project


@dataclass(frozen=True)
class Projector:
    """``(X − mean) · weights + intercept``, with no copy of X and no digits lost to a large mean."""

    weights: np.ndarray  # columns × outputs
    mean: np.ndarray | None = None
    intercept: np.ndarray | None = None

    def __call__(self, matrix: Matrix, names: Sequence[Any] | None = None) -> Any:
        """Project every row. NaN or infinity among them raises, with its place."""
        return collect_finite(self.lazily(matrix), matrix, names)

    def lazily(self, matrix: Matrix, dtype: np.dtype | None = None) -> Matrix:
        """The projected rows as a matrix, unchecked: float32 for float32 input, unless ``dtype`` is given."""
        dtype = dtype or blocks.float_dtype(matrix.dtype)
        origin, shift = None, self.intercept
        if self.mean is not None:
            rest = self.mean.astype(np.float64)
            if not matrix.traits.sparse:
                origin = self.mean.astype(dtype)
                rest -= origin
            if rest.any():
                shift = (0 if shift is None else shift) - rest @ self.weights
        return project(matrix, origin, self.weights, shift, dtype)
