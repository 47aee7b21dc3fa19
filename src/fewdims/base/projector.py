"""The linear map that most fitted models apply to new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.matrix import Block, Matrix, blocks, require_finite, require_memory
from fewdims.matrix.devices import namespace
from fewdims.matrix.standardized import project


@dataclass(frozen=True)
class Projector:
    """``(X − mean) · weights + intercept``, with no copy of X and no digits lost to a large mean."""

    weights: np.ndarray  # columns × outputs
    mean: np.ndarray | None = None
    intercept: np.ndarray | None = None

    def __call__(self, matrix: Matrix, names: Sequence[Any] | None = None) -> Any:
        """Project every row. NaN or infinity among them raises, with its place."""
        n_rows, n_outputs = matrix.shape[0], self.weights.shape[1]
        require_memory(
            8 * n_rows * n_outputs, f"A result of {n_rows:,} × {n_outputs:,}", "Pass fewer rows at a time."
        )

        def checked(block: Block) -> Block:
            # One output shows a bad cell anywhere in its row, since even 0 · NaN is NaN.
            xp = namespace(block)
            if not xp.all(xp.isfinite(block[:, 0])):
                require_finite(matrix, names)
            return block

        with np.errstate(invalid="ignore"):
            return self.lazily(matrix).map(checked).collect()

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
