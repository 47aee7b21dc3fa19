"""Which items a user will pick: a blend of ALS and EASE.

ALS wins where tastes have few dimensions and the log is sparse. EASE wins where particular items go together.
"""

from dataclasses import dataclass
from functools import cached_property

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


@dataclass
class PickModel:
    """A `Blend`, and the share of the users who picked each item."""

    blend: Blend
    popularity: np.ndarray

    @cached_property
    def _item_columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.blend.als.items.T, np.float32)

    def scorer(self, history: csr_array, factors: np.ndarray) -> Scorer:
        """For users with these strengths and ALS factors. One with no history gets the items' popularity."""
        blend, item_columns, floor = self.blend, self._item_columns, _POPULARITY_FLOOR * self.popularity
        users, is_new = np.multiply(blend.als_weight, factors, dtype=np.float32), np.diff(history.indptr) == 0
        add_ease = None if blend.ease is None else blend.ease.adder(history, blend.ease_weight)

        def score(rows: slice) -> np.ndarray:
            block = users[rows] @ item_columns
            if add_ease is not None:
                add_ease(block, rows)
            block[is_new[rows]] = self.popularity
            return np.maximum(block, floor, out=block)

        return score

    def pair_scores(self, history: csr_array, factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What `scorer` gives each user for one item, without scoring the others."""
        blend, shares = self.blend, self.popularity[columns]
        scores = blend.als_weight * np.vecdot(factors, blend.als.items[columns])
        if blend.ease is not None:
            scores += blend.ease_weight * blend.ease.pair_scores(history, columns)
        return np.where(np.diff(history.indptr) == 0, shares, np.maximum(scores, _POPULARITY_FLOOR * shares))

    def similarities(self, strengths: csr_array, column: int) -> np.ndarray:
        """The mean of two cosines with every item: of the ALS factors, and of the users who picked them."""
        items = self.blend.als.items
        picked = np.zeros(len(items), np.float32)
        picked[column] = 1
        of_factors = _shrunk_cosines(items @ items[column], np.vecdot(items, items), column)
        squares = np.bincount(strengths.indices, strengths.data**2, len(items))
        of_users = _shrunk_cosines((strengths @ picked) @ strengths, squares, column)
        return (of_factors + of_users) / 2


def popularity(item_counts: np.ndarray, n_users: int) -> np.ndarray:
    """The share of the users who picked each item, and never 0."""
    return (np.maximum(item_counts, 0.5) / n_users).astype(np.float32)


def _shrunk_cosines(products: np.ndarray, squares: np.ndarray, column: int) -> np.ndarray:
    """Cosines that are shrunk towards 0 for short vectors, which are those of rare items."""
    lengths = np.sqrt(squares + np.median(squares) / 2, dtype=np.float64) + 1e-20
    return products / (lengths * lengths[column])
