"""Lloyd's algorithm: give each row to its nearest centre, move each centre to its rows' mean, and repeat."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fewdims.matrix import Matrix, blocks, host_rows, progress
from fewdims.matrix.devices import to_host
from fewdims.typing import Block

from .assignment import backend_for
from .assignment.csr import CsrBackend, has_offset
from .assignment.protocol import Assigner, Residuals
from .iteration import Iteration, measure, row_norms, weighted
from .points import Points
from .sparse_iteration import SparseIteration

AnyIteration: TypeAlias = Iteration | SparseIteration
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

    def count_revealing(self, resolution: float) -> int:
        """How many centres are a training row, since their clusters hold no other, to within rounding."""
        noise = _EPS * np.sqrt(self.counts) * row_norms(self.centres) + resolution
        return int(np.count_nonzero((self.counts == 1) | (self.inertias <= self.sizes * noise**2)))


def start(points: Points, centres: np.ndarray, stopping: Stopping) -> AnyIteration:
    """Assign the rows to their first centres."""
    matrix, n_passes = points.matrix, min(stopping.max_iter, _TYPICAL_ITERATIONS)
    backend, rows = backend_for(matrix, len(centres), centres.dtype, n_passes), host_rows(matrix)
    if isinstance(backend, CsrBackend) and rows is not None and not has_offset(rows):
        return SparseIteration(rows, points.weights, backend, centres)
    return Iteration(matrix, points.weights, backend, centres)


def lloyd(points: Points, iteration: AnyIteration, stopping: Stopping) -> Clustering:
    """Iterate until convergence."""
    n_moved, n_iter = points.matrix.shape[0], 0
    while n_moved > stopping.n_moving and n_iter < stopping.max_iter:
        n_iter += 1
        progress.report("k-means iterations", n_iter)
        n_moved, relocated = _step(points, iteration)
        if relocated:
            continue
        if stopping.tol and iteration.shifts @ iteration.shifts <= stopping.tol * points.variance:
            n_moved = 0
        elif not n_moved and n_iter < stopping.max_iter:
            n_iter += 1  # As in scikit-learn, the iteration that finds no move counts.
    if isinstance(iteration, SparseIteration) and (not n_moved or n_iter == stopping.max_iter):
        iteration.finish()
    squares, inertias = iteration.residuals()
    sizes, counts = iteration.sizes.copy(), iteration.counts.copy()
    return Clustering(iteration.centres, iteration.labels, squares, sizes, counts, inertias, n_iter, n_moved)


def _step(points: Points, iteration: AnyIteration) -> tuple[int, bool]:
    """One iteration: how many rows it moved, and whether it relocated the centre of an empty cluster."""
    if (
        isinstance(iteration, SparseIteration)
        and (n_moved := iteration.advance(points.space.cosine)) is not None
    ):
        return n_moved, False
    centres = _next_centres(points, iteration)
    if iteration.counts.all():
        return iteration.assign(centres), False
    relocated = _relocate_empty(points, iteration, centres)
    n_moved = iteration.assign(centres)
    # If no row lies apart from its centre, only rounding can move one, and it might never stop.
    return n_moved if relocated else 0, relocated


def _next_centres(points: Points, iteration: AnyIteration) -> np.ndarray:
    """The mean of each cluster, or its direction."""
    means = iteration.means()
    if points.space.cosine:
        norms = row_norms(means)
        means /= np.where(norms > 0, norms, 1)[:, None]
        means[norms == 0] = iteration.centres[norms == 0]
    return means.astype(iteration.centres.dtype, copy=False)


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


def _relocate_empty(points: Points, iteration: AnyIteration, centres: np.ndarray) -> bool:
    """Put the centres of empty clusters on the rows that lie farthest from their own, if any lie apart."""
    empty = np.flatnonzero(iteration.counts == 0)
    # The mean of equal rows misses them by this much.
    summed = centres if iteration.reference is None else centres - iteration.reference
    noise = (_EPS * (iteration.counts * row_norms(summed) + row_norms(centres)) + points.resolution) ** 2

    def merge(first: _Candidates, second: _Candidates) -> _Candidates:
        return sorted(first + second, key=lambda candidate: -candidate[0])[: len(empty)]

    squares = measure(points.matrix, points.weights, iteration.labels, iteration.backend, centres)[0]
    state = points.weights, iteration.labels, squares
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
