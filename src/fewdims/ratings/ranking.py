"""The best unseen items for each user, a block of users at a time."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import pool, progress, require_memory

from .ids import UNKNOWN

_SCORES_AT_ONCE = 2**20
_GROUPS_A_PLACE, _LEAST_GROUP = 8, 8
# Setting up groups takes longer than partitioning so few scores.
_FEW_SCORES = 2**13


class Seen(NamedTuple):
    """For each user, the run of ``columns`` that they have seen."""

    columns: np.ndarray
    starts: np.ndarray
    counts: np.ndarray

    @classmethod
    def in_rows(cls, ratings: csr_array, rows: np.ndarray) -> "Seen":
        starts = ratings.indptr[rows]
        return cls(ratings.indices, starts, (ratings.indptr[rows + 1] - starts) * (rows != UNKNOWN))

    @classmethod
    def by_one(cls, columns: np.ndarray) -> "Seen":
        return cls(columns, np.zeros(1, np.intp), np.array([len(columns)]))

    def cells(self, users: slice) -> tuple[np.ndarray, np.ndarray]:
        counts = self.counts[users]
        ends = counts.cumsum()
        at = np.arange(ends[-1]) + (self.starts[users] + counts - ends).repeat(counts)
        return np.arange(len(counts)).repeat(counts), self.columns[at]


def item_table(items: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A column for each item: its vector, then the standard error of its mean rating, in deviations."""
    table = np.empty((items.shape[1] + 1, len(items)), np.float32)
    table[:-1], table[-1] = items.T, np.maximum(counts, 0.5) ** -0.5
    return table


def cautious(users: np.ndarray, caution: float) -> np.ndarray:
    """Vectors whose product with an `item_table` is the prediction less so many standard errors."""
    return np.concatenate([users, np.full((len(users), 1), -caution, np.float32)], axis=1)


def best_unseen(
    users: np.ndarray, table: np.ndarray, seen: Seen, top: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rank by ``users @ table``. Return the row, the column and the score of each pick, best first.

    A user who has seen nearly everything gets fewer than ``top``.
    """
    top, step = min(top, table.shape[1]), max(1, _SCORES_AT_ONCE // table.shape[1])
    require_memory(
        64 * len(users) * top, f"A list of {top:,} items for {len(users):,} users", "Ask for fewer at a time."
    )
    columns, scores = np.empty((len(users), top), np.intp), np.empty((len(users), top), table.dtype)

    def work(start: int) -> None:
        rows = slice(start, start + step)
        block = users[rows] @ table
        block[seen.cells(rows)] = -np.inf
        columns[rows], scores[rows] = _largest(block, top)
        progress.report("ranking the items", min(rows.stop, len(users)), len(users))

    pool.each(work, range(0, len(users), step))
    unseen = scores > -np.inf
    return unseen.nonzero()[0], columns[unseen], scores[unseen]


def _largest(block: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of the largest entries of each row, in falling order."""
    n_rows, n_columns = block.shape
    n_groups, rows = max(_GROUPS_A_PLACE * top, int((top * n_columns) ** 0.5)), np.arange(n_rows)[:, None]
    if (depth := n_columns // n_groups) < _LEAST_GROUP or block.size < _FEW_SCORES:
        columns = block.argpartition(-top)[:, -top:]
        values = block[rows, columns]
    else:
        # The winners lie in the groups with the highest peaks, and a peak is far cheaper than a partition.
        whole = depth * n_groups
        peaks = block[:, :whole].reshape(n_rows, depth, n_groups).max(axis=1)
        np.maximum(peaks[:, : n_columns - whole], block[:, whole:], out=peaks[:, : n_columns - whole])
        groups = peaks.argpartition(-top)[:, -top:, None]
        columns = (groups + np.arange(0, n_columns, n_groups)).reshape(n_rows, -1)
        values = np.where(columns < n_columns, block.take(columns + rows * n_columns, mode="clip"), -np.inf)
    order = (-values).argsort()[:, :top]
    return columns[rows, order], values[rows, order]
