"""Manhattan and Chebyshev distances between dense rows, which no matrix product gives."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from fewdims.kernels.buffers import spans
from fewdims.kernels.switch import Job
from fewdims.matrix import pool, progress

from .exact import Found, concatenate, least_in_rows
from .prim import spanning_tree
from .spanning import Edges

METRICS = ("manhattan", "chebyshev")
ALIASES = {"l1": "manhattan", "cityblock": "manhattan"}
# What the portable backend spends on each pair of points, and on each of its columns.
_PAIR_SECONDS, _TERM_SECONDS = 2e-9, 2e-10
_TASK_PAIRS, _FEWEST_ROWS = 2**19, 32


class Points(Protocol):
    """Float64 points under one of the metrics."""

    def distances(self, rows: np.ndarray, stop: int) -> np.ndarray:
        """From some rows to the points before ``stop``."""

    def spanning_tree(self) -> Edges:
        """Prim's, from point 0, in linear memory. Ties go to the lower index."""


_Backend: TypeAlias = Callable[[np.ndarray, str], Points]


def points_of(rows: np.ndarray, metric: str, n_queries: int | None = None) -> Points:
    """These rows, ready to be measured from so many others, or from each other."""
    seconds = len(rows) * (n_queries or len(rows)) * (_PAIR_SECONDS + rows.shape[1] * _TERM_SECONDS)
    return MINKOWSKI.choose("float64", seconds)(rows, metric)


def search(rows: np.ndarray, targets: np.ndarray, metric: str, k: int) -> Found:
    """The ``k`` nearest targets of each row, and their distances, which are not squared."""
    points = points_of(targets.astype(np.float64, copy=False), metric, len(rows))

    def nearest(part: slice) -> Found:
        progress.report("neighbours", part.stop, len(rows))
        return least_in_rows(points.distances(rows[part].astype(np.float64), len(targets)), k)

    return concatenate(
        pool.each(nearest, spans(len(rows), len(targets), max(_TASK_PAIRS, _FEWEST_ROWS * len(targets))))
    )


class _PortablePoints:
    def __init__(self, points: np.ndarray, metric: str) -> None:
        self.points, self.metric = points, "cityblock" if metric == "manhattan" else metric

    def distances(self, rows: np.ndarray, stop: int) -> np.ndarray:
        return cdist(rows, self.points[:stop], self.metric)

    def spanning_tree(self) -> Edges:
        n_points = len(self.points)
        return spanning_tree(lambda i: self.distances(self.points[i : i + 1], n_points)[0], n_points)


def _compiled() -> _Backend:
    from .minkowski_kernels import CompiledPoints

    return CompiledPoints


def _example(backend: _Backend, variant: str) -> list[np.ndarray]:
    rows = np.random.default_rng(0).integers(5, size=(45, 7)).astype(np.float64)
    results: list[np.ndarray] = []
    for metric in METRICS:
        points = backend(rows, metric)
        tree = points.spanning_tree()
        results += [points.distances(rows[:10], 37), tree.ends, tree.lengths]
    return results


MINKOWSKI: Job[_Backend] = Job("minkowski", _PortablePoints, _compiled, _example)
