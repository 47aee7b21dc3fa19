"""Prim's minimum spanning tree, which is the single-linkage tree.

The rows outside the tree lie first in ``rest``, each with its ``best`` distance to the tree and the row
inside that this leads to. A kernel goes on from ``start`` rows outside until ``stop`` are left.
"""

from functools import cache
from typing import Any

import numpy as np

from fewdims.kernels.simd import inline, jit, lanes
from fewdims.neighbors.gap_kernels import from_member, member_of

from .kernels import least

Frontier = tuple[np.ndarray, np.ndarray, np.ndarray]  # rest, best and the rows inside


@inline
def _take_nearest(frontier: Frontier, fresh: np.ndarray, count: int, scratch: np.ndarray) -> int:
    """``fresh`` are distances from the newest row, at ``count``. The next is swapped to just before it."""
    rest, best, inside = frontier
    newest = rest[count]
    for j in range(np.uint64(count)):
        inside[j] = newest if fresh[j] < best[j] else inside[j]
        best[j] = fresh[j] if fresh[j] < best[j] else best[j]
    at, last = least(best, count, scratch), count - 1
    rest[at], rest[last] = rest[last], rest[at]
    best[at], best[last] = best[last], best[at]
    inside[at], inside[last] = inside[last], inside[at]
    return at


@jit
def grow_by_distances(distances: np.ndarray, frontier: Frontier, start: int, stop: int) -> None:
    rest, scratch = frontier[0], np.empty(lanes(frontier[1]))
    line, fresh = np.empty(len(rest)), np.empty(start)
    for count in range(start, stop, -1):
        row = distances[rest[count]]
        for j in range(np.uint64(len(row))):  # A cold row is several times quicker to read in order.
            line[j] = row[j]
        for j in range(np.uint64(count)):
            fresh[j] = line[np.uint64(rest[j])]
        _take_nearest(frontier, fresh, count, scratch)


@cache
def grow_by_gaps(metric: int) -> Any:
    """The kernel takes the rows as `Targets.panels`, and keeps them in the order of ``rest``."""

    def grow(panels: np.ndarray, frontier: Frontier, start: int, stop: int) -> None:
        fresh, scratch = np.empty(start + panels.shape[2]), np.empty(lanes(panels))
        for count in range(start, stop, -1):
            from_member(metric, panels, count, count, fresh)
            at = _take_nearest(frontier, fresh, count, scratch)
            a, b = member_of(panels, at), member_of(panels, count - 1)
            for t in range(len(a)):
                a[t], b[t] = b[t], a[t]

    return jit(grow)
