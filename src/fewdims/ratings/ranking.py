"""The best unseen items for each user, a block of users at a time."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import pool, progress, require_memory

_SCORES_AT_ONCE = 2**20
_GROUPS_A_PLACE, _LEAST_GROUP = 8, 8


def best_unseen(
    users: np.ndarray, items: np.ndarray, handicaps: np.ndarray, seen: csr_array, top: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rank by ``user · item − handicap``. Return the row, the column and the score of each pick, best first.

    ``seen`` has a row for each of the users. One who has seen nearly everything gets fewer than ``top``.
    """
    top = min(top, len(items))
    require_memory(
        64 * len(users) * top, f"A list of {top:,} items for {len(users):,} users", "Ask for fewer at a time."
    )
    columns, scores = np.empty((len(users), top), np.intp), np.empty((len(users), top), np.float32)
    right = np.vstack([items.T, -handicaps], dtype=np.float32)
    step = max(1, _SCORES_AT_ONCE // len(items))

    def work(start: int) -> None:
        rows = slice(start, start + step)
        block = np.pad(users[rows], ((0, 0), (0, 1)), constant_values=1) @ right
        block[seen[rows].tocoo().coords] = -np.inf
        columns[rows], scores[rows] = _largest(block, top)
        progress.report("ranking the items", min(rows.stop, len(users)), len(users))

    pool.each(work, range(0, len(users), step))
    unseen = scores > -np.inf
    return np.nonzero(unseen)[0], columns[unseen], scores[unseen]


def _largest(block: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of the largest entries of each row, in falling order."""
    n_rows, n_columns = block.shape
    n_groups = max(_GROUPS_A_PLACE * top, int((top * n_columns) ** 0.5))
    if (depth := n_columns // n_groups) < _LEAST_GROUP:
        columns = np.argpartition(block, -top)[:, -top:]
    else:
        # The winners lie in the groups with the highest peaks, and a peak is far cheaper than a partition.
        peaks = block[:, : depth * n_groups].reshape(n_rows, depth, n_groups).max(axis=1)
        groups = np.argpartition(peaks, -top)[:, -top:, None]
        members = (groups + n_groups * np.arange(depth)).reshape(n_rows, -1)
        columns = np.hstack([members, np.tile(np.arange(depth * n_groups, n_columns), (n_rows, 1))])
    values = np.take_along_axis(block, columns, 1)
    order = np.argsort(-values)[:, :top]
    return np.take_along_axis(columns, order, 1), np.take_along_axis(values, order, 1)


def handicaps(counts: np.ndarray, caution: float) -> np.ndarray:
    """The standard error of an item's mean rating, in deviations of all ratings, times the caution."""
    return caution / np.sqrt(np.maximum(counts, 0.5))
