"""Manhattan and Chebyshev distances between dense rows, which no matrix product gives."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from fewdims.kernels.switch import Job
from fewdims.neighbors import Edges

from .prim import spanning_tree

METRICS = ("manhattan", "chebyshev")
# What the portable backend spends on each pair of points, and on each of its columns.
_PAIR_SECONDS, _TERM_SECONDS = 2e-9, 2e-10


class Points(Protocol):
    """Float64 points under one of the metrics."""

    def distances(self, rows: np.ndarray, stop: int) -> np.ndarray:
        """From some rows to the points before ``stop``."""

    def spanning_tree(self) -> Edges:
        """Prim's, from point 0, in linear memory. Ties go to the lower index."""


_Backend: TypeAlias = Callable[[np.ndarray, str], Points]


def points_of(rows: np.ndarray, metric: str) -> Points:
    """These rows, ready for work on all their pairs."""
    seconds = len(rows) ** 2 * (_PAIR_SECONDS + rows.shape[1] * _TERM_SECONDS)
    return MINKOWSKI.choose("float64", seconds)(rows, metric)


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
