"""The nearest-neighbour chain on a matrix of distances (Murtagh, 1983).

The chain steps from a cluster to its nearest until two are each other's nearest, merges those, and goes on
from what is left of it. Lance and Williams's formula gives the distances from the union to the others.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fewdims.kernels.switch import Job
from fewdims.matrix import progress
from fewdims.neighbors import Edges

from .lance_williams import AVERAGE, COMPLETE, WARD, WEIGHTED, lance_williams, merge_weights

_CODES = {"ward": WARD, "average": AVERAGE, "weighted": WEIGHTED, "complete": COMPLETE}
# What the portable chain spends on each merge, and on each cluster in a merge.
_MERGE_SECONDS, _CELL_SECONDS = 1.5e-5, 1e-8

# ``chain(method, distances, lines, sizes)`` gives the two ends of each merge, and its distance.
Chain: TypeAlias = Callable[[int, np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def merge_by_chain(
    distances: np.ndarray, sizes: np.ndarray, method: str, lines: np.ndarray | None = None
) -> Edges:
    """The merges of clusters of these sizes, as edges between members, in no order of height.

    ``distances`` is a symmetric float64 matrix, squared for Ward, and is overwritten. Cluster i has the
    row ``lines[i]``, and the column i. Ties go to the lower index.
    """
    n_clusters = len(distances)
    lines = np.arange(n_clusters) if lines is None else lines
    chain = CHAIN.choose("float64", n_clusters * (_MERGE_SECONDS + n_clusters * _CELL_SECONDS))
    ends, lengths = chain(_CODES[method], distances, lines.astype(np.int64), sizes.astype(np.float64))
    return Edges(ends.astype(np.intp), np.sqrt(lengths) if method == "ward" else lengths)


def _portable_chain(
    method: int, distances: np.ndarray, lines: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_clusters = len(distances)
    ends, lengths = np.empty((n_clusters - 1, 2), np.uint32), np.empty(n_clusters - 1)
    distances[lines, np.arange(n_clusters)] = np.inf
    # Added to a row, this hides the clusters that are gone, whose columns are not rewritten.
    hidden, is_alive = np.zeros(n_clusters), np.ones(n_clusters, bool)
    chain: list[int] = []
    links: list[float] = []
    for step in range(n_clusters - 1):
        if not chain:  # A union keeps the lower index, so cluster 0 is always there.
            chain, links = [0], [np.inf]
        while True:
            row = distances[lines[chain[-1]]]
            row += hidden
            nearest = int(row.argmin())
            if not row[nearest] < links[-1] or nearest in chain:  # Rounding must not lead back.
                break
            chain.append(nearest)
            links.append(row[nearest])
        (a, b), length = sorted(chain[-2:]), links[-1]
        del chain[-2:], links[-2:]
        weights = merge_weights(method, sizes[a], sizes[b])
        union = lance_williams(method, distances[lines[a]], distances[lines[b]], sizes, *weights, length)
        hidden[b], is_alive[b] = np.inf, False
        distances[lines[a]] = union
        distances[:, a][lines[is_alive]] = union[is_alive]
        ends[step], lengths[step] = (a, b), length
        sizes[a] += sizes[b]
        progress.report("merges", step + 1, n_clusters - 1)
    return ends, lengths


def _compiled() -> Chain:
    from .chain_kernels import chain

    return chain


def _example(chain: Chain, variant: str) -> list[np.ndarray]:
    points = np.random.default_rng(0).integers(9, size=(90, 3)).astype(np.float64)
    squares, results = ((points[:, None] - points) ** 2).sum(axis=2), list[np.ndarray]()
    for method in _CODES.values():
        results += chain(method, squares.copy(), np.arange(90, dtype=np.int64), np.ones(90))
    return results


CHAIN: Job[Chain] = Job("linkage_chain", _portable_chain, _compiled, _example)
