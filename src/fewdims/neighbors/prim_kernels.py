"""Prim's minimum spanning tree of a matrix of distances, compiled."""

import numpy as np

from fewdims.kernels.buffers import read_only
from fewdims.kernels.compiler import jit

from .spanning import Edges

_LARGEST = 2**63 - 1


def spanning_tree(distances: np.ndarray, order: np.ndarray) -> Edges:
    ends, lengths = np.empty((len(order) - 1, 2), np.intp), np.empty(len(order) - 1)
    # The least key among tied rows is that of the first in order, and holds its index.
    keys = (np.argsort(order).astype(np.int64) << 32) + np.arange(len(order))
    _grow(read_only(np.require(distances, requirements="A")), keys, int(order[0]), ends, lengths)
    return Edges(ends, lengths)


@jit
def _grow(distances: np.ndarray, keys: np.ndarray, first: int, ends: np.ndarray, lengths: np.ndarray) -> None:
    n_rows, newest = np.uint64(len(keys)), first
    best, inside, hidden = np.full(len(keys), np.inf), np.zeros(len(keys), np.int64), np.zeros(len(keys))
    bits = best.view(np.int64)  # They order as the distances do, and their minimum is vectorised.
    for step in range(len(lengths)):
        row, hidden[newest], best[newest] = distances[newest], np.inf, np.inf
        for j in range(n_rows):
            fresh = (row[j] if row[j] > 0 else 0.0) + hidden[j]
            inside[j] = newest if fresh < best[j] else inside[j]
            best[j] = fresh if fresh < best[j] else best[j]
        least = key = _LARGEST
        for j in range(n_rows):
            least = min(least, bits[j])
        for j in range(n_rows):
            key = min(key, keys[j] if bits[j] == least else _LARGEST)
        newest = key & 0xFFFFFFFF
        ends[step, 0], ends[step, 1], lengths[step] = inside[newest], newest, best[newest]
