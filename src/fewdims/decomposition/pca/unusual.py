"""The rows that a PCA describes worst, and the columns behind each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fewdims.base import check_count
from fewdims.base.checks import has_missing
from fewdims.matrix import InMemory, Matrix, blocks, take_rows

from ..gaussian import LowRankGaussian
from .model import ProbabilisticPCA

_MAX_COLUMNS = 3
# A column is named if its standardised residual is at least this fraction of the row's largest.
_NOTABLE = 0.5
# No column's residual deviation counts as less than this fraction of its whole deviation.
_MIN_RESIDUAL = 1e-3


def unusual_rows(
    matrix: Matrix, model: ProbabilisticPCA, count: int, names: Sequence[object] | None
) -> pd.DataFrame:
    """See `PCA.unusual_rows`."""
    check_count("count", count)
    gaussian = _with_column_noise(model)
    densities = gaussian.log_density(matrix)
    if not np.isfinite(densities).all() and has_missing(matrix, names):
        matrix = model.imputer.lazily(matrix, keep_empty=True)
        densities = gaussian.log_density(matrix)
    peak = gaussian.log_density(InMemory(gaussian.mean[None]))
    distances = np.sqrt(2 * np.maximum(peak - densities, 0))
    order = np.argsort(-distances, kind="stable")[: min(count, np.count_nonzero(~np.isnan(distances)))]

    labels = list(range(matrix.shape[1])) if names is None else names
    rows = blocks.to_dense(take_rows(matrix, order)) if len(order) else np.empty((0, matrix.shape[1]))
    high, low = [], []
    for residuals in _conditional_residuals(gaussian, rows):
        largest = np.argsort(-np.abs(residuals), kind="stable")[:_MAX_COLUMNS]
        notable = largest[np.abs(residuals[largest]) >= _NOTABLE * abs(residuals[largest[0]])]
        high.append([labels[column] for column in notable if residuals[column] > 0])
        low.append([labels[column] for column in notable if residuals[column] < 0])
    return pd.DataFrame({"distance": distances[order], "high": high, "low": low}, pd.Index(order, name="row"))


def _with_column_noise(model: ProbabilisticPCA) -> LowRankGaussian:
    """The components plus each column's own residual variance, so that no column counts by its units."""
    stds, unit = model.stds, model.stds.unit
    loadings, residuals = model.axes.T * stds.along / unit, stds.residuals / unit
    whole = np.hypot(np.linalg.norm(loadings, axis=1), residuals)
    noise = np.where(stds.varying & (whole > 0), np.maximum(residuals, _MIN_RESIDUAL * whole), 1)
    axes, lengths, _ = np.linalg.svd(loadings / noise[:, None], full_matrices=False)
    return LowRankGaussian(model.mean, model.scale * unit * noise, axes.T, 1 + lengths**2, 1.0)


def _conditional_residuals(gaussian: LowRankGaussian, rows: np.ndarray) -> np.ndarray:
    """How far each cell lies from its mean given the rest of its row, in standard deviations."""
    standardized = (rows - gaussian.mean) / gaussian.scale
    explained = 1 - 1 / gaussian.variances
    products = standardized - (standardized @ gaussian.axes.T * explained) @ gaussian.axes
    return products / np.sqrt(np.maximum(1 - explained @ gaussian.axes**2, 1e-12))
