"""The merges of `centroids`, compiled."""

import numpy as np

from fewdims.kernels.compiler import exact_inline, jit

from .centroid_state import Clusters, is_current, unite
from .chain_kernels import argmin

_CACHED_CLUSTERS = 512

_is_current, _unite = exact_inline(is_current), exact_inline(unite)


@exact_inline
def _costs_from(clusters: Clusters, a: int, costs: np.ndarray) -> None:
    for first in range(0, len(costs), _CACHED_CLUSTERS):
        part = costs[first : first + _CACHED_CLUSTERS]
        for j in range(np.uint64(len(part))):
            part[j] = 0
        for column in clusters.centroids:
            own, others = column[a], column[first:]
            for j in range(np.uint64(len(part))):
                part[j] += (others[j] - own) * (others[j] - own)
        own, others = clusters.terms[a], clusters.terms[first:]
        for j in range(np.uint64(len(part))):
            part[j] /= others[j] + own
    costs[a] = np.inf


@jit
def merge(clusters: Clusters, method: int, n_left: int, ends: np.ndarray, costs: np.ndarray) -> None:
    scratch = np.empty(n_left)
    for step in range(len(costs)):
        count = n_left - step
        a, found = argmin(clusters.costs[:count]), scratch[:count]
        while not _is_current(clusters, a):
            _costs_from(clusters, a, found)
            b = argmin(found)
            clusters.costs[a], clusters.partners[a] = found[b], clusters.members[b]
            clusters.partner_sizes[a] = clusters.sizes[b]
            a = argmin(clusters.costs[:count])
        ends[step, 0], ends[step, 1], costs[step] = (
            clusters.members[a],
            clusters.partners[a],
            clusters.costs[a],
        )
        _unite(clusters, method, a, clusters.places[clusters.partners[a]], count - 1)
