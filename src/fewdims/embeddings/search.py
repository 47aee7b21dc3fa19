"""Exact search on the first few columns, for many sizes at once.

The inner products at one size are those at the size before plus a few more terms, so all the sizes together
cost about as much as one search at the largest.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Protocol, TypeAlias

import numpy as np

from fewdims.kernels.switch import Job
from fewdims.typing import FloatArray, IntArray


class Results:
    """For each size and query, the ``k`` best scores so far, in order, and their true similarities."""

    def __init__(self, n_sizes: int, n_queries: int, k: int, dtype: np.dtype) -> None:
        self.scores, self.similarities = np.full((2, n_sizes, n_queries, k), -np.inf, dtype)

    def offer(self, tiles: Iterable[FloatArray], true: FloatArray) -> None:
        """Take the scores of some rows at each size, and their true similarities: each is rows × queries."""
        lists, scores, similarities, n_queries = [], [], [], true.shape[1]
        for number, tile in enumerate(tiles):
            cells = _contenders(tile, self.scores[number])
            lists.append(number * n_queries + cells % n_queries)
            scores.append(tile.take(cells))
            similarities.append(true.take(cells))
        self._insert(np.concatenate(lists), np.concatenate(scores), np.concatenate(similarities))

    def _insert(self, lists: IntArray, scores: FloatArray, similarities: FloatArray) -> None:
        k, order = self.scores.shape[2], np.lexsort((-scores, lists))
        changed, firsts, rows = np.unique(lists[order], return_index=True, return_inverse=True)
        ranks = np.arange(len(order)) - firsts[rows]
        kept, place = ranks < k, np.divmod(changed, self.scores.shape[1])
        # For each list that changes, its old entries and then its best contenders.
        pooled = np.full((2, len(changed), 2 * k), -np.inf, scores.dtype)
        pooled[:, :, :k] = self.scores[place], self.similarities[place]
        pooled[:, rows[kept], k + ranks[kept]] = scores[order[kept]], similarities[order[kept]]
        self.scores[place], self.similarities[place] = _best(pooled, k)


def merged_similarities(parts: Sequence[Results]) -> FloatArray:
    """The ``similarities`` of a search over the rows of all the parts."""
    pooled = np.concatenate([(part.scores, part.similarities) for part in parts], axis=-1)
    return _best(pooled, parts[0].scores.shape[2])[1]


def _best(pooled: FloatArray, k: int) -> FloatArray:
    """Of scores stacked on their similarities, the top ``k`` along the last axis."""
    return np.take_along_axis(pooled, np.argsort(-pooled[:1], stable=True)[..., :k], axis=-1)


def _contenders(tile: FloatArray, best: FloatArray) -> IntArray:
    """The cells that may enter the lists ``best``."""
    n_queries, k = best.shape
    cells = np.flatnonzero(tile > best[:, -1].copy())
    if len(cells) <= 2 * best.size:
        return cells
    return (np.argpartition(tile, -k, axis=0)[-k:] * n_queries + np.arange(n_queries)).ravel()


class NestedSearch(Protocol):
    """Some queries, ready for a search at ascending sizes."""

    def improve(self, results: Results, rows: FloatArray, true: FloatArray) -> None:
        """Merge more rows into the results. A pair whose ``true`` similarity is −∞ is left out."""


# (the queries, the sizes, whether by cosine or else by Euclidean distance)
Backend: TypeAlias = Callable[[FloatArray, Sequence[int], bool], NestedSearch]


class PortableSearch:
    def __init__(self, queries: FloatArray, sizes: Sequence[int], cosine: bool) -> None:
        self._queries, self._edges, self._cosine = np.ascontiguousarray(queries.T), [0, *sizes], cosine

    def improve(self, results: Results, rows: FloatArray, true: FloatArray) -> None:
        results.offer(self._scores(rows, true), true)

    def _scores(self, rows: FloatArray, true: FloatArray) -> Iterator[FloatArray]:
        """For each size, scores that rank a query's rows best first. One buffer holds them in turn."""
        squares = np.add.reduceat(rows**2, self._edges[:-1], axis=1).cumsum(axis=1).T[:, :, None]
        terms = 1 / np.sqrt(np.maximum(squares, np.finfo(rows.dtype).tiny)) if self._cosine else -squares / 2
        products, scores = np.zeros_like(true), np.empty_like(true)
        products[true == -np.inf] = -np.inf
        for term, (start, stop) in zip(terms, pairwise(self._edges), strict=True):
            products += np.matmul(rows[:, start:stop], self._queries[start:stop], out=scores)
            yield (np.multiply if self._cosine else np.add)(products, term, out=scores)


def _compiled() -> Backend:
    from .search_kernels import CompiledSearch

    return CompiledSearch


def _example(backend: Backend, variant: str) -> list[np.ndarray]:
    rng, found = np.random.default_rng(0), []
    rows, queries, true = (rng.normal(size=shape).astype(variant) for shape in [(70, 9), (50, 9), (70, 50)])
    true[true < -1] = -np.inf
    for cosine in False, True:
        results, search = Results(3, 50, 4, rows.dtype), backend(queries, [3, 4, 9], cosine)
        search.improve(results, rows[:3], true[:3])
        search.improve(results, rows[3:], true[3:])
        found += [results.scores, results.similarities]
    return found


NESTED_SEARCH: Job[Backend] = Job(
    "nested_search", PortableSearch, _compiled, _example, ("float32", "float64")
)
