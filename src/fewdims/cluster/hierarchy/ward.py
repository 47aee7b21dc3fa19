"""Ward linkage of rows, in linear memory.

Two clusters that are each other's nearest will merge whatever else happens, and a merge brings no cluster
nearer to any other. So a round merges all such reciprocal nearest neighbours, and only the clusters that lost
their nearest search again. Once few clusters are left, the chain finishes on a matrix of their distances.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fewdims.kernels.switch import Job
from fewdims.matrix import progress, select_backend
from fewdims.neighbors import Edges, Tags, Targets, pairwise_distances, search
from fewdims.typing import Block

from .centroids import merge_centroids
from .chain import merge_by_chain
from .metrics import require_room, worth_holding

# The distances between so many clusters take 8 MB.
_FEW_CLUSTERS = 1000
# A round with fewer searches, as along a smooth curve, does not repay its pass over all the clusters.
_FEWEST_SEARCHES = 10
# What the float64 matrix and its chain take for each pair of rows, and for each of their columns.
_PAIR_SECONDS, _PRODUCT_SECONDS = 5e-9, 1e-11

# It gives None where rounding would decide, or float32 rules out too little.
_WideWard: TypeAlias = Callable[[np.ndarray, np.ndarray], Edges | None]


def ward_merges(rows: Block, sizes: np.ndarray) -> Edges:
    """The merges of distinct float64 rows, each of which counts ``sizes`` times."""
    # The centroids of sparse rows fill up, so those need the matrix from the start.
    return select_backend(rows, dense=_of_dense_rows, csr=_by_matrix)(rows, sizes)


def _by_matrix(centroids: Block, sizes: np.ndarray) -> Edges:
    require_room(len(sizes))
    squares = pairwise_distances(centroids, squared=True)
    is_single = sizes == 1
    for row in np.flatnonzero(~is_single):
        squares[row] *= 2 / (1 / sizes[row] + 1 / sizes)
        squares[is_single, row] = squares[row, is_single]
    return merge_by_chain(squares, sizes, "ward")


def _of_dense_rows(rows: Block, sizes: np.ndarray) -> Edges:
    if len(sizes) <= _FEW_CLUSTERS:
        return _by_matrix(rows, sizes)
    if not worth_holding(rows):
        return _by_rounds(rows, sizes)
    seconds = len(sizes) ** 2 * (_PAIR_SECONDS + rows.shape[1] * _PRODUCT_SECONDS)
    return WIDE_WARD.choose("float64", seconds)(np.asarray(rows), sizes) or _by_matrix(rows, sizes)


def _by_rounds(rows: Block, sizes: np.ndarray) -> Edges:
    n_rows = rows.shape[0]
    centroids, sizes, members = Targets(rows).shifted, sizes.copy(), np.arange(n_rows)
    partners, costs = np.full(n_rows, -1), np.zeros(n_rows)
    ends, heights = [], []
    while len(members) > _FEW_CLUSTERS and np.count_nonzero(partners < 0) >= _FEWEST_SEARCHES:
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
    is_stalled = len(members) > _FEW_CLUSTERS
    last = merge_centroids(centroids, sizes, "ward") if is_stalled else _by_matrix(centroids, sizes)
    return Edges(np.concatenate([*ends, members[last.ends]]), np.concatenate([*heights, last.lengths]))


def _compiled() -> _WideWard:
    from .ward_kernels import ward_by_gram

    return ward_by_gram


def _example(ward: _WideWard, variant: str) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    edges = ward(rng.normal(size=(90, 7)), rng.integers(1, 4, 90).astype(np.float64))
    assert edges is not None
    return [edges.ends, edges.lengths]


WIDE_WARD: Job[_WideWard] = Job("wide_ward", _by_matrix, _compiled, _example)
