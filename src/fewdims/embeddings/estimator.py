"""The reduction of embeddings to the smallest size that keeps their nearest neighbours."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from fewdims.base import (
    Projector,
    Reducer,
    as_seed,
    check_choice,
    check_count,
    check_number,
    column_labels,
    format_table,
)
from fewdims.base.state import Floats, Integers, Length, OrNone, State
from fewdims.linalg import orient, top_eigenpairs
from fewdims.matrix import Matrix, as_matrix, moments, require_finite, sample_rows
from fewdims.matrix.checks import require_rows
from fewdims.matrix.storage import require_dense_on_host
from fewdims.messages import Message, Parameter
from fewdims.typing import FloatArray, MatrixLike, RandomState

from .recall import measure_recall
from .vectors import OutOfRangeError, Queries, as_floats, distinct_rows, lengths, pick_queries, searchable

# The components are fitted on a sample of this many cells, or of this many rows for each column.
_SAMPLE_CELLS, _ROWS_A_COLUMN = 2**26, 20
_MOST_STEPS = 32
_REFUSAL = "cannot be searched as embeddings. Pass a dense NumPy array, or a file from fd.scan."


class EmbeddingReducer(Reducer):
    """Reduce embeddings to the fewest dimensions at which a vector index still finds their true neighbours.

    `fit` holds out queries, and searches all the rows exactly at many sizes, both on centred components
    (PCA) and on uncentred ones (truncated SVD). It keeps the smallest that reaches ``recall``.

    Parameters
    ----------
    n_components : int, optional
        Keep this many dimensions, whatever their recall.
    recall : float, default=0.95
        The fraction of a query's true neighbours that its search must return, on average.
    metric : {"cosine", "euclidean"}, default="cosine"
        That of the search, before and after the reduction.
    n_neighbors : int, default=10
        The k of recall@k.
    sizes : sequence of int, optional
        The numbers of dimensions to try. By default up to 32 even steps to the full size, and a few below.
    n_queries : int, default=1000
        How many rows to hold out as queries: at most a fifth of the distinct rows.
    random_state : int, generator or None, default=0
        Seeds the choice of queries, and of the rows to fit.

    Attributes
    ----------
    n_components_ : int
    centered_ : bool
        Whether the centred components won. A tie goes to the uncentred ones, which are simpler to serve.
    recall_, recall_error_ : float
        The recall of `transform`'s output, and its standard error over the queries.
    recall_curve_ : DataFrame
        The recall at each size, in the columns ``"uncentred"`` and ``"centred"``.
    components_ : ndarray of shape (n_components, n_features)
    mean_ : ndarray of shape (n_features,) or None
        What is subtracted first, if ``centered_``. For cosine search, it is the mean of unit-length rows.
    n_samples_, n_queries_ : int
        The rows that were searched, and the queries.

    References
    ----------
    Aumüller, Bernhardsson and Faithfull (2020). ANN-Benchmarks: a benchmarking tool for approximate nearest
    neighbor algorithms. Information Systems, 87.

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:digits")
    >>> reducer = fd.EmbeddingReducer(recall=0.9).fit(X)
    >>> reducer.transform(X).shape
    (1797, 28)
    """

    _state = State(
        components_=Floats("k d"),
        n_components_=Length("k"),
        mean_=OrNone(Floats("d")),
        recall_=float,
        recall_error_=float,
        n_samples_=int,
        n_queries_=int,
        sizes=Integers("s"),
        recalls=Floats("2 s"),
    )
    _fit_only_parameters = ("sizes",)

    def __init__(
        self,
        n_components: int | None = None,
        *,
        recall: float = 0.95,
        metric: Literal["cosine", "euclidean"] = "cosine",
        n_neighbors: int = 10,
        sizes: Sequence[int] | None = None,
        n_queries: int = 1000,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.recall = recall
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.sizes = sizes
        self.n_queries = n_queries
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: object = None, queries: MatrixLike | None = None) -> Self:
        """Measure the recall at each size, and keep the best reduction.

        Parameters
        ----------
        X : array, frame or scanned file of shape (n_samples, n_features)
            All the rows that the index will hold, since recall depends on their number.
        y : ignored
        queries : array, frame or scanned file of shape (n_queries, n_features), optional
            Real queries, of which up to ``n_queries`` are used. Give them if they are unlike the rows, as
            questions are unlike passages.

        Returns
        -------
        self
        """
        check_choice("metric", self.metric, ("cosine", "euclidean"))
        check_number("recall", self.recall, 1, positive=True)
        k, corpus = check_count("n_neighbors", self.n_neighbors), as_matrix(X)
        names, query_names = column_labels(X), column_labels(queries)
        if names and query_names and names != query_names:
            raise ValueError("The queries must have the columns of X, in the same order.")
        with _checked(corpus, X):
            held_out, training = self._split(corpus, queries, as_seed(self.random_state))
            sizes = self._sizes_to_try(training.shape)
            reductions = _leading_axes(training, sizes[-1])
            del training
            measured = measure_recall(corpus, held_out, reductions, sizes, k, self._is_cosine)
        if n_zeros := corpus.shape[0] - measured.n_searched:
            warnings.warn(
                f"{n_zeros:,} of the rows are all zeros, and were not searched. Leave them out of the index.",
                stacklevel=2,
            )
        # Rounding must not put a mean of tenths under a target that it meets.
        self._sizes, self._recalls = np.array(sizes), measured.found.mean(axis=2).round(12)
        place = self._chosen_place()
        winner = int(self._recalls[:, place].argmax())
        self.n_components_, self.n_samples_ = sizes[place], measured.n_searched
        self.components_ = reductions[winner].weights[:, : sizes[place]].T.copy()
        self.mean_ = reductions[winner].mean
        self.n_queries_, self.recall_ = len(held_out.rows), float(self._recalls[winner, place])
        self.recall_error_ = float(measured.found[winner, place].std() / math.sqrt(self.n_queries_))
        self._learn_columns(X)
        return self

    def transform(self, X: MatrixLike) -> FloatArray:
        """Reduce rows for the index, or queries for a search of it.

        Parameters
        ----------
        X : array, frame or scanned file of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            For cosine search each row has unit length, so its inner products are cosines, and a row of zeros
            stays so.
        """
        matrix = self._matching(X)
        with _checked(matrix, X):
            if not self._is_cosine:
                return self._projector()(matrix, column_labels(X))
            require_rows(reduced := matrix.map(_on_unit_sphere, self._projector()))
            return reduced.collect()

    @property
    def centered_(self) -> bool:
        """Whether the reduction that was kept centres the rows."""
        self._require_fitted()
        return self.mean_ is not None

    @property
    def recall_curve_(self) -> pd.DataFrame:
        """The recall at each size, without centring and with it."""
        self._require_fitted()
        return pd.DataFrame(
            self._recalls.T, pd.Index(self._sizes, name="dimensions"), ["uncentred", "centred"], copy=True
        )

    def summary(self) -> str:
        """The recall at each size, as a table. ``print(model)`` shows it too.

        Returns
        -------
        str
        """
        curves = self.recall_curve_
        table = {"dimensions": [str(size) for size in curves.index]}
        table |= {name: [f"{recall:.3f}" for recall in curves[name]] for name in curves}
        return (
            f"{self!r} on {self.n_samples_:,} rows × {self.n_features_in_:,} columns\n"
            f"{format_table(table, most_rows=len(curves))}\n"
            f"Kept {self.n_components_} dimensions, {'centred' if self.centered_ else 'uncentred'}: "
            f"recall@{self.n_neighbors} is {self.recall_:.3f} ± {self.recall_error_:.3f}."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def _split(self, corpus: Matrix, given: MatrixLike | None, seed: int) -> tuple[Queries, FloatArray]:
        """The queries, and a sample of the other distinct rows to fit."""
        n_queries, n_columns = check_count("n_queries", self.n_queries), corpus.shape[1]
        n_sampled = max(_SAMPLE_CELLS // n_columns, _ROWS_A_COLUMN * n_columns)
        sample = searchable(sample_rows(corpus, n_sampled, seed)[0], self._is_cosine)
        _require_variety(sample, corpus)
        sample = distinct_rows(sample)
        if given is None:
            queries = Queries(pick_queries(sample, n_queries, seed), sample)
        else:
            queries = Queries(self._given_queries(given, n_columns, seed).astype(sample.dtype), sample)
        _require_variety(sample := queries.held_out_of(sample), corpus)
        return queries, sample

    def _given_queries(self, queries: MatrixLike, n_columns: int, seed: int) -> FloatArray:
        matrix = as_matrix(queries)
        if matrix.shape[1] != n_columns:
            raise ValueError(f"The queries have {matrix.shape[1]:,} columns, and the rows {n_columns:,}.")
        try:
            with _checked(matrix, queries):
                rows = searchable(sample_rows(matrix, self.n_queries, seed)[0], self._is_cosine)
        except ValueError as error:
            raise ValueError(Message("In the queries: $fault", fault=error.args[0])) from error
        if not len(rows):
            raise ValueError("The queries are all zeros.")
        return rows

    def _sizes_to_try(self, shape: tuple[int, int]) -> list[int]:
        most = min(shape)
        asked = default_sizes(most) if self.sizes is None else np.ravel(self.sizes).tolist()
        sizes = {check_count("sizes", size) for size in asked}
        if self.n_components is not None:
            sizes.add(check_count("n_components", self.n_components))
        if not sizes or max(sizes) > most:
            raise ValueError(
                f"Ask for sizes from 1 to {most:,}: there are {shape[1]:,} columns (n_features={shape[1]}), "
                f"and {shape[0]:,} distinct rows to fit beside the queries."
            )
        return sorted(sizes)

    def _chosen_place(self) -> int:
        if self.n_components is not None:
            return int(self._sizes.searchsorted(self.n_components))
        recalls = self._recalls.max(axis=0)
        if recalls.max() < self.recall:
            text = "No size that was tried reaches $target, so the best was kept."
            warnings.warn(Message(text, target=Parameter("recall", self.recall)), stacklevel=3)
        return int(np.argmax(recalls >= min(self.recall, recalls.max())))

    def _projector(self) -> Projector:
        return Projector(self.components_.T, self.mean_)

    @property
    def _is_cosine(self) -> bool:
        return self.metric == "cosine"


def default_sizes(most: int) -> list[int]:
    """Multiples of a power of two up to ``most``, and finer steps at the start."""
    step = 2 ** max(math.ceil(math.log2(most / _MOST_STEPS)), 0)
    sizes = {step // 4, step // 2, 3 * step // 2, *range(step, most, step)}
    return sorted({size for size in sizes if 1 < size < most} | {most})


def _leading_axes(rows: FloatArray, count: int) -> list[Projector]:
    """The uncentred components and the centred ones, from one scatter matrix."""
    summary = moments(as_matrix(rows))
    uncentred, centred = (
        top_eigenpairs(scatter, count)[1].astype(rows.dtype)
        for scatter in (summary.about_zero(), summary.scatter)
    )
    return [
        Projector(uncentred * orient(uncentred)),
        Projector(centred * orient(centred), summary.mean.astype(rows.dtype)),
    ]


def _on_unit_sphere(block: np.ndarray, projector: Projector) -> FloatArray:
    rows = as_floats(block)
    sizes = lengths(rows)
    reduced = projector.lazily(as_matrix(rows / np.where(sizes > 0, sizes, 1))).collect()
    reduced_sizes = np.linalg.norm(reduced, axis=1, keepdims=True)
    return reduced / np.where((sizes > 0) & (reduced_sizes > 0), reduced_sizes, np.inf)


def _require_variety(sample: FloatArray, corpus: Matrix) -> None:
    if len(sample) < 2:
        raise ValueError(
            f"Fewer than 2 of these rows (n_samples={corpus.shape[0]}, n_features={corpus.shape[1]}) are "
            "left to fit, once zeros, repeats and the queries are left out."
        )


@contextmanager
def _checked(matrix: Matrix, X: MatrixLike) -> Iterator[None]:
    """Refuse other storage, and give NaN or infinity its place."""
    require_dense_on_host(matrix, _REFUSAL)
    try:
        yield
    except OutOfRangeError:
        require_finite(matrix, column_labels(X))
        raise
