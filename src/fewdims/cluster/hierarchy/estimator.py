"""Hierarchical clustering as an estimator."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from fewdims.base import Estimator, check_count, column_labels, format_table
from fewdims.matrix import Block
from fewdims.neighbors import in_memory

from .build import checked_metric, checked_rows, tree_of
from .cut import count_below, cut, widest_gap
from .metrics import nearest_rows


class AgglomerativeClustering(ClusterMixin, Estimator):
    """Join the rows into a tree of nested clusters, and cut it.

    Parameters
    ----------
    n_clusters : int, "auto" or None, default=2
        How many clusters to cut the tree into. "auto" cuts where the heights jump most, at up to 20.
    metric : str or callable, default="euclidean"
        "euclidean", "cosine", "manhattan", "precomputed", or any that ``pairwise_distances`` takes.
    linkage : {"ward", "average", "complete", "single"}, default="ward"
        How far apart two clusters are. Ward needs Euclidean distances.
    distance_threshold : float, optional
        Cut by height instead: no join at or above it is made. ``n_clusters`` must then be None.
    connectivity : array, sparse matrix or callable, optional
        Which rows may be joined. scikit-learn then builds the tree.
    memory, compute_full_tree, compute_distances
        Have no effect: the whole tree and its heights are always kept, and `cut` cuts it again.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    linkage_ : ndarray of shape (n_samples − 1, 4)
        The tree as SciPy's linkage matrix.
    children_ : ndarray of shape (n_samples − 1, 2)
    distances_ : ndarray of shape (n_samples − 1,)
        Its first two columns, and its third.
    n_clusters_, n_leaves_, n_connected_components_ : int
    """

    def __init__(
        self,
        n_clusters: int | str | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree of the rows of X, or of the square matrix of their distances, and cut it."""
        checked_metric(self.linkage, self.metric)
        rows = checked_rows(X, column_labels(X))
        _check_cut(self.n_clusters, self.distance_threshold, rows.shape[0])
        if self.connectivity is None:
            tree, n_parts = tree_of(rows, self.linkage, self.metric), 1
        else:
            tree, n_parts = self._connected_tree(rows)
        self.n_clusters_ = _count(tree, self.n_clusters, self.distance_threshold)
        self.linkage_, self.labels_ = tree, cut(tree, self.n_clusters_)
        self.children_, self.distances_ = tree[:, :2].astype(np.intp), tree[:, 2].copy()
        self.n_leaves_, self.n_connected_components_ = len(tree) + 1, n_parts
        self.__dict__.pop("rows_", None)  # The command keeps the rows of its own fit there.
        self._learn_columns(X)
        return self

    def cut(self, n_clusters: int | str | None = None, *, height: float | None = None) -> np.ndarray:
        """The labels for another number of clusters, or another height, with no new fit."""
        self._require_fitted()
        _check_cut(n_clusters, height, self.n_leaves_, "height")
        return cut(self.linkage_, _count(self.linkage_, n_clusters, height))

    def assign(self, X: Any, rows: Any = None) -> np.ndarray:
        """For each new row, the label of the nearest of ``rows``, those that the tree was fitted on.

        With precomputed distances X holds those from each new row to each old one, and no ``rows``.
        A model that the command saved has its rows already.
        """
        new = in_memory(self._matching(X), "Assigning clusters", column_labels(X))
        if self.metric == "precomputed":
            return self.labels_[new.argmin(axis=1)]
        if rows is None and hasattr(self, "rows_"):
            return self.labels_[nearest_rows(new, self.rows_, self.metric)]
        if rows is None or np.shape(rows)[0] != self.n_leaves_:
            raise ValueError(
                f"The tree does not keep its rows: pass the {self.n_leaves_:,} that it was fitted on."
            )
        rows = in_memory(self._matching(rows), "Assigning clusters")
        return self.labels_[nearest_rows(new, rows, self.metric)]

    def summary(self) -> str:
        """The size of each cluster, as a table. ``print(model)`` shows it too."""
        self._require_fitted()
        sizes = np.bincount(self.labels_)
        table = {
            "cluster": [str(label) for label in range(len(sizes))],
            "rows": [f"{size:,}" for size in sizes],
        }
        return f"{self!r} on {self.n_leaves_:,} rows × {self.n_features_in_:,} columns\n{format_table(table)}"

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)

    def _connected_tree(self, rows: Block) -> tuple[np.ndarray, int]:
        from sklearn.cluster import AgglomerativeClustering as Connected

        settings = {"metric": self.metric, "linkage": self.linkage, "connectivity": self.connectivity}
        found = Connected(1, compute_full_tree=True, compute_distances=True, **settings).fit(rows)
        sizes = [1] * found.n_leaves_
        for left, right in found.children_.tolist():
            sizes.append(sizes[left] + sizes[right])
        tree = np.column_stack([found.children_, found.distances_, sizes[found.n_leaves_ :]])
        return tree, found.n_connected_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric != "precomputed" and self.connectivity is None
        return tags


def _check_cut(n_clusters: Any, height: Any, n_rows: int, name: str = "distance_threshold") -> None:
    if (n_clusters is None) == (height is None):
        raise ValueError(
            f"Exactly one of n_clusters and {name} has to be set, and the other needs to be None."
        )
    if height is not None:
        if not (isinstance(height, Real) and float(height) >= 0):
            raise ValueError(f"{name} must be a number from 0 up; got {height!r}.")
    elif n_clusters != "auto" and check_count("n_clusters", n_clusters) > n_rows:
        raise ValueError(f"Cannot cut {n_rows:,} rows into {n_clusters:,} clusters. Ask for fewer.")


def _count(tree: np.ndarray, n_clusters: Any, height: float | None) -> int:
    if height is not None:
        return count_below(tree, height)
    return widest_gap(tree) if n_clusters == "auto" else int(n_clusters)
