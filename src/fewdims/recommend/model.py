"""A fitted recommender over row and column numbers, for either kind of feedback."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from .factorize import Settings
from .factors import Effects, Factors
from .feedback import count_strengths, like_threshold, rating_strengths
from .ids import UNKNOWN
from .picks import Blend, PickModel, popularity
from .ranking import Lists, Scorer, top_unseen
from .tuning import fit_picks

RankBy: TypeAlias = Literal["relevance", "rating"]

PICK_FACTORS = 128
_PAIRS_AT_ONCE = 1024


@dataclass
class Model:
    """The observed ``matrix``, and the ``factors`` that predict it if it holds ratings and not counts.

    The model of picks is fitted when it is first needed, unless its ``blend`` is given, so predicting ratings
    does not pay for it.
    """

    matrix: csr_array
    factors: Factors | None
    settings: Settings
    blend: Blend | None = None

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.matrix.indices, minlength=self.matrix.shape[1])

    @cached_property
    def liked(self) -> float:
        """The least value that a list should find: a high rating, or any count."""
        return 0.0 if self.factors is None else like_threshold(self.matrix.data)

    @cached_property
    def picks(self) -> PickModel:
        return PickModel(self.blend or self._fit_blend(), popularity(self.item_counts, self.matrix.shape[0]))

    def lists(self, rows: np.ndarray, top: int, caution: float | None = None) -> Lists:
        """For fitted users, or `UNKNOWN` ones. With a ``caution`` they are ranked by rating alone."""
        if self.factors is not None and caution is not None:
            seen = _rows_of(self.matrix, rows)
            return self._by_rating(self.factors, self.factors.users.rows[rows], seen, top, caution)
        history, score = self._pick_scorer(rows)
        if self.factors is not None:
            score = self._times_like(score, self.factors, self.factors.users.rows[rows])
        return top_unseen(score, history, top)

    def list_for_new(self, columns: np.ndarray, values: np.ndarray, top: int, caution: float | None) -> Lists:
        """For one user who was not in the fit, and gave these values to these items."""
        seen = csr_array((self._strengths(values), columns, [0, len(columns)]), (1, self.matrix.shape[1]))
        if self.factors is not None and caution is not None:
            return self._by_rating(
                self.factors, self.factors.fold_in(columns, values)[None], seen, top, caution
            )
        score = self.picks.scorer(seen, self.picks.blend.als.fold_in(columns, seen.data)[None])
        if self.factors is not None:
            score = self._times_like(score, self.factors, self.factors.fold_in(columns, values)[None])
        return top_unseen(score, seen, top)

    def similar(self, column: int, top: int, rank_by: RankBy) -> Lists:
        cosines = []
        if rank_by == "relevance":
            cosines.append(self.picks.similarities(self._all_strengths, column))
        if self.factors is not None and self.factors.n_factors:
            cosines.append(self.factors.similarities(column, self.item_counts))
        if not cosines:
            raise ValueError("The model has biases and no factors, so no item is rated like another.")
        itself = csr_array(([1], [column], [0, 1]), (1, self.matrix.shape[1]))
        return top_unseen(lambda _: np.mean(cosines, axis=0)[None], itself, top)

    def predict(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The rating of each pair, or its pick score, which is 0 for a new item."""
        if self.factors is not None:
            return self.factors.predict(rows, columns)
        picks, scores = self.picks, np.empty(len(rows))
        for start in range(0, len(rows), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            history, factors = self._history(rows[part]), picks.blend.als.users[rows[part]]
            scores[part] = picks.pair_scores(history, factors, columns[part])
        return np.where(columns == UNKNOWN, 0, scores)

    def complete(self) -> np.ndarray:
        """The matrix, with predictions in its empty cells."""
        if self.factors is None:
            n_users = self.matrix.shape[0]
            table = self._pick_scorer(np.arange(n_users))[1](slice(0, n_users)).astype(np.float64)
        else:
            table = self.factors.as_ratings(self.factors.users.rows[:-1] @ self.factors.items.rows[:-1].T)
        table[self.matrix.tocoo().coords] = self.matrix.data
        return table

    def effects(self) -> Effects:
        if self.factors is not None:
            return self.factors.effects(self.settings.biases)
        als = self.picks.blend.als
        return Effects(0.0, np.zeros(len(als.users)), np.zeros(len(als.items)), als.users, als.items)

    def _fit_blend(self) -> Blend:
        # ``matrix`` is public, and SciPy may have sorted it or not, which must not change the fit.
        matrix, settings = self.matrix.sorted_indices(), self.settings
        relevant = None if self.factors is None else matrix.data >= self.liked
        matrix.data = self._strengths(matrix.data)
        if self.factors is None:
            return fit_picks(matrix, None, settings.n_factors, settings.penalty, settings.seed)
        return fit_picks(matrix, relevant, PICK_FACTORS, None, settings.seed)

    def _history(self, rows: np.ndarray) -> csr_array:
        history = _rows_of(self.matrix, rows)
        history.data = self._strengths(history.data)
        return history

    @cached_property
    def _all_strengths(self) -> csr_array:
        return self._history(np.arange(self.matrix.shape[0]))

    def _strengths(self, values: np.ndarray) -> np.ndarray:
        if self.factors is None:
            return count_strengths(values, self._typical_count)
        return rating_strengths(values, self.liked)

    @cached_property
    def _typical_count(self) -> float:
        counts = self.matrix.data
        least = counts.min()
        # Most logs are mostly single clicks, and counting those is far quicker than a partition.
        return float(least if 2 * np.count_nonzero(counts == least) > len(counts) else np.median(counts))

    @cached_property
    def _like_boundary(self) -> float:
        """Half way from the least liked rating to the next one down, since a scale has steps."""
        values = self.matrix.data
        return self.liked / 2 + float(values.max(where=values < self.liked, initial=values.min())) / 2

    def _pick_scorer(self, rows: np.ndarray) -> tuple[csr_array, Scorer]:
        history = self._history(rows)
        return history, self.picks.scorer(history, self.picks.blend.als.users[rows])

    def _times_like(self, pick: Scorer, factors: Factors, vectors: np.ndarray) -> Scorer:
        like = factors.like_probabilities(vectors, self._like_boundary)

        def score(rows: slice) -> np.ndarray:
            block = pick(rows)
            return np.multiply(block, like(rows), out=block)

        return score

    def _by_rating(
        self, factors: Factors, vectors: np.ndarray, seen: csr_array, top: int, caution: float
    ) -> Lists:
        lists = top_unseen(factors.lower_bounds(vectors, self.item_counts, caution), seen, top)
        return Lists(lists.columns, factors.unscaled(lists.scores))


def _rows_of(matrix: csr_array, rows: np.ndarray) -> csr_array:
    """Those rows, and an empty one for each `UNKNOWN`."""
    is_known = rows != UNKNOWN
    known = matrix[rows[is_known]]
    starts = known.indptr[np.append(0, is_known.cumsum())]
    return csr_array((known.data, known.indices, starts), (len(rows), matrix.shape[1]))
