"""Prim's minimum spanning tree, which is single linkage, for distances that are read a row at a time."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fewdims.kernels.switch import Job
from fewdims.matrix import progress

from .spanning import Edges

# What the portable loop spends on each step, and on each row in a step.
_STEP_SECONDS, _CELL_SECONDS = 5e-6, 3e-9

_Backend: TypeAlias = Callable[[np.ndarray, np.ndarray], Edges]


def spanning_tree_of_matrix(distances: np.ndarray, order: np.ndarray) -> Edges:
    """From a symmetric matrix, which is only read. It starts at ``order[0]``, and ties go by that order."""
    seconds = len(order) * (_STEP_SECONDS + len(order) * _CELL_SECONDS)
    if distances.dtype.name in PRIM.variants and distances.dtype.isnative and distances.flags.c_contiguous:
        return PRIM.choose(distances.dtype.name, seconds)(distances, order)
    return _portable(distances, order)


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


def _portable(distances: np.ndarray, order: np.ndarray) -> Edges:
    edges = spanning_tree(
        lambda i: np.maximum(distances[order[i]].take(order), 0, dtype=np.float64), len(order)
    )
    return Edges(order[edges.ends], edges.lengths)


def _compiled() -> _Backend:
    from .prim_kernels import spanning_tree

    return spanning_tree


def _example(backend: _Backend, variant: str) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    points = rng.integers(5, size=(70, 3))
    edges = backend(np.abs(points[:, None] - points).sum(axis=2).astype(variant), rng.permutation(70))
    return [edges.ends, edges.lengths]


PRIM: Job[_Backend] = Job("prim", _portable, _compiled, _example, ("float64", "float32"))
