"""Top-k lists: the best unseen items of each user, a block of users at a time."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import pool, progress, require_memory

# Gives a new array with the score of every item for some of the users who are being ranked.
Scorer: TypeAlias = Callable[[slice], np.ndarray]

_SCORES_AT_ONCE, _MIN_USERS_AT_ONCE, _MAX_SCORES_AT_ONCE = 2**20, 128, 2**22


class Lists(NamedTuple):
    """A row for each user, best first. A list that runs out of unseen items ends in scores of -inf."""

    columns: np.ndarray
    scores: np.ndarray

    @property
    def filled(self) -> np.ndarray:
        return self.scores > -np.inf


def top_unseen(score: Scorer, seen: csr_array, top: int) -> Lists:
    """The ``top`` items for each row of ``seen``, apart from those that it stores."""
    n_users, n_items = seen.shape
    top = min(top, n_items)
    job = f"A list of {top:,} items for {n_users:,} users"
    require_memory(64 * n_users * top, job, "Ask for fewer at a time.")
    lists = Lists(np.empty((n_users, top), np.intp), np.empty((n_users, top)))

    def work(rows: slice) -> None:
        block, starts = score(rows), seen.indptr[rows.start : rows.stop + 1]
        block[np.arange(len(block)).repeat(np.diff(starts)), seen.indices[starts[0] : starts[-1]]] = -np.inf
        lists.columns[rows], lists.scores[rows] = _largest(block, top)
        progress.report("ranking the items", rows.stop, n_users)

    for_user_blocks(work, n_users, n_items)
    return lists


def for_user_blocks(work: Callable[[slice], None], n_users: int, n_items: int) -> None:
    """Run ``work`` on the pool, for blocks of users whose scores take bounded memory."""
    # Scores should stay in the cache, but BLAS needs enough users to repay reading the items.
    step = max(1, _SCORES_AT_ONCE // n_items, min(_MIN_USERS_AT_ONCE, _MAX_SCORES_AT_ONCE // n_items))
    with pool.serial_blas():  # also for a single block, so that threads change no score
        pool.each(work, [slice(start, min(start + step, n_users)) for start in range(0, n_users, step)])


def _largest(block: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values of each row's largest entries, in falling order.

    They lie in the ``top`` groups of columns with the highest maxima, which cost less than a partition.
    """
    n_rows, n_columns = block.shape
    depth = max(int((n_columns / top) ** 0.5 / 2), 1)
    n_groups = n_columns // depth
    maxima = block[:, : depth * n_groups].reshape(n_rows, depth, n_groups).max(axis=1)
    groups = maxima.argpartition(-top)[:, -top:]
    members = (groups[:, None, :] + n_groups * np.arange(depth)[:, None]).reshape(n_rows, -1)
    ungrouped = np.arange(depth * n_groups, n_columns)
    candidates = np.hstack([members, np.broadcast_to(ungrouped, (n_rows, len(ungrouped)))])

    rows = np.arange(n_rows)[:, None]
    best = block.take(candidates + rows * n_columns).argpartition(-top)[:, -top:]
    columns = candidates[rows, best]
    values = block[rows, columns]
    order = np.lexsort((columns, -values))
    return columns[rows, order], values[rows, order]
