"""From a linkage matrix to flat clusters."""

import heapq

import numpy as np

_MOST_SUGGESTED = 20
# A jump in the heights counts as the widest if its logarithm is this share of the widest's.
_ABOUT_AS_WIDE = 0.9


def cut(tree: np.ndarray, n_clusters: int) -> np.ndarray:
    """Each row's cluster once the last ``n_clusters − 1`` merges are undone, numbered as in scikit-learn."""
    n_rows, children = len(tree) + 1, tree[:, :2].astype(np.intp)
    heap = [-(2 * n_rows - 2)]
    for left, right in children[::-1][: n_clusters - 1].tolist():
        heapq.heappush(heap, -left)
        heapq.heappushpop(heap, -right)
    n_merges, ancestors = n_rows - n_clusters, np.arange(2 * n_rows - 1)
    ancestors[children[:n_merges]] = n_rows + np.arange(n_merges)[:, None]
    while not np.array_equal(higher := ancestors[ancestors], ancestors):
        ancestors = higher
    labels = np.empty_like(ancestors)
    labels[np.negative(heap)] = np.arange(n_clusters)
    return labels[ancestors[:n_rows]]


def count_below(tree: np.ndarray, height: float) -> int:
    """How many clusters are left if no merge at this height or above is made."""
    return int(np.count_nonzero(tree[:, 2] >= height)) + 1


def widest_gap(tree: np.ndarray) -> int:
    """The fewest clusters, up to 20, at which the ratio of two merge heights is about the largest."""
    # The lowest merges are of single rows, and their ratios say nothing.
    n_judged = max(len(tree) // 3, min(len(tree) // 2, 4), 2)
    heights = tree[::-1, 2][: min(n_judged, _MOST_SUGGESTED)]
    if heights.min() <= 0:  # There are only so many distinct rows.
        return int(np.count_nonzero(heights > 0)) + 1
    if len(heights) == 1:
        return 1
    jumps = np.log(heights[:-1] / heights[1:])
    return int(np.argmax(jumps >= _ABOUT_AS_WIDE * jumps.max())) + 2
