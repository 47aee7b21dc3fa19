"""What UMAP and t-SNE share: the neighbours, the start, and the placing of new rows."""

import sys
import time
from contextlib import nullcontext
from functools import partial
from typing import ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils import Tags

from fewdims.base import as_seed, check_choice, column_labels
from fewdims.base.state import Data, OrNone, Record
from fewdims.kernels.switch import reproducible
from fewdims.matrix import as_matrix, progress
from fewdims.messages import Message, Parameter
from fewdims.neighbors import (
    Distinct,
    Metric,
    MetricName,
    Neighbors,
    distinct,
    in_memory,
    precomputed_neighbors,
)
from fewdims.neighbors.nearest import search_seconds
from fewdims.typing import Block, FloatArray, MatrixLike, RandomState

from .embedding import Embedding
from .layout.start import PLACING_NEIGHBORS, normalized_start, pca_start, place, spectral_start

Init: TypeAlias = Literal["pca", "spectral", "random"] | ArrayLike

_SECONDS_BETWEEN_REPORTS = 1.0


class NeighborEmbedding(Embedding):
    """A map that is laid out from a weighted neighbour graph.

    With precomputed distances ``_points`` has no values, only a row for each sample.
    """

    init: Init
    metric: MetricName
    random_state: RandomState
    verbose: int
    _start_radius: ClassVar[float]

    _state = Embedding._state.plus(
        metric=Record(Metric, name=str, params=OrNone(Data(dict))),
        recall_=float,
    )
    _fit_only_parameters = ("init",)

    def transform(self, X: MatrixLike) -> FloatArray:
        """Place new rows among their nearest training rows, which do not move.

        A row's position does not depend on the other new rows, and a training row gets its own position.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)
            With ``metric="precomputed"``, the distances from each new row to the training rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        self._require_fitted()
        k = min(PLACING_NEIGHBORS, len(self._places))
        if self._metric.name == "precomputed":
            return place(
                precomputed_neighbors(self._distances(self._matching(X)), k, skip_diagonal=False),
                self._places,
            )
        batches = self._batches(self._metric.prepared(self._new_rows(X)), k)
        found = (self._metric.query_neighbors(batch, self._targets, k) for batch in batches)
        return np.concatenate([place(neighbors, self._places) for neighbors in found])

    @property
    def graph_(self) -> csr_array:
        """The symmetric weights of the edges between the training rows. A model file does not hold it."""
        one_way = self._between_samples(self._weights)
        return one_way.maximum(one_way.T)

    @property
    def distances_(self) -> csr_array:
        """The distances from each training row to its neighbours. A model file does not hold it."""
        unit = self._points.unit if self._metric.is_euclidean else 1.0
        return self._between_samples(self._neighbors.to_csr(self._neighbors.distances / unit))

    def _distances(self, X: MatrixLike) -> Block:
        """Precomputed distances, none of which may be missing."""
        return in_memory(as_matrix(X), type(self).__name__, column_labels(X))

    def _between_samples(self, graph: csr_array) -> csr_array:
        """A graph of the distinct rows, with an edge from every copy to the first copy of each neighbour."""
        rows, n_samples = graph[self._points.inverse], len(self._points.inverse)
        columns = self._points.firsts().astype(rows.indices.dtype)[rows.indices]
        return csr_array((rows.data, columns, rows.indptr), shape=(n_samples, n_samples))

    def _fit_map(self, X: MatrixLike, metric: Metric, n_neighbors: int, n_components: int) -> None:
        rows, imputer = (self._distances(X), None) if metric.name == "precomputed" else self._training_rows(X)
        seed = as_seed(self.random_state)
        given_start = self._given_start((rows.shape[0], n_components))
        points = _points_of(rows, metric)
        if points.count < 2:
            raise ValueError(
                "A map needs at least 2 different rows, but the data has 1 sample once copies merge."
            )
        metric, k = metric.fitted_to(points.rows), min(n_neighbors, points.count - 1)
        watching = progress.watching(_printer(type(self).__name__)) if self.verbose else nullcontext()
        with watching:
            if metric.name == "precomputed":
                neighbors = precomputed_neighbors(rows, k, skip_diagonal=True)
            else:
                with reproducible(search_seconds(points.rows, points.count, k)):
                    neighbors = metric.own_neighbors(points.rows, k, seed=seed)
            weights = self._edge_weights(neighbors)
            if given_start is None:
                start = self._start(points, metric, weights, n_components, seed)
            else:
                start = given_start[points.firsts()]
            places = self._optimize(neighbors, weights, start, seed)
        self._metric, self._neighbors, self._weights = metric, neighbors, weights
        self.recall_ = neighbors.recall
        self._keep(X, rows, imputer, points, places)

    def _edge_weights(self, neighbors: Neighbors) -> csr_array:
        raise NotImplementedError

    def _optimize(self, neighbors: Neighbors, weights: csr_array, start: FloatArray, seed: int) -> FloatArray:
        raise NotImplementedError

    def _given_start(self, shape: tuple[int, int]) -> FloatArray | None:
        if isinstance(self.init, str):
            check_choice("init", self.init, ("pca", "spectral", "random"))
            return None
        start = np.asarray(self.init, np.float32)
        if start.shape != shape or not np.isfinite(start).all():
            advice = f"$init must be finite and of shape {shape}; its shape is {start.shape}."
            raise ValueError(Message(advice, init=Parameter("init")))
        return start

    def _start(
        self, points: Distinct, metric: Metric, weights: csr_array, count: int, seed: int
    ) -> FloatArray:
        rng = np.random.default_rng(seed)
        scores = None if metric.name == "precomputed" else partial(pca_start, points.rows, count)
        start: FloatArray
        if self.init == "random":
            start = rng.uniform(-1, 1, (points.count, count))
        elif self.init == "pca" and scores:
            start = scores()
        else:
            start = spectral_start(weights, count, seed, scores)
        return self._start_radius * normalized_start(start, count, rng)

    def _training_data_kept(self) -> str | None:
        return None if self._metric.name == "precomputed" else "the training rows"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric != "precomputed"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _points_of(rows: Block, metric: Metric) -> Distinct:
    if metric.name == "precomputed":
        return Distinct(csr_array((rows.shape[0], 1)), np.arange(rows.shape[0]), 1.0)
    rows = metric.prepared(rows)
    # Float32 holds bytes and 16-bit integers exactly.
    return distinct(rows, np.float32 if np.can_cast(rows.dtype, np.float32) else np.float64)


def _printer(name: str) -> progress.Watcher:
    """A watcher that writes a line to standard error now and then, and when a task ends."""
    last = time.monotonic()

    def report(task: str, done: int, total: int | None) -> None:
        nonlocal last
        if done == total or time.monotonic() - last >= _SECONDS_BETWEEN_REPORTS:
            last = time.monotonic()
            print(f"{name}: {task} {done:,}" + (f" of {total:,}" if total else ""), file=sys.stderr)

    return report
