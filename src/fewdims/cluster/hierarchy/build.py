"""`linkage`: checks its input, and picks the route to the tree."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import squareform

from fewdims.matrix import Block, as_matrix, pool
from fewdims.neighbors import distinct, in_memory
from fewdims.neighbors.distinct import fingerprints, safe_unit, unit_for

from . import metrics

METHODS = ("ward", "average", "complete", "single")

# Up to these, SciPy's loops take about 10 ms, and are done before Numba could even be imported.
_FEW_ROWS, _FEW_PRODUCTS = 750, 4e7


def linkage(X: Any, method: str = "single", metric: str | Callable[..., float] = "euclidean") -> np.ndarray:
    """Join the two nearest clusters again and again, from single rows up to one cluster.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        Or distances: a square matrix with ``metric="precomputed"``, or SciPy's condensed vector.
    method : {"single", "ward", "average", "complete"}, default="single"
        How far apart two clusters are. The default is SciPy's; "ward" suits most tables.
    metric : str or callable, default="euclidean"
        "euclidean", "cosine", "manhattan", "chebyshev", "precomputed", or any that scikit-learn's
        ``pairwise_distances`` takes. Ward needs Euclidean distances.

    Returns
    -------
    ndarray of shape (n_samples − 1, 4)
        SciPy's linkage matrix. Row i joins clusters ``[i, 0]`` and ``[i, 1]`` at height ``[i, 2]`` into
        cluster ``n_samples + i``, of ``[i, 3]`` rows. Ties are broken by the rows' values, not their order.

    Raises
    ------
    MemoryError
        At once, if the method needs all the distances and they do not fit.
    """
    if np.ndim(X) == 1:
        checked_metric(method, "precomputed")
        return _of_distances(*metrics.checked_condensed(np.asarray(X)), method)
    return tree_of(checked_rows(X, list(X.columns) if hasattr(X, "columns") else None), method, metric)


def checked_rows(X: Any, names: Sequence[Any] | None) -> Block:
    rows = in_memory(as_matrix(X), "Hierarchical clustering", names)
    if rows.shape[0] < 2:
        raise ValueError("The data has only 1 sample, and a tree needs at least two rows.")
    return rows


def tree_of(rows: Block, method: str, metric: Any) -> np.ndarray:
    """The linkage matrix of rows that `checked_rows` has passed."""
    metric = checked_metric(method, metric)
    if metrics.is_built_in(metric, rows):
        return _of_points(metrics.directions(rows) if metric == "cosine" else rows, method, metric)
    return _of_distances(*metrics.all_distances(rows, metric), method)


def checked_metric(method: str, metric: Any) -> Any:
    """The metric's usual name, if it suits the method."""
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(
            f"The linkage method must be one of {', '.join(map(repr, METHODS))}; got {method!r}."
        )
    metric = metrics.usual_name(metric)
    if method == "ward" and metric not in ("euclidean", "precomputed"):
        raise ValueError(
            f"Ward's method needs Euclidean distances, not {metric!r}. Use average linkage with those."
        )
    return metric


def suits_scipy(n_rows: int, n_columns: int) -> bool:
    return n_rows <= _FEW_ROWS and n_rows**2 * n_columns <= _FEW_PRODUCTS


def _of_points(rows: Block, method: str, metric: str) -> np.ndarray:
    if suits_scipy(*rows.shape) and not issparse(rows):
        order, unit = np.argsort(fingerprints(rows), stable=True), safe_unit(rows)
        tree = _by_scipy(metrics.condensed(rows[order] * np.float64(unit), metric), method, order)
    else:
        from . import routes

        with pool.serial_blas():
            points = distinct(rows)
            tree, unit = routes.of_points(points, method, metric), points.unit
    tree[:, 2] /= unit
    return tree


def _of_distances(given: np.ndarray, largest: float, method: str) -> np.ndarray:
    """``given`` is square or condensed."""
    unit = unit_for(largest)
    if suits_scipy(metrics.count_rows(given), 0):
        square = given if given.ndim == 2 else squareform(given, checks=False)
        metrics.require_symmetry(given, largest)
        order = np.argsort(fingerprints(square, by_column=False), stable=True)
        condensed = squareform(square[order].take(order, axis=1), checks=False) * np.float64(unit)
        tree = _by_scipy(np.maximum(condensed, 0, out=condensed), method, order)
    else:
        from . import routes

        if given.ndim == 2 and not routes.is_symmetric(given, metrics.ROUNDING * largest):
            metrics.require_symmetry(given, largest)
        tree = routes.of_distances(given, unit, method)
    tree[:, 2] /= unit
    return tree


def _by_scipy(condensed: np.ndarray, method: str, order: np.ndarray) -> np.ndarray:
    """``condensed`` has the rows in this order; the tree has their first numbers back."""
    from scipy.cluster import hierarchy

    tree = hierarchy.linkage(condensed, method)
    numbers = np.concatenate([order, np.arange(len(order), 2 * len(order))])
    tree[:, :2] = np.sort(numbers[tree[:, :2].astype(np.intp)], axis=1)
    return tree
