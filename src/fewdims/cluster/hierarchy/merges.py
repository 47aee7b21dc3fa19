"""From rows or distances to the linkage matrix.

The rows are first put in an order that depends only on their values. Ties go to the lower index in that
order, so shuffling the input changes nothing.
"""

from itertools import count

import numpy as np

from fewdims.matrix import blocks, pool
from fewdims.neighbors import Edges, Targets, distinct, minkowski, pairwise_distances, shortest_joins, spans
from fewdims.neighbors.distinct import extremes, fingerprints, unit_for
from fewdims.neighbors.prim import spanning_tree_of_matrix
from fewdims.typing import Block

from . import centroids, metrics
from .chain import merge_by_chain
from .ward import ward_merges


def of_rows(rows: Block, method: str, metric: str) -> Edges:
    """The merges under a built-in metric. Equal rows merge first, and then count as one row with a weight."""
    if metric == "correlation":
        rows, metric = metrics.centred_rows(rows), "cosine"
    points = distinct(metrics.directions(rows) if metric == "cosine" else rows)
    firsts, sizes = points.firsts(), np.bincount(points.inverse).astype(np.float64)
    if method == "ward":
        edges = ward_merges(points.rows, sizes)
    elif method in ("centroid", "median"):
        edges = centroids.merge_centroids(np.asarray(points.rows), sizes, method)
    elif method == "single":
        edges = _spanning_tree(points.rows, metric)
    else:
        edges = merge_by_chain(distance_matrix(points.rows, metric), sizes, method)
    # The squared distance between unit vectors is twice their cosine distance.
    heights = edges.lengths / (2 if metric == "cosine" else points.unit)
    repeats = np.flatnonzero(firsts[points.inverse] != np.arange(len(points.inverse)))
    repeats = repeats[np.argsort(points.inverse[repeats], stable=True)]
    equal = Edges(np.column_stack([firsts[points.inverse[repeats]], repeats]), np.zeros(len(repeats)))
    return equal + Edges(firsts[edges.ends], heights)


def of_distances(distances: np.ndarray, method: str, *, overwrite: bool) -> Edges:
    """The merges from a symmetric matrix, which must be float64 and in C order to be overwritten."""
    n_rows, order = len(distances), _order_by_values(distances)
    if method == "single":
        return spanning_tree_of_matrix(distances, order)
    if not overwrite:
        metrics.require_room(n_rows)
    held, unit = distances if overwrite else np.empty((n_rows, n_rows)), unit_for(extremes(distances[0])[1])

    def reorder_columns(stripe: slice) -> None:
        part = np.multiply(distances[stripe], unit, dtype=np.float64)  # In order, which fills the cache.
        if method == "ward":
            part *= part
        part.take(order, axis=1, out=held[stripe], mode="clip")

    pool.each(reorder_columns, spans(n_rows, n_rows, 2**16))
    edges = merge_by_chain(held, np.ones(n_rows), method, order)
    return Edges(order[edges.ends], np.maximum(edges.lengths, 0) / unit)


def _order_by_values(distances: np.ndarray) -> np.ndarray:
    """An order of the rows that depends only on the set of distances in each."""

    def bit_sums(stripe: slice) -> np.ndarray:
        return distances[stripe].astype(np.float64, copy=False).view(np.uint64).sum(axis=1)

    # Plain sums tell most rows apart, in a fraction of the time of a hash. Doubling drops the sign of −0.
    keys = 2 * np.concatenate(pool.each(bit_sums, spans(len(distances), 1, metrics.STRIPE)))
    if len(np.unique(keys)) < len(keys):
        keys = fingerprints(distances, by_column=False)
    return np.argsort(keys, stable=True)


def linkage_matrix(edges: Edges, *, in_order: bool = False) -> np.ndarray:
    """SciPy's form of merges that are given as edges between rows. They go by height, unless ``in_order``."""
    n_rows = len(edges.lengths) + 1
    order = np.arange(n_rows - 1) if in_order else np.argsort(edges.lengths, stable=True)
    # A union-find forest of the rows, with path halving. Each root knows its cluster's number and size.
    parents, numbers, sizes = list(range(n_rows)), list(range(n_rows)), [1] * n_rows
    lines: list[int] = []
    for number, a, b in zip(count(n_rows), *edges.ends[order].T.tolist()):
        while parents[a] != a:
            parents[a] = parents[parents[a]]
            a = parents[a]
        while parents[b] != b:
            parents[b] = parents[parents[b]]
            b = parents[b]
        sizes[a] += sizes[b]
        lines += numbers[a], numbers[b], sizes[a]
        parents[b], numbers[a] = a, number
    table = np.reshape(np.fromiter(lines, np.intp), (-1, 3))
    return np.column_stack([np.sort(table[:, :2]), edges.lengths[order], table[:, 2]])


def distance_matrix(rows: Block, metric: str) -> np.ndarray:
    if metric in minkowski.METRICS:
        return metrics.minkowski_matrix(blocks.to_dense(rows), metric)
    metrics.require_room(rows.shape[0])
    return pairwise_distances(rows, squared=metric == "cosine")


def _spanning_tree(rows: Block, metric: str) -> Edges:
    n_rows = rows.shape[0]
    if metrics.worth_holding(rows):
        return spanning_tree_of_matrix(distance_matrix(rows, metric), np.arange(n_rows))
    if metric in minkowski.METRICS:
        return minkowski.points_of(blocks.to_dense(rows), metric).spanning_tree()
    edges = shortest_joins(Targets(rows), np.arange(n_rows))
    return edges if metric == "cosine" else Edges(edges.ends, np.sqrt(edges.lengths))
