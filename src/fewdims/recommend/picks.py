"""Which items a user will pick: a blend of ALS and EASE.

ALS wins where tastes have few dimensions and the log is sparse. EASE wins where particular items go together.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .als import ALS
from .ease import EASE
from .ranking import Scorer

# No score is under this times the item's popularity, which therefore orders the items that score nothing.
_POPULARITY_FLOOR = 1e-3


@dataclass(frozen=True)
class Blend:
    """A score is ``als_weight`` times ALS's plus ``ease_weight`` times EASE's, if there is one."""

    als: ALS
    als_weight: float
    ease: EASE | None
    ease_weight: float


class HeadScores(NamedTuple):
    """What EASE adds to the scores of the items in ``columns``."""

    columns: np.ndarray
    score: Scorer


@dataclass
class PickModel:
    """A `Blend`, and the strengths of the interactions that it was fitted to."""

    strengths: csr_array
    blend: Blend

    @cached_property
    def popularity(self) -> np.ndarray:
        return popularity(self.strengths)

    @cached_property
    def _item_columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.blend.als.items.T)

    def scorer(self, history: csr_array, factors: np.ndarray) -> Scorer:
        """For users with these strengths and ALS factors. One with no history gets the items' popularity."""
        blend, head = self.blend, None
        if blend.ease is not None:
            head = HeadScores(blend.ease.head, blend.ease.scorer(history, blend.ease_weight))
        score = blended_scorer(
            np.float32(blend.als_weight) * factors, self._item_columns, head, self.popularity
        )
        is_new = np.diff(history.indptr) == 0

        def score_all(rows: slice) -> np.ndarray:
            block = score(rows)
            block[is_new[rows]] = self.popularity
            return block

        return score_all

    def pair_scores(self, history: csr_array, factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What `scorer` gives each user for one item, without scoring the others."""
        blend, shares = self.blend, self.popularity[columns]
        scores = blend.als_weight * np.vecdot(factors, blend.als.items[columns])
        if blend.ease is not None:
            scores += blend.ease_weight * blend.ease.pair_scores(history, columns)
        return np.where(np.diff(history.indptr) == 0, shares, np.maximum(scores, _POPULARITY_FLOOR * shares))

    def similarities(self, column: int) -> np.ndarray:
        """The mean of two cosines with every item: of the ALS factors, and of the users who picked them."""
        items, strengths = self.blend.als.items, self.strengths
        picked = np.zeros(len(items), np.float32)
        picked[column] = 1
        of_factors = _shrunk_cosines(items @ items[column], np.vecdot(items, items), column)
        squares = np.bincount(strengths.indices, strengths.data**2, len(items))
        of_users = _shrunk_cosines((strengths @ picked) @ strengths, squares, column)
        return (of_factors + of_users) / 2


def blended_scorer(
    users: np.ndarray, item_columns: np.ndarray, head: HeadScores | None, popularity: np.ndarray
) -> Scorer:
    """Scores the products of the factors plus the head's scores. All are above 0."""
    floor = _POPULARITY_FLOOR * popularity

    def score(rows: slice) -> np.ndarray:
        block = users[rows] @ item_columns
        if head is not None:
            cells = np.arange(len(block))[:, None] * block.shape[1] + head.columns
            np.add.at(block.ravel(), cells.ravel(), head.score(rows).ravel())
        return np.maximum(block, floor, out=block)

    return score


def popularity(strengths: csr_array) -> np.ndarray:
    """The share of the users who picked each item, and never 0."""
    counts = np.bincount(strengths.indices, minlength=strengths.shape[1])
    return (np.maximum(counts, 0.5) / strengths.shape[0]).astype(np.float32)


def _shrunk_cosines(products: np.ndarray, squares: np.ndarray, column: int) -> np.ndarray:
    """Cosines that are shrunk towards 0 for short vectors, which are those of rare items."""
    lengths = np.sqrt(squares + np.median(squares) / 2, dtype=np.float64) + 1e-20
    return products / (lengths * lengths[column])
