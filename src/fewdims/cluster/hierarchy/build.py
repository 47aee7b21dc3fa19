"""`linkage`: it checks its input, and hands it to the method."""

import warnings
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy.spatial.distance import squareform

from fewdims.base import check_choice, column_labels
from fewdims.io.square import square_kind
from fewdims.matrix import Matrix, as_matrix, blocks, pool, require_in_memory, select_backend
from fewdims.messages import Message, Parameter
from fewdims.neighbors import Edges, MetricName, in_memory
from fewdims.typing import Block, FloatArray, MatrixLike, Shaped

from . import merges, metrics, precomputed

Method: TypeAlias = Literal["ward", "average", "complete", "single"]
RareMethod: TypeAlias = Literal["weighted", "centroid", "median"]

# A merge of these methods can be lower than the one before it.
_NOT_MONOTONIC = ("centroid", "median")
# With more columns, distances by one matrix product repay SciPy's slower merging.
_NARROW = 50


def linkage(
    X: MatrixLike,
    method: Method | RareMethod = "single",
    metric: MetricName = "euclidean",
    optimal_ordering: bool = False,
) -> FloatArray:
    """Agglomerative hierarchical clustering: merge the two nearest clusters until only one is left.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        Or distances: a square matrix with ``metric="precomputed"``, or SciPy's condensed vector.
    method : {"single", "ward", "average", "complete", "weighted", "centroid", "median"}, default="single"
        The linkage criterion. The default is SciPy's; "ward" suits most tables. SciPy runs the last two,
        except on dense rows of up to 50 columns.
    metric : str or callable, default="euclidean"
        "euclidean", "cosine", "manhattan", "chebyshev", "precomputed", or any that scikit-learn's
        ``pairwise_distances`` takes. Ward, centroid and median linkage need Euclidean distances.
    optimal_ordering : bool, default=False
        Have SciPy order the leaves so that neighbours are as near as can be. It is slow on large data.

    Returns
    -------
    ndarray of shape (n_samples − 1, 4)
        SciPy's linkage matrix. Row i merges clusters ``[i, 0]`` and ``[i, 1]`` at height ``[i, 2]`` into
        cluster ``n_samples + i``, of ``[i, 3]`` rows. Unless SciPy runs the method, ties are broken by
        the rows' values, not by their order.

    Raises
    ------
    MemoryError
        At once, if the method needs all the distances and they do not fit.

    Warns
    -----
    scipy.cluster.hierarchy.ClusterWarning
        If X looks like a matrix of distances, but is taken as rows.

    References
    ----------
    Murtagh (1983). A survey of recent advances in hierarchical clustering algorithms. The Computer Journal.

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.linkage([[0.0], [1], [5]], "complete").tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 5.0, 3.0]]
    """
    check_choice("method", method, get_args(Method) + get_args(RareMethod))
    is_condensed = len(X.shape if isinstance(X, Shaped) else np.shape(X)) == 1
    metric = checked_metric(method, "precomputed" if is_condensed else metric)
    if is_condensed:
        rows = precomputed.unfolded(np.asarray(X))
    else:
        rows = checked_rows(as_matrix(X), metric, column_labels(X))
    is_narrow = metric == "euclidean" and select_backend(rows, dense=rows.shape[1] <= _NARROW, csr=False)
    is_scipys = method in _NOT_MONOTONIC and not is_narrow
    if not is_scipys:
        tree = _of_unfolded(rows, method) if is_condensed else linkage_of(rows, method, metric)
        if not optimal_ordering:
            return tree
    from scipy.cluster import hierarchy

    condensed = np.asarray(X, np.float64) if is_condensed else _condensed(rows, metric)
    if is_scipys:
        tree = hierarchy.linkage(condensed, method)
    return hierarchy.optimal_leaf_ordering(tree, condensed) if optimal_ordering else tree


def checked_metric(method: str, metric: MetricName) -> MetricName:
    """The metric's usual name, if it suits the method."""
    metric = metrics.usual_name(metric)
    if method in ("ward", "centroid", "median") and metric not in ("euclidean", "precomputed"):
        raise ValueError(
            Message(
                f"{method.capitalize()} linkage needs Euclidean distances, not $metric. "
                "Use average linkage with those.",
                metric=Parameter("metric", metric),
            )
        )
    return metric


def checked_rows(matrix: Matrix, metric: MetricName, names: list[object] | None) -> Block:
    """At least two finite rows in host memory."""
    job = "Hierarchical clustering"
    rows = require_in_memory(matrix, job) if metric == "precomputed" else in_memory(matrix, job, names)
    if rows.shape[0] < 2:
        raise ValueError("The data has only 1 sample, and hierarchical clustering needs at least two rows.")
    if metric == "precomputed":
        return precomputed.checked_square(rows, names)
    if square_kind(blocks.stored_values(rows)) == "distance":
        from scipy.cluster.hierarchy import ClusterWarning

        advice = Message(
            "X looks like a matrix of distances, but its rows are taken as samples. Pass $fix if it is.",
            fix=Parameter("metric", "precomputed"),
        )
        warnings.warn(ClusterWarning(advice), stacklevel=3)
    return rows


def linkage_of(rows: Block, method: str, metric: MetricName) -> FloatArray:
    """The linkage matrix of checked rows, under a checked metric."""
    if metric == "precomputed":
        edges = merges.of_distances(np.asarray(rows), method, overwrite=False)
    elif isinstance(metric, str) and metric in metrics.built_in_metrics(rows):
        with pool.serial_blas():
            edges = merges.of_rows(rows, method, metric)
    else:
        edges = merges.of_distances(metrics.other_distances(rows, metric), method, overwrite=False)
    return merges.linkage_matrix(edges, in_order=method in _NOT_MONOTONIC)


def _of_unfolded(square: Block, method: str) -> FloatArray:
    edges = merges.of_distances(np.asarray(square), method, overwrite=True)
    return merges.linkage_matrix(Edges(square.shape[0] - 1 - edges.ends, edges.lengths))


def _condensed(rows: Block, metric: MetricName) -> FloatArray:
    if metric == "precomputed":
        square = np.asarray(rows)
    elif metric == "euclidean":
        square = merges.distance_matrix(rows, "euclidean")
    else:
        square = metrics.other_distances(rows, metric)
    return squareform(square, checks=False).astype(np.float64, copy=False)
