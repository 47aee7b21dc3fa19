"""The shortest edges that join groups of points into one, by Borůvka's method, in linear memory."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .nearest import search
from .targets import Tags, Targets


@dataclass(frozen=True)
class Edges:
    """Pairs of row indices, each with a length or a cost."""

    ends: np.ndarray  # edges × 2
    lengths: np.ndarray

    def __add__(self, other: "Edges") -> "Edges":
        return Edges(np.concatenate([self.ends, other.ends]), np.concatenate([self.lengths, other.lengths]))


def shortest_joins(targets: Targets, group: np.ndarray) -> Edges:
    """A minimum spanning tree of the groups, which are numbered from 0. Its lengths are squared."""
    edges = Edges(np.empty((0, 2), np.intp), np.empty(0))
    # Each point's nearest outsider. Once that has joined it, the distance is still a lower bound.
    outsider, square = np.arange(len(targets)), np.zeros(len(targets))
    while (count := group.max() + 1) > 1:
        tags, known = Tags(group), group[outsider] != group
        best = np.full(count, np.inf)
        np.minimum.at(best, group[known], square[known])
        # The largest group need not look: the others will reach it.
        seeking = group != np.argmax(np.bincount(group))
        unknown = np.flatnonzero(seeking & ~known & (square <= best[group]))
        if len(unknown):
            indices, squares = search(targets.points[unknown], targets, 1, (tags[unknown], tags))
            outsider[unknown], square[unknown], known[unknown] = indices[:, 0], squares[:, 0], True
        found = _shortest_of_each_group(np.flatnonzero(seeking & known), outsider, square, group)
        edges += found
        links = coo_array((np.ones(len(found.ends)), tuple(group[found.ends].T)), shape=(count, count))
        group = connected_components(links, directed=False)[1][group]
    return edges


def _shortest_of_each_group(
    points: np.ndarray, outsider: np.ndarray, square: np.ndarray, group: np.ndarray
) -> Edges:
    """Every group breaks ties by the same rule, so the edges close no loop."""
    low, high = np.minimum(points, outsider[points]), np.maximum(points, outsider[points])
    order = np.lexsort((high, low, square[points], group[points]))
    firsts = order[np.diff(group[points[order]], prepend=-1) != 0]
    firsts = firsts[np.unique(low[firsts] * len(group) + high[firsts], return_index=True)[1]]
    return Edges(np.column_stack([low[firsts], high[firsts]]), square[points[firsts]])
