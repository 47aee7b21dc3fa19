"""The clusters of `centroids`, and the steps on them that both of its backends run."""

from typing import NamedTuple

import numpy as np

METHODS = ("ward", "centroid", "median")
WARD, _, MEDIAN = range(3)
# The kernel measures so many clusters at once, and the centroids and terms are padded for that.
RUN = 32


class Clusters(NamedTuple):
    """Those that are left come first: the last takes the place of one that a merge removes."""

    centroids: np.ndarray  # columns × clusters
    sizes: np.ndarray
    terms: np.ndarray  # a cost is a squared distance over the sum of two of these
    costs: np.ndarray  # of the last search
    members: np.ndarray  # one row of each
    partners: np.ndarray  # a member, and the size of its cluster at the last search
    partner_sizes: np.ndarray
    places: np.ndarray  # for each row, that of the cluster which it stands for, or −1


def is_current(clusters: Clusters, i: int) -> bool:
    """Whether a cluster's partner is as it was at the last search."""
    place = clusters.places[clusters.partners[i]]
    return place >= 0 and clusters.sizes[place] == clusters.partner_sizes[i]


def unite(clusters: Clusters, method: int, a: int, b: int, last: int) -> None:
    """Merge b into a, which must then search. The kernel compiles this very function, so both round alike."""
    centroids, sizes, terms, costs, members, partners, partner_sizes, places = clusters
    sizes[a] += sizes[b]
    share = 0.5 if method == MEDIAN else sizes[b] / sizes[a]
    for t in range(len(centroids)):
        centroids[t, a] += share * (centroids[t, b] - centroids[t, a])
        centroids[t, b] = centroids[t, last]
    terms[a] = 1 / sizes[a] if method == WARD else 0.5
    costs[a], partners[a] = -1, members[b]
    places[members[last]] = b
    places[members[b]] = -1
    sizes[b], terms[b], costs[b] = sizes[last], terms[last], costs[last]
    members[b], partners[b], partner_sizes[b] = members[last], partners[last], partner_sizes[last]
