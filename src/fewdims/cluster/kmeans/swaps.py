"""The way out of a bad start: join two clusters that are nearly one, and split one that is really two."""

from typing import Any

import numpy as np

from fewdims import neighbors
from fewdims.cluster.directions import unit_rows
from fewdims.matrix import blocks

from .lloyd import Clustering, Stopping, lloyd, means
from .points import Points
from .steps import is_large, steps_for

_MOST_ROUNDS = 30
_SPLIT_STEPS, _SETTLED = 4, 1.05
# Swaps go on while a round of them takes this share off the inertia.
_WORTHWHILE = 1e-3
_STILL_MOVING = 0.02  # The share of rows that a run between swaps may leave so.
_FEW_CENTRES = 128


def polish(sample: Points, centres: np.ndarray, stopping: Stopping) -> Clustering:
    """Swaps for as long as they pay, between runs of Lloyd's iteration. Only the last run need settle."""
    rounds = steps_for(sample.matrix, len(centres)).Rounds(sample.matrix, sample.weights)
    rough = Stopping(stopping.max_iter, stopping.tol, int(_STILL_MOVING * sample.matrix.shape[0]))
    rounds.assign(centres)
    best = found = lloyd(sample, centres, rough, rounds)
    for _ in range(_MOST_ROUNDS):
        if (swapped := _swapped(sample, best, rounds)) is None:
            break
        rounds.assign(swapped)
        before, found = best.inertia, lloyd(sample, swapped, rough, rounds)
        best = found if found.inertia < before else best
        if found.inertia > before * (1 - _WORTHWHILE):
            break
    if best is not found:
        rounds.assign(best.centres)
    elif not best.unsettled or best.rounds == stopping.max_iter:
        return best
    return lloyd(sample, best.centres, stopping, rounds)


def _swapped(sample: Points, found: Clustering, rounds: Any) -> np.ndarray | None:
    """The centres after every swap whose split gains more than its join costs, or None if there is none."""
    if len(found.centres) < 3 or not found.sizes.all():
        return None
    partners, costs = _joins(found, is_large(sample.matrix, len(found.centres)))
    if (cheapest := costs.min()) >= found.inertias.max():
        return None
    halves, gains = _splits(sample, found, rounds, cheapest)
    if not (count := np.count_nonzero(gains > cheapest)):
        return None
    centres, sizes, touched, order = found.centres.copy(), found.sizes, set[int](), costs.argsort(stable=True)
    joins = list(zip(costs[order].tolist(), order.tolist(), partners[order].tolist(), strict=True))
    for split in np.argsort(-gains)[:count].tolist():
        while joins and not touched.isdisjoint(joins[0][1:]):
            del joins[0]
        if not joins or joins[0][0] >= gains[split]:
            break
        possible = (join for join in joins if split not in join[1:] and touched.isdisjoint(join[1:]))
        cost, free, kept = next(possible, (np.inf, 0, 0))
        if split not in touched and cost < gains[split]:
            centres[kept] += sizes[free] / (sizes[free] + sizes[kept]) * (centres[free] - centres[kept])
            centres[split], centres[free] = halves[2 * split], halves[2 * split + 1]
            touched |= {split, free, kept}
    return None if not touched else unit_rows(centres) if sample.space.cosine else centres


def _joins(found: Clustering, compiled: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster, the other that it would cost least to join, and that cost (Ward's)."""
    k = len(found.centres)
    tags = neighbors.Tags(np.arange(k), found.sizes)
    targets = neighbors.Targets(found.centres, compiled=compiled and k > _FEW_CENTRES)
    partners, costs = neighbors.nearest(found.centres, targets, tags=(tags, tags))
    return partners[:, 0], costs[:, 0]


def _splits(sample: Points, found: Clustering, rounds: Any, needed: float) -> tuple[np.ndarray, np.ndarray]:
    """Two centres for each cluster, by 2-means within it, and the inertia that they would save."""
    matrix, gains = sample.matrix, np.zeros(1)
    farthest = blocks.to_dense(matrix.collect()[_farthest_rows(found, sample.weights)])
    halves = np.repeat(farthest, 2, axis=0)
    halves[1::2] = 2 * found.centres - farthest
    halves = np.asarray(halves, order="F" if matrix.traits.sparse else "C")
    for steps_left in reversed(range(_SPLIT_STEPS)):
        tally, about = rounds.halve(halves)
        halves = means(tally, about, halves)
        gaps, before = halves[::2] - halves[1::2], gains.sum()
        gains = np.einsum("ij,ij->i", gaps, gaps) * tally[::2, -2] * (tally[1::2, -2] / found.sizes)
        # Too little, even if each further step doubled it; or the halves have all but settled.
        if gains.max() * 2**steps_left < needed or gains.sum() < _SETTLED * before:
            break
    return halves, gains


def _farthest_rows(found: Clustering, weights: np.ndarray | None) -> np.ndarray:
    squares = found.squares if weights is None else found.squares * (weights > 0)
    peaks, farthest = np.zeros(len(found.centres)), np.zeros(len(found.centres), np.intp)
    np.maximum.at(peaks, found.labels, squares)
    rows = np.flatnonzero(squares == peaks[found.labels])
    farthest[found.labels[rows]] = rows
    return farthest
