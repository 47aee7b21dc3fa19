"""Unit variance for each column, as a step that a saved model can keep."""

from typing import Any, Self

import numpy as np

from fewdims.base import Estimator, column_labels
from fewdims.base.state import Floats, OrNone, State
from fewdims.matrix import Block, as_matrix, blocks, moments, require_finite


class Scaler(Estimator):
    """Centres and scales columns. Sparse data is only scaled, and a constant column keeps its units."""

    _state = State(scale_=Floats("d"), mean_=OrNone(Floats("d")))

    def fit(self, X: Any, y: Any = None) -> Self:
        matrix = as_matrix(X)
        summary = moments(matrix, full=False)
        if not np.isfinite(summary.squares).all():
            require_finite(matrix, column_labels(X))
            raise ValueError("The values are too large to square. Divide them by a constant first.")
        deviations = np.sqrt(summary.squares / max(summary.count - 1, 1))
        self.scale_ = np.where(summary.constant(matrix.dtype), 1, deviations)
        self.mean_ = None if matrix.traits.sparse else summary.mean
        self._learn_columns(X)
        return self

    def transform(self, X: Any) -> Any:
        matrix = self._matching(X)
        return matrix.map(self._scaled, blocks.float_dtype(matrix.dtype)).collect()

    def _scaled(self, block: Block, dtype: np.dtype) -> Block:
        if self.mean_ is not None:
            block = blocks.to_dense(block) - self.mean_
        return blocks.affine(block, 1 / self.scale_, None, dtype)
