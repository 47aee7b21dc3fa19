"""Prim's minimum spanning tree, which is the single-linkage tree.

The rows outside the tree lie first in ``rest``, each with its ``best`` distance to the tree and the row
inside that this leads to. A kernel goes on from ``start`` rows outside until ``stop`` are left.
"""

from functools import cache
from typing import Any

import numpy as np

from fewdims.neighbors.gap_kernels import with_gap
from fewdims.simd import inline, jit, lanes, load, splat, store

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
    rest, fresh, scratch = frontier[0], np.empty(start), np.empty(lanes(frontier[1]))
    for count in range(start, stop, -1):
        row = distances[rest[count]]
        for j in range(np.uint64(count)):
            fresh[j] = row[np.uint64(rest[j])]
        _take_nearest(frontier, fresh, count, scratch)


@cache
def grow_by_gaps(metric: int) -> Any:
    """The kernel takes the rows as `Targets.panels`, and keeps them in the order of ``rest``."""

    def grow(panels: np.ndarray, frontier: Frontier, start: int, stop: int) -> None:
        lane, depth, width = lanes(panels), panels.shape[1], panels.shape[2]
        fresh, scratch, newest = np.empty(start + width), np.empty(lane), np.empty(depth)
        for count in range(start, stop, -1):
            for t in range(depth):
                newest[t] = panels[count // width, t, count % width]
            for first in range(0, count, 2 * lane):
                low = high = splat(panels, 0)
                for t in range(np.uint64(depth)):
                    at = first * depth + np.int64(t) * 2 * lane
                    low = with_gap(metric, low, load(panels, at) - newest[t])
                    high = with_gap(metric, high, load(panels, at + lane) - newest[t])
                store(fresh, first, low)
                store(fresh, first + lane, high)
            taken, last = _take_nearest(frontier, fresh, count, scratch), count - 1
            a, b = panels[taken // width, :, taken % width], panels[last // width, :, last % width]
            for t in range(depth):
                a[t], b[t] = b[t], a[t]

    return jit(grow)
