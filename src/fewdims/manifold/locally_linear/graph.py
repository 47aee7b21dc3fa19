"""The neighbour graph of LLE, with the further edges that keep the embedding from collapsing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from fewdims.neighbors import Neighbors, Targets, shortest_joins
from fewdims.typing import Block, BoolArray, FloatArray, IntArray

# Rows this much nearer than their last neighbour are copies, if at least this fraction of the rows have one.
COPY_DISTANCE, _COPY_FRACTION = 1e-3, 0.25


@dataclass(frozen=True)
class Neighborhoods:
    """Some rows that have equally many neighbours. ``shrink`` multiplies the step to each, if it is given."""

    rows: IntArray
    neighbors: IntArray
    shrink: FloatArray | None = None


def near_copies(neighbors: Neighbors) -> IntArray | None:
    """A group for each row, if many rows are near-duplicates, which would use up each other's neighbours."""
    close = neighbors.distances < COPY_DISTANCE * neighbors.distances[:, -1:]
    if close[:, 0].mean() < _COPY_FRACTION:
        return None
    edges = _edges(np.nonzero(close)[0], neighbors.indices[close], np.ones(close.sum()), len(close))
    return connected_components(edges, directed=False)[1]


def connected(rows: Block, neighbors: Neighbors) -> tuple[csr_array, IntArray]:
    """The neighbour graph with its islands (connected components) joined, and the island of each row.

    An entry is the fraction of the step to that neighbour that counts: 1, or less on a bridge. At full length
    a bridge would get almost no weight, and each island would still shrink to a point.
    """
    graph = neighbors.to_csr(np.ones(neighbors.indices.shape))
    n_islands, island = connected_components(graph, directed=False)
    if n_islands == 1:
        return graph, island
    bridges = shortest_joins(Targets(rows), island)
    start, end = np.concatenate([bridges.ends, bridges.ends[:, ::-1]]).T
    shrink = neighbors.distances[start, -1] / np.sqrt(np.tile(bridges.lengths, 2))
    return graph + _edges(start, end, shrink.clip(np.finfo(float).tiny, 1), len(island)), island


def islands_are_copies(graph: csr_array, island: IntArray) -> bool:
    """Whether there are many islands, each of them one row copied more often than it has neighbours."""
    n_long_bridge_ends = np.count_nonzero(graph.data < COPY_DISTANCE)
    return bool(n_long_bridge_ends > island.max() > np.sqrt(len(island)))


def with_one_closed_set(graph: csr_array) -> tuple[csr_array, BoolArray]:
    """The graph with only one set of rows that no edge leaves, and which rows those are.

    Each further such set could move freely at no cost, so the edges that enter it are made mutual.
    """
    while True:
        count, component = connected_components(graph, connection="strong")
        start, end = np.arange(len(component)).repeat(np.diff(graph.indptr)), graph.indices
        crossing = component[start] != component[end]
        closed_sizes = np.bincount(component, minlength=count)
        closed_sizes[component[start[crossing]]] = 0
        main = np.argmax(closed_sizes)
        closed_sizes[main] = 0
        if not closed_sizes.any():
            return graph, component == main
        entering = crossing & (closed_sizes[component[end]] > 0)
        graph = graph + _edges(end[entering], start[entering], graph.data[entering], len(component))


def with_every_row_used(graph: csr_array) -> csr_array:
    """The graph with each row that is nobody's neighbour made its own. Nothing else would hold it."""
    unused = np.flatnonzero(np.bincount(graph.indices, minlength=graph.shape[0]) == 0)
    return graph + _edges(unused, unused, np.ones(len(unused)), graph.shape[0])


def widest_level(graph: csr_array) -> int:
    """The most rows in a level of a breadth-first search. A factor has about its square in entries."""
    return int(np.bincount(dijkstra(graph, False, 0, unweighted=True).astype(np.intp)).max())


def by_degree(graph: csr_array) -> Iterator[Neighborhoods]:
    degrees = np.diff(graph.indptr)
    for degree in np.unique(degrees):
        rows = np.flatnonzero(degrees == degree)
        entries = graph.indptr[rows, None] + np.arange(degree)
        shrink = graph.data[entries]
        yield Neighborhoods(rows, graph.indices[entries], None if shrink.min() == 1 else shrink)


def _edges(start: IntArray, end: IntArray, values: FloatArray, n_rows: int) -> csr_array:
    return coo_array((values, (start, end)), (n_rows, n_rows)).tocsr()
