"""Split-and-merge swaps, the way out of a poor local optimum.

Two clusters that are nearly one are merged, and the centre that this frees splits a cluster that is two.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewdims import neighbors
from fewdims.cluster.directions import unit_rows
from fewdims.typing import Block

from .assignment.protocol import Assigned, Assigner, Backend, Bounds
from .iteration import Iteration, paired_distances
from .lloyd import Clustering, Stopping, lloyd, start
from .sampling import Sample

_MOST_SWAP_ROUNDS = 30
# Swaps go on while a round of them takes this share off the inertia.
_WORTHWHILE = 1e-3
# The share of the rows that a run between swaps may leave moving.
_STILL_MOVING = 0.02
# Splitting takes at most so many iterations, and stops once one raises the gain by less than this factor.
_SPLIT_ITERATIONS, _SETTLED = 4, 1.05


@dataclass(frozen=True)
class _Splits:
    """Cluster j split into halves 2j and 2j + 1, and the inertia that this saves."""

    centres: np.ndarray
    sizes: np.ndarray
    gains: np.ndarray


def local_search(sample: Sample, centres: np.ndarray, stopping: Stopping) -> Clustering:
    """Swaps for as long as they pay, between runs of Lloyd's algorithm. Only the last run need converge."""
    points = sample.points
    rough = replace(stopping, n_moving=int(_STILL_MOVING * points.matrix.shape[0]))
    iteration = start(points, centres, stopping)
    best = latest = lloyd(points, iteration, rough)
    for _ in range(_MOST_SWAP_ROUNDS):
        swapped = _swap(sample, best, iteration.backend)
        if swapped is None:
            break
        iteration.assign(unit_rows(swapped) if points.space.cosine else swapped)
        before, latest = best.inertia, lloyd(points, iteration, rough)
        if latest.inertia < before:
            best = latest
        if latest.inertia > before * (1 - _WORTHWHILE):
            break
    if best is not latest:  # That also restores the labels, which the later run has overwritten.
        iteration.assign(best.centres)
        best = replace(best, labels=iteration.labels)
    if not best.n_moving or best.n_iter == stopping.max_iter:
        return best
    return lloyd(points, iteration, stopping)


def _swap(sample: Sample, found: Clustering, backend: Backend) -> np.ndarray | None:
    """The centres after every swap whose split gains more than its merge costs, or None if there is none."""
    if len(found.centres) < 2 or not found.counts.all():
        return None
    if len(found.centres) == 2:
        return _hand_over_half(found, _split(sample, found, backend, 0))
    tags = neighbors.Tags(np.arange(len(found.centres)), found.sizes)
    partners, costs = neighbors.nearest(found.centres, neighbors.Targets(found.centres), tags=(tags, tags))
    if costs.min() >= found.inertias.max():
        return None
    return _merge_and_split(found, partners[:, 0], costs[:, 0], _split(sample, found, backend, costs.min()))


def _merge_and_split(
    found: Clustering, partners: np.ndarray, costs: np.ndarray, splits: _Splits
) -> np.ndarray | None:
    """Pair the best splits with the cheapest merges. No cluster takes part in two swaps."""
    centres, sizes, used = found.centres.copy(), found.sizes, set[int]()
    merges = [(costs[j], int(j), int(partners[j])) for j in costs.argsort(stable=True)]
    n_promising = np.count_nonzero(splits.gains > costs.min())
    for split in np.argsort(-splits.gains)[:n_promising].tolist():
        if split in used:
            continue
        possible = (merge for merge in merges if split not in merge[1:] and used.isdisjoint(merge[1:]))
        cost, freed, kept = next(possible, (np.inf, 0, 0))
        if cost < splits.gains[split]:
            centres[kept] = merged_centre(centres[kept], sizes[kept], centres[freed], sizes[freed])
            centres[[split, freed]] = splits.centres[2 * split : 2 * split + 2]
            used |= {split, freed, kept}
    return centres if used else None


def _hand_over_half(found: Clustering, splits: _Splits) -> np.ndarray | None:
    """With two clusters there is no other pair to merge, so a half of one merges with the other cluster."""
    others = np.array([1, 1, 0, 0])
    merged_sizes = splits.sizes + found.sizes[others]
    costs = paired_distances(splits.centres, found.centres[others]) ** 2 * splits.sizes
    profits = splits.gains.repeat(2) - costs * (found.sizes[others] / merged_sizes)
    half = int(profits.argmax())
    if profits[half] <= 0:
        return None
    centres, other = found.centres.copy(), others[half]
    centres[other] = merged_centre(
        centres[other], found.sizes[other], splits.centres[half], splits.sizes[half]
    )
    centres[1 - other] = splits.centres[half ^ 1]
    return centres


def merged_centre(centre: np.ndarray, size: float, other: np.ndarray, other_size: float) -> np.ndarray:
    return centre + (other - centre) * (other_size / (size + other_size))


def _split(sample: Sample, found: Clustering, backend: Backend, needed_gain: float) -> _Splits:
    """2-means within every cluster at once, from its farthest row and that row's mirror image."""
    farthest = sample.dense_rows(_farthest_rows(found))
    halves = np.empty((2 * len(farthest), farthest.shape[1]), farthest.dtype, order=backend.order)
    halves[::2], halves[1::2] = farthest, 2 * found.centres - farthest
    points, assigner = sample.points, _HalvesAssigner(backend, halves)
    iteration = Iteration(points.matrix, points.weights, backend, halves, assigner, (found.labels,))
    total_gain = 0.0
    for n_left in reversed(range(_SPLIT_ITERATIONS)):
        halves, sizes = iteration.means().astype(halves.dtype, copy=False), iteration.sizes
        gains = paired_distances(halves[::2], halves[1::2]) ** 2 * sizes[::2] * (sizes[1::2] / found.sizes)
        # Too little, even if each further iteration doubled it.
        is_hopeless = gains.max() * 2**n_left < needed_gain
        if not n_left or is_hopeless or gains.sum() < _SETTLED * total_gain or not iteration.assign(halves):
            break
        total_gain = gains.sum()
    return _Splits(halves, sizes, gains)


class _HalvesAssigner:
    """Gives each row the nearer half of its cluster. The cluster's label travels as the row's bounds."""

    def __init__(self, backend: Backend, halves: np.ndarray) -> None:
        self.backend, self.residuals = backend, backend.residuals(halves)

    def moved(self, centres: np.ndarray, shifts: np.ndarray) -> Assigner:
        return _HalvesAssigner(self.backend, centres)

    def __call__(self, block: Block, labels: np.ndarray | None, bounds: Bounds) -> Assigned:
        assert bounds is not None
        first = 2 * bounds[0]
        return Assigned(
            first + (self.residuals(block, first + 1) < self.residuals(block, first)), bounds, 0.0
        )


def _farthest_rows(found: Clustering) -> np.ndarray:
    peaks, farthest = np.zeros(len(found.centres)), np.zeros(len(found.centres), np.intp)
    np.maximum.at(peaks, found.labels, found.squares)
    rows = np.flatnonzero(found.squares == peaks[found.labels])
    farthest[found.labels[rows]] = rows
    return farthest
