"""Hartigan's moves of single rows.

Lloyd's algorithm misses them because it ignores a row's pull on a centre, which counts in small clusters.
"""

import numpy as np

from fewdims import neighbors

from .lloyd import Clustering, Stopping, lloyd, start
from .sampling import Sample
from .swaps import merged_centre

_MOST_ROUNDS = 20
# Beyond so many rows, moving single ones no longer changes the inertia by much.
_FEW_ROWS = 500


def refine(sample: Sample, found: Clustering, stopping: Stopping) -> Clustering:
    """Alternate such moves with Lloyd's algorithm, for as long as they lower the inertia of a small table."""
    points = sample.points
    if len(found.labels) > _FEW_ROWS or points.space.cosine or found.n_moving or not found.counts.all():
        return found
    for _ in range(_MOST_ROUNDS):
        centres = _after_moves(sample, found)
        if centres is None:
            break
        refined = lloyd(points, start(points, centres, stopping), stopping)
        if refined.inertia >= found.inertia:
            break
        found = refined
    return found


def _after_moves(sample: Sample, found: Clustering) -> np.ndarray | None:
    """The centres after the best moves that share no cluster, or None if no move pays."""
    labels, sizes, weights = found.labels, found.sizes, sample.weights
    squares = neighbors.squared_distances(sample.rows, neighbors.Targets(found.centres))
    costs = squares * (sizes / (sizes + weights[:, None]))
    costs[np.arange(len(labels)), labels] = np.inf
    remaining = sizes[labels] - weights
    can_leave = (found.counts[labels] > 1) & (remaining > 0)
    savings = np.divide(found.squares * sizes[labels], remaining, np.zeros(len(labels)), where=can_leave)
    gains = weights * (savings - costs.min(axis=1))
    centres, used = found.centres.copy(), set[int]()
    for row in np.argsort(-gains)[: np.count_nonzero(gains > 1e-9 * found.inertia)]:
        source, target = int(labels[row]), int(costs[row].argmin())
        if used.isdisjoint((source, target)):
            point = sample.dense_rows(np.array([row]))[0]
            centres[source] = merged_centre(centres[source], sizes[source], point, -weights[row])
            centres[target] = merged_centre(centres[target], sizes[target], point, weights[row])
            used |= {source, target}
    return centres if used else None
