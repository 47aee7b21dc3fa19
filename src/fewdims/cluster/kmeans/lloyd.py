"""Lloyd's algorithm: give each row to its nearest centre, move each centre to its rows' mean, and repeat."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fewdims.matrix import Matrix, blocks, progress
from fewdims.matrix.devices import to_host
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS
from fewdims.typing import Block

from .assignment import backend_for
from .assignment.protocol import Assigner, Residuals
from .iteration import Iteration, row_norms
from .points import Points

_Candidates: TypeAlias = list[tuple[float, np.ndarray]]  # rows, each with its squared distance

_EPS = float(np.finfo(np.float64).eps)
_TYPICAL_ITERATIONS = 30


@dataclass(frozen=True)
class Stopping:
    """Stop when at most ``n_moving`` rows move, or the centres' squared shifts sum to ``tol`` variances."""

    max_iter: int
    tol: float
    n_moving: int = 0


@dataclass(frozen=True)
class Clustering:
    """Centres, with the nearest one of each row and the squared distance to it."""

    centres: np.ndarray
    labels: np.ndarray
    squares: np.ndarray
    sizes: np.ndarray  # the weight in each cluster
    counts: np.ndarray  # the rows with weight in each cluster
    inertias: np.ndarray  # Σ w·squares in each cluster
    n_iter: int
    n_moving: int  # the rows that the last iteration moved; 0 if it converged

    @property
    def inertia(self) -> float:
        return float(self.inertias.sum())


def start(points: Points, centres: np.ndarray, stopping: Stopping) -> Iteration:
    """Assign the rows to their first centres."""
    backend = backend_for(
        points.matrix, len(centres), centres.dtype, min(stopping.max_iter, _TYPICAL_ITERATIONS)
    )
    return Iteration(points.matrix, points.weights, backend, centres)


def lloyd(points: Points, iteration: Iteration, stopping: Stopping) -> Clustering:
    """Iterate until convergence."""
    n_moved, n_iter = points.matrix.shape[0], 0
    while n_moved > stopping.n_moving and n_iter < stopping.max_iter:
        n_iter += 1
        progress.report("k-means iterations", n_iter)
        centres = _next_centres(points, iteration)
        relocated = not iteration.counts.all() and _relocate_empty(points, iteration, centres)
        n_moved = iteration.assign(centres)
        if relocated:
            continue
        if stopping.tol and iteration.shifts @ iteration.shifts <= stopping.tol * points.variance:
            n_moved = 0
        elif not n_moved and n_iter < stopping.max_iter:
            n_iter += 1  # As in scikit-learn, the iteration that finds no move counts.
    squares, inertias = _residuals(iteration, iteration.centres)
    sizes, counts = iteration.sizes.copy(), iteration.counts.copy()
    return Clustering(iteration.centres, iteration.labels, squares, sizes, counts, inertias, n_iter, n_moved)


def _next_centres(points: Points, iteration: Iteration) -> np.ndarray:
    """The mean of each cluster, or its direction."""
    means = iteration.means()
    if points.space.cosine:
        norms = row_norms(means)
        means /= np.where(norms > 0, norms, 1)[:, None]
        means[norms == 0] = iteration.centres[norms == 0]
    return means.astype(iteration.centres.dtype, copy=False)


@np.errstate(over="ignore", invalid="ignore")
def _residuals(iteration: Iteration, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's squared distance to its own centre, and their weighted sum in each cluster."""
    residuals, state = iteration.backend.residuals(centres), (iteration.weights, iteration.labels)
    return iteration.matrix.sweep(_measure, residuals, len(centres), state=state, cells=LARGE_BLOCK_CELLS)


def _measure(
    block: Block, state: tuple[np.ndarray | None, np.ndarray], residuals: Residuals, n_clusters: int
) -> tuple[np.ndarray, np.ndarray]:
    weights, labels = state
    squares = residuals(block, labels)
    return squares, np.bincount(to_host(labels), weighted(squares, weights), n_clusters)


@np.errstate(over="ignore", invalid="ignore")
def nearest_labels(matrix: Matrix, centres: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's nearest centre, and a number that is not finite if a row is not."""
    return matrix.sweep(_label, backend_for(matrix, len(centres), centres.dtype).assigner(centres))


def _label(block: Block, _: None, assigner: Assigner) -> tuple[np.ndarray, float]:
    labels, _bounds, checksum = assigner(block, None, None)
    return labels, checksum


@np.errstate(over="ignore", invalid="ignore")
def nearest_centres(
    matrix: Matrix, centres: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each row's nearest centre and squared distance, and their weighted sum: not finite if a row is not."""
    backend = backend_for(matrix, len(centres), centres.dtype, 2)
    steps = backend.assigner(centres), backend.residuals(centres)
    per_row, inertia = matrix.sweep(_label_and_measure, *steps, state=weights)
    return *per_row, inertia


def _label_and_measure(
    block: Block, weights: np.ndarray | None, assigner: Assigner, residuals: Residuals
) -> tuple[tuple[np.ndarray, np.ndarray], float]:
    labels = assigner(block, None, None).labels
    squares = residuals(block, labels)
    return (labels, squares), float(weighted(squares, weights).sum())


def weighted(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Their product. A row without weight gives 0 even if its value has overflowed."""
    return values if weights is None else np.where(weights > 0, values, 0) * weights


def _relocate_empty(points: Points, iteration: Iteration, centres: np.ndarray) -> bool:
    """Put the centres of empty clusters on the rows that lie farthest from their own, if any lie apart."""
    empty = np.flatnonzero(iteration.counts == 0)
    # The mean of equal rows misses them by this much.
    summed = centres if iteration.reference is None else centres - iteration.reference
    noise = (_EPS * (iteration.counts * row_norms(summed) + row_norms(centres))) ** 2

    def merge(first: _Candidates, second: _Candidates) -> _Candidates:
        return sorted(first + second, key=lambda candidate: -candidate[0])[: len(empty)]

    state = points.weights, iteration.labels, _residuals(iteration, centres)[0]
    _, candidates = points.matrix.sweep(_farthest, len(empty), noise, state=state, merge=merge)
    for cluster, (_, row) in zip(empty, candidates, strict=False):
        centres[cluster] = row
    return bool(candidates)


def _farthest(
    block: Block, state: tuple[np.ndarray | None, np.ndarray, np.ndarray], count: int, noise: np.ndarray
) -> tuple[None, _Candidates]:
    weights, labels, squares = state
    is_apart = squares > noise[to_host(labels)]
    eligible = np.flatnonzero(is_apart if weights is None else is_apart & (weights > 0))
    farthest = eligible[np.argsort(-squares[eligible], stable=True)[:count]]
    return None, list(zip(squares[farthest], blocks.to_dense(blocks.take(block, farthest)), strict=True))
