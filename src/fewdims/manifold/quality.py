"""How far a map of the rows can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewdims.base import check_count
from fewdims.matrix import as_matrix, blocks, pool
from fewdims.neighbors import Metric, MetricName, Targets, distinct, in_memory, spans, squared_distances
from fewdims.neighbors.distinct import safe_unit
from fewdims.typing import Block, FloatArray, IntArray, MatrixLike

_JOB = "Measuring a map"
_MOST_SAMPLED, _FEWEST_SAMPLED, _MOST_PAIRS = 500, 100, 4 * 10**7
_CORRELATED_ROWS = 1_000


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
        Pearson's correlation between the distances in the data and those on the map; NaN if all are equal.
    n_neighbors : int
    """

    neighbors_kept: float
    trustworthiness: float
    distance_correlation: float
    n_neighbors: int


def map_quality(
    X: MatrixLike, embedding: FloatArray, n_neighbors: int = 10, *, metric: MetricName = "euclidean"
) -> MapQuality:
    """Measure a map, round a sample of up to 500 of the distinct rows.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
    embedding : ndarray of shape (n_samples, n_components)
    n_neighbors : int, default=10
        It is lowered to under half of the rows.
    metric : str or callable, default="euclidean"
        That of the data, by scikit-learn's name. With "precomputed", X is a full matrix of distances.

    Returns
    -------
    MapQuality

    References
    ----------
    Venna and Kaski (2001). Neighborhood preservation in nonlinear projection methods: an experimental study.
    International Conference on Artificial Neural Networks.

    Examples
    --------
    >>> import numpy as np
    >>> from fewdims.manifold import map_quality
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> map_quality(X, 3 * X).neighbors_kept
    1.0
    """
    rows = in_memory(as_matrix(X), _JOB)
    positions = blocks.to_dense(in_memory(as_matrix(embedding), _JOB)).astype(np.float64)
    if len(positions) != rows.shape[0]:
        raise ValueError(f"The map has {len(positions):,} rows, and the data {rows.shape[0]:,}.")
    if metric == "precomputed" and rows.shape[0] != rows.shape[1]:
        raise ValueError(f"Precomputed distances must be square; got the shape {rows.shape}.")
    kept, distances_from = _true_distances(rows, Metric(metric))
    n_rows, shown = len(kept), Targets(positions[kept] * safe_unit(positions))
    k = min(check_count("n_neighbors", n_neighbors), max((n_rows - 1) // 2, 1))

    def measure(part: slice) -> tuple[IntArray, FloatArray, FloatArray]:
        """The true ranks of some rows' neighbours on the map, and both distances to some later rows."""
        true, on_map = distances_from(part), squared_distances(shown.points[part], shown)
        later = np.triu_indices(len(true), part.start + 1, min(n_rows, _CORRELATED_ROWS))
        pairs = true[later], np.sqrt(on_map[later])
        np.fill_diagonal(true[:, part], -np.inf)
        np.fill_diagonal(on_map[:, part], np.inf)
        theirs = np.take_along_axis(true, np.argpartition(on_map, k - 1)[:, :k], axis=1)
        ranks = [np.count_nonzero(true < distance[:, None], axis=1) for distance in theirs.T]
        return np.column_stack(ranks), *pairs

    n_sampled = min(n_rows, _MOST_SAMPLED, max(_MOST_PAIRS // n_rows, _FEWEST_SAMPLED))
    ranks, true, on_map = map(np.concatenate, zip(*pool.each(measure, spans(n_sampled, n_rows)), strict=True))
    worst = k * (2 * n_rows - 3 * k - 1) / 2
    trustworthiness = 1 - np.maximum(ranks - k, 0).sum(axis=1).mean() / max(worst, 1)
    return MapQuality(float(np.mean(ranks <= k)), float(trustworthiness), _correlation(true, on_map), k)


def _true_distances(rows: Block, metric: Metric) -> tuple[IntArray, Callable[[slice], FloatArray]]:
    """The distinct rows in a pseudo-random order, and the distances from a run of them to them all."""
    points = distinct(rows)
    kept, targets, metric = points.firsts(), Targets(points.rows), metric.fitted_to(points.rows)

    def distances_from(part: slice) -> FloatArray:
        if metric.name == "precomputed":
            return blocks.to_dense(targets.points[part])[:, kept]
        if metric.is_euclidean:
            return np.sqrt(squared_distances(targets.points[part], targets))
        return metric.between(targets.points[part], targets.points)

    return kept, distances_from


def _correlation(first: FloatArray, second: FloatArray) -> float:
    if not (len(first) and np.ptp(first) and np.ptp(second)):
        return np.nan
    return float(np.corrcoef(first / first.max(), second / second.max())[0, 1])
