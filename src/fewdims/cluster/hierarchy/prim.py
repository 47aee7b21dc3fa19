"""Prim's minimum spanning tree, which is single linkage, for distances that are read a row at a time."""

from collections.abc import Callable

import numpy as np

from fewdims.matrix import progress
from fewdims.neighbors import Edges


def spanning_tree(distances_from: Callable[[int], np.ndarray], n_rows: int) -> Edges:
    """``distances_from(i)`` gives the float64 distances from row i, which are then overwritten."""
    ends, lengths = np.empty((n_rows - 1, 2), np.intp), np.empty(n_rows - 1)
    # For each row outside the tree: its distance to the tree, and the row inside that this leads to.
    best, inside = np.full(n_rows, np.inf), np.zeros(n_rows, np.intp)
    hidden, newest = np.zeros(n_rows), 0
    for step in range(n_rows - 1):
        hidden[newest] = best[newest] = np.inf
        fresh = distances_from(newest)
        fresh += hidden
        closer = (fresh < best).nonzero()[0]
        best[closer], inside[closer] = fresh[closer], newest
        newest = int(best.argmin())
        ends[step], lengths[step] = (inside[newest], newest), best[newest]
        progress.report("merges", step + 1, n_rows - 1)
    return Edges(ends, lengths)
