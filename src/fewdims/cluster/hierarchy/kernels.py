"""Compiled loops of hierarchical clustering.

A chain steps from a cluster to its nearest until two are each other's nearest, joins those, and goes on
from what is left of it (Murtagh, 1983).
"""

from functools import cache
from typing import Any

import numpy as np

from fewdims.kernels.simd import bits_at_most, inline, jit, lanes, load, minimum, splat, store
from fewdims.neighbors.gap_kernels import SQUARES, from_member, member_of

WARD, AVERAGE, COMPLETE = range(3)
_RUN = 64


@inline
def least(values: np.ndarray, count: int, scratch: np.ndarray) -> int:
    """The first place of the least of ``values[:count]``."""
    lane, whole = lanes(values), count - count % _RUN
    best, start = np.inf, 0
    for first in range(0, whole, _RUN):
        a = b = c = d = splat(values, np.inf)
        for j in range(first, first + _RUN, 4 * lane):
            a, b = minimum(load(values, j), a), minimum(load(values, j + lane), b)
            c, d = minimum(load(values, j + 2 * lane), c), minimum(load(values, j + 3 * lane), d)
        lowest = minimum(minimum(a, b), minimum(c, d))
        if bits_at_most(lowest, best):
            store(scratch, 0, lowest)
            for j in range(lane):
                best, start = (scratch[j], first) if scratch[j] < best else (best, start)
    for j in range(whole, count):
        best, start = (values[np.uint64(j)], j) if values[np.uint64(j)] < best else (best, start)
    while values[start] > best:
        start += 1
    return start


@inline
def _extends(chain: np.ndarray, links: np.ndarray, depth: int, nearest: int, length: float) -> bool:
    """Add a link if it is shorter than the last. Rounding must not lead back into the chain."""
    if not length < links[depth - 1]:
        return False
    for place in range(depth):
        if chain[place] == nearest:
            return False
    chain[depth], links[depth] = nearest, length
    return True


@inline
def _joined(method: int, to_a: float, to_b: float, own: float, a: float, b: float, between: float) -> float:
    """Lance and Williams's distance from a cluster of size ``own`` to the union of two of sizes a and b.

    For the average, those are shares of the union.
    """
    if method == WARD:
        return ((own + a) * to_a + (own + b) * to_b - own * between) / (own + a + b)
    return a * to_a + b * to_b if method == AVERAGE else max(to_a, to_b)


@inline
def _catch_up(
    row: np.ndarray, own: float, method: int, log: tuple, start: int, stop: int, scratch: np.ndarray
) -> None:
    """Apply to one row the joins that it has not seen."""
    # Reading a cold row in order first is several times quicker than missing the cache at random.
    if stop - start > len(row) // 64:
        least(row, len(row), scratch)
    ends, parts, lengths = log
    for t in range(np.uint64(start), np.uint64(stop)):
        a, b = ends[t, 0], ends[t, 1]
        row[a] = _joined(method, row[a], row[b], own, parts[t, 0], parts[t, 1], lengths[t])
        row[b] = np.inf


@cache
def chain_of_distances(method: int) -> Any:
    """A join writes one row. Writing its column would miss the cache, so other rows catch up when read.

    The distances from cluster ``i`` are ``held[lines[i]]``.
    """

    def joins(held: np.ndarray, lines: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n = len(held)
        ends, parts, lengths = log = np.empty((n - 1, 2), np.uint32), np.empty((n - 1, 2)), np.empty(n - 1)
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
            union = size_a + size_b
            if method == AVERAGE:
                size_a, size_b = size_a / union, size_b / union
            for j in range(np.uint64(n)):
                row[j] = _joined(method, row[j], gone[j], sizes[j], size_a, size_b, length)
            ends[step, 0], ends[step, 1], parts[step, 0], parts[step, 1] = a, b, size_a, size_b
            lengths[step], sizes[a], seen[a] = length, union, step + 1
        return ends, lengths

    return jit(joins)


@inline
def _costs_from(panels: np.ndarray, shares: np.ndarray, tip: int, count: int, costs: np.ndarray) -> None:
    """``shares`` are 1 over the sizes."""
    from_member(SQUARES, panels, tip, count, costs)
    own = shares[tip]
    for j in range(np.uint64(count)):
        costs[j] /= own + shares[j]
    costs[tip] = np.inf


@jit
def chain_of_centroids(panels: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ward's joins and their costs. The last cluster moves into each place that a join frees."""
    n = len(sizes)
    ends, lengths, member = np.empty((n - 1, 2), np.intp), np.empty(n - 1), np.arange(n)
    chain, links, costs = np.zeros(n, np.intp), np.full(n, np.inf), np.empty(n + panels.shape[2])
    scratch, depth, shares = np.empty(lanes(costs)), 0, np.empty(n)
    for j in range(n):
        shares[j] = 1 / sizes[j]
    for step in range(n - 1):
        last = n - step - 1
        if not depth:
            chain[0], depth = 0, 1
        while True:
            tip = chain[depth - 1]
            _costs_from(panels, shares, tip, last + 1, costs)
            nearest = least(costs, last + 1, scratch)
            if not _extends(chain, links, depth, nearest, costs[nearest]):
                break
            depth += 1
        depth -= 2
        a, b = min(tip, chain[depth]), max(tip, chain[depth])
        ends[step, 0], ends[step, 1], lengths[step] = member[a], member[b], links[depth + 1]
        sizes[a] += sizes[b]
        kept, freed, moved = member_of(panels, a), member_of(panels, b), member_of(panels, last)
        for t in range(len(kept)):
            kept[t] += (freed[t] - kept[t]) * (sizes[b] / sizes[a])
            freed[t] = moved[t]
        shares[a] = 1 / sizes[a]
        sizes[b], shares[b], member[b] = sizes[last], shares[last], member[last]
        for place in range(depth):
            chain[place] = b if chain[place] == last else chain[place]
    return ends, lengths


@inline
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
