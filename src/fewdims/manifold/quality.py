"""How far a map of the rows can be trusted."""

from dataclasses import dataclass

import numpy as np

from fewdims.matrix import as_matrix, pool
from fewdims.neighbors import Targets, distinct, in_memory, pairwise_distances, spans, squared_distances
from fewdims.neighbors.distinct import safe_unit
from fewdims.typing import FloatArray, IntArray, MatrixLike

_MOST_SAMPLED, _FEWEST_SAMPLED, _MOST_PAIRS = 500, 100, 2 * 10**7


@dataclass(frozen=True)
class MapQuality:
    """Three scores that are 1 for a perfect map.

    Attributes
    ----------
    neighbors_kept : float
        The fraction of a row's ``n_neighbors`` nearest rows that are so on the map too.
    trustworthiness : float
        Venna and Kaski's score, which falls as far rows land together.
    distance_correlation : float
        Pearson's correlation between the distances in the data and those on the map.
    n_neighbors : int
    """

    neighbors_kept: float
    trustworthiness: float
    distance_correlation: float
    n_neighbors: int


def map_quality(X: MatrixLike, embedding: FloatArray, n_neighbors: int = 10) -> MapQuality:
    """Measure a map by Euclidean distances, round a sample of up to 500 of the distinct rows.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
    embedding : ndarray of shape (n_samples, n_components)
    n_neighbors : int, default=10
        It is lowered to under half of the rows.

    Returns
    -------
    MapQuality

    Examples
    --------
    >>> import numpy as np
    >>> from fewdims.manifold import map_quality
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> map_quality(X, 3 * X).neighbors_kept
    1.0
    """
    points = distinct(in_memory(as_matrix(X), "Comparing neighbours"))
    if len(embedding) != len(points.inverse):
        raise ValueError(f"The map has {len(embedding):,} rows, and the data {len(points.inverse):,}.")
    n_rows, positions = points.count, np.asarray(embedding, np.float64)[points.firsts()]
    data, shown = Targets(points.rows), Targets(positions * safe_unit(positions))
    k = min(n_neighbors, max((n_rows - 1) // 2, 1))
    # Distinct rows lie in a pseudo-random order, so the first are a fair sample.
    n_sampled = min(n_rows, _MOST_SAMPLED, max(_MOST_PAIRS // n_rows, _FEWEST_SAMPLED))
    parts = pool.each(lambda part: _true_ranks(part, data, shown, k), spans(n_sampled, n_rows, 2**21))
    ranks = np.concatenate(parts)
    worst = k * (2 * n_rows - 3 * k - 1) / 2
    trustworthiness = 1 - np.maximum(ranks - k, 0).sum(axis=1).mean() / max(worst, 1)
    correlation = distance_correlation(
        pairwise_distances(data.points[:_MOST_SAMPLED]), shown.points[:_MOST_SAMPLED]
    )
    return MapQuality(float(np.mean(ranks <= k)), float(trustworthiness), correlation, k)


def distance_correlation(distances: FloatArray, embedding: FloatArray) -> float:
    """Pearson's correlation between a square matrix of distances and a map's; NaN if either has no spread."""
    pairs = np.triu_indices(len(distances), 1)
    true, shown = distances[pairs], pairwise_distances(embedding)[pairs]
    if not (len(true) and np.ptp(true) and np.ptp(shown)):
        return np.nan
    return float(np.corrcoef(true / true.max(), shown / shown.max())[0, 1])


def _true_ranks(part: slice, data: Targets, shown: Targets, k: int) -> IntArray:
    """For the ``k`` nearest to each row on the map, their ranks by true distance, from 1."""
    true, on_map = (squared_distances(side.points[part], side) for side in (data, shown))
    np.fill_diagonal(on_map[:, part], np.inf)
    theirs = np.take_along_axis(true, np.argpartition(on_map, k - 1)[:, :k], axis=1)
    return np.column_stack([np.count_nonzero(true < column[:, None], axis=1) for column in theirs.T])
