"""Hierarchical clustering as an estimator."""

from collections.abc import Callable
from numbers import Real
from typing import Literal, Self, get_args

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags

from fewdims.base import Estimator, check_choice, check_count, column_labels, format_table, refusal
from fewdims.base.state import Data, Floats, IfSet, Integers, Length, State
from fewdims.matrix import Matrix, as_matrix, moments
from fewdims.neighbors import MetricName, in_memory
from fewdims.preprocessing.imputation import IMPUTER, apply_imputing, fit_imputing
from fewdims.typing import Block, IntArray, MatrixLike

from .build import Method, checked_metric, checked_rows, linkage_of
from .cut import count_below, cut, widest_gap
from .metrics import nearest_rows


class AgglomerativeClustering(ClusterMixin, Estimator):
    """Hierarchical clustering: merge the rows into nested clusters, and cut the dendrogram.

    Parameters
    ----------
    n_clusters : int, "auto" or None, default=2
        How many clusters to cut into. "auto" takes the fewest, up to 20, at which the merge heights jump
        about as much as anywhere.
    metric : str or callable, default="euclidean"
        "euclidean", "cosine", "manhattan", "precomputed", or any that ``pairwise_distances`` takes.
    linkage : {"ward", "average", "complete", "single"}, default="ward"
        The linkage criterion. Ward needs Euclidean distances.
    distance_threshold : float, optional
        Cut by height instead: no merge at or above it is made. ``n_clusters`` must then be None.
    connectivity : array, sparse matrix or callable, optional
        Which rows may be merged. scikit-learn then builds the dendrogram.
    memory, compute_full_tree, compute_distances : ignored
        Have no effect: the whole dendrogram and its heights are always kept, and `cut` cuts it again.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    linkage_ : ndarray of shape (n_samples − 1, 4)
        SciPy's linkage matrix.
    children_ : ndarray of shape (n_samples − 1, 2)
    distances_ : ndarray of shape (n_samples − 1,)
        Its first two columns, and its third.
    n_clusters_, n_leaves_, n_connected_components_ : int
    rows_ : ndarray or csr_array
        The training rows, for `assign`. Only a model that the command saved has them.
    imputer_ : Imputer or None
        What fills in missing values, if the training rows had any.

    References
    ----------
    Ward (1963). Hierarchical grouping to optimize an objective function. JASA.

    Examples
    --------
    >>> import fewdims as fd
    >>> model = fd.AgglomerativeClustering(2).fit([[0.0], [1], [8], [10]])
    >>> model.labels_.tolist(), model.cut(3).tolist()
    ([1, 1, 0, 0], [0, 0, 2, 1])
    """

    # The training rows, which the command keeps so that a saved model can place new ones.
    rows_: Block

    _state = State(
        linkage_=Floats("m 4"),
        children_=Integers("m 2"),
        distances_=Floats("m"),
        labels_=Integers("n"),
        n_leaves_=Length("n"),
        n_clusters_=int,
        n_connected_components_=int,
        imputer_=IMPUTER,
        rows_=IfSet(Data(object, "n d")),
    )
    _fit_only_parameters = ("connectivity", "memory")

    def __init__(
        self,
        n_clusters: int | Literal["auto"] | None = 2,
        *,
        metric: MetricName = "euclidean",
        memory: object = None,
        connectivity: MatrixLike | Callable[..., MatrixLike] | None = None,
        compute_full_tree: bool | Literal["auto"] = "auto",
        linkage: Method = "ward",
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

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Build the dendrogram, and cut it.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            Or the square matrix of distances, if the metric is "precomputed". In rows, NaN is a missing
            value, and is imputed from the rest of its row.
        y : ignored

        Returns
        -------
        self
        """
        check_choice("linkage", self.linkage, get_args(Method))
        metric = checked_metric(self.linkage, self.metric)
        matrix, names = as_matrix(X), column_labels(X)
        if metric == "precomputed":
            rows, imputer = checked_rows(matrix, metric, names), None
        else:
            rows, imputer = fit_imputing(lambda rows: checked_rows(rows, metric, names), matrix, names)
        _check_cut(self.n_clusters, self.distance_threshold, rows.shape[0])
        if self.connectivity is None:
            tree, n_parts = linkage_of(rows, self.linkage, metric), 1
        else:
            tree, n_parts = self._connected_tree(rows)
        self.n_clusters_ = _count(tree, self.n_clusters, self.distance_threshold)
        self.linkage_, self.labels_ = tree, cut(tree, self.n_clusters_)
        self.children_, self.distances_ = tree[:, :2].astype(np.intp), tree[:, 2].copy()
        self.n_leaves_, self.n_connected_components_ = len(tree) + 1, n_parts
        self.imputer_ = imputer
        self.__dict__.pop("rows_", None)
        self._learn_columns(X)
        return self

    def cut(
        self, n_clusters: int | Literal["auto"] | None = None, *, height: float | None = None
    ) -> IntArray:
        """Cut the dendrogram elsewhere, with no new fit.

        Parameters
        ----------
        n_clusters : int or "auto", optional
            How many clusters to cut into.
        height : float, optional
            No merge at or above it is made. Give either this or ``n_clusters``.

        Returns
        -------
        ndarray of shape (n_samples,)
            The label of each training row.
        """
        self._require_fitted()
        _check_cut(n_clusters, height, self.n_leaves_, "height")
        return cut(self.linkage_, _count(self.linkage_, n_clusters, height))

    def assign(self, X: MatrixLike, rows: MatrixLike | None = None) -> IntArray:
        """Give each new row the label of the nearest training row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_new, n_features)
            With precomputed distances, those from each new row to each training row.
        rows : array, frame or sparse matrix of shape (n_samples, n_features), optional
            The training rows. Precomputed distances need none, and a model that the command saved has them.

        Returns
        -------
        ndarray of shape (n_new,)
        """
        matrix, names = self._matching(X), column_labels(X)
        if self.metric == "precomputed":
            return self.labels_[in_memory(matrix, "Assigning clusters", names).argmin(axis=1)]
        known = getattr(self, "rows_", None) if rows is None else self.imputed(rows)
        if known is None or known.shape[0] != self.n_leaves_:
            raise ValueError(
                f"The model does not keep its rows: pass the {self.n_leaves_:,} that it was fitted on."
            )

        def nearest(new: Matrix) -> np.ndarray:
            return nearest_rows(in_memory(new, "Assigning clusters", names), known, self.metric)

        mean = moments(as_matrix(known), full=False).mean
        return self.labels_[apply_imputing(nearest, matrix, self.imputer_, mean)]

    def imputed(self, X: MatrixLike) -> Block:
        """The training rows X as they were clustered: an array or CSR, with any missing values imputed.

        :meta private:
        """
        matrix = self._matching(X)
        filled = matrix if self.imputer_ is None else self.imputer_.lazily(matrix)
        return in_memory(filled, "Hierarchical clustering", column_labels(X))

    def summary(self) -> str:
        """The size of each cluster, as a table. ``print(model)`` shows the same.

        Returns
        -------
        str
        """
        self._require_fitted()
        sizes = np.bincount(self.labels_)
        table = {
            "cluster": [str(label) for label in range(len(sizes))],
            "rows": [f"{size:,}" for size in sizes],
        }
        return f"{self!r} on {self.n_leaves_:,} rows × {self.n_features_in_:,} columns\n{format_table(table)}"

    def _after_load(self) -> None:
        children, n_merges = self.linkage_[:, :2], len(self.linkage_)
        exists = (children >= 0) & (children < self.n_leaves_ + np.arange(n_merges)[:, None])
        if n_merges != self.n_leaves_ - 1 or not exists.all():
            raise ValueError("its AgglomerativeClustering merges clusters before they exist")

    def _training_data_kept(self) -> str | None:
        return "the training rows" if hasattr(self, "rows_") else None

    def _connected_tree(self, rows: Block) -> tuple[np.ndarray, int]:
        from sklearn.cluster import AgglomerativeClustering as Connected

        settings = {"metric": self.metric, "linkage": self.linkage, "connectivity": self.connectivity}
        found = Connected(1, compute_full_tree=True, compute_distances=True, **settings).fit(rows)
        sizes = [1] * found.n_leaves_
        for left, right in found.children_.tolist():
            sizes.append(sizes[left] + sizes[right])
        tree = np.column_stack([found.children_, found.distances_, sizes[found.n_leaves_ :]])
        return tree, found.n_connected_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric != "precomputed"
        tags.input_tags.sparse = self.metric != "precomputed" and self.connectivity is None
        return tags


def _check_cut(
    n_clusters: int | str | None, height: float | None, n_rows: int, name: str = "distance_threshold"
) -> None:
    if (n_clusters is None) == (height is None):
        raise ValueError(
            f"Exactly one of n_clusters and {name} has to be set, and the other needs to be None."
        )
    if height is not None:
        if not (isinstance(height, Real) and float(height) >= 0):
            raise refusal(name, "a number from 0 up", height)
    elif n_clusters != "auto" and check_count("n_clusters", n_clusters) > n_rows:
        raise ValueError(f"Cannot cut {n_rows:,} rows into {n_clusters:,} clusters. Ask for fewer.")


def _count(tree: np.ndarray, n_clusters: int | str | None, height: float | None) -> int:
    if height is not None:
        return count_below(tree, height)
    return widest_gap(tree) if n_clusters is None or n_clusters == "auto" else int(n_clusters)
