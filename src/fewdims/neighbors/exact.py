"""The portable exact search. A matrix product rules most targets out, and differences rank the rest."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from fewdims.kernels.buffers import CACHED_CELLS, spans
from fewdims.matrix.devices import namespace, numpy_dtype
from fewdims.typing import Block, FloatArray, IntArray

from .distances import DenseBackend, squared_distances
from .targets import Tags, Targets, apply_tags

# The indices of each row's nearest targets, and their squared distances.
Found: TypeAlias = tuple[IntArray, FloatArray]
# The tags of the rows, and those of the targets.
TagPair: TypeAlias = tuple[Tags, Tags]

_FEWEST_ROWS = 32
_GROUPS_PER_NEIGHBOR = 16


class Search(Protocol):
    """Exact nearest neighbours, on one thread."""

    def nearest(self, block: Block, targets: Targets, k: int, tags: TagPair | None) -> Found:
        """See `fewdims.neighbors.nearest`."""


class DenseSearch(Search, Protocol):
    def improve(self, block: Block, rows: IntArray, targets: Targets, labels: IntArray, found: Found) -> None:
        """Merge more targets, whose indices are ``labels``, into some ``rows`` of the lists ``found``."""


@dataclass(frozen=True)
class _Pairs:
    """Rows and targets with their squared distances, in the order of the rows and then of the targets."""

    rows: IntArray
    columns: IntArray
    squares: FloatArray


class PortableSearch:
    """For dense targets and dense rows. Without tags, `nearest` needs only the array API."""

    def nearest(self, block: Block, targets: Targets, k: int, tags: TagPair | None) -> Found:
        parts = []
        for part in _row_spans(block.shape[0], targets):
            pairs = _candidates(block[part, :], targets, k, tags and (tags[0][part], tags[1]))
            parts.append(_least_pairs(pairs, part.stop - part.start, k))
        return concatenate(parts)

    def improve(self, block: Block, rows: IntArray, targets: Targets, labels: IntArray, found: Found) -> None:
        indices, squares = found
        k = indices.shape[1]
        for part in _row_spans(len(rows), targets):
            chosen = rows[part]
            pairs = _candidates(block[chosen], targets, min(k, len(targets)), None, squares[chosen, -1])
            changed = chosen[np.unique(pairs.rows)]
            all_rows = np.concatenate([changed.repeat(k), chosen[pairs.rows]])
            all_labels = np.concatenate([indices[changed].ravel(), labels[pairs.columns]])
            all_squares = np.concatenate([squares[changed].ravel(), pairs.squares])
            order = np.lexsort((all_labels, all_squares, all_rows))
            best = order[all_rows[order].searchsorted(changed)[:, None] + np.arange(k)]
            indices[changed], squares[changed] = all_labels[best], all_squares[best]


class SparseSearch:
    """Where either side is CSR. Differences would cost more than the product, so every distance is ranked."""

    def nearest(self, block: Block, targets: Targets, k: int, tags: TagPair | None) -> Found:
        parts = []
        for part in spans(block.shape[0], len(targets)):
            squares = squared_distances(block[part], targets)
            if tags:
                squares = apply_tags(squares, _as_column(tags[0][part]), tags[1])
            parts.append(least_in_rows(squares, k))
        return concatenate(parts)


def least_in_rows(values: FloatArray, k: int) -> Found:
    """The columns of the ``k`` least values in each row, the first in a tie, and those values."""
    rows, columns = np.divmod(
        np.flatnonzero(~(values > _kth_least_bound(values, k)[:, None])), values.shape[1]
    )
    return _least_pairs(_Pairs(rows, columns, values[rows, columns]), len(values), k)


def concatenate(parts: list[Found]) -> Found:
    if len(parts) == 1:
        return parts[0]
    xp, (indices, squares) = namespace(parts[0][0]), zip(*parts, strict=True)
    return xp.concat(indices), xp.concat(squares)


def _row_spans(n_rows: int, targets: Targets) -> list[slice]:
    width = max(targets.points.shape)
    return list(spans(n_rows, width, max(CACHED_CELLS, _FEWEST_ROWS * len(targets))))


def _candidates(
    block: Block, targets: Targets, k: int, tags: TagPair | None, ceiling: FloatArray | None = None
) -> _Pairs:
    """Every pair that rounding leaves among a row's ``k`` nearest and under its ``ceiling``, measured."""
    xp, backend = namespace(block), DenseBackend()
    with np.errstate(invalid="ignore", over="ignore"):
        scores, own_norms, norms = backend.products(block, targets, len(targets))
        precision = np.finfo(numpy_dtype(scores))
        error = min((block.shape[1] + 8) * float(precision.eps), 0.2)
        # A score plus its row's offset is at most the squared distance, and short of it by at most
        # 2·error·(‖x‖² + ‖t‖²). Since ‖t‖² ≤ 2‖x‖² + 2‖x − t‖², the row's own norm bounds that.
        scores += norms * (1 - error)
        offset = own_norms * (1 - error) - float(precision.tiny)
        slack = 6 * error * own_norms + 4 * float(precision.tiny)
        if tags:
            scores = apply_tags(scores + offset[:, None], _as_column(tags[0]), tags[1])
            offset, slack = np.zeros_like(offset), slack / tags[0].inverse_sizes()
        kth = _kth_least_bound(scores, k)
        bound = xp.maximum((kth + offset + slack) / (1 - 4 * error) - offset, kth)
        if ceiling is not None:
            bound = np.minimum(bound, ceiling - offset).astype(scores.dtype)
        # NaN rules nothing out.
        cells = xp.nonzero(xp.reshape(~(scores > bound[:, None]), (-1,)))[0]
        rows, columns = cells // len(targets), cells % len(targets)
        squares = (
            backend.paired(block, rows, targets, columns, in_order=bool(tags))
            if cells.shape[0]
            else np.empty(0)
        )
    if tags:
        squares = apply_tags(squares, tags[0][rows], tags[1][columns])
    return _Pairs(rows, columns, squares)


