"""The profile of each cluster: its mean in each column, beside the mean of all rows."""

from dataclasses import dataclass

import numpy as np

from fewdims.matrix import as_matrix, blocks, centering_origin, moments
from fewdims.typing import Block, FloatArray, IntArray, MatrixLike


@dataclass(frozen=True)
class Profile:
    """A row for each cluster. An empty one has NaN for its means."""

    sizes: IntArray
    means: FloatArray
    z_scores: FloatArray  # how far each mean is from that of all rows, in the column's standard deviations


def profile(X: MatrixLike, labels: IntArray, n_clusters: int) -> Profile:
    """Summarise the clusters of rows that may live anywhere."""
    matrix = as_matrix(X)
    summary = moments(matrix, full=False)
    origin = centering_origin(matrix, summary.mean)
    sizes, sums = matrix.sweep(_sums, origin, n_clusters, state=labels)[1]
    variances = np.where(summary.constant(matrix.dtype), 0, summary.squares / summary.count)
    with np.errstate(invalid="ignore"):
        means = origin + sums / sizes[:, None]
        z_scores = (means - summary.mean) / np.where(variances > 0, np.sqrt(variances), np.inf)
    return Profile(sizes, means, z_scores)


def _sums(
    block: Block, labels: IntArray, origin: FloatArray, n_clusters: int
) -> tuple[None, tuple[np.ndarray, np.ndarray]]:
    centred = blocks.to_dense(block) - origin if origin.any() else block
    return None, (np.bincount(labels, minlength=n_clusters), blocks.group_sums(centred, labels, n_clusters))
