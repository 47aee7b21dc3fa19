"""The nearest-neighbour chain, compiled.

A merge writes only the union's row. Writing its column would miss the cache at every cell, so each other row
replays the merges that it has missed when it is next read.
"""

from typing import NamedTuple

import numpy as np

from fewdims.kernels.compiler import exact_inline
from fewdims.kernels.simd import bits_at_most, inline, jit, lanes, load, lowest, minimum, splat

from .lance_williams import AVERAGE, COMPLETE, WARD, lance_williams, merge_weights

_RUN = 64

_lance_williams, _merge_weights = exact_inline(lance_williams), exact_inline(merge_weights)


class _History(NamedTuple):
    """The two clusters of each merge, their weights, and their distance."""

    ends: np.ndarray
    weights: np.ndarray
    lengths: np.ndarray


@inline
def argmin(values: np.ndarray) -> int:
    lane, n_in_runs = lanes(values), len(values) - len(values) % _RUN
    best, start = np.inf, 0
    for first in range(0, n_in_runs, _RUN):
        a = b = c = d = splat(values, np.inf)
        for j in range(first, first + _RUN, 4 * lane):
            a, b = minimum(load(values, j), a), minimum(load(values, j + lane), b)
            c, d = minimum(load(values, j + 2 * lane), c), minimum(load(values, j + 3 * lane), d)
        least = minimum(minimum(a, b), minimum(c, d))
        if bits_at_most(least, best) and lowest(least) < best:
            best, start = lowest(least), first
    for j in range(n_in_runs, len(values)):
        if values[j] < best:
            best, start = values[j], j
    while values[start] > best:
        start += 1
    return start


@inline
def _replay(method: int, row: np.ndarray, size: float, history: _History, start: int, stop: int) -> None:
    # Reading a cold row in order first is several times quicker than missing the cache at random.
    if stop - start > len(row) // 64:
        argmin(row)
    for t in range(np.uint64(start), np.uint64(stop)):
        a, b = history.ends[t, 0], history.ends[t, 1]
        weight_a, weight_b = history.weights[t, 0], history.weights[t, 1]
        row[a] = _lance_williams(method, row[a], row[b], size, weight_a, weight_b, history.lengths[t])
        row[b] = np.inf


@inline
def _merge_rows(
    method: np.int64,
    row: np.ndarray,
    other: np.ndarray,
    sizes: np.ndarray,
    weights: tuple[float, float],
    length: float,
) -> None:
    weight_a, weight_b = weights
    for j in range(np.uint64(len(row))):
        row[j] = _lance_williams(method, row[j], other[j], sizes[j], weight_a, weight_b, length)


@inline
def _contains(chain: np.ndarray, depth: int, cluster: int) -> bool:
    found = False
    for place in range(depth):
        found |= chain[place] == cluster
    return found


@jit
def chain(
    method: int, distances: np.ndarray, lines: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n = len(distances)
    history = _History(np.empty((n - 1, 2), np.uint32), np.empty((n - 1, 2)), np.empty(n - 1))
    stack, links, n_replayed = np.zeros(n, np.int64), np.full(n, np.inf), np.zeros(n, np.int64)
    depth = 0
    for step in range(n - 1):
        if not depth:
            stack[0], depth = 0, 1
        while True:
            tip = stack[depth - 1]
            row = distances[lines[tip]]
            _replay(method, row, sizes[tip], history, n_replayed[tip], step)
            n_replayed[tip], row[tip] = step, np.inf
            nearest = argmin(row)
            if not row[nearest] < links[depth - 1] or _contains(stack, depth, nearest):
                break
            stack[depth], links[depth] = nearest, row[nearest]
            depth += 1
        depth -= 2
        other, length = stack[depth], links[depth + 1]
        _replay(method, distances[lines[other]], sizes[other], history, n_replayed[other], step)
        a, b = min(tip, other), max(tip, other)
        kept, gone = distances[lines[a]], distances[lines[b]]
        weights = _merge_weights(method, sizes[a], sizes[b])
        # With a constant method, the loop has no branch and is vectorised.
        if method == WARD:
            _merge_rows(np.int64(WARD), kept, gone, sizes, weights, length)
        elif method == COMPLETE:
            _merge_rows(np.int64(COMPLETE), kept, gone, sizes, weights, length)
        else:
            _merge_rows(np.int64(AVERAGE), kept, gone, sizes, weights, length)
        history.ends[step, 0], history.ends[step, 1], history.lengths[step] = a, b, length
        history.weights[step, 0], history.weights[step, 1] = weights
        sizes[a] += sizes[b]
        n_replayed[a] = step + 1
    return history.ends, history.lengths
