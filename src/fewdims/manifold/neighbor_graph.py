"""The k-nearest-neighbour graph as a public function."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from fewdims.base import as_seed, check_choice, check_count, column_labels
from fewdims.matrix import as_matrix
from fewdims.messages import Message, Parameter
from fewdims.neighbors import Metric, MetricName, Neighbors, in_memory, precomputed_neighbors
from fewdims.neighbors.distinct import safe_unit
from fewdims.typing import Block, MatrixLike, RandomState


class NeighborGraph(csr_array):
    """A CSR array that also tells how complete it is.

    Attributes
    ----------
    recall : float or None
        The fraction of the true neighbours that it holds: 1 after an exact search, and otherwise as measured
        on 500 rows. It is None for a matrix that was derived from a graph.
    """

    recall: float | None = None


def kneighbors_graph(
    X: MatrixLike,
    n_neighbors: int,
    *,
    mode: Literal["connectivity", "distance"] = "connectivity",
    metric: MetricName = "minkowski",
    p: float = 2,
    metric_params: Mapping[str, object] | None = None,
    include_self: bool | Literal["auto"] = False,
    n_jobs: int | None = None,
    exact: bool | Literal["auto"] = "auto",
    random_state: RandomState = 0,
) -> NeighborGraph:
    """The graph that links each row to its nearest neighbours.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
    n_neighbors : int
        How many neighbours each row gets.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether an entry is 1 or the distance.
    metric : str or callable, default="minkowski"
        Any of scikit-learn's, or "precomputed". Only Euclidean and cosine searches can be approximate.
    p : float, default=2
        The power of the Minkowski metric.
    metric_params : dict, optional
        Keyword arguments of the metric.
    include_self : bool or "auto", default=False
        Whether a row is its own first neighbour. "auto" means so for connectivity only.
    n_jobs : int, optional
        Has no effect: threads follow ``threadpool_limits``.
    exact : bool or "auto", default="auto"
        "auto" searches exactly while that is quick, up to about 22,000 rows of 50 columns. Otherwise the
        search finds at least 95% of the neighbours. Sparse rows are always searched exactly.
    random_state : int, generator or None, default=0
        Seeds the approximate search.

    Returns
    -------
    NeighborGraph of shape (n_samples, n_samples)
        A CSR array with each row's entries in order of distance, and the attribute ``recall``.

    See Also
    --------
    fewdims.UMAP, fewdims.TSNE : Maps, which take such a graph with ``metric="precomputed"``.

    Examples
    --------
    >>> import fewdims as fd
    >>> graph = fd.kneighbors_graph([[0.0], [1.0], [3.0]], 1, mode="distance")
    >>> graph.toarray().tolist(), graph.recall
    ([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0]], 1.0)
    """
    check_choice("mode", mode, ("connectivity", "distance"))
    check_choice("include_self", include_self, (True, False, "auto"))
    check_choice("exact", exact, (True, False, "auto"))
    with_self = mode == "connectivity" if include_self == "auto" else bool(include_self)
    n_others = check_count("n_neighbors", n_neighbors) - with_self
    rows = in_memory(as_matrix(X), "A neighbour graph", column_labels(X))
    n_rows = rows.shape[0]
    if max(n_others, 1) >= n_rows:
        raise ValueError(
            Message(
                f"$asked is too many for {n_rows:,} sample(s).", asked=Parameter("n_neighbors", n_neighbors)
            )
        )
    params = {"p": p, **(metric_params or {})} if metric == "minkowski" else metric_params
    is_exact = None if exact == "auto" else bool(exact)
    fitted_metric = Metric(metric, params).fitted_to(rows)
    found = _search(rows, max(n_others, 1), fitted_metric, is_exact, as_seed(random_state))
    if with_self:
        indices = np.column_stack([np.arange(n_rows), found.indices[:, :n_others]])
        distances = np.column_stack([np.zeros(n_rows), found.distances[:, :n_others]])
        found = Neighbors(indices, distances, found.recall)
    graph = NeighborGraph(
        found.to_csr(found.distances if mode == "distance" else np.ones(found.indices.shape))
    )
    graph.recall = found.recall
    return graph


def _search(rows: Block, k: int, metric: Metric, exact: bool | None, seed: int) -> Neighbors:
    if metric.name == "precomputed":
        return precomputed_neighbors(rows, k, skip_diagonal=True)
    unit = safe_unit(rows) if metric.is_euclidean else 1.0
    found = metric.own_neighbors(
        metric.prepared(rows) if unit == 1 else rows * unit, k, exact=exact, seed=seed
    )
    return Neighbors(found.indices, found.distances / unit, found.recall)
