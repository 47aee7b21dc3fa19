"""Ward's tree in linear memory, from the clusters' centroids.

Two clusters that are each other's nearest will join whatever else happens, and a join brings no cluster
nearer to any other. So a round joins all such pairs, and only those that lost their nearest search again.
"""

import numpy as np

from fewdims.matrix import progress
from fewdims.neighbors import Tags, Targets, search
from fewdims.neighbors.spanning import Edges

from . import kernels

# A round has a fixed cost. After so many with so few joins, as along a smooth curve, a chain is quicker.
_PATIENCE, _FEW_JOINS = 8, 12
# It also is when the clusters squared, times about their columns, are this few.
_CHAIN_STEPS = 2**25


def join_centroids(rows: np.ndarray, sizes: np.ndarray) -> Edges:
    """``sizes`` says how often each row counts, and is overwritten."""
    n_rows = len(rows)
    centroids, member = Targets(rows).shifted, np.arange(n_rows)
    partner, cost = np.full(n_rows, -1), np.zeros(n_rows)
    found: list[tuple[np.ndarray, np.ndarray]] = []
    slow_rounds, few = 0, (_CHAIN_STEPS / (rows.shape[1] + 6)) ** 0.5
    while len(member) > max(2 * _FEW_JOINS, few) and slow_rounds < _PATIENCE:
        tags = Tags(np.arange(len(member)), sizes)
        if len(asking := np.flatnonzero(partner < 0)):
            targets = Targets(centroids, compiled=True)
            numbers, costs = search(centroids[asking], targets, 1, (tags[asking], tags))
            partner[asking], cost[asking] = numbers[:, 0], costs[:, 0]
        first = np.flatnonzero((partner[partner] == tags.group) & (tags.group < partner))
        second = partner[first]
        found.append((np.column_stack([member[first], member[second]]), cost[first]))
        sizes[first] += sizes[second]
        centroids[first] += (centroids[second] - centroids[first]) * (sizes[second] / sizes[first])[:, None]

        kept = np.ones(len(member), bool)
        kept[second] = False
        renumbered = np.cumsum(kept) - 1
        renumbered[first] = renumbered[second] = -1
        partner, cost = renumbered[partner[kept]], cost[kept]
        centroids, sizes, member = centroids[kept], sizes[kept], member[kept]
        slow_rounds = slow_rounds + 1 if len(first) < _FEW_JOINS else 0
        progress.report("joins", n_rows - len(member), n_rows - 1)
    ends, costs = kernels.chain_of_centroids(Targets(centroids).panels, sizes)
    ends, costs = map(np.concatenate, zip(*found, (member[ends], costs), strict=True))
    return Edges(ends, np.sqrt(2 * costs))
