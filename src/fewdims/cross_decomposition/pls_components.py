"""Partial least squares by the improved kernel algorithm (Dayal and MacGregor, 1997).

It gives the components of NIPALS, and needs only XᵀY and products with XᵀX: from the scatter matrix where
there is one, and otherwise from a pass for each component.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewdims.decomposition.monitoring import Subspace
from fewdims.linalg import orient
from fewdims.linalg.problem import unit_deviation
from fewdims.matrix import Standardized, blocks
from fewdims.model_selection.components import Whitener
from fewdims.model_selection.summaries import FoldedRows
from fewdims.typing import FloatArray

# A score whose sum of squares is under this share of its terms' is only the rounding of the scatter matrix.
_NULL_SCORE = 1e-13
# So is a correlation with the targets that is under this.
_NULL_CORRELATION = 1e-14


@dataclass(frozen=True)
class PLSComponents:
    """Of the standardised columns z = (x − mean) · factor, and the centred targets over ``target_scale``.

    Each matrix has a row for each component. It is zero once the columns or the targets are exhausted.
    """

    mean: FloatArray
    factor: FloatArray
    target_scale: FloatArray
    weights: FloatArray  # W: orthonormal, for the deflated columns
    rotations: FloatArray  # R: the scores are z · Rᵀ
    loadings: FloatArray  # P
    target_loadings: FloatArray  # Q
    score_squares: FloatArray  # each score's sum of squares
    column_squares: FloatArray  # each standardised column's
    n_rows: float

    @property
    def whitening(self) -> Whitener:
        norms = np.sqrt(np.where(self.score_squares > 0, self.score_squares, np.inf))
        return Whitener(self.rotations.T * self.factor[:, None] / norms, self.mean)

    @property
    def explained_target_squares(self) -> FloatArray:
        return self.score_squares * (self.target_loadings**2).sum(axis=1)

    @property
    def vip(self) -> FloatArray:
        """Each column's variable importance in projection. The mean of their squares is 1."""
        explained = self.explained_target_squares
        return np.sqrt(len(self.mean) * (explained @ self.weights**2) / (explained.sum() or 1))

    def subspace(self, dtype: np.dtype, unit: float) -> Subspace:
        variances = self.score_squares / (self.n_rows - 1)
        residuals = np.maximum(self.column_squares / (self.n_rows - 1) - variances @ self.loadings**2, 0)
        resolution = float(np.finfo(blocks.float_dtype(dtype)).eps)
        return Subspace(
            self.mean,
            self.factor,
            self.loadings,
            variances,
            residuals,
            self.n_rows,
            resolution,
            self.rotations,
            unit,
        )


def pls_components(rows: FoldedRows, k: int, fold: int | None = None) -> PLSComponents:
    """``k`` components of the rows outside a fold, or of all the used rows."""
    summary, dtype = rows.training(fold), rows.matrix.dtype
    moments = summary.rows
    factor, target_scale = np.ones(len(rows.unit)), np.ones(len(summary.sums))
    if rows.scale:
        factor = unit_deviation(moments, dtype)[1]
    if rows.scale_targets:
        deviations = np.sqrt(summary.target_scatter / (moments.count - 1))
        target_scale = np.where(deviations > 1e-7 * np.abs(summary.target_mean), deviations, 1)
    varying_factor = factor * ~moments.constant(dtype)

    def from_scatter(vector: FloatArray) -> FloatArray:
        return varying_factor * (moments.scatter @ (varying_factor * vector))

    def from_rows(vector: FloatArray) -> FloatArray:
        return standardized.normal(vector[:, None], np.dtype(np.float64))[:, 0]

    if not rows.has_scatter:
        standardized = Standardized(rows.in_units, moments, varying_factor, rows.weights(fold))
    column_squares = moments.squares * varying_factor**2
    resolution = np.finfo(blocks.float_dtype(dtype)).eps
    rounding = _NULL_SCORE * column_squares
    rounding += resolution**2 * (column_squares + moments.count * (moments.mean * varying_factor) ** 2)
    found = _extract(
        from_scatter if rows.has_scatter else from_rows,
        summary.cross * varying_factor / target_scale[:, None],
        k,
        rounding,
        float(np.sum(summary.target_scatter / target_scale**2)),
    )
    return PLSComponents(
        moments.mean * rows.unit, factor / rows.unit, target_scale, *found, column_squares, moments.count
    )


def _extract(
    scatter_times: Callable[[FloatArray], FloatArray],
    cross: FloatArray,
    k: int,
    rounding: FloatArray,
    target_squares: float,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]:
    """W, R, P, Q and the scores' sums of squares, given YᵀX, which is deflated in place."""
    n_targets, n_columns = cross.shape
    weights, rotations, loadings = np.zeros((3, k, n_columns))
    target_loadings, score_squares = np.zeros((k, n_targets)), np.zeros(k)
    for index in range(k):
        weight = cross[0] if n_targets == 1 else np.linalg.eigh(cross @ cross.T)[1][:, -1] @ cross
        # Rounding would otherwise bring the earlier components back.
        weight = weight - weights[:index] @ weight @ weights[:index]
        if not (norm := np.linalg.norm(weight)):
            break
        weight /= norm
        weight *= orient(weight[:, None])
        rotation = weight - loadings[:index] @ weight @ rotations[:index]
        rotation -= loadings[:index] @ rotation @ rotations[:index]

        product = scatter_times(rotation)
        squares, covariances = rotation @ product, cross @ rotation
        is_null = squares <= rounding @ rotation**2
        if is_null or covariances @ covariances <= _NULL_CORRELATION**2 * squares * target_squares:
            break
        weights[index], rotations[index], loadings[index] = weight, rotation, product / squares
        target_loadings[index], score_squares[index] = covariances / squares, squares
        cross -= np.outer(covariances, loadings[index])
    return weights, rotations, loadings, target_loadings, score_squares
