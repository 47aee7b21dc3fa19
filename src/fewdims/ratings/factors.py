"""A fitted factorisation, and what follows from it alone: predictions, and the vector of a new user."""

from dataclasses import dataclass

import numpy as np

from fewdims.matrix import pool

from .descent import TINY, Terms
from .ids import UNKNOWN

# A user's vector is (bias, 1, factors) and an item's (1, bias, factors), so a dot product holds both biases.
USER, ITEM, FIRST_FACTOR = 0, 1, 2

_PAIRS_AT_ONCE = 2**13


@dataclass(frozen=True)
class Vectors:
    """The vectors of the users or of the items, and the penalty that they were fitted under."""

    rows: np.ndarray  # The last one stands in for a newcomer, whose place is UNKNOWN.
    average: np.ndarray  # over the ratings
    terms: np.ndarray  # a `Terms`, stacked
    middle: float  # the mean logarithm of a row's count of ratings
    count_range: tuple[float, float]

    def centre(self, count: int) -> np.ndarray:
        """The vector that the penalty draws a row with so many ratings towards."""
        terms = Terms(*self.terms)
        activity = np.log(np.clip(count, *self.count_range)) - self.middle
        return np.where(terms.free, terms.level + terms.slope * activity, self.average)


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

    def as_ratings(self, products: np.ndarray) -> np.ndarray:
        ratings = products.astype(np.float64)
        ratings *= self.scale
        ratings += self.offset
        return np.clip(ratings, *self.limits, out=ratings)

    def predict(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        products = np.empty(len(rows), np.float32)

        def work(start: int) -> None:
            part = slice(start, start + _PAIRS_AT_ONCE)
            pairs = self.users.rows.take(rows[part], 0), self.items.rows.take(columns[part], 0)
            np.einsum("ij,ij->i", *pairs, out=products[part])

        pool.each(work, range(0, len(rows), _PAIRS_AT_ONCE))
        products[(rows == UNKNOWN) & (columns == UNKNOWN)] = self.users.average @ self.items.average
        return self.as_ratings(products)

    def fold_in(self, columns: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """The vector that the fit would give a user with these ratings, with the items held still."""
        if not len(columns):
            return self.users.rows[UNKNOWN]
        terms, vector = Terms(*self.users.terms), self.users.centre(len(columns))
        free, partners = terms.free > 0, self.items.rows[columns].astype(np.float64)
        doubt = len(columns) * terms.doubt
        curvature = partners.T @ partners + np.diag(terms.weight + doubt)
        gradient = ((ratings - self.offset) / self.scale - partners @ vector) @ partners - doubt * vector
        curvature, gradient = curvature[free][:, free], gradient[free]
        # Without a penalty, a few ratings leave the vector undetermined.
        determined = terms.weight[free].min() > 1e-9 * curvature.trace()
        vector[free] += (
            np.linalg.solve(curvature, gradient) if determined else np.linalg.lstsq(curvature, gradient)[0]
        )
        return vector.astype(np.float32)

    def directions(self, counts: np.ndarray) -> np.ndarray:
        """A column for each item: its factors at unit length, or shorter where they are uncertain."""
        terms = Terms(*self.items.terms[:, FIRST_FACTOR:])
        factors = (self.items.rows[:-1] - self.items.average)[:, FIRST_FACTOR:]
        variances = self.noise / (counts[:, None] * terms.power + terms.weight + TINY)
        lengths = np.sqrt(np.sum(factors**2 + variances, axis=1)) + TINY
        return np.ascontiguousarray(factors.T / lengths)
