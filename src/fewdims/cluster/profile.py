"""The profile of each cluster: its means and its categories, beside those of all rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewdims.matrix import as_matrix, blocks, centering_origin
from fewdims.preprocessing.observed import observed_moments
from fewdims.typing import Block, FloatArray, IntArray, MatrixLike


@dataclass(frozen=True)
class Profile:
    """A row for each cluster. A mean of no observed cell is NaN."""

    means: FloatArray
    z_scores: FloatArray  # how far each mean is from that of all rows, in the column's standard deviations


def profile(X: MatrixLike, labels: IntArray, n_clusters: int) -> Profile:
    """The means of the observed cells of each cluster, for rows that may live anywhere."""
    matrix = as_matrix(X)
    summary = observed_moments(matrix)
    origin = centering_origin(matrix, np.nan_to_num(summary.mean))
    counts, sums = matrix.sweep(_sums, origin, n_clusters, state=labels)[1]
    with np.errstate(invalid="ignore"):
        means = origin + sums / counts
        z_scores = (means - summary.mean) / np.where(summary.constant, np.inf, np.sqrt(summary.variance))
    return Profile(means, z_scores)


def _sums(
    block: Block, labels: IntArray, origin: FloatArray, n_clusters: int
) -> tuple[None, tuple[np.ndarray, np.ndarray]]:
    centred = blocks.to_dense(block) - origin if origin.any() else block
    values, counts = blocks.stored_values(centred), np.bincount(labels, minlength=n_clusters)[:, None]
    if (is_missing := np.isnan(values)).any():
        missing = blocks.with_values(centred, is_missing.astype(np.float64))
        counts = counts - blocks.group_sums(missing, labels, n_clusters)
        centred = blocks.with_values(centred, np.where(is_missing, 0, values))
    return None, (counts, blocks.group_sums(centred, labels, n_clusters))


def category_profile(table: pd.DataFrame, clusters: IntArray) -> pd.DataFrame:
    """A line for each cluster and each category of these columns, the most over-represented first.

    It has the category's share ``in cluster`` and ``overall``, and Lebart's ``v-test``: the standard score of
    its count if the cluster were a random draw. Missing values are skipped.
    """
    parts = []
    for column, cells in table.items():
        is_observed = (cells.notna() & (cells != "")).to_numpy()
        counts = pd.crosstab(clusters[is_observed], cells[is_observed].astype(str).to_numpy())
        sizes, n_rows = counts.to_numpy().sum(axis=1, keepdims=True), int(is_observed.sum())
        overall = counts.to_numpy().sum(axis=0) / max(n_rows, 1)
        variances = sizes * overall * (1 - overall) * (n_rows - sizes) / max(n_rows - 1, 1)
        columns = {
            "cluster": counts.index.to_numpy()[:, None],
            "category": np.array([f"{column}: {name}" for name in counts.columns], dtype=object),
            "in cluster": counts.to_numpy() / sizes,
            "overall": overall,
            "v-test": (counts.to_numpy() - sizes * overall)
            / np.sqrt(np.where(variances > 0, variances, np.inf)),
        }
        parts.append(
            pd.DataFrame(
                {name: np.broadcast_to(part, counts.shape).ravel() for name, part in columns.items()}
            )
        )
    return pd.concat(parts).sort_values(["cluster", "v-test"], ascending=[True, False]).set_index("cluster")
