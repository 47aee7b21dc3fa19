"""The users or the items during a fit: their vectors, and the penalty on them as it is learnt.

The penalty is a normal prior, estimated by variational Bayes (Lim and Teh, 2007) with MacKay's update. Each
column has its own variance, so that one that only fits noise shrinks away. The prior's centre moves with the
logarithm of a row's count of ratings, since popular items and busy users are not like the rest.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from fewdims.matrix import pool

from .descent import TINY, Terms, descent_of, zero_vectors
from .factors import FIRST_FACTOR, ITEM, Vectors

# In units of the ratings' variance.
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-7, 10.0
_TREND_RIDGE = 2 * np.eye(2)
_NARROWEST = 8
_BLOCK_WORK, _MOST_BLOCKS = 60_000, 8


class Side:
    def __init__(self, ratings: csr_array, role: int, biases: bool) -> None:
        self.ratings, self.role, self.biases, self.n_factors = ratings, role, biases, 0
        self.counts = np.diff(ratings.indptr).astype(np.float32)
        rated, logs = self.counts > 0, np.log(np.maximum(self.counts, 1))
        self.middle = float(logs[rated].mean())
        # The prior treats rows of one count alike, so its sums run over the distinct counts.
        self.sizes, self.repeats = np.unique(self.counts[rated].astype(np.float64), return_counts=True)
        self.features = np.array([np.ones_like(self.sizes), np.log(self.sizes) - self.middle])
        self.weighted, self.shares = self.features * self.repeats, self.repeats * self.sizes / ratings.nnz
        self.scatter = self.weighted @ self.features.T
        self.blocks, self.nnz, activity = _blocks(ratings), ratings.nnz, logs - self.middle
        # Only the items' ratings are in order, so only their sample is the same for a shuffled log.
        self.descents = [descent_of(ratings, rows, activity, sampled=role == ITEM) for rows in self.blocks]

        self.vectors = zero_vectors(ratings, width_for(0))
        self.vectors[:, 1 - role] = biases
        self.trend = np.zeros((2, width_for(0)))
        self.variance, self.doubt, self.power = np.zeros((3, width_for(0)))
        self.power[1 - role] = biases

    def _hold(self, n_factors: int) -> None:
        self.n_factors, self.free = n_factors, np.zeros(width_for(n_factors))
        self.free[self.role], self.free[FIRST_FACTOR : FIRST_FACTOR + n_factors] = self.biases, 1

    def widen(self, n_factors: int, variance: float, random: np.random.Generator | None) -> None:
        """Add factors of this prior variance, drawn from it or else 0, up to ``n_factors``."""
        old, new = self.vectors, slice(FIRST_FACTOR + self.n_factors, FIRST_FACTOR + n_factors)
        self._hold(n_factors)
        self.vectors = zero_vectors(self.ratings, len(self.free))
        self.vectors[:, : new.start] = old[:, : new.start]
        padded = np.eye(old.shape[1], self.vectors.shape[1])
        self.trend, self.doubt, self.power = self.trend @ padded, self.doubt @ padded, self.power @ padded
        self.variance = np.maximum(self.variance @ padded, variance)
        if random is not None:
            draws = random.random((len(old), new.stop - new.start), np.float32)
            draws -= 0.5
            draws *= (12 * variance) ** 0.5
            self.vectors[:, new] = draws
            self.power[new] = variance

    def terms(self, other: "Side", noise: float, penalty: float | None) -> Terms:
        weight = np.where(self.free, noise / self.variance if penalty is None else penalty, 1.0)
        return Terms(weight, self.trend[0], self.trend[1], other.doubt, other.power, self.free)

    def step(self, other: "Side", terms: Terms, with_gram: bool) -> float:
        """Descend, and keep the sums that the prior and a turn need. Return the sum of squared errors."""
        stacked = np.array(terms, np.float32)

        def work(index: int) -> tuple[Any, ...]:
            vectors = self.vectors[rows := self.blocks[index]]
            squares, sums = self.descents[index](vectors, other.vectors, stacked)
            gram = (vectors.T * self.counts[rows]) @ vectors if with_gram else None
            return squares, sums.astype(np.float64), gram

        squares, self.sums, self.gram = pool.fold(work, len(self.blocks))
        self.power = self.sums[3] / self.nnz
        return squares

    def learn(self, terms: Terms, noise: float, *, trend: bool, variance: bool) -> None:
        """Update the prior from the step just taken."""
        evidence = self.sizes[:, None] * terms.power
        slack = 1 / (evidence + terms.weight)
        self.doubt = (noise * self.shares).dot(slack) * self.free
        determined = evidence * slack  # the share of an entry that the ratings decide, not the prior
        cross = self.sums[:2]
        if trend:
            # Newton's step for the best determined column. A longer one would swing with the rows' overshoot.
            shares = np.maximum.reduce(determined, 1, initial=0.5)
            stiffness = (self.weighted * shares).dot(self.features.T) + _TREND_RIDGE
            pull = cross - (self.scatter + _TREND_RIDGE).dot(self.trend)
            self.trend += self.free * lapack.dgesv(stiffness, pull)[2]
        if variance:
            spread = self.sums[2] - np.vecdot(self.trend.T, (cross + cross - self.scatter.dot(self.trend)).T)
            learnt = np.maximum(spread, 0) / (self.weighted[0].dot(determined) + TINY)
            # Factors go half of the way. The whole way swings, and a swing can kill a real one.
            learnt[FIRST_FACTOR:] = np.sqrt(learnt * self.variance)[FIRST_FACTOR:]
            self.variance = np.minimum(np.maximum(learnt, _LEAST_VARIANCE), _MOST_VARIANCE)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of the factors over the ratings. Without biases, the mean is 0."""
        live, gram = slice(FIRST_FACTOR, FIRST_FACTOR + self.n_factors), self.gram / np.float64(self.nnz)
        mean = gram[1 - self.role, live]
        return mean, gram[live, live] - mean * mean[:, None]

    def rotate(
        self, turn: np.ndarray, mean: np.ndarray, other_mean: np.ndarray, least_variance: float | None
    ) -> None:
        """Centre the factors and multiply them by ``turn``, which may leave fewer. The bias makes up for it.

        With ``least_variance``, the prior is as wide as the factors are and no narrower than that.
        """
        live = slice(FIRST_FACTOR, FIRST_FACTOR + len(turn))
        self._hold(turn.shape[1])
        bias, one, turned = self.role, 1 - self.role, slice(FIRST_FACTOR, FIRST_FACTOR + self.n_factors)
        whole = np.zeros((self.vectors.shape[1], len(self.free)), np.float32)
        whole[bias, bias] = whole[one, one] = 1
        whole[live, turned], whole[one, turned] = turn, -mean @ turn
        whole[live, bias], whole[one, bias] = other_mean, -mean @ other_mean / 2
        old = self.vectors
        if whole.shape[1] != len(whole):
            self.vectors = zero_vectors(self.ratings, whole.shape[1])

        def work(rows: slice) -> None:
            self.vectors[rows] = old[rows] @ whole

        pool.each(work, self.blocks)
        self.trend[0, one], self.variance[one] = self.biases, 0
        self.trend, self.doubt = self.trend @ whole * self.free, self.doubt @ whole**2
        self.power = (whole * (self.gram @ whole)).sum(axis=0, dtype=np.float64) / self.nnz
        if least_variance is None:
            self.variance = np.maximum(self.variance @ whole**2, _LEAST_VARIANCE)
        else:
            self.variance = np.maximum(self.power, least_variance)

    def result(self, terms: Terms, *, learnt: bool) -> Vectors:
        used = FIRST_FACTOR + self.n_factors
        rows = np.empty((len(self.counts) + 1, used), np.float32)
        rows[:-1] = self.vectors[:, :used]
        average = (self.counts @ rows[:-1]).astype(np.float64) / self.nnz
        average[1 - self.role] = self.biases
        count_range = float(self.sizes[0]), float(self.sizes[-1])
        found = Vectors(rows, average, np.array(terms)[:, :used], self.middle, count_range)
        rows[-1] = rows[:-1][self.counts == 0] = found.centre(0) if learnt else average
        return found


def width_for(n_factors: int) -> int:
    """Vectors are padded with zeros to a power of two."""
    return max(_NARROWEST, 1 << (FIRST_FACTOR + n_factors - 1).bit_length())


def _blocks(ratings: csr_array) -> list[slice]:
    """Runs of rows with about equal work. They do not depend on the threads, and so nor does the result."""
    work = ratings.indptr + 16 * np.arange(len(ratings.indptr))
    count = 2 * int(min(work[-1] // _BLOCK_WORK, _MOST_BLOCKS * (1 + work[-1] // 2**22)) // 2) or 1
    edges = np.unique(np.searchsorted(work, np.arange(count + 1) * work[-1] // count))
    return [slice(*pair) for pair in pairwise(edges.tolist())]
