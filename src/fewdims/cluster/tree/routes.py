"""The routes for large inputs. Each finds the joins as edges between rows, in any order."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block, progress
from fewdims.matrix.checks import fits_in_memory
from fewdims.neighbors import Distinct, Targets
from fewdims.neighbors.pairs import euclidean_pairs, manhattan_pairs
from fewdims.neighbors.spanning import Edges, shortest_joins

from . import kernels, metrics
from .ward import join_centroids

# With many columns one product of all pairs beats repeated searches, and up to here it takes 512 MB at most.
_WIDE, _MOST_HELD = 100, 8_000
_CODES = {"ward": kernels.WARD, "average": kernels.AVERAGE, "complete": kernels.COMPLETE}


def of_points(points: Distinct, method: str, metric: str) -> np.ndarray:
    """Equal rows join first, at height 0, and then count as one row with a weight."""
    _, firsts, counts = np.unique(points.inverse, return_index=True, return_counts=True)
    edges = _joins(points.rows, counts.astype(np.float64), method, metric)
    repeats = np.flatnonzero(firsts[points.inverse] != np.arange(len(points.inverse)))
    repeats = repeats[np.argsort(points.inverse[repeats], stable=True)]
    equal = Edges(np.column_stack([firsts[points.inverse[repeats]], repeats]), np.zeros(len(repeats)))
    heights = edges.lengths / 2 if metric == "cosine" else edges.lengths
    return _as_linkage(equal + Edges(firsts[edges.ends], heights))


def of_distances(distances: np.ndarray, order: np.ndarray, unit: float, method: str) -> np.ndarray:
    if method == "single":
        edges = _grow(order, lambda last, rest: np.maximum(distances[last].take(rest) * unit, 0))
        return _as_linkage(edges)
    held = metrics.arranged(distances, order, unit)
    edges = _chain(np.square(held, out=held) if method == "ward" else held, np.ones(len(order)), method)
    return _as_linkage(Edges(order[edges.ends], edges.lengths))


def _joins(rows: Block, sizes: np.ndarray, method: str, metric: str) -> Edges:
    """Lengths are heights, but twice that for the cosine."""
    n_rows, n_columns = rows.shape
    if method == "single" and metric == "manhattan":
        return _grow(np.arange(n_rows), lambda last, rest: kernels.manhattan_from(rows, last, rest))
    worth_holding = n_columns >= _WIDE and n_rows <= _MOST_HELD and fits_in_memory(8 * n_rows**2)
    if method == "single":
        edges = _shortest_edges(rows, worth_holding)
        return edges if metric == "cosine" else Edges(edges.ends, np.sqrt(edges.lengths))
    if method == "ward" and not (issparse(rows) or worth_holding):
        return join_centroids(rows, sizes)
    metrics.require_room(n_rows)
    if metric == "manhattan":
        return _chain(manhattan_pairs(rows), sizes, method)
    held = euclidean_pairs(rows, squared=method == "ward" or metric == "cosine")
    for row in np.flatnonzero(sizes > 1) if method == "ward" else ():
        # Between two rows that both repeat, each applies its own factor to its own line.
        factors = 2 / (1 / sizes[row] + 1 / sizes)
        held[row] *= factors
        held[sizes == 1, row] = held[row, sizes == 1]
    return _chain(held, sizes, method)


def _shortest_edges(rows: Block, worth_holding: bool) -> Edges:
    """A minimum spanning tree, with squared lengths."""
    numbers = np.arange(rows.shape[0])
    if not worth_holding:
        return shortest_joins(Targets(rows), numbers)
    held = euclidean_pairs(rows, squared=True)
    return _grow(numbers, lambda last, rest: held[last].take(rest))


def _chain(held: np.ndarray, sizes: np.ndarray, method: str) -> Edges:
    """``held`` is overwritten. For Ward it has the squares of the heights."""
    ends, lengths = kernels.chain_of_distances(held, sizes, _CODES[method])
    return Edges(ends, np.sqrt(lengths) if method == "ward" else lengths)


def _grow(rows: np.ndarray, distances: Callable[[int, np.ndarray], np.ndarray]) -> Edges:
    """Prim's minimum spanning tree, which is the single-linkage tree."""
    ends, lengths = np.empty((len(rows) - 1, 2), np.intp), np.empty(len(rows) - 1)
    last, rest = rows[0], rows[1:].copy()
    best, source = np.full(len(rest), np.inf), np.zeros(len(rest), np.intp)
    for count in range(len(rest), 0, -1):
        fresh = distances(last, rest[:count])
        source[:count][fresh < best[:count]] = last
        at = np.argmin(np.minimum(best[:count], fresh, out=best[:count]))
        ends[-count], lengths[-count], last = (source[at], rest[at]), best[at], rest[at]
        rest[at], best[at], source[at] = rest[count - 1], best[count - 1], source[count - 1]
        progress.report("joins", len(rows) - count, len(rows) - 1)
    return Edges(ends, lengths)


def _as_linkage(edges: Edges) -> np.ndarray:
    order = np.argsort(edges.lengths, stable=True)
    return kernels.number_clusters(edges.ends[order], edges.lengths[order])
