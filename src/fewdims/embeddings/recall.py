"""The recall of exact search at many sizes, from one pass over the corpus.

The components are nested, so the inner products at one size are those at the size before plus a few more
terms. All the sizes together then cost about as much as one search at the largest.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewdims.base import Projector
from fewdims.kernels.buffers import spans
from fewdims.matrix import Matrix
from fewdims.messages import Message, Parameter
from fewdims.typing import FloatArray, IntArray

from .vectors import Queries, searchable

# A tile of rows × queries stays in cache while it grows from size to size.
_TILE_CELLS = 2**18


@dataclass(frozen=True)
class Recalls:
    """``found`` is the fraction of each query's true neighbours, by reduction, size and query."""

    found: FloatArray
    n_searched: int


def measure_recall(
    corpus: Matrix,
    queries: Queries,
    reductions: Sequence[Projector],
    sizes: Sequence[int],
    k: int,
    cosine: bool,
) -> Recalls:
    """Search the whole corpus on the first ``sizes`` outputs of each reduction, and at its full size.

    A query never finds a copy of itself. A result counts if it is truly as near as the k-th true neighbour,
    so it does not matter which of several tied rows a search returns.
    """
    n_queries, dtype = len(queries.rows), queries.rows.dtype
    reduced_queries = [np.ascontiguousarray(_reduced(queries.rows, each).T) for each in reductions]
    best = _BestResults(1 + len(reductions) * len(sizes), n_queries, k, dtype)

    def searches(rows: FloatArray, true: FloatArray) -> Iterator[FloatArray]:
        copies = np.flatnonzero(queries.are_copies(true))
        true.flat[copies] = -np.inf
        yield true
        for reduction, reduced in zip(reductions, reduced_queries, strict=True):
            yield from _scores_by_size(_reduced(rows, reduction), reduced, sizes, copies, cosine)

    def step(block: np.ndarray, _: None) -> tuple[None, int]:
        n_searched = 0
        for part in spans(len(block), n_queries, _TILE_CELLS):
            if len(rows := searchable(block[part], cosine)):
                true = queries.similarities(rows)
                best.offer(searches(rows, true), true)
                n_searched += len(rows)
        return None, n_searched

    n_searched = corpus.sweep(step)[1]
    true_similarities = best.true_similarities.reshape(-1, n_queries, k)
    kth = true_similarities[0].min(axis=1)
    if not np.isfinite(kth).all():
        advice = "There are too few rows for $k, once zeros and copies of a query are left out."
        raise ValueError(Message(advice, k=Parameter("n_neighbors", k)))
    is_neighbor = true_similarities[1:] >= (kth - queries.rounding(kth))[:, None]
    return Recalls(is_neighbor.mean(axis=2).reshape(len(reductions), len(sizes), n_queries), n_searched)


def _reduced(rows: FloatArray, reduction: Projector) -> FloatArray:
    return (rows if reduction.mean is None else rows - reduction.mean) @ reduction.weights


def _scores_by_size(
    rows: FloatArray, queries: FloatArray, sizes: Sequence[int], excluded: IntArray, cosine: bool
) -> Iterator[FloatArray]:
    """For each size, rows × queries: scores that rank a query's rows best first. One buffer holds them."""
    edges = [0, *sizes]
    squares = np.add.reduceat(rows**2, edges[:-1], axis=1).cumsum(axis=1).T[:, :, None]
    terms = 1 / np.sqrt(np.maximum(squares, np.finfo(rows.dtype).tiny)) if cosine else -squares / 2
    products = np.zeros((len(rows), queries.shape[1]), rows.dtype)
    products.flat[excluded] = -np.inf
    scores = np.empty_like(products)
    for term, (start, stop) in zip(terms, pairwise(edges), strict=True):
        products += np.matmul(rows[:, start:stop], queries[start:stop], out=scores)
        yield (np.multiply if cosine else np.add)(products, term, out=scores)


class _BestResults:
    """A list of the ``k`` best rows so far for each search and query, with their true similarities.

    All threads share it, so that each block starts from the bars that the others have raised.
    """

    def __init__(self, n_searches: int, n_queries: int, k: int, dtype: np.dtype) -> None:
        self._k, self._n_queries = k, n_queries
        self._scores = np.full((n_searches * n_queries, k), -np.inf, dtype)
        self.true_similarities = self._scores.copy()
        self._bars = np.full((n_searches, n_queries), -np.inf, dtype)
        self._lock = threading.Lock()

    def offer(self, searches: Iterator[FloatArray], true: FloatArray) -> None:
        """Take a tile's scores in each search, and its true similarities."""
        lists, scores, similarities = [], [], []
        for number, tile in enumerate(searches):
            cells = self._contenders(tile, self._bars[number])
            lists.append(number * self._n_queries + cells % self._n_queries)
            scores.append(tile.take(cells))
            similarities.append(true.take(cells))
        self._insert(np.concatenate(lists), np.concatenate(scores), np.concatenate(similarities))

    def _contenders(self, tile: FloatArray, bars: FloatArray) -> IntArray:
        cells = np.flatnonzero(tile > bars)
        if len(cells) <= 2 * self._k * self._n_queries:
            return cells
        top_rows = np.argpartition(tile, -self._k, axis=0)[-self._k :]
        return (top_rows * self._n_queries + np.arange(self._n_queries)).ravel()

    def _insert(self, lists: IntArray, scores: FloatArray, similarities: FloatArray) -> None:
        k, order = self._k, np.lexsort((-scores, lists))
        changed, firsts, rows = np.unique(lists[order], return_index=True, return_inverse=True)
        ranks = np.arange(len(order)) - firsts[rows]
        kept = ranks < k
        # For each list that changes, its old entries and then its best contenders.
        pooled = np.full((2, len(changed), 2 * k), -np.inf, scores.dtype)
        pooled[:, rows[kept], k + ranks[kept]] = scores[order[kept]], similarities[order[kept]]
        with self._lock:
            pooled[:, :, :k] = self._scores[changed], self.true_similarities[changed]
            top = np.take_along_axis(pooled, np.argsort(-pooled[:1], stable=True)[:, :, :k], axis=2)
            self._scores[changed], self.true_similarities[changed] = top
            self._bars.flat[changed] = top[0, :, -1]
