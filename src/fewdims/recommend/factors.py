"""A fitted factorisation, and what follows from it alone: predictions, and the vector of a new user."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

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
        activity = math.log(min(max(count, self.count_range[0]), self.count_range[1])) - self.middle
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

    def unscaled(self, products: np.ndarray) -> np.ndarray:
        ratings = np.multiply(products, self.scale, dtype=np.float64)
        ratings += self.offset
        return ratings

    def as_ratings(self, products: np.ndarray) -> np.ndarray:
        return (ratings := self.unscaled(products)).clip(*self.limits, out=ratings)

    def predict(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        def work(start: int) -> np.ndarray:
            part = slice(start, start + _PAIRS_AT_ONCE)
            users, items = self.users.rows.take(rows[part], 0), self.items.rows.take(columns[part], 0)
            return np.einsum("ij,ij->i", users, items)

        products = np.concatenate(pool.each(work, range(0, len(rows) or 1, _PAIRS_AT_ONCE)))
        products[np.maximum(rows, columns) == UNKNOWN] = self.users.average.dot(self.items.average)
        return self.as_ratings(products)

    def fold_in(self, columns: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """The vector that the fit would give a user with these ratings, with the items held still."""
        if not len(columns):
            return self.users.rows[UNKNOWN]
        terms, vector = Terms(*self.users.terms), self.users.centre(len(columns))
        free, partners = terms.free.nonzero()[0], self.items.rows.take(columns, 0).astype(np.float64)
        errors = (ratings - self.offset) / self.scale - partners.dot(vector)
        partners, weight, doubt = partners.take(free, 1), terms.weight[free], len(columns) * terms.doubt[free]
        curvature, gradient = partners.T.dot(partners), errors.dot(partners) - doubt * vector[free]
        curvature.flat[:: len(free) + 1] += weight + doubt
        if weight.min() > 1e-9 * curvature.trace():
            vector[free] += lapack.dposv(curvature, gradient)[1]
        else:  # Without a penalty, a few ratings leave the vector undetermined.
            vector[free] += np.linalg.lstsq(curvature, gradient)[0]
        return vector.astype(np.float32)

    def directions(self, counts: np.ndarray) -> np.ndarray:
        """A column for each item: its factors at unit length, or shorter where they are uncertain."""
        terms = Terms(*self.items.terms[:, FIRST_FACTOR:])
        factors = (self.items.rows[:-1] - self.items.average)[:, FIRST_FACTOR:]
        variances = self.noise / (counts[:, None] * terms.power + terms.weight + TINY)
        lengths = np.sqrt(np.sum(factors**2 + variances, axis=1)) + TINY
        return np.ascontiguousarray(factors.T / lengths)
