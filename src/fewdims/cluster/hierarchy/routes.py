"""The routes for large inputs. Each finds the joins as edges between rows, in any order."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block, pool, progress
from fewdims.matrix.blocks import float_dtype
from fewdims.matrix.checks import fits_in_memory
from fewdims.neighbors import Distinct, Targets, gap_kernels, spans
from fewdims.neighbors.compiled import fixed
from fewdims.neighbors.pairs import by_stripes, euclidean_pairs, pairs_by_gaps
from fewdims.neighbors.spanning import Edges, shortest_joins

from . import given_kernels, kernels, metrics, spanning_kernels
from .ward import join_centroids

# With many columns one product of all pairs beats repeated searches, and up to here it takes 512 MB at most.
_WIDE, _MOST_HELD = 100, 8_000
# Prim's method reads all the rows at each step, which is quick while they are short or stay in the cache.
_SHORT, _CACHED_CELLS = 6, 2**16
_STRIPE = 256
_GAPS = {"manhattan": gap_kernels.MANHATTAN, "chebyshev": gap_kernels.CHEBYSHEV}
_CODES = {"ward": kernels.WARD, "average": kernels.AVERAGE, "complete": kernels.COMPLETE}


def of_points(points: Distinct, method: str, metric: str) -> np.ndarray:
    """Equal rows join first, at height 0, and then count as one row with a weight."""
    firsts, counts = points.firsts(), np.bincount(points.inverse)
    edges = _joins(points.rows, counts.astype(np.float64), method, metric)
    repeats = np.flatnonzero(firsts[points.inverse] != np.arange(len(points.inverse)))
    repeats = repeats[np.argsort(points.inverse[repeats], stable=True)]
    equal = Edges(np.column_stack([firsts[points.inverse[repeats]], repeats]), np.zeros(len(repeats)))
    heights = edges.lengths / 2 if metric == "cosine" else edges.lengths
    return _as_linkage(equal + Edges(firsts[edges.ends], heights))


def of_distances(given: np.ndarray, unit: float, method: str) -> np.ndarray:
    """From a square matrix or a condensed vector, in an order that depends only on the values."""
    held = _unfolded(given) if given.ndim == 1 else None
    distances = _by_rows(given) if held is None else fixed(held)
    n_rows, prints = len(distances), np.empty(len(distances), np.uint64)
    _on_stripes(partial(given_kernels.fingerprint, distances, prints), n_rows)
    order = np.argsort(prints, stable=True)
    if method == "single":
        edges = _grow(partial(spanning_kernels.grow_by_distances, distances), order)
        edges = Edges(edges.ends, np.maximum(edges.lengths, 0) * unit)
    else:
        held = _empty_square(n_rows) if held is None else held
        gather = given_kernels.gather
        _on_stripes(lambda a, b: gather(distances[a:b], order, unit, method == "ward", held[a:b]), n_rows)
        edges = _chain(held, np.ones(n_rows), method, order)
        edges = Edges(order[edges.ends], edges.lengths)
    return _as_linkage(edges if given.ndim == 2 else Edges(n_rows - 1 - edges.ends, edges.lengths))


def is_symmetric(distances: np.ndarray, allowed: float) -> bool:
    return all(_on_stripes(partial(given_kernels.is_symmetric, _by_rows(distances), allowed), len(distances)))


def _by_rows(distances: np.ndarray) -> np.ndarray:
    distances = distances.T if distances.flags.f_contiguous else distances
    dtype = float_dtype(distances.dtype)
    if distances.dtype != dtype or not distances.flags.c_contiguous:
        metrics.require_room(len(distances))
    return fixed(distances, dtype)


def _unfolded(condensed: np.ndarray) -> np.ndarray:
    """The square matrix, last row first."""
    n_rows, condensed = metrics.count_rows(condensed), fixed(condensed, float_dtype(condensed.dtype))
    metrics.require_room(n_rows)
    return by_stripes(n_rows, lambda out, part: given_kernels.unfold(condensed, out, part.start, part.stop))


def _empty_square(n_rows: int) -> np.ndarray:
    metrics.require_room(n_rows)
    return np.empty((n_rows, n_rows))


def _on_stripes(work: Callable[[int, int], Any], n_rows: int) -> list[Any]:
    return pool.each(lambda stripe: work(stripe.start, stripe.stop), spans(n_rows, 1, _STRIPE))


def _joins(rows: Block, sizes: np.ndarray, method: str, metric: str) -> Edges:
    """Lengths are heights, but twice that for the cosine."""
    n_rows, n_columns = rows.shape
    worth_holding = n_columns >= _WIDE and n_rows <= _MOST_HELD and fits_in_memory(8 * n_rows**2)
    if method == "single":
        edges = _shortest_edges(rows, _GAPS.get(metric, gap_kernels.SQUARES), worth_holding)
        return Edges(edges.ends, np.sqrt(edges.lengths)) if metric == "euclidean" else edges
    if method == "ward" and not (issparse(rows) or worth_holding):
        return join_centroids(rows, sizes)
    metrics.require_room(n_rows)
    if metric in _GAPS:
        return _chain(pairs_by_gaps(rows, _GAPS[metric]), sizes, method)
    held = euclidean_pairs(rows, squared=method == "ward" or metric == "cosine")
    for row in np.flatnonzero(sizes > 1) if method == "ward" else ():
        # Between two rows that both repeat, each applies its own factor to its own line.
        factors = 2 / (1 / sizes[row] + 1 / sizes)
        held[row] *= factors
        held[sizes == 1, row] = held[row, sizes == 1]
    return _chain(held, sizes, method)


def _shortest_edges(rows: Block, gaps: int, worth_holding: bool) -> Edges:
    """A minimum spanning tree. Euclidean lengths are squared."""
    numbers, euclidean = np.arange(rows.shape[0]), gaps == gap_kernels.SQUARES
    if worth_holding:
        held = euclidean_pairs(rows, squared=True) if euclidean else pairs_by_gaps(rows, gaps)
        return _grow(partial(spanning_kernels.grow_by_distances, fixed(held)), numbers)
    if euclidean and (issparse(rows) or (rows.shape[1] > _SHORT and rows.size > _CACHED_CELLS)):
        return shortest_joins(Targets(rows), numbers)
    return _grow(partial(spanning_kernels.grow_by_gaps(gaps), Targets(rows).panels), numbers)


def _chain(held: np.ndarray, sizes: np.ndarray, method: str, lines: np.ndarray | None = None) -> Edges:
    """``held`` is overwritten. For Ward it has the squares of the heights."""
    lines = np.arange(len(held)) if lines is None else lines
    ends, lengths = kernels.chain_of_distances(_CODES[method])(held, lines, sizes)
    return Edges(ends.astype(np.intp), np.sqrt(lengths) if method == "ward" else lengths)


def _grow(kernel: Callable[..., None], rows: np.ndarray) -> Edges:
    """Prim's tree from the last of these rows, in runs that a user can interrupt."""
    count = len(rows) - 1
    rest, best, inside = frontier = rows.copy(), np.full(len(rows), np.inf), np.zeros_like(rows)
    for run in spans(count, 1, _STRIPE):
        kernel(frontier, count - run.start, count - run.stop)
        progress.report("joins", run.stop, count)
    return Edges(np.column_stack([inside, rest])[:-1], best[:-1])


def _as_linkage(edges: Edges) -> np.ndarray:
    order = np.argsort(edges.lengths, stable=True)
    return kernels.number_clusters(edges.ends[order], edges.lengths[order])
