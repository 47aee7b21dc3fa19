"""All that a discriminant keeps of the rows that it has seen, so that more can be added."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from sklearn.base import clone

from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.matrix import Matrix, as_matrix, blocks, require_finite, require_memory, take_rows
from fewdims.model_selection.summaries import is_wide
from fewdims.typing import Block, FloatArray, IntArray

from .summary import ClassSummary, summarize_classes


class CovarianceEstimator(Protocol):
    """Such as those of ``sklearn.covariance``."""

    covariance_: FloatArray

    def fit(self, X: FloatArray) -> object: ...


@dataclass(frozen=True)
class TrainingSummary:
    """A summary of the columns divided by ``unit``. Wide data keeps its rows, and no scatter matrix."""

    summary: ClassSummary
    unit: FloatArray
    rows: Block | None = None
    codes: IntArray | None = None

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        codes: IntArray,
        n_classes: int,
        *,
        needs_scatter: bool,
        unit_by_column: bool,
        names: Sequence[object] | None,
    ) -> TrainingSummary:
        n_rows, n_columns = matrix.shape
        full = needs_scatter or not is_wide(matrix)
        require_memory(
            8 * (5 * (n_columns if full else n_rows) ** 2 + 8 * n_classes * n_columns),
            f"The discriminant of {n_rows:,} × {n_columns:,} in {n_classes:,} classes",
            "Reduce the columns first, with PCA or TruncatedSVD.",
        )
        summary, unit = summarise_in_range(
            matrix,
            lambda rows: summarize_classes(rows, codes, n_classes, full),
            lambda found: found.total,
            by_column=unit_by_column,
            names=names,
        )
        return cls(summary, unit) if full else cls(summary, unit, take_rows(matrix, np.arange(n_rows)), codes)

    def with_batch(self, matrix: Matrix, codes: IntArray, names: Sequence[object] | None) -> TrainingSummary:
        """For a summary that has its scatter."""
        batch = summarize_classes(in_units(matrix, self.unit), codes, len(self.summary.counts), full=True)
        if not np.isfinite(batch.total.squares).all():
            require_finite(matrix, names)
            raise ValueError("These rows are too large beside the earlier ones. Check their units.")
        return TrainingSummary(self.summary + batch, self.unit)

    def kept_rows_and(self, matrix: Matrix, codes: IntArray) -> tuple[Matrix, IntArray]:
        """The rows that were kept, followed by these."""
        assert self.rows is not None
        assert self.codes is not None
        rows = blocks.stack([self.rows, take_rows(matrix, np.arange(len(codes)))])
        return as_matrix(rows), np.concatenate([self.codes, codes])


def pooled_covariance(
    estimator: CovarianceEstimator, matrix: Matrix, codes: IntArray, priors: FloatArray
) -> FloatArray:
    """The prior-weighted mean of what the estimator finds in a dense copy of each class."""
    pooled = np.zeros((matrix.shape[1],) * 2)
    for code, prior in enumerate(priors):
        fitted = clone(estimator, safe=False)
        fitted.fit(blocks.to_dense(take_rows(matrix, np.flatnonzero(codes == code))))
        if not hasattr(fitted, "covariance_"):
            raise ValueError(
                f"{type(estimator).__name__} has no covariance_ after fit, so it cannot be the "
                "covariance_estimator. Use one from sklearn.covariance."
            )
        pooled += prior * fitted.covariance_
    return pooled
