"""Compiled loops of hierarchical clustering.

A chain steps from a cluster to its nearest until two are each other's nearest, joins those, and goes on
from what is left of it (Murtagh, 1983).
"""

import numpy as np

from fewdims.simd import jit, lanes, load, minimum, splat, store

WARD, AVERAGE, COMPLETE = range(3)
_RUN = 128


@jit
def least(values: np.ndarray, count: int, scratch: np.ndarray) -> int:
    """The first place of the least of ``values[:count]``."""
    lane, whole = lanes(values), count - count % _RUN
    best, start = np.inf, 0
    for first in range(0, whole, _RUN):
        a = b = splat(values, np.inf)
        for j in range(first, first + _RUN, 2 * lane):
            a, b = minimum(load(values, j), a), minimum(load(values, j + lane), b)
        store(scratch, 0, minimum(a, b))
        for j in range(lane):
            if scratch[j] < best:
                best, start = scratch[j], first
    for j in range(whole, count):
        if values[j] < best:
            best, start = values[j], j
    while values[start] > best:
        start += 1
    return start


@jit
def _extends(chain: np.ndarray, links: np.ndarray, depth: int, nearest: int, length: float) -> bool:
    """Add a link if it is shorter than the last. Rounding must not lead back into the chain."""
    if not length < links[depth - 1]:
        return False
    for place in range(depth):
        if chain[place] == nearest:
            return False
    chain[depth], links[depth] = nearest, length
    return True


@jit
def _joined(method: int, to_a: float, to_b: float, own: float, a: float, b: float, between: float) -> float:
    """Lance and Williams's distance from a cluster of size ``own`` to the union of two of sizes a and b."""
    if method == WARD:
        return ((own + a) * to_a + (own + b) * to_b - own * between) / (own + a + b)
    return (a * to_a + b * to_b) / (a + b) if method == AVERAGE else max(to_a, to_b)


@jit
def _catch_up(
    row: np.ndarray, own: float, method: int, log: tuple, start: int, stop: int, scratch: np.ndarray
) -> None:
    """Apply to one row the joins that it has not seen."""
    ends, parts, lengths = log
    # Reading a cold row in order first is several times quicker than missing the cache at random.
    if stop - start > len(row) // 64:
        least(row, len(row), scratch)
    for t in range(np.uint64(start), np.uint64(stop)):
        a, b = np.uint64(ends[t, 0]), np.uint64(ends[t, 1])
        row[a] = _joined(method, row[a], row[b], own, parts[t, 0], parts[t, 1], lengths[t])
        row[b] = np.inf


@jit
def chain_of_distances(
    held: np.ndarray, lines: np.ndarray, sizes: np.ndarray, method: int
) -> tuple[np.ndarray, np.ndarray]:
    """A join writes one row. Writing its column would miss the cache, so other rows catch up when read.

    The distances from cluster ``i`` are ``held[lines[i]]``.
    """
    n = len(held)
    ends, parts, lengths = log = np.empty((n - 1, 2), np.intp), np.empty((n - 1, 2)), np.empty(n - 1)
    chain, links, seen = np.zeros(n, np.intp), np.full(n, np.inf), np.zeros(n, np.intp)
    scratch, depth = np.empty(lanes(held)), 0
    for step in range(n - 1):
        if not depth:  # A union keeps the lower number, so cluster 0 is always there.
            chain[0], depth = 0, 1
        while True:
            tip = chain[depth - 1]
            row = held[lines[tip]]
            _catch_up(row, sizes[tip], method, log, seen[tip], step, scratch)
            seen[tip], row[tip] = step, np.inf
            nearest = least(row, n, scratch)
            if not _extends(chain, links, depth, nearest, row[nearest]):
                break
            depth += 1
        depth -= 2
        other, length = chain[depth], links[depth + 1]
        _catch_up(held[lines[other]], sizes[other], method, log, seen[other], step, scratch)
        a, b = min(tip, other), max(tip, other)
        row, gone, size_a, size_b = held[lines[a]], held[lines[b]], sizes[a], sizes[b]
        for j in range(np.uint64(n)):
            row[j] = _joined(method, row[j], gone[j], sizes[j], size_a, size_b, length)
        ends[step, 0], ends[step, 1], parts[step, 0], parts[step, 1] = a, b, size_a, size_b
        lengths[step], sizes[a], seen[a] = length, size_a + size_b, step + 1
    return ends, lengths


@jit
def _costs_from(columns: np.ndarray, sizes: np.ndarray, tip: int, count: int, costs: np.ndarray) -> None:
    for j in range(np.uint64(count)):
        costs[j] = 0
    for column in columns:
        value = column[tip]
        for j in range(np.uint64(count)):
            costs[j] += (column[j] - value) ** 2
    own = sizes[tip]
    for j in range(np.uint64(count)):
        costs[j] *= own * sizes[j] / (own + sizes[j])
    costs[tip] = np.inf


@jit
def chain_of_centroids(columns: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ward's joins and their costs. The last cluster moves into each place that a join frees."""
    n = len(sizes)
    ends, lengths, member = np.empty((n - 1, 2), np.intp), np.empty(n - 1), np.arange(n)
    chain, links, costs = np.zeros(n, np.intp), np.full(n, np.inf), np.empty(n)
    scratch, depth = np.empty(lanes(costs)), 0
    for step in range(n - 1):
        last = n - step - 1
        if not depth:
            chain[0], depth = 0, 1
        while True:
            tip = chain[depth - 1]
            _costs_from(columns, sizes, tip, last + 1, costs)
            nearest = least(costs, last + 1, scratch)
            if not _extends(chain, links, depth, nearest, costs[nearest]):
                break
            depth += 1
        depth -= 2
        a, b = min(tip, chain[depth]), max(tip, chain[depth])
        ends[step, 0], ends[step, 1], lengths[step] = member[a], member[b], links[depth + 1]
        sizes[a] += sizes[b]
        for column in columns:
            column[a] += (column[b] - column[a]) * (sizes[b] / sizes[a])
            column[b] = column[last]
        sizes[b], member[b] = sizes[last], member[last]
        for place in range(depth):
            chain[place] = b if chain[place] == last else chain[place]
    return ends, lengths


@jit
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@jit
def number_clusters(ends: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """SciPy's linkage matrix from edges between rows, lowest first."""
    n = len(ends) + 1
    tree, parent, sizes = np.empty((n - 1, 4)), np.arange(2 * n - 1), np.ones(2 * n - 1)
    for step in range(n - 1):
        a, b = _root(parent, ends[step, 0]), _root(parent, ends[step, 1])
        parent[a] = parent[b] = n + step
        sizes[n + step] = sizes[a] + sizes[b]
        tree[step, 0], tree[step, 1] = min(a, b), max(a, b)
        tree[step, 2], tree[step, 3] = heights[step], sizes[n + step]
    return tree
