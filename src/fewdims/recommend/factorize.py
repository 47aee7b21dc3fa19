"""Matrix factorisation of ratings: users and items step in turn, and the prior is learnt meanwhile."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from fewdims.kernels.buffers import ceil_div
from fewdims.matrix import pool, progress, require_memory

from .backends import choose_descent
from .descent import padded_width, transposed
from .factors import FIRST_FACTOR, ITEM, USER, Factors
from .side import Side

# The noise starts low, so that weak factors can grow before the prior shrinks them.
_START_SHARE, _MIN_NOISE = 0.1, 1e-6
_WARM_UP, _MIN_PASSES, _TYPICAL_PASSES = 2, 7, 12
_PROBES, _VALUES_AT_ONCE = 2048, 2**17
_SETTLED, _FAR_DOWN = 0.1, 0.25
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


def standardize(ratings: csr_array, centre: bool) -> Standardized:
    low, high = float(ratings.data.min()), float(ratings.data.max())
    # First into −1…1, where float32 loses nothing to an offset and squares cannot overflow.
    middle = low / 2 + high / 2 if centre else 0.0
    reach = max(high - middle, middle - low) or abs(middle) or 1.0
    values = np.empty(ratings.nnz, np.float32)

    def work(index: int) -> np.ndarray:
        run = slice(index * _VALUES_AT_ONCE, (index + 1) * _VALUES_AT_ONCE)
        values[run] = part = (ratings.data[run] - middle) / reach
        return np.array([part.sum(), np.einsum("i,i", part, part)])

    mean, square = pool.fold(work, ceil_div(len(values), _VALUES_AT_ONCE)) / len(values)
    if not centre:
        mean = 0.0
    spread = max(square - mean**2, 0) ** 0.5 or 1.0
    values -= np.float32(mean)
    values *= np.float32(1 / spread)
    by_user = csr_array((values, ratings.indices, ratings.indptr), ratings.shape)
    return Standardized(by_user, transposed(by_user), middle + mean * reach, spread * reach, (low, high))


def factorize(
    data: Standardized, settings: Settings, callback: Callable[[Factors], None] | None = None
) -> Factors:
    """Fit vectors to the ratings. ``callback`` is given the result of each pass."""
    n_users, n_items = data.by_user.shape
    n_factors = min(settings.n_factors, n_users, n_items)
    size = 12 * (n_users + n_items) * (padded_width(FIRST_FACTOR + n_factors) + 4)
    require_memory(size, f"A model of {n_users:,} users and {n_items:,} items", "Lower n_components.")
    with pool.serial_blas():
        fit = _Fit(data, settings, n_factors)
        while fit.passes < settings.max_iter and (fit.age < _MIN_PASSES or fit.change > settings.tol):
            fit.advance()
            if fit.may_have_more_factors() and fit.passes + 2 * _MIN_PASSES < settings.max_iter:
                fit.add_factors(fit.noise)
            progress.report("fitting the ratings", fit.passes)
            if callback:
                callback(fit.result())
        return fit.result()


class _Fit:
    def __init__(self, data: Standardized, settings: Settings, n_factors: int) -> None:
        self.data, self.penalty, self.max_factors = data, settings.penalty, n_factors
        descend = choose_descent(data.by_user.nnz, padded_width(FIRST_FACTOR + n_factors), _TYPICAL_PASSES)
        self.users = Side(data.by_user, USER, settings.biases, descend)
        self.items = Side(data.by_item, ITEM, settings.biases, descend)
        self.random = np.random.default_rng(settings.seed)
        # Progress shows in the predictions. The vectors may drift for long in ways that cancel out.
        at = np.linspace(0, self.items.nnz - 1, min(_PROBES, self.items.nnz), dtype=data.by_item.indptr.dtype)
        self.probes = data.by_item.indices[at], np.searchsorted(data.by_item.indptr, at, "right") - 1
        self.passes, self.change, self.probed = 0, np.inf, np.zeros(len(at), np.float32)
        self.add_factors(1.0)

    def add_factors(self, unexplained: float) -> None:
        """Fill up with random factors, on the scale of the variance that is left to explain."""
        self.unexplained, self.age, self.next_rotation = unexplained, 0, 0
        self.noise, self.start_variance = _START_SHARE * unexplained, _START_SHARE * unexplained**0.5
        self.users.widen(self.max_factors, self.start_variance, None)
        self.items.widen(self.max_factors, self.start_variance, self.random)

    def may_have_more_factors(self) -> bool:
        """Whether the noise has settled so far down that factors which it drowned earlier could now show."""
        has_room = self.penalty is None and self.users.n_factors < self.max_factors
        settled = self.age >= _MIN_PASSES and self.change < _SETTLED
        far_down = _MIN_NOISE / _START_SHARE < self.noise < _FAR_DOWN * self.unexplained
        return has_room and settled and far_down

    def advance(self) -> None:
        users, items, warm = self.users, self.items, self.age >= _WARM_UP
        # Rotating changes the sum of squares that a fixed penalty weighs, so there it only gives a start.
        rotating = users.n_factors > 0 and (not warm or (not self.penalty and self.age >= self.next_rotation))
        for side, other in ((users, items), (items, users)):
            terms = side.terms(other, self.noise, self.penalty)
            squares = side.step(other, terms, with_gram=rotating)
            if self.penalty is None:
                side.update_prior(terms, self.noise, trend=self.age > 0, variance=warm)
        if self.age:
            # The errors on the ratings that were fitted understate the noise by the posterior variance.
            uncertainty = (
                users.mean_square @ items.posterior_variance + items.mean_square @ users.posterior_variance
            )
            self.noise = max(squares / users.nnz + uncertainty, _MIN_NOISE)
        if rotating:
            self._rotate(None if warm else self.start_variance)
            self.next_rotation = self.age * 3 // 2  # A rotation unsettles the prior, so they grow rarer.
        probed = np.vecdot(users.vectors.take(self.probes[0], 0), items.vectors.take(self.probes[1], 0))
        moves, self.probed = probed - self.probed, probed
        self.change = float(moves.dot(moves) / len(moves) / self.noise) ** 0.5
        self.passes, self.age = self.passes + 1, self.age + 1

    def _rotate(self, min_variance: float | None) -> None:
        """Keep the predictions, but make each side's factors uncorrelated, with the strongest first.

        Only then is the diagonal a good guide to the Hessian, and a weak factor apart from the strong ones.
        """
        (user_mean, of_users), (item_mean, of_items) = self.users.moments(), self.items.moments()
        values, axes, _ = lapack.dsyevd(of_users, lower=True)
        root = axes * np.sqrt(np.maximum(values, 0))
        squares, axes, _ = lapack.dsyevd(root.T @ of_items @ root, lower=True)
        kept = np.flatnonzero(squares > max(_NEGLIGIBLE**2 * self.noise, 1e-8 * squares[-1]))[::-1]
        strengths = np.sqrt(squares[kept])
        for_items = root @ axes[:, kept] / np.sqrt(strengths)
        self.users.rotate(of_items @ for_items / strengths, user_mean, item_mean, min_variance)
        self.items.rotate(for_items, item_mean, user_mean, min_variance)

    def result(self) -> Factors:
        data, users, items = self.data, self.users, self.items
        of_users, of_items = (
            side.result(side.terms(other, self.noise, self.penalty), learnt=self.penalty is None)
            for side, other in ((users, items), (items, users))
        )
        scaling = data.offset, data.scale, data.limits
        return Factors(of_users, of_items, *scaling, self.noise, self.passes, self.change)
