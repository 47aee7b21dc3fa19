"""The fit: users and items step in turn, and the penalty is learnt along the way."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import pool, progress, require_memory

from .factors import FIRST_FACTOR, ITEM, USER, Factors
from .side import Side, width_for

# The noise starts low, so that weak factors can grow before the penalty judges them.
_START_NOISE, _LEAST_NOISE = 0.1, 1e-6
_WARM_UP = 2
# A factor is dropped once it moves the predictions by less than this share of the noise's deviation.
_NEGLIGIBLE = 5e-3


@dataclass(frozen=True)
class Settings:
    """The parameters of `Recommender`, checked. ``penalty`` is None where it is to be learnt."""

    n_factors: int
    biases: bool
    penalty: float | None
    max_iter: int
    tol: float
    seed: int


@dataclass(frozen=True)
class Standardized:
    """The ratings as float32 ``(rating − offset) / scale``, in rows for the users and for the items."""

    by_user: csr_array
    by_item: csr_array
    offset: float
    scale: float
    limits: tuple[float, float]

    def has_repeats(self) -> bool:
        return not self.by_item.has_canonical_format


def standardize(ratings: csr_array, centre: bool) -> Standardized:
    low, high = float(ratings.data.min()), float(ratings.data.max())
    # First into −1…1, where float32 loses nothing to an offset and squares cannot overflow.
    middle = low / 2 + high / 2 if centre else 0.0
    reach = max(high - middle, middle - low) or abs(middle) or 1.0
    values = np.empty(ratings.nnz, np.float32)
    sums = np.zeros(2)
    for start in range(0, len(values), 2**15):
        part = (ratings.data[start : start + 2**15] - middle) / reach
        sums += part.sum(), part @ part
        values[start : start + 2**15] = part
    mean, square = sums / len(values) * (centre, 1)
    spread = max(square - mean**2, 0) ** 0.5 or 1.0
    values -= np.float32(mean)
    values *= np.float32(1 / spread)
    by_user = csr_array((values, ratings.indices, ratings.indptr), ratings.shape)
    return Standardized(by_user, by_user.T.tocsr(), middle + mean * reach, spread * reach, (low, high))


def factorize(
    data: Standardized, settings: Settings, watch: Callable[[Factors], None] | None = None
) -> Factors:
    """Fit vectors to the ratings, which must have no repeats. ``watch`` is shown the result of each pass."""
    n_users, n_items = data.by_user.shape
    n_factors = min(settings.n_factors, n_users, n_items)
    require_memory(
        12 * (n_users + n_items) * (width_for(n_factors) + 4),
        f"A model of {n_users:,} users and {n_items:,} items",
        "Lower n_components, or pass the ratings as pairs, which leaves out ids that have none.",
    )
    with pool.serial_blas():
        fit = _Fit(data, settings, n_factors)
        while fit.passes < settings.max_iter and (fit.passes <= _WARM_UP or fit.change > settings.tol):
            fit.advance()
            progress.report("fitting the ratings", fit.passes)
            if watch:
                watch(fit.result())
        return fit.result()


class _Fit:
    def __init__(self, data: Standardized, settings: Settings, n_factors: int) -> None:
        self.data, self.penalty = data, settings.penalty
        self.users = Side(data.by_user, USER, n_factors, settings.biases)
        self.items = Side(data.by_item, ITEM, n_factors, settings.biases)
        self.items.start_at_random(settings.seed)
        self.noise, self.change = _START_NOISE, np.inf
        self.passes = self.next_turn = 0

    def advance(self) -> None:
        users, items, warm = self.users, self.items, self.passes >= _WARM_UP
        # Turning changes the sum of squares that a fixed penalty weighs, so there it only gives a start.
        turning = users.n_factors > 0 and (not warm or (not self.penalty and self.passes >= self.next_turn))
        moves = 0.0
        for side, other in ((users, items), (items, users)):
            terms = side.terms(other, self.noise, self.penalty)
            squares, moved = side.step(other, terms, with_gram=turning)
            moves += moved
            if self.penalty is None:
                side.learn(terms, self.noise, trend=self.passes > 0, variance=warm)
        if self.passes:
            # The errors on the ratings that were fitted flatter the model by what it is unsure of.
            unsure = users.power @ items.doubt + items.power @ users.doubt
            self.noise = max(squares / self.data.by_user.nnz + unsure, _LEAST_NOISE)
        if turning:
            for side, turn in zip((users, items), self._principal_axes(), strict=True):
                side.rotate(turn, variance=warm)
            self.next_turn = self.passes * 3 // 2  # A turn unsettles the prior, so they grow rarer.
        self.change = (moves / self.data.by_user.nnz / self.noise) ** 0.5
        self.passes += 1

    def _principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Turns that keep the predictions and make each side's factors uncorrelated, the strongest first.

        Only then is the diagonal a good guide to the curvature, and a weak factor apart from the strong ones.
        """
        live = slice(FIRST_FACTOR, FIRST_FACTOR + self.users.n_factors)
        of_users, of_items = (
            side.gram[live, live].astype(np.float64) / side.ratings.nnz for side in (self.users, self.items)
        )
        values, axes = np.linalg.eigh(of_users)
        root = axes * np.sqrt(np.maximum(values, 0))
        squares, axes = np.linalg.eigh(root.T @ of_items @ root)
        kept = np.flatnonzero(squares > max(_NEGLIGIBLE**2 * self.noise, 1e-8 * squares[-1]))[::-1]
        strengths = np.sqrt(squares[kept])
        for_items = root @ axes[:, kept] / np.sqrt(strengths)
        return of_items @ for_items / strengths, for_items

    def result(self) -> Factors:
        data, users, items = self.data, self.users, self.items
        sides = (
            side.result(side.terms(other, self.noise, self.penalty), learnt=self.penalty is None)
            for side, other in ((users, items), (items, users))
        )
        return Factors(*sides, data.offset, data.scale, data.limits, self.noise, self.passes, self.change)
