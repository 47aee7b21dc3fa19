"""The way out of a bad start: join two clusters that are nearly one, and split one that is really two."""

from typing import Any

import numpy as np

from fewdims import neighbors
from fewdims.cluster.directions import unit_rows
from fewdims.matrix import Block, blocks
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS

from .lloyd import Clustering, Stopping, lloyd, means
from .points import Points
from .steps import is_large, steps_for

_MOST_ROUNDS = 30
_SPLIT_STEPS = 4
# Swaps go on while a round of them takes this share off the inertia.
_WORTHWHILE = 1e-3
_FEW_CENTRES = 128


def polish(sample: Points, centres: np.ndarray, stopping: Stopping) -> Clustering:
    """Lloyd's iteration, then swaps for as long as they pay."""
    best = lloyd(sample, centres, stopping)
    for _ in range(_MOST_ROUNDS):
        if (swapped := _swapped(sample, best)) is None:
            break
        before, found = best.inertia, lloyd(sample, swapped, stopping)
        best = found if found.inertia < before else best
        if found.inertia > before * (1 - _WORTHWHILE):
            break
    return best


def _swapped(sample: Points, found: Clustering) -> np.ndarray | None:
    """The centres after every swap whose split gains more than its join costs, or None if there is none."""
    if len(found.centres) < 3 or not found.sizes.all():
        return None
    partners, costs = _joins(found, is_large(sample.matrix, len(found.centres)))
    if costs.min() >= found.inertias.max():
        return None
    halves, gains = _splits(sample, found, costs.min())
    centres, sizes, touched = found.centres.copy(), found.sizes, set[int]()
    joins = [(costs[free], free, partners[free]) for free in np.argsort(costs, stable=True)]
    for split in np.argsort(-gains)[: np.count_nonzero(gains > costs.min())]:
        while joins and not touched.isdisjoint(joins[0][1:]):
            del joins[0]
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


def _splits(sample: Points, found: Clustering, needed: float) -> tuple[np.ndarray, np.ndarray]:
    """Two centres for each cluster, by 2-means within it, and the inertia that they would save."""
    matrix, steps = sample.matrix, steps_for(sample.matrix, len(found.centres))
    farthest = blocks.to_dense(matrix.collect()[_farthest_rows(found, sample.weights)])
    halves = np.repeat(farthest, 2, axis=0)
    halves[1::2] = 2 * found.centres - farthest
    halves = np.asarray(halves, order="F" if matrix.traits.sparse else "C")
    state = sample.weights, 2 * found.labels
    for steps_left in reversed(range(_SPLIT_STEPS)):
        tally = matrix.sweep(_tally_halves, steps, halves, state=state, cells=LARGE_BLOCK_CELLS)[1]
        halves = means(tally, None if matrix.traits.sparse else halves, halves)
        gaps = halves[::2] - halves[1::2]
        gains = np.einsum("ij,ij->i", gaps, gaps) * tally[::2, -2] * (tally[1::2, -2] / found.sizes)
        if gains.max() * 2**steps_left < needed:  # Too little, even if each further step doubled it.
            break
    return halves, gains


def _farthest_rows(found: Clustering, weights: np.ndarray | None) -> np.ndarray:
    squares = found.squares if weights is None else found.squares * (weights > 0)
    peaks, farthest = np.zeros(len(found.centres)), np.zeros(len(found.centres), np.intp)
    np.maximum.at(peaks, found.labels, squares)
    rows = np.flatnonzero(squares == peaks[found.labels])
    farthest[found.labels[rows]] = rows
    return farthest


def _tally_halves(block: Block, state: Any, steps: Any, halves: np.ndarray) -> tuple[None, np.ndarray]:
    return None, steps.tally_halves(block, state[0], halves, state[1])
