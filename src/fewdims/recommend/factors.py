"""A fitted factorisation of ratings, and what follows from it: predictions, and a new user's vector."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .descent import TINY, Terms, paired_products
from .ids import UNKNOWN
from .ranking import Scorer

# A user's vector is (bias, 1, factors) and an item's (1, bias, factors), so a dot product holds both biases.
USER, ITEM, FIRST_FACTOR = 0, 1, 2

# In units of the ratings' variance. With less noise, all the liked items would tie at 1.
_MIN_LIKE_NOISE, _MAX_LOG_ODDS = 0.25, 40


class Effects(NamedTuple):
    """A prediction is mean + user bias + item bias + the dot product of the factors."""

    mean: float
    user_bias: np.ndarray
    item_bias: np.ndarray
    user_factors: np.ndarray
    item_factors: np.ndarray


@dataclass(frozen=True)
class Vectors:
    """The vectors of the users or of the items, and the prior that they were fitted under."""

    rows: np.ndarray  # The last one stands in for a new id, whose position is UNKNOWN.
    average: np.ndarray  # over the ratings
    terms: np.ndarray  # a `Terms`, stacked
    mean_log_count: float  # the mean logarithm of a row's count of ratings
    count_range: tuple[float, float]

    def prior_mean(self, count: int) -> np.ndarray:
        """The vector towards which a row with so many ratings is shrunk."""
        terms = Terms(*self.terms)
        activity = math.log(min(max(count, self.count_range[0]), self.count_range[1])) - self.mean_log_count
        return np.where(terms.free, terms.intercept + terms.slope * activity, self.average)


@dataclass(frozen=True)
class Factors:
    """A rating is ``offset + scale · (user's vector · item's vector)``, kept within the limits."""

    users: Vectors
    items: Vectors
    offset: float
    scale: float
    limits: tuple[float, float]
    noise: float  # a variance, as a share of scale²
    passes: int
    change: float  # in the last pass, as a share of the noise's deviation

    @property
    def n_factors(self) -> int:
        return len(self.users.average) - FIRST_FACTOR

    def unscaled(self, products: np.ndarray) -> np.ndarray:
        ratings = np.multiply(products, self.scale, dtype=np.float64)
        ratings += self.offset
        return ratings

    def as_ratings(self, products: np.ndarray) -> np.ndarray:
        ratings = self.unscaled(products)
        return ratings.clip(*self.limits, out=ratings)

    def predict(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        products = paired_products(self.users.rows, self.items.rows, rows, columns)
        products[np.maximum(rows, columns) == UNKNOWN] = self.users.average.dot(self.items.average)
        return self.as_ratings(products)

    def fold_in(self, columns: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """The vector that the fit would give a user with these ratings, with the items held fixed."""
        if not len(columns):
            return self.users.rows[UNKNOWN]
        terms, vector = Terms(*self.users.terms), self.users.prior_mean(len(columns))
        partners = self.items.rows[columns].astype(np.float64)
        errors = (ratings - self.offset) / self.scale - partners @ vector
        free = np.flatnonzero(terms.free)
        partners, variance = partners[:, free], len(columns) * terms.variance[free]
        hessian = partners.T @ partners + np.diag(terms.penalty[free] + variance)
        # Without a penalty, a few ratings leave the vector undetermined.
        vector[free] += np.linalg.lstsq(hessian, errors @ partners - variance * vector[free])[0]
        return vector.astype(np.float32)

    def similarities(self, column: int, counts: np.ndarray) -> np.ndarray:
        """The cosine of an item's factors with every item's, shrunk towards 0 where they are uncertain."""
        terms = Terms(*self.items.terms[:, FIRST_FACTOR:])
        factors = (self.items.rows[:-1] - self.items.average)[:, FIRST_FACTOR:]
        variances = self.noise / (counts[:, None] * terms.mean_square + terms.penalty + TINY)
        lengths = np.sqrt(np.sum(factors**2 + variances, axis=1)) + TINY
        directions = np.ascontiguousarray(factors.T / lengths)
        return directions[:, column] @ directions

    def lower_bounds(self, vectors: np.ndarray, counts: np.ndarray, caution: float) -> Scorer:
        """Scores the standardised prediction less ``caution`` standard errors of the item's mean rating."""
        items = np.empty((vectors.shape[1] + 1, len(counts)), np.float32)
        items[:-1], items[-1] = self.items.rows[:-1].T, np.maximum(counts, 0.5) ** -0.5
        users = np.column_stack([vectors, np.full(len(vectors), -caution, np.float32)])
        return lambda rows: users[rows] @ items

    def like_probabilities(self, vectors: np.ndarray, liked: float) -> Scorer:
        """Scores the probability of a rating above ``liked``.

        The curve is logistic with the noise as its scale. That is wider than the noise itself, as the
        predictions are uncertain too.
        """
        slope = max(self.noise, _MIN_LIKE_NOISE) ** -0.5
        users, threshold = (
            vectors * np.float32(-slope),
            np.float32(slope * (liked - self.offset) / self.scale),
        )

        item_columns = np.ascontiguousarray(self.items.rows[:-1].T)

        def score(rows: slice) -> np.ndarray:
            odds_against = users[rows] @ item_columns
            odds_against += threshold
            np.exp(np.minimum(odds_against, _MAX_LOG_ODDS, out=odds_against), out=odds_against)
            odds_against += 1
            return np.reciprocal(odds_against, out=odds_against)

        return score

    def effects(self, biases: bool) -> Effects:
        """The model relative to the average user and item, which changes no prediction."""
        user_origin, item_origin = self.users.average * biases, self.items.average * biases
        users, items = self.users.rows[:-1] - user_origin, self.items.rows[:-1] - item_origin
        return Effects(
            mean=self.offset + self.scale * float(user_origin @ item_origin),
            user_bias=self.scale * users @ item_origin,
            item_bias=self.scale * items @ user_origin,
            user_factors=self.scale**0.5 * users[:, FIRST_FACTOR:],
            item_factors=self.scale**0.5 * items[:, FIRST_FACTOR:],
        )