def _kth_least_bound(scores: FloatArray, k: int) -> FloatArray:
    """For each row, a value that ``k`` of its scores, and few more, do not exceed."""
    xp, (n_rows, n_columns) = namespace(scores), scores.shape
    if k == 1:
        return xp.min(scores, axis=1)
    n_groups = _GROUPS_PER_NEIGHBOR * k
    if (depth := n_columns // n_groups) > 1:
        # Minima are far cheaper than a sort, and the least scores seldom share a group.
        scores = xp.min(xp.reshape(scores[:, : depth * n_groups], (n_rows, depth, n_groups)), axis=1)
    return xp.sort(scores, axis=1, stable=False)[:, k - 1]


def _least_pairs(pairs: _Pairs, n_rows: int, k: int) -> Found:
    """The ``k`` nearest of each row's pairs, of which it has at least so many."""
    xp, device = namespace(pairs.rows), getattr(pairs.rows, "device", None)
    if pairs.rows.shape[0] == n_rows:
        return pairs.columns[:, None], pairs.squares[:, None]
    order = xp.argsort(pairs.squares, stable=True)
    order = xp.take(order, xp.argsort(xp.take(pairs.rows, order), stable=True))
    starts = xp.searchsorted(pairs.rows, xp.arange(n_rows, device=device))
    best = xp.take(order, xp.reshape(starts[:, None] + xp.arange(k, device=device), (-1,)))
    shape = (n_rows, k)
    return xp.reshape(xp.take(pairs.columns, best), shape), xp.reshape(xp.take(pairs.squares, best), shape)


def _as_column(tags: Tags) -> Tags:
    return Tags(tags.group[:, None], None if tags.sizes is None else tags.sizes[:, None])
