"""Top-k lists: the best unseen items of each user, a block of users at a time."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import spans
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
    # Scores should stay in the cache, but BLAS needs enough users to repay reading the items.
    step = max(1, _SCORES_AT_ONCE // n_items, min(_MIN_USERS_AT_ONCE, _MAX_SCORES_AT_ONCE // n_items))

    def work(rows: slice) -> None:
        block, starts = score(rows), seen.indptr[rows.start : rows.stop + 1]
        block[np.arange(len(block)).repeat(np.diff(starts)), seen.indices[starts[0] : starts[-1]]] = -np.inf
        lists.columns[rows], lists.scores[rows] = _largest(block, top)
        progress.report("ranking the items", rows.stop, n_users)

    with pool.serial_blas():  # also for a single block, so that threads change no score
        pool.each(work, spans(n_users, 1, step))
    return lists


def _largest(block: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values of each row's largest entries, in falling order, and ties by column.

    The maxima of groups of columns give a bound that few more than ``top`` entries reach.
    """
    n_rows, n_columns = block.shape
    depth = max(int((n_columns / top) ** 0.5), 1)
    maxima = block[:, : n_columns // depth * depth].reshape(n_rows, depth, -1).max(axis=1)
    maxima.partition(-top)
    cells = np.flatnonzero(block >= maxima[:, -top, None])
    rows, values = cells // n_columns, block.take(cells)
    firsts = rows.searchsorted(np.arange(n_rows))
    places = np.arange(len(cells)) - firsts[rows]
    negated = np.full((n_rows, places.max() + 1), np.inf, block.dtype)
    negated[rows, places] = -values
    best = firsts[:, None] + negated.argsort(kind="stable")[:, :top]
    return cells[best] % n_columns, values[best]
