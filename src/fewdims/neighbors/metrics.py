"""Neighbours in any metric: the usual ones by our searches, precomputed, and the rest by scikit-learn."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy.sparse import csr_array, hstack

from fewdims.kernels.buffers import spans
from fewdims.matrix import blocks, select_backend
from fewdims.messages import Message, Parameter, Row
from fewdims.typing import Block, FloatArray

from . import minkowski
from .distinct import extremes, safe_unit
from .graph import TREE_COLUMNS, Neighbors, own_neighbors, query_neighbors, without_self
from .targets import Targets

if TYPE_CHECKING:
    from sklearn.neighbors import NearestNeighbors

MetricName: TypeAlias = str | Callable[[np.ndarray, np.ndarray], float]

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Metric:
    """A metric by scikit-learn's name, with its parameters. Search only rows that are `prepared`."""

    name: MetricName = "euclidean"
    params: Mapping[str, object] | None = None

    @property
    def is_euclidean(self) -> bool:
        params = dict(self.params or {})
        return self.name in ("euclidean", "l2", "minkowski") and params.pop("p", 2) == 2 and not params

    def fitted_to(self, rows: Block) -> "Metric":
        """With the parameters that two metrics take from the data, so that all batches are measured alike."""
        is_dense = select_backend(rows, dense=True, csr=False)  # Neither takes sparse rows.
        if self.params or self.name not in ("seuclidean", "mahalanobis") or not is_dense:
            return self
        values = np.asarray(rows, np.float64)
        if self.name == "seuclidean":
            return Metric(self.name, {"V": values.var(axis=0, ddof=1)})
        return Metric(self.name, {"VI": np.linalg.pinv(np.atleast_2d(np.cov(values.T)), hermitian=True)})

    def between(self, rows: Block, others: Block) -> FloatArray:
        """A new matrix of the distances from each row to each of the others, by scikit-learn."""
        from sklearn.metrics import pairwise_distances

        return self._checked(pairwise_distances(rows, others, self.name, **(self.params or {})))

    def prepared(self, rows: Block) -> Block:
        return _on_unit_sphere(rows) if self.name == "cosine" else rows

    def own_neighbors(self, rows: Block, k: int, *, exact: bool | None = None, seed: int = 0) -> Neighbors:
        """The ``k`` nearest other rows of each row."""
        if self.is_euclidean or self.name == "cosine":
            return self._from_euclidean(own_neighbors(rows, k, exact=exact, seed=seed))
        if name := self._minkowski_name(rows):
            return without_self(Neighbors(*minkowski.search(np.asarray(rows), np.asarray(rows), name, k + 1)))
        distances, indices = self._searcher(rows).kneighbors(n_neighbors=k)
        return Neighbors(indices, self._checked(distances))

    def query_neighbors(self, new: Block, targets: Targets, k: int) -> Neighbors:
        """The ``k`` nearest targets of new rows."""
        if self.is_euclidean or self.name == "cosine":
            return self._from_euclidean(query_neighbors(new, targets, k))
        if self._minkowski_name(new) and (name := self._minkowski_name(targets.points)):
            return Neighbors(*minkowski.search(np.asarray(new), np.asarray(targets.points), name, k))
        distances, indices = self._searcher(targets.points).kneighbors(new, k)
        return Neighbors(indices, self._checked(distances))

    def _checked(self, distances: FloatArray) -> FloatArray:
        least, largest = extremes(distances)
        if not math.isfinite(largest):
            text = "$metric is undefined for some rows, such as empty or constant ones."
            raise ValueError(Message(text, metric=Parameter("metric", self.name)))
        refuse_negative(least, largest)
        return np.maximum(distances, 0) if least < 0 else distances

    def _minkowski_name(self, rows: Block) -> str | None:
        """That of the metric in `minkowski`, if it is there and these rows are too long for a tree."""
        is_suited = select_backend(rows, dense=rows.shape[1] > TREE_COLUMNS, csr=False)
        if self.name == "minkowski" and self.params == {"p": 1}:
            return "manhattan" if is_suited else None
        name = minkowski.ALIASES.get(str(self.name), str(self.name))
        return name if is_suited and name in minkowski.METRICS and not self.params else None

    def _from_euclidean(self, found: Neighbors) -> Neighbors:
        return replace(found, distances=found.distances**2 / 2) if self.name == "cosine" else found

    def _searcher(self, rows: Block) -> "NearestNeighbors":
        from sklearn.neighbors import NearestNeighbors

        params = dict(self.params or {})
        search = NearestNeighbors(metric=self.name, p=params.pop("p", 2), metric_params=params or None)
        return search.fit(rows)


