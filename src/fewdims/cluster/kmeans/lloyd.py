"""Lloyd's iteration: give each row to its nearest centre, move each centre to its rows' mean, and repeat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.matrix import Block, InMemory, Matrix, blocks, progress, take_rows
from fewdims.matrix.devices import to_host
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS

from .points import Points
from .steps import steps_for

_EPS = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Stopping:
    """Stop when at most ``few`` rows move, or the centres' squared steps sum to ``tol`` mean variances."""

    max_iter: int
    tol: float
    few: int = 0


@dataclass(frozen=True)
class Clustering:
    """Centres, with the nearest one of each row and the squared distance to it."""

    centres: np.ndarray
    labels: Any
    squares: Any
    sizes: np.ndarray  # the weight in each cluster
    inertias: np.ndarray  # Σ w·squares in each cluster
    rounds: int
    unsettled: int  # rows that the last round moved, unless they had settled

    @property
    def inertia(self) -> float:
        return float(self.inertias.sum())


def lloyd(points: Points, centres: np.ndarray, stopping: Stopping, rounds: Any = None) -> Clustering:
    """``rounds`` that have just assigned these centres spare a set-up. Their labels may be overwritten."""
    if rounds is None:
        rounds = steps_for(points.matrix, len(centres)).Rounds(points.matrix, points.weights)
        rounds.assign(centres)
    moved, count = points.matrix.shape[0], 0
    while moved > stopping.few and count < stopping.max_iter:
        progress.report("k-means rounds", count := count + 1)
        before, centres = centres, means(rounds.tally, rounds.about, centres, points.space.cosine)
        relocated = _has_empty(rounds.tally) and _relocate(points, rounds, centres)
        moved = rounds.assign(centres)
        if relocated:
            continue
        if stopping.tol and _squared_step(before, centres) <= stopping.tol * points.variance:
            moved = 0
        elif not moved and count < stopping.max_iter:
            count += 1  # As in scikit-learn, the round that finds no move counts.
    squares, inertias = measure(points, centres, labels := rounds.labels)
    return Clustering(centres, labels, squares, rounds.tally[:, -2].copy(), inertias, count, moved)


def _has_empty(tally: np.ndarray) -> bool:
    return int(np.count_nonzero(tally[:, -1])) < len(tally)


def _squared_step(before: np.ndarray, after: np.ndarray) -> float:
    steps = (after - before).ravel("K")
    return float(steps.dot(steps))


def means(
    tally: np.ndarray, about: np.ndarray | None, centres: np.ndarray, cosine: bool = False
) -> np.ndarray:
    """The mean of each cluster, or its direction. A cluster that has none keeps its centre."""
    empty = tally[:, -1:] == 0 if _has_empty(tally) else None
    found = tally[:, :-2] / (tally[:, -2:-1] if empty is None else np.where(empty, 1, tally[:, -2:-1]))
    if about is not None:
        found += about
    if empty is not None:
        np.copyto(found, centres, where=empty)
    if cosine:
        lengths = np.sqrt(np.einsum("ij,ij->i", found, found))
        found /= np.where(lengths, lengths, 1)[:, None]
        found[lengths == 0] = centres[lengths == 0]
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


def label(matrix: Matrix, centres: np.ndarray) -> tuple[Any, float]:
    """Each row's nearest centre, and a number that is not finite if a row is not."""
    with np.errstate(invalid="ignore", over="ignore"):
        return matrix.sweep(_label, steps_for(matrix, len(centres)).labeller(centres))


def _label(block: Block, _: None, labeller: Any) -> tuple[Any, float]:
    labels, check = labeller(block)
    return labels, float(check)


def assign(matrix: Matrix, centres: np.ndarray, weights: Any = None) -> tuple[Any, Any, float]:
    """Each row's nearest centre and squared distance, and their weighted sum: not finite if a row is not."""
    steps = steps_for(matrix, len(centres))
    with np.errstate(invalid="ignore", over="ignore"):
        shared = steps.labeller(centres), steps.own_squares, centres
        (labels, squares), inertia = matrix.sweep(_assign, *shared, state=weights)
    return labels, squares, inertia


def _assign(
    block: Block, weights: Any, labeller: Any, own_squares: Any, centres: np.ndarray
) -> tuple[Any, float]:
    labels = labeller(block)[0]
    squares = to_host(own_squares(block, centres, labels))
    return (labels, squares), float(weighted(squares, weights).sum(dtype=np.float64))


def weighted(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values if weights is None else values * weights


def _relocate(points: Points, rounds: Any, centres: np.ndarray) -> bool:
    """Put the centres of empty clusters on the rows that lie farthest from their own, if any lie apart."""
    matrix, empty = points.matrix, np.flatnonzero(rounds.tally[:, -1] == 0)
    noise = np.zeros(len(centres))
    if matrix.traits.sparse:  # Such rows are summed as they are, so the mean of equal ones misses them.
        noise += (matrix.shape[0] * _EPS * np.linalg.norm(centres, axis=1)) ** 2

    def farthest(first: list[Any], second: list[Any]) -> list[Any]:
        return sorted(first + second, key=lambda pair: -pair[0])[: len(empty)]

    state = points.weights, rounds.labels, measure(points, centres, rounds.labels)[0]
    _, found = matrix.sweep(_farthest, len(empty), noise, state=state, merge=farthest)
    for cluster, (_, row) in zip(empty, found, strict=False):
        centres[cluster] = row
    return bool(found)


def _farthest(block: Block, state: Any, count: int, noise: np.ndarray) -> tuple[None, list[Any]]:
    weights, labels, squares = state
    squares = squares * ((squares > noise[to_host(labels)]) & (weights is None or weights > 0))
    places = np.argsort(-squares, stable=True)[: min(count, np.count_nonzero(squares))]
    rows = blocks.to_dense(take_rows(InMemory(block), places))
    return None, list(zip(squares[places], rows, strict=True))
