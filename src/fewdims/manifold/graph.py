"""Who is whose neighbour: the nearest rows, and the further links that keep the embedding from collapsing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array, issparse
from scipy.sparse.csgraph import connected_components, dijkstra

from fewdims.matrix import Block, pool
from fewdims.neighbors import Targets, search
from fewdims.neighbors.spanning import shortest_joins

# A k-d tree beats a product of all pairs in this few columns, once this many rows ask.
_NARROW, _REPAYS_A_TREE = 6, 16
_MOST_HELD = 4_000
# Rows this much nearer than their last neighbour are copies, if at least this share of the rows have one.
COPY_DISTANCE, _COPY_SHARE = 1e-3, 0.25


@dataclass(frozen=True)
class Neighbourhoods:
    """Some rows that have equally many neighbours. ``shrink`` multiplies the step to each, if it is given."""

    rows: np.ndarray
    neighbours: np.ndarray
    shrink: np.ndarray | None = None


def nearest_rows(new: Block, rows: Block, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the ``k`` nearest rows to each new one, and their distances."""
    if issparse(rows) or rows.shape[1] > _NARROW or new.shape[0] < _REPAYS_A_TREE:
        numbers, squares = search(new, Targets(rows), k)
        return numbers, np.sqrt(squares)
    from scipy.spatial import KDTree

    with pool.serial_blas() as threads:
        tree = KDTree(rows, balanced_tree=False)
        distances, numbers = tree.query(new, list(range(1, k + 1)), workers=threads if len(new) > 999 else 1)
    return numbers, distances


def own_neighbours(rows: Block, k: int) -> tuple[np.ndarray, np.ndarray]:
    """`nearest_rows` among distinct rows, each without itself."""
    numbers, distances = nearest_rows(rows, rows, k + 1)
    others = numbers != np.arange(len(numbers))[:, None]
    others[others.all(axis=1), -1] = False  # A distance can underflow to 0.
    return numbers[others].reshape(-1, k), distances[others].reshape(-1, k)


def near_copies(numbers: np.ndarray, distances: np.ndarray) -> np.ndarray | None:
    """A group for each row, if many rows are all but repeats, which would use up each other's neighbours."""
    close = distances < COPY_DISTANCE * distances[:, -1:]
    if close[:, 0].mean() < _COPY_SHARE:
        return None
    links = _links(np.nonzero(close)[0], numbers[close], np.ones(close.sum()), len(numbers))
    return connected_components(links, directed=False)[1]


def linked(rows: Block, numbers: np.ndarray, distances: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """The graph of neighbours with its islands joined, and the island of each row.

    An entry is the share of the step to that neighbour that counts: 1, or less on a bridge. At full length a
    bridge would get almost no weight, and each island would still shrink to a point.
    """
    n_rows, k = numbers.shape
    graph = csr_array((np.ones(numbers.size), numbers.ravel(), k * np.arange(n_rows + 1)), (n_rows, n_rows))
    n_islands, island = connected_components(graph, directed=False)
    if n_islands == 1:
        return graph, island
    bridges = shortest_joins(Targets(rows), island)
    start, end = np.concatenate([bridges.ends, bridges.ends[:, ::-1]]).T
    shrink = np.minimum(distances[start, -1] / np.sqrt(np.tile(bridges.lengths, 2)), 1)
    return graph + _links(start, end, np.maximum(shrink, np.finfo(float).tiny), n_rows), island


def are_copies(graph: csr_array, island: np.ndarray) -> bool:
    """Whether the islands are many specks: each one row, copied more often than it has neighbours."""
    specks = np.count_nonzero(graph.data < COPY_DISTANCE)  # A bridge has two entries.
    return bool(specks > island.max() > np.sqrt(len(island)))


def opened(graph: csr_array) -> tuple[csr_array, np.ndarray]:
    """The graph with only one set of rows that looks at no row outside it, and which rows those are.

    Each further such set could move freely at no cost, so its rows also take those that look at them.
    """
    while True:
        count, part = connected_components(graph, connection="strong")
        start, end = np.arange(len(part)).repeat(np.diff(graph.indptr)), graph.indices
        crossing = part[start] != part[end]
        sizes = np.bincount(part, minlength=count)
        sizes[part[start[crossing]]] = 0
        main = np.argmax(sizes)
        sizes[main] = 0
        if not sizes.any():
            return graph, part == main
        entering = crossing & (sizes[part[end]] > 0)
        graph = graph + _links(end[entering], start[entering], graph.data[entering], len(part))


def breadth(graph: csr_array) -> int:
    """The most rows that lie equally many links from the first. A factor has about its square in entries."""
    return int(np.bincount(dijkstra(graph, False, 0, unweighted=True).astype(np.intp)).max())


def by_count(graph: csr_array) -> Iterator[Neighbourhoods]:
    counts = np.diff(graph.indptr)
    for count in np.unique(counts):
        rows = np.flatnonzero(counts == count)
        places = graph.indptr[rows, None] + np.arange(count)
        shrink = graph.data[places]
        yield Neighbourhoods(rows, graph.indices[places], None if shrink.min() == 1 else shrink)


def _links(start: np.ndarray, end: np.ndarray, values: np.ndarray, n_rows: int) -> csr_array:
    return coo_array((values, (start, end)), (n_rows, n_rows)).tocsr()
