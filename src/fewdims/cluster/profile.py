"""What marks each cluster out: its mean in each column, beside that of all rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.matrix import Block, as_matrix, blocks, moments


@dataclass(frozen=True)
class Profile:
    """A row for each cluster. An empty one has NaN for its means."""

    sizes: np.ndarray
    means: np.ndarray
    standings: np.ndarray  # how far each mean is from that of all rows, in the column's standard deviations


def profile(X: Any, labels: Any, n_clusters: int) -> Profile:
    matrix = as_matrix(X)
    summary = moments(matrix, full=False)
    origin = np.zeros(matrix.shape[1]) if matrix.traits.sparse else summary.mean
    sizes, sums = matrix.sweep(_sums, origin, n_clusters, state=labels)[1]
    variances = np.where(summary.constant(matrix.dtype), 0, summary.squares / summary.count)
    with np.errstate(invalid="ignore"):
        means = origin + sums / sizes[:, None]
        standings = (means - summary.mean) / np.where(variances > 0, np.sqrt(variances), np.inf)
    return Profile(sizes, means, standings)


def _sums(block: Block, labels: np.ndarray, origin: np.ndarray, n_clusters: int) -> tuple[None, Any]:
    n_rows = len(labels)
    members = csr_array((np.ones(n_rows), labels, np.arange(n_rows + 1)), (n_rows, n_clusters)).T
    sums = members @ (block if issparse(block) else blocks.to_dense(block) - origin)
    return None, (np.bincount(labels, minlength=n_clusters), blocks.to_dense(sums))
