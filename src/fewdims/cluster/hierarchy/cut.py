"""From a linkage matrix to clusters."""

import heapq

import numpy as np

_MOST_SUGGESTED = 20


def cut(tree: np.ndarray, n_clusters: int) -> np.ndarray:
    """Each row's cluster once the last ``n_clusters − 1`` joins are undone, numbered as in scikit-learn."""
    n_rows, children = len(tree) + 1, tree[:, :2].astype(np.intp)
    heap = [-(2 * n_rows - 2)]
    for left, right in children[::-1][: n_clusters - 1].tolist():
        heapq.heappush(heap, -left)
        heapq.heappushpop(heap, -right)
    top, kept = np.arange(2 * n_rows - 1), n_rows - n_clusters
    top[children[:kept]] = n_rows + np.arange(kept)[:, None]
    while np.count_nonzero((higher := top.take(top)) != top):
        top = higher
    labels = np.empty_like(top)
    labels[np.negative(heap)] = np.arange(n_clusters)
    return labels.take(top[:n_rows])


def count_below(tree: np.ndarray, height: float) -> int:
    """How many clusters are left if no join at this height or above is made."""
    return int(np.count_nonzero(tree[:, 2] >= height)) + 1


def widest_gap(tree: np.ndarray) -> int:
    """The number of clusters, up to 20, whose next join is highest in proportion to the one before."""
    heights = tree[::-1, 2][: min(_MOST_SUGGESTED, max(len(tree) // 3, 2))]
    if len(positive := heights[heights > 0]) < len(heights):
        return len(positive) + 1  # There are only so many different rows.
    return int(np.argmax(heights[:-1] / heights[1:])) + 2 if len(heights) > 1 else 1
