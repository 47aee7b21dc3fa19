"""Classical multidimensional scaling, also called principal coordinates analysis."""

from collections.abc import Mapping
from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import Tags

from fewdims.base import Projector, Reducer, check_count, column_labels
from fewdims.base.records import projector_record
from fewdims.base.state import Data, Floats, OneOf, OrNone, Record, State
from fewdims.decomposition import PCA
from fewdims.decomposition.kernel.axes import (
    checked_symmetric,
    kernel_axes,
    project_in_batches,
    require_square_memory,
)
from fewdims.decomposition.kernel.symmetric import SymmetricMatrix
from fewdims.linalg import orient
from fewdims.matrix import as_matrix, blocks, select_backend
from fewdims.messages import Message, Row
from fewdims.neighbors import Metric, MetricName, in_memory, pairwise_distances
from fewdims.neighbors.distinct import extremes
from fewdims.typing import Block, FloatArray, MatrixLike

_JOB = "Classical MDS"
_ROUNDING = 1e-3
_TOO_LARGE = "Fit a sample of the rows and transform the rest. The Euclidean metric needs no such matrix."


class ClassicalMDS(Reducer):
    """Classical multidimensional scaling (PCoA): coordinates whose distances match the dissimilarities.

    Parameters
    ----------
    n_components : int, default=2
        The dimensions of the embedding.
    metric : str or callable, default="euclidean"
        Any of ``sklearn.metrics.pairwise_distances``, or "precomputed" if X holds the dissimilarities.
        The Euclidean case is PCA, and builds no square matrix.
    metric_params : dict, optional
        Keyword arguments of the metric.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The largest entry of each column is positive. A column is 0 if its eigenvalue is not positive.
    eigenvalues_ : ndarray of shape (n_components,)
        Of the doubly centred matrix, descending. A negative one counts as 0.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The eigenvalues over the trace. They can sum to over 1 if the dissimilarities are not Euclidean.
    dissimilarity_matrix_ : ndarray of shape (n_samples, n_samples)
        It is computed when it is asked for.

    Notes
    -----
    A model file holds neither ``embedding_`` nor ``dissimilarity_matrix_``.

    References
    ----------
    Gower (1966). Some distance properties of latent root and vector methods used in multivariate analysis.
    Biometrika 53.

    Examples
    --------
    >>> import fewdims as fd
    >>> distances = [[0, 1, 5], [1, 0, 4], [5, 4, 0]]
    >>> fd.ClassicalMDS(1, metric="precomputed").fit_transform(distances).round(6).ravel().tolist()
    [-2.0, -1.0, 3.0]
    """

    _state = State(
        metric=Record(Metric, name=str, params=OrNone(Data(dict))),
        projector=projector_record("f", "k"),
        references=OrNone(OneOf(Floats("f d"), Data(csr_array, "f d"))),
        eigenvalues_=Floats("k"),
        explained_variance_ratio_=Floats("k"),
    )

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricName = "euclidean",
        metric_params: Mapping[str, object] | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.metric_params = metric_params

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the coordinates of the rows of X.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            With ``metric="precomputed"``, a symmetric matrix of dissimilarities with 0 on its diagonal.
        y : ignored

        Returns
        -------
        self
        """
        rows = in_memory(as_matrix(X), _JOB, column_labels(X))
        k, metric = check_count("n_components", self.n_components), Metric(self.metric, self.metric_params)
        if rows.shape[0] < 2:
            raise ValueError("Classical MDS needs at least 2 rows, but the data has 1 sample.")
        rows = rows.astype(blocks.float_dtype(rows.dtype), copy=metric.name != "precomputed")
        if metric.is_euclidean:
            projector, embedding, values, trace = _by_pca(rows, k)
        else:
            require_square_memory(rows.shape[0], 0.5, "The dissimilarity matrix", _TOO_LARGE)
            metric = metric.fitted_to(rows)
            axes = kernel_axes(_kernel_matrix(rows, metric), min(k, rows.shape[0]))
            projector, values, trace = axes.projector, axes.values, axes.trace
            embedding = axes.vectors * np.sqrt(values)
        missing = (0, k - len(values))
        self._projector = Projector(np.pad(projector.weights, ((0, 0), missing)), projector.mean)
        self.embedding_ = np.pad(embedding, ((0, 0), missing)).astype(rows.dtype, copy=False)
        self.eigenvalues_ = np.pad(values, missing)
        self.explained_variance_ratio_ = self.eigenvalues_ / (trace or 1)
        self._metric, self._rows = metric, rows
        self._references = None if metric.is_euclidean or metric.name == "precomputed" else rows
        self._learn_columns(X)
        return self

    def fit_transform(self, X: MatrixLike, y: object = None) -> FloatArray:
        """Fit, and give a copy of ``embedding_``.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: MatrixLike) -> FloatArray:
        """Place new rows by Gower's formula. A training row gets its own coordinates.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)
            With ``metric="precomputed"``, the dissimilarities from each new row to the training rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        matrix = self._matching(X)
        if self._metric.is_euclidean:
            return self._projector(matrix, column_labels(X))
        rows = in_memory(matrix, _JOB, column_labels(X))
        to_training_rows = partial(_between, references=self._references, metric=self._metric)
        dtype = blocks.float_dtype(rows.dtype)
        return project_in_batches(
            rows, lambda part: _as_kernel(to_training_rows(part)), self._projector, dtype
        )

    @property
    def dissimilarity_matrix_(self) -> FloatArray:
        """The dissimilarities between the training rows."""
        if self._metric.is_euclidean:
            return pairwise_distances(self._rows)
        return _between(self._rows, self._references, self._metric)

    def _training_data_kept(self) -> str | None:
        if self._metric.is_euclidean:
            return None
        return "the coordinates of the training rows" if self._references is None else "the training rows"

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric != "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _by_pca(rows: Block, k: int) -> tuple[Projector, FloatArray, FloatArray, float]:
    """The projector, the coordinates, the eigenvalues and the trace."""
    pca = PCA(min(k, *rows.shape)).set_output(transform="default")
    scores = pca.fit_transform(rows)
    signs, values = orient(scores), pca.singular_values_.astype(np.float64) ** 2
    trace = values[0] / pca.explained_variance_ratio_[0] if values[0] else 0.0
    return Projector(pca.components_.T * signs, pca.mean_), scores * signs, values, float(trace)


def _kernel_matrix(rows: Block, metric: Metric) -> SymmetricMatrix:
    if metric.name != "precomputed":
        return SymmetricMatrix(
            rows.shape[0], lambda part: _as_kernel(_between(rows[: part.stop], rows[part], metric))
        )
    given = select_backend(rows, dense=blocks.to_dense, csr=_refuse_sparse)(rows)
    least, largest = extremes(given)
    if least < 0:
        raise ValueError("Negative values in data: dissimilarities must be 0 or more.")
    matrix = checked_symmetric(given, "The dissimilarities", _as_kernel)
    if given.diagonal().max() > _ROUNDING * largest:
        row = Row(int(given.diagonal().argmax()))
        raise ValueError(Message("These are no dissimilarities: that of $row to itself is not 0.", row=row))
    return matrix


def _refuse_sparse(block: Block) -> Block:
    raise ValueError(
        "Classical MDS needs every dissimilarity, and a sparse matrix lacks some. Pass an array."
    )


def _between(rows: Block, references: "Block | None", metric: Metric) -> FloatArray:
    """A new float64 matrix of the dissimilarities. Without ``references``, the rows already are these."""
    if references is None:
        return blocks.to_dense(rows).astype(np.float64)
    return metric.between(rows.astype(np.float64, copy=False), references.astype(np.float64, copy=False))


def _as_kernel(dissimilarities: FloatArray) -> FloatArray:
    """−½D², in place."""
    dissimilarities *= dissimilarities
    dissimilarities *= -0.5
    return dissimilarities
