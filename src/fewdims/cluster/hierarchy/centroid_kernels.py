"""The merges of `centroids`, compiled."""

import numpy as np

from fewdims.kernels.compiler import exact_inline
from fewdims.kernels.simd import jit, load, maximum, splat, store

from .centroid_state import RUN, Clusters, is_current, unite
from .chain_kernels import argmin

_is_current, _unite = exact_inline(is_current), exact_inline(unite)


@exact_inline
def _costs_from(clusters: Clusters, a: int, count: int, costs: np.ndarray) -> None:
    centroids, terms = clusters.centroids, clusters.terms
    for first in range(0, count, RUN):
        squares = splat(costs, 0, RUN)
        for t in range(len(centroids)):
            steps = load(centroids, t * centroids.shape[1] + first, RUN) - centroids[t, a]
            squares = squares + maximum(steps * steps, 0.0)  # That keeps the product from being fused.
        store(costs, first, squares / (load(terms, first, RUN) + terms[a]))
    costs[a] = np.inf


@jit
def merge(clusters: Clusters, method: int, n_left: int, ends: np.ndarray, costs: np.ndarray) -> None:
    found = np.empty(n_left + RUN)
    for step in range(len(costs)):
        count = n_left - step
        a = argmin(clusters.costs[:count])
        while not _is_current(clusters, a):
            _costs_from(clusters, a, count, found)
            b = argmin(found[:count])
            clusters.costs[a], clusters.partners[a] = found[b], clusters.members[b]
            clusters.partner_sizes[a] = clusters.sizes[b]
            a = argmin(clusters.costs[:count])
        ends[step, 0], ends[step, 1], costs[step] = (
            clusters.members[a],
            clusters.partners[a],
            clusters.costs[a],
        )
        _unite(clusters, method, a, clusters.places[clusters.partners[a]], count - 1)
