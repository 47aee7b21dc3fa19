"""The kinds of distance, and the checks on distances that a user gives."""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import pdist, squareform

from fewdims.cluster.directions import unit_rows
from fewdims.matrix import Block, as_matrix, require_finite, require_memory
from fewdims.neighbors import Targets, distinct, search, spans
from fewdims.neighbors.distinct import extremes

_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
# Distances from a float32 product miss symmetry and a zero diagonal by less than this share of the largest.
ROUNDING = 1e-3
_SIDE = 256


def usual_name(metric: Any) -> Any:
    if not (isinstance(metric, str) or callable(metric)):
        raise ValueError(
            f"metric must be a name, such as 'euclidean' or 'cosine', or a function; got {metric!r}."
        )
    return _ALIASES.get(metric, metric) if isinstance(metric, str) else metric


def is_built_in(metric: Any, rows: Block) -> bool:
    return metric in ("euclidean", "cosine") or (metric in ("manhattan", "chebyshev") and not issparse(rows))


def directions(rows: Block) -> Block:
    """`unit_rows` in float64, rounded alike however the rows are stored."""
    if len(blank := np.flatnonzero((rows != 0).sum(axis=1) == 0)):
        raise ValueError(
            f"Row {blank[0]} (counting from 0) is all zeros, so it has no cosine distance to any "
            "other. Drop such rows, or use another metric."
        )
    rows = rows.astype(float).sorted_indices() if issparse(rows) else np.ascontiguousarray(rows, float)
    return unit_rows(rows)


def condensed(rows: np.ndarray, metric: str) -> np.ndarray:
    if metric == "cosine":
        return pdist(rows, "sqeuclidean") / 2
    return pdist(rows, "cityblock" if metric == "manhattan" else metric)


def require_room(n_rows: int, copies: int = 1) -> None:
    require_memory(
        8 * copies * n_rows**2,
        f"Holding the distances between {n_rows:,} rows",
        "Ward and single linkage of dense rows hold none; or take a sample of the rows.",
    )


def count_rows(distances: np.ndarray) -> int:
    return len(distances) if distances.ndim == 2 else (1 + math.isqrt(1 + 8 * len(distances))) // 2


def checked_condensed(vector: np.ndarray) -> tuple[np.ndarray, float]:
    """SciPy's condensed distances as numbers, and the largest."""
    n_rows = count_rows(vector)
    if n_rows * (n_rows - 1) != 2 * len(vector) or n_rows < 2:
        raise ValueError(
            f"A 1D array is read as condensed distances, but no number of rows has {len(vector):,} pairs. "
            "For one column of values, pass X.reshape(-1, 1)."
        )
    vector = as_matrix(vector[:, None]).collect()[:, 0]
    least, largest = extremes(vector)
    if least < 0 or not math.isfinite(largest):  # The square matrix has the rows to name.
        require_room(n_rows)
        require_finite(as_matrix(square := squareform(vector, checks=False)))
        _check_distances(square)
    return vector, largest


def all_distances(rows: Block, metric: Any) -> tuple[np.ndarray, float]:
    """A square matrix and its largest cell: the one given, or one by a metric that scikit-learn computes."""
    if metric == "precomputed":
        return rows, _check_distances(rows)
    from sklearn.metrics import pairwise_distances

    _check_storage(metric, rows)
    require_room(rows.shape[0], 2)
    distances = pairwise_distances(rows.copy(), metric=metric)
    if not math.isfinite(largest := extremes(distances)[1]):
        first, second = np.argwhere(~np.isfinite(distances))[0]
        raise ValueError(f"The metric {metric!r} gives no finite distance between rows {first} and {second}.")
    return distances, largest


def _check_storage(metric: Any, *sides: Block) -> None:
    if isinstance(metric, str) and metric != "manhattan" and any(map(issparse, sides)):
        raise ValueError(
            f"Sparse rows take the metrics 'euclidean', 'cosine' and 'manhattan', not {metric!r}. "
            "Use one of those, or pass dense rows: X.toarray()."
        )


def _check_distances(distances: Block) -> float:
    if issparse(distances):
        raise ValueError(
            "Precomputed distances must be dense: a sparse matrix does not say how far absent pairs are."
        )
    if distances.shape[0] != distances.shape[1]:
        raise ValueError(f"Precomputed distances must be a square matrix; got shape {distances.shape}.")
    least, largest = extremes(distances)
    if least < -1e-6 * ROUNDING * largest:
        first, second = np.argwhere(distances == least)[0]
        raise ValueError(f"Negative values in data: the distance of rows {first} and {second} is under 0.")
    if distances.diagonal().max() > ROUNDING * largest:
        raise ValueError(
            f"Row {distances.diagonal().argmax()} is not at distance 0 from itself. "
            "If these are similarities, turn them into distances first."
        )
    return largest


def require_symmetry(distances: np.ndarray, largest: float) -> None:
    for down in spans(len(distances), 1, _SIDE) if distances.ndim == 2 else ():
        for across in spans(down.stop, 1, _SIDE):
            gaps = np.abs(np.subtract(distances[down, across], distances[across, down].T, dtype=np.float64))
            if gaps.max() > ROUNDING * largest:
                first, second = np.argwhere(gaps > ROUNDING * largest)[0] + (down.start, across.start)
                raise ValueError(
                    f"The distances are not symmetric: [{first}, {second}] is {distances[first, second]:g}, "
                    f"but [{second}, {first}] is {distances[second, first]:g}. Fill both halves alike."
                )


def nearest_rows(new: Block, rows: Block, metric: Any) -> np.ndarray:
    """For each new row, the number of the nearest of ``rows``."""
    if (metric := usual_name(metric)) not in ("euclidean", "cosine"):
        from sklearn.metrics import pairwise_distances_argmin

        _check_storage(metric, new, rows)
        return pairwise_distances_argmin(new, rows, metric=metric)
    if metric == "cosine":
        new, rows = directions(new), directions(rows)
    points = distinct(rows)
    numbers = search(new if points.unit == 1 else new * points.unit, Targets(points.rows))[0]
    return points.firsts()[numbers[:, 0]]