def refuse_negative(least: float, largest: float) -> None:
    """Raise if the least distance that a metric gave is under 0 by more than rounding."""
    if least < -_ROUNDING * largest:
        raise ValueError("The metric gives negative distances. It must give 0 or more.")


def _on_unit_sphere(rows: Block) -> Block:
    """Rows whose squared Euclidean distances are twice the cosine distances of these.

    A further column marks rows of zeros, which makes them orthogonal to all the others.
    """
    dtype = blocks.float_dtype(rows.dtype)

    def of_part(part: Block) -> Block:
        part = part.astype(np.float64) * safe_unit(part)
        norms = np.sqrt(blocks.row_squares(part))
        units = blocks.scale_rows(part, 1 / np.where(norms == 0, 1, norms))
        append = select_backend(part, dense=_dense_side_by_side, csr=_csr_side_by_side)
        return append([units, (norms == 0)[:, None]]).astype(dtype)

    return blocks.stack(
        [of_part(rows[part]) for part in spans(rows.shape[0], rows.size // rows.shape[0] + 1)]
    )


def _dense_side_by_side(parts: list[Block]) -> Block:
    return np.hstack(parts)


def _csr_side_by_side(parts: list[Block]) -> Block:
    return hstack([csr_array(part) for part in parts], format="csr")


def precomputed_neighbors(distances: Block, k: int, *, skip_diagonal: bool) -> Neighbors:
    """Up to ``k`` of the least entries in each row of a matrix of distances.

    In a sparse matrix only the stored entries count, zeros among them.
    """
    if skip_diagonal and distances.shape[0] != distances.shape[1]:
        raise ValueError(f"Precomputed distances must be square; got the shape {distances.shape}.")
    if blocks.stored_values(distances).min(initial=0) < 0:
        raise ValueError("Negative values in data: precomputed distances must be 0 or more.")
    n_rows = distances.shape[0]
    graph = select_backend(distances, dense=_least_entries, csr=_all_entries)(distances, k + 1)
    rows, columns, values = np.arange(n_rows).repeat(np.diff(graph.indptr)), graph.indices, graph.data
    if skip_diagonal:
        off_diagonal = rows != columns
        rows, columns, values = rows[off_diagonal], columns[off_diagonal], values[off_diagonal]
    counts = np.bincount(rows, minlength=n_rows)
    if not counts.all():
        raise ValueError(Message("The graph gives no neighbour for $row.", row=Row(int(counts.argmin()))))
    order = np.lexsort((columns, values, rows))
    rank = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
    kept, shape = rank < k, (n_rows, min(k, counts.max()))
    found = Neighbors(np.zeros(shape, np.intp), np.full(shape, np.inf))
    found.indices[rows[kept], rank[kept]] = columns[order[kept]]
    found.distances[rows[kept], rank[kept]] = values[order[kept]]
    return found


def _all_entries(distances: Block, k: int) -> csr_array:
    return csr_array(distances)


def _least_entries(distances: Block, k: int) -> csr_array:
    square, k = np.asarray(distances), min(k, distances.shape[1])
    indices = np.concatenate(
        [square[part].argpartition(k - 1)[:, :k].copy() for part in spans(*square.shape)]
    )
    values = np.take_along_axis(square, indices, axis=1)
    return Neighbors(indices, values).to_csr(values, square.shape[1])
