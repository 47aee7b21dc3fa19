"""Ward linkage of rows, in linear memory.

Two clusters that are each other's nearest will merge whatever else happens, and a merge brings no cluster
nearer to any other. So a round merges all such reciprocal nearest neighbours, and only the clusters that lost
their nearest search again. Once few clusters are left, the chain finishes on a matrix of their distances.
"""

import numpy as np

from fewdims.matrix import progress, select_backend
from fewdims.neighbors import Edges, Tags, Targets, pairwise_distances, search
from fewdims.typing import Block

from .chain import merge_by_chain
from .metrics import require_room, worth_holding

# The distances between so many clusters take 8 MB.
_FEW_CLUSTERS = 1000


def ward_merges(rows: Block, sizes: np.ndarray) -> Edges:
    """The merges of distinct float64 rows, each of which counts ``sizes`` times."""
    # The centroids of sparse rows fill up, so those need the matrix from the start.
    return select_backend(rows, dense=_by_rounds, csr=_by_matrix)(rows, sizes)


def _by_matrix(centroids: Block, sizes: np.ndarray) -> Edges:
    require_room(len(sizes))
    squares = pairwise_distances(centroids, squared=True)
    is_single = sizes == 1
    for row in np.flatnonzero(~is_single):
        squares[row] *= 2 / (1 / sizes[row] + 1 / sizes)
        squares[is_single, row] = squares[row, is_single]
    return merge_by_chain(squares, sizes, "ward")


def _by_rounds(rows: Block, sizes: np.ndarray) -> Edges:
    n_rows = rows.shape[0]
    if n_rows <= _FEW_CLUSTERS or worth_holding(rows):
        return _by_matrix(rows, sizes)
    centroids, sizes, members = Targets(rows).shifted, sizes.copy(), np.arange(n_rows)
    partners, costs = np.full(n_rows, -1), np.zeros(n_rows)
    ends, heights = [], []
    while len(members) > _FEW_CLUSTERS:
        tags, asking = Tags(np.arange(len(members)), sizes), np.flatnonzero(partners < 0)
        found = search(centroids[asking], Targets(centroids), 1, (tags[asking], tags))
        partners[asking], costs[asking] = found[0][:, 0], found[1][:, 0]
        first = np.flatnonzero((partners[partners] == tags.group) & (tags.group < partners))
        if not len(first):  # Ties can leave no pair reciprocal, but the cheapest merge is always right.
            first = np.array([costs.argmin()])
        second = partners[first]
        ends.append(np.column_stack([members[first], members[second]]))
        heights.append(np.sqrt(2 * costs[first]))
        sizes[first] += sizes[second]
        centroids[first] += (centroids[second] - centroids[first]) * (sizes[second] / sizes[first])[:, None]

        is_kept = np.ones(len(members), bool)
        is_kept[second] = False
        renumbered = np.cumsum(is_kept) - 1
        renumbered[first] = renumbered[second] = -1
        partners, costs = renumbered[partners[is_kept]], costs[is_kept]
        centroids, sizes, members = centroids.compress(is_kept, axis=0), sizes[is_kept], members[is_kept]
        progress.report("merges", n_rows - len(members), n_rows - 1)
    last = _by_matrix(centroids, sizes)
    return Edges(np.concatenate([*ends, members[last.ends]]), np.concatenate([*heights, last.lengths]))
