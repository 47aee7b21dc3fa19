"""Manhattan and Chebyshev distances between dense rows, which no matrix product gives."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from fewdims.kernels.switch import Job

METRICS = ("manhattan", "chebyshev")
_TERM_SECONDS = 2e-10

# ``distances(rows, stop)``: from some float64 rows to the points before ``stop``.
Distances: TypeAlias = Callable[[np.ndarray, int], np.ndarray]
_Backend: TypeAlias = Callable[[np.ndarray, str], Distances]


def distances_to(points: np.ndarray, metric: str) -> Distances:
    """A function for the distances to these points, which is to be asked for about all pairs of them."""
    return MINKOWSKI.choose("float64", len(points) * points.size * _TERM_SECONDS)(points, metric)


def _by_scipy(points: np.ndarray, metric: str, rows: np.ndarray, stop: int) -> np.ndarray:
    return cdist(rows, points[:stop], "cityblock" if metric == "manhattan" else metric)


def _portable(points: np.ndarray, metric: str) -> Distances:
    return partial(_by_scipy, points, metric)


def _compiled() -> _Backend:
    from .minkowski_kernels import CompiledDistances

    return CompiledDistances


def _example(backend: _Backend, variant: str) -> list[np.ndarray]:
    points = np.random.default_rng(0).normal(size=(45, 7))
    return [backend(points, metric)(points[:10], 37) for metric in METRICS]


MINKOWSKI: Job[_Backend] = Job("minkowski", _portable, _compiled, _example)
