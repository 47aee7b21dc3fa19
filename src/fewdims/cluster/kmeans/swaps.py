"""The way out of a bad start: join two clusters that are nearly one, and split one that is really two."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from fewdims import neighbors
from fewdims.matrix import Block, blocks
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS

from .lloyd import Clustering, Stopping, lloyd, means
from .points import Points, unit_rows
from .steps import steps_for

_MOST_ROUNDS = 30
_SPLIT_STEPS = 4
# Swaps go on while a round of them takes this share off the inertia.
_WORTHWHILE = 1e-3
_FEW_PAIRS = 2**12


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
    partners, costs = _joins(found)
    if costs.min() >= found.inertias.max():
        return None
    halves, gains = _splits(sample, found)
    centres, touched = found.centres.copy(), np.zeros(len(costs), bool)
    for split in np.argsort(-gains)[: np.count_nonzero(gains > costs.min())]:
        open_costs = np.where(touched | touched[partners] | (partners == split), np.inf, costs)
        open_costs[split] = np.inf
        free = open_costs.argmin()
        if touched[split] or open_costs[free] >= gains[split]:
            continue
        kept, share = partners[free], found.sizes[free] / (found.sizes[free] + found.sizes[partners[free]])
        centres[kept] += share * (centres[free] - centres[kept])
        centres[split], centres[free] = halves[2 * split], halves[2 * split + 1]
        touched[[split, free, kept]] = True
    return None if not touched.any() else unit_rows(centres) if sample.space.cosine else centres


def _joins(found: Clustering) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster, the other that it would cost least to join, and that cost (Ward's)."""
    if len(found.centres) ** 2 <= _FEW_PAIRS:
        costs = cdist(found.centres, found.centres, "sqeuclidean") / np.add.outer(*[1 / found.sizes] * 2)
        np.fill_diagonal(costs, np.inf)
        return costs.argmin(axis=1), costs.min(axis=1)
    tags = neighbors.Tags(np.arange(len(found.centres)), found.sizes)
    partners, costs = neighbors.nearest(found.centres, neighbors.Targets(found.centres), tags=(tags, tags))
    return partners[:, 0], costs[:, 0]


def _splits(sample: Points, found: Clustering) -> tuple[np.ndarray, np.ndarray]:
    """Two centres for each cluster, by 2-means within it, and the inertia that they would save."""
    k, steps = len(found.centres), steps_for(sample.matrix, len(found.centres))
    squares = found.squares if sample.weights is None else found.squares * (sample.weights > 0)
    order = np.lexsort((squares, found.labels))
    farthest = blocks.to_dense(sample.matrix.collect()[order[np.bincount(found.labels).cumsum() - 1]])
    halves = np.repeat(farthest, 2, axis=0)
    halves[1::2] = 2 * found.centres - farthest
    state = sample.weights, 2 * found.labels
    for _ in range(_SPLIT_STEPS):
        tally = sample.matrix.sweep(_tally_halves, steps, halves, state=state, cells=LARGE_BLOCK_CELLS)[1]
        halves = means(tally, None if sample.matrix.traits.sparse else halves, halves)
    gaps, sizes = halves[::2] - halves[1::2], tally[:, -2].reshape(k, 2)
    return halves, np.vecdot(gaps, gaps) * sizes[:, 0] * (sizes[:, 1] / found.sizes)


def _tally_halves(block: Block, state: Any, steps: Any, halves: np.ndarray) -> tuple[None, np.ndarray]:
    weights, first = state
    sides = steps.own_squares(block, halves, first + 1) < steps.own_squares(block, halves, first)
    return None, steps.tally(block, weights, halves, first + sides)
