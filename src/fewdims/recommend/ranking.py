"""The best unseen items for each user, a block of users at a time."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import blocks, pool, progress, require_memory

from .ids import UNKNOWN

_SCORES_AT_ONCE = 2**19


class Seen(NamedTuple):
    """For each user, the run of ``columns`` that they have seen."""

    columns: np.ndarray
    starts: np.ndarray
    counts: np.ndarray

    @classmethod
    def in_rows(cls, ratings: csr_array, rows: np.ndarray) -> "Seen":
        starts = ratings.indptr[rows]
        return cls(ratings.indices, starts, (ratings.indptr[rows + 1] - starts) * (rows != UNKNOWN))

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
    vectors = np.empty((*users.shape[:-1], users.shape[-1] + 1), np.float32)
    vectors[..., :-1], vectors[..., -1] = users, -caution
    return vectors


def best_for_one(scores: np.ndarray, seen: np.ndarray | int, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values of the best scores but the ``seen`` ones, which are overwritten."""
    scores[seen] = -np.inf
    # At least ``top`` scores reach the lowest of as many groups' peaks, which are cheaper than a partition.
    depth = max(1, len(scores) // (100 * top))
    peaks = scores[: len(scores) // depth * depth].reshape(depth, -1).max(axis=0)
    peaks.partition(last := max(len(peaks) - top, 0))
    columns = (scores >= peaks[last] if peaks[last] > -np.inf else scores > -np.inf).nonzero()[0]
    columns = columns[(-scores[columns]).argsort(kind="stable")[:top]]
    return columns, scores[columns]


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
    largest = _largest  # The kernel keeps a list in order as it goes, which suits only a short one.
    if len(users) * table.shape[1] >= blocks.COMPILED_CELLS and 2 * top**2 <= table.shape[1]:
        from .kernels import largest

    def work(start: int) -> None:
        rows = slice(start, start + step)
        block = users[rows] @ table
        block[seen.cells(rows)] = -np.inf
        largest(block, columns[rows], scores[rows])
        progress.report("ranking the items", min(rows.stop, len(users)), len(users))

    pool.each(work, range(0, len(users), step))
    unseen = scores > -np.inf
    return unseen.nonzero()[0], columns[unseen], scores[unseen]


def _largest(block: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> None:
    """Fill the lists with each row's largest entries, in falling order."""
    rows, top = np.arange(len(block))[:, None], scores.shape[1]
    best = block.argpartition(-top)[:, -top:]
    values = block[rows, best]
    order = (-values).argsort()
    columns[:], scores[:] = best[rows, order], values[rows, order]
