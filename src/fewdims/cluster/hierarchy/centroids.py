"""Ward, centroid and median linkage of dense rows, one cheapest merge at a time, in linear memory.

Each cluster remembers its last search. If its partner has merged since, the cost is still a lower bound for
the clusters of that time, so it searches again only once that bound is the least of all (Müllner, 2011).
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fewdims.kernels.switch import Job
from fewdims.matrix import progress
from fewdims.neighbors import Edges, Tags, Targets, search, spans

from .centroid_state import METHODS, RUN, Clusters, is_current, unite

# What the portable backend spends on each merge, and on each cell of the centroids in a merge.
_MERGE_SECONDS, _CELL_SECONDS = 3e-5, 2e-9
# Between runs of so many merges, an interrupt is noticed.
_MERGES_AT_ONCE = 256


# ``merge(clusters, method, n_left, ends, costs)`` makes as many merges as ``ends`` and ``costs`` have lines.
Merge: TypeAlias = Callable[[Clusters, int, int, np.ndarray, np.ndarray], None]


def merge_centroids(centroids: np.ndarray, sizes: np.ndarray, method: str) -> Edges:
    """The merges of clusters of these sizes, in the order in which they are made."""
    merge = CENTROIDS.choose("float64", len(sizes) * (_MERGE_SECONDS + centroids.size * _CELL_SECONDS))
    return _merges(merge, centroids, sizes, method)


def _merges(merge: Merge, centroids: np.ndarray, sizes: np.ndarray, method: str) -> Edges:
    n_clusters, shifted = len(sizes), Targets(centroids).shifted
    tags = Tags(np.arange(n_clusters), sizes if method == "ward" else None)
    found = search(shifted, Targets(shifted), 1, (tags, tags))
    partners, least = found[0].ravel(), found[1].ravel()
    members, places = tags.group.copy(), tags.group.copy()
    padding = 0, -n_clusters % RUN
    clusters = Clusters(
        np.ascontiguousarray(np.pad(shifted.T, ((0, 0), padding))),
        sizes.copy(),
        np.pad(tags.inverse_sizes(), padding),
        least,
        members,
        partners,
        sizes[partners],
        places,
    )
    ends, costs = np.empty((n_clusters - 1, 2), np.intp), np.empty(n_clusters - 1)
    for run in spans(n_clusters - 1, 1, _MERGES_AT_ONCE):
        merge(clusters, METHODS.index(method), n_clusters - run.start, ends[run], costs[run])
        progress.report("merges", run.stop, n_clusters - 1)
    return Edges(ends, np.sqrt(2 * costs if method == "ward" else costs))


def _portable_merge(
    clusters: Clusters, method: int, n_left: int, ends: np.ndarray, costs: np.ndarray
) -> None:
    for step, count in enumerate(range(n_left, n_left - len(costs), -1)):
        while not is_current(clusters, a := int(clusters.costs[:count].argmin())):
            steps = clusters.centroids[:, :count] - clusters.centroids[:, a, None]
            found = np.square(steps, out=steps).sum(axis=0) / (clusters.terms[:count] + clusters.terms[a])
            found[a] = np.inf
            b = found.argmin()
            clusters.costs[a], clusters.partners[a] = found[b], clusters.members[b]
            clusters.partner_sizes[a] = clusters.sizes[b]
        ends[step], costs[step] = (clusters.members[a], clusters.partners[a]), clusters.costs[a]
        unite(clusters, method, a, clusters.places[clusters.partners[a]], count - 1)


def _compiled() -> Merge:
    from .centroid_kernels import merge

    return merge


def _example(merge: Merge, variant: str) -> list[np.ndarray]:
    points = np.random.default_rng(0).integers(9, size=(90, 11)) / 10
    found = [_merges(merge, points, np.ones(90), method) for method in METHODS]
    return [part for edges in found for part in (edges.ends, edges.lengths)]


CENTROIDS: Job[Merge] = Job("centroid_linkage", _portable_merge, _compiled, _example)
