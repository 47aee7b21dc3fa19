"""Split-and-merge swaps, the way out of a poor local optimum.

Two clusters that are nearly one are merged, and the centre that this frees splits a cluster that is two.
"""

from dataclasses import replace

import numpy as np

from fewdims.cluster.directions import unit_rows
from fewdims.neighbors import spans

from .assignment.protocol import Backend
from .iteration import paired_distances, row_norms
from .lloyd import Clustering, Stopping, lloyd, start
from .sampling import Sample
from .splits import Splits, split

_MOST_SWAP_ROUNDS = 30
# Swaps go on while a round of them takes this share off the inertia.
_WORTHWHILE = 1e-3
# The share of the rows that a run between swaps may leave moving.
_STILL_MOVING = 0.02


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
        return _hand_over_half(found, split(sample, found, backend, 0))
    partners, costs = _cheapest_merges(found)
    if costs.min() >= found.inertias.max():
        return None
    return _merge_and_split(found, partners, costs, split(sample, found, backend, costs.min()))


def _cheapest_merges(found: Clustering) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster, the one with which a merge adds least to the inertia, and how much it adds."""
    centres = np.subtract(found.centres, found.centres[found.sizes.argmax()], dtype=np.float64)
    n_clusters, norms, inverse_sizes = len(centres), row_norms(centres) ** 2, 1 / found.sizes
    partners, costs = np.empty(n_clusters, np.intp), np.empty(n_clusters)
    for part in spans(n_clusters, n_clusters):
        table = (norms[part, None] + norms - 2 * (centres[part] @ centres.T)) / (
            inverse_sizes[part, None] + inverse_sizes
        )
        np.fill_diagonal(table[:, part], np.inf)
        partners[part], costs[part] = table.argmin(axis=1), table.min(axis=1)
    return partners, np.maximum(costs, 0)


def _merge_and_split(
    found: Clustering, partners: np.ndarray, costs: np.ndarray, splits: Splits
) -> np.ndarray | None:
    """Pair the best splits with the cheapest merges. No cluster takes part in two swaps."""
    centres, sizes, used = found.centres.copy("K"), found.sizes, set[int]()
    merges = [(costs[j], int(j), int(partners[j])) for j in costs.argsort(stable=True)]
    n_promising = np.count_nonzero(splits.gains > costs.min())
    for cluster in np.argsort(-splits.gains)[:n_promising].tolist():
        if cluster in used:
            continue
        possible = (merge for merge in merges if cluster not in merge[1:] and used.isdisjoint(merge[1:]))
        cost, freed, kept = next(possible, (np.inf, 0, 0))
        if cost < splits.gains[cluster]:
            centres[kept] = merged_centre(centres[kept], sizes[kept], centres[freed], sizes[freed])
            centres[[cluster, freed]] = splits.halves(cluster)
            used |= {cluster, freed, kept}
    return centres if used else None


def _hand_over_half(found: Clustering, splits: Splits) -> np.ndarray | None:
    """With two clusters there is no other pair to merge, so a half of one merges with the other cluster."""
    others, halves = np.array([1, 1, 0, 0]), np.vstack([splits.halves(0), splits.halves(1)])
    merged_sizes = splits.sizes + found.sizes[others]
    costs = paired_distances(halves, found.centres[others]) ** 2 * splits.sizes
    profits = splits.gains.repeat(2) - costs * (found.sizes[others] / merged_sizes)
    half = int(profits.argmax())
    if profits[half] <= 0:
        return None
    centres, other = found.centres.copy("K"), others[half]
    centres[other] = merged_centre(centres[other], found.sizes[other], halves[half], splits.sizes[half])
    centres[1 - other] = halves[half ^ 1]
    return centres


def merged_centre(centre: np.ndarray, size: float, other: np.ndarray, other_size: float) -> np.ndarray:
    return centre + (other - centre) * (other_size / (size + other_size))
