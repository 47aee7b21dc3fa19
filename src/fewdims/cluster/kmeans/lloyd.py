"""Lloyd's iteration: give each row to its nearest centre, move each centre to its rows' mean, and repeat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.matrix import Block, InMemory, Matrix, blocks, progress, take_rows
from fewdims.matrix.devices import to_host
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS

from .points import Points, unit_rows
from .steps import steps_for


@dataclass(frozen=True)
class Stopping:
    """Stop when no row moves, or the centres' squared steps sum to ``tol`` times the mean variance."""

    max_iter: int
    tol: float


@dataclass(frozen=True)
class Clustering:
    """Centres, with the nearest one of each row and the squared distance to it."""

    centres: np.ndarray
    labels: Any
    squares: Any
    sizes: np.ndarray  # the weight in each cluster
    inertias: np.ndarray  # Σ w·squares in each cluster
    rounds: int
    unsettled: int  # rows that the last round moved, if the rounds ran out

    @property
    def inertia(self) -> float:
        return float(self.inertias.sum())


def lloyd(points: Points, centres: np.ndarray, stopping: Stopping) -> Clustering:
    rounds = steps_for(points.matrix, len(centres)).Rounds(points.matrix, points.weights)
    (tally, moved), count = rounds.assign(centres), 0
    while moved and count < stopping.max_iter:
        progress.report("k-means rounds", count := count + 1)
        before, centres = centres, means(centres, tally, points.space.cosine)
        relocated = _has_empty(tally) and _relocate(points, rounds.labels, centres, tally[:, -1] == 0)
        tally, moved = rounds.assign(centres)
        if relocated:
            continue
        if stopping.tol and _squared_step(before, centres) <= stopping.tol * points.variance:
            moved = 0
        elif not moved and count < stopping.max_iter:
            count += 1  # As in scikit-learn, the round that finds no move counts.
    squares, inertias = measure(points, centres, rounds.labels)
    return Clustering(centres, rounds.labels, squares, tally[:, -2].copy(), inertias, count, moved)


def _has_empty(tally: np.ndarray) -> bool:
    return int(np.count_nonzero(tally[:, -1])) < len(tally)


def _squared_step(before: np.ndarray, after: np.ndarray) -> float:
    steps = after - before
    return float(np.vdot(steps, steps))


def means(centres: np.ndarray, tally: np.ndarray, cosine: bool = False) -> np.ndarray:
    """The mean of each cluster, or its direction. An empty cluster keeps its centre."""
    masses = np.where(tally[:, -1], tally[:, -2], np.inf) if _has_empty(tally) else tally[:, -2]
    found = tally[:, :-2] / masses[:, None]
    found += centres
    if cosine:
        found = np.where(found.any(axis=1, keepdims=True), unit_rows(found), centres)
    return found.astype(centres.dtype, copy=False)


def measure(points: Points, centres: np.ndarray, labels: Any) -> tuple[Any, np.ndarray]:
    """Each row's squared distance to its own centre, and their weighted sum in each cluster."""
    own_squares = steps_for(points.matrix, len(centres)).own_squares
    state = points.weights, labels
    return points.matrix.sweep(_measure, own_squares, centres, state=state, cells=LARGE_BLOCK_CELLS)


def _measure(block: Block, state: Any, own_squares: Any, centres: np.ndarray) -> tuple[Any, np.ndarray]:
    weights, labels = state
    squares = to_host(own_squares(block, centres, labels))
    return squares, np.bincount(to_host(labels), weighted(squares, weights), len(centres))


def assign(matrix: Matrix, centres: np.ndarray, weights: Any = None) -> tuple[Any, Any, float]:
    """Each row's nearest centre and squared distance, and their weighted sum: not finite if a row is not."""
    # Each block lays out the centres anew, so it should be much larger than they are.
    nearest, cells = steps_for(matrix, len(centres)).nearest, max(2**18, min(1024 * centres.size, 2**23))
    with np.errstate(invalid="ignore", over="ignore"):
        (labels, squares), inertia = matrix.sweep(_nearest, nearest, centres, state=weights, cells=cells)
    return labels, squares, inertia


def _nearest(block: Block, weights: Any, nearest: Any, centres: np.ndarray) -> tuple[Any, float]:
    labels, squares = nearest(block, centres)
    squares = to_host(squares)
    return (labels, squares), float(weighted(squares, weights).sum(dtype=np.float64))


def weighted(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values if weights is None else values * weights


def _relocate(points: Points, labels: Any, centres: np.ndarray, empty: np.ndarray) -> bool:
    """Put the centres of empty clusters on the rows that lie farthest from their own, if any lie apart."""
    count, squares = int(empty.sum()), measure(points, centres, labels)[0]

    def farthest(first: list[Any], second: list[Any]) -> list[Any]:
        return sorted(first + second, key=lambda pair: -pair[0])[:count]

    _, found = points.matrix.sweep(_farthest, count, state=(points.weights, squares), merge=farthest)
    for cluster, (_, row) in zip(np.flatnonzero(empty), found, strict=False):
        centres[cluster] = row
    return bool(found)


def _farthest(block: Block, state: Any, count: int) -> tuple[None, list[tuple[float, np.ndarray]]]:
    weights, squares = state
    squares = squares if weights is None else squares * (weights > 0)
    places = np.argsort(-squares, stable=True)[: min(count, np.count_nonzero(squares))]
    rows = blocks.to_dense(take_rows(InMemory(block), places))
    return None, list(zip(squares[places], rows, strict=True))
