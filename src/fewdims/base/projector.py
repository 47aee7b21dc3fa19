"""The linear map that most fitted models apply to new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.matrix import Matrix, blocks
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.projected import project

_TINY_CELLS = 2**18


@dataclass(frozen=True)
class Projector:
    """``(X − mean) · weights + intercept``, with no copy of X and no digits lost to a large mean."""

    weights: np.ndarray  # columns × outputs
    mean: np.ndarray | None = None
    intercept: np.ndarray | None = None

    def __call__(self, matrix: Matrix, names: Sequence[Any] | None = None) -> Any:
        """Project every row. NaN or infinity among them raises, with its place."""
        if _is_tiny(matrix, self.weights.shape[1]):
            rows = matrix.collect().astype(blocks.float_dtype(matrix.dtype), copy=False)
            with np.errstate(invalid="ignore", over="ignore"):
                out = (rows if self.mean is None else rows - self.mean) @ self.weights
                if np.isfinite(out.sum()):
                    return (out if self.intercept is None else out + self.intercept).astype(
                        rows.dtype, copy=False
                    )
        return collect_finite(self.lazily(matrix), matrix, names)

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


def _is_tiny(matrix: Matrix, n_outputs: int) -> bool:
    """Whether setting up a sweep would take longer than the product."""
    traits = matrix.traits
    few = traits.stored + matrix.shape[0] * n_outputs < _TINY_CELLS
    return few and traits.resident and traits.host and not traits.sparse
