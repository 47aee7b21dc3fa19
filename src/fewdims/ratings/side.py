"""The users or the items during a fit: their vectors, and the penalty on them as it is learnt.

The penalty is a normal prior, estimated by variational Bayes (Lim and Teh, 2007) with MacKay's update. Each
column has its own variance, so that one that only fits noise shrinks away. The prior's centre moves with the
logarithm of a row's count of ratings, since popular items and busy users are not like the rest.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import pool

from .descent import TINY, Terms, descend
from .factors import FIRST_FACTOR, ITEM, USER, Vectors

# In units of the ratings' variance.
START_VARIANCE, _LEAST_VARIANCE, _MOST_VARIANCE = 0.1, 1e-7, 10.0
_TREND_RIDGE = 2 * np.eye(2)
_NARROWEST = 16
_BLOCK_WORK, _MOST_BLOCKS = 60_000, 8
_CACHE_LINE = 16


class Side:
    def __init__(self, ratings: csr_array, role: int, n_factors: int, biases: bool) -> None:
        self.ratings, self.role, self.biases, self.n_factors = ratings, role, biases, n_factors
        self.counts = np.diff(ratings.indptr).astype(np.float32)
        rated, logs = self.counts > 0, np.log(np.maximum(self.counts, 1))
        self.middle = float(logs[rated].mean())
        self.features = np.array([rated, rated * (logs - self.middle)], np.float32)
        # The prior treats rows of one count alike, so its sums run over the distinct counts.
        self.sizes, self.repeats = np.unique(self.counts[rated].astype(np.float64), return_counts=True)
        self.blocks = _blocks(ratings)

        self.vectors = _aligned_zeros(len(rated), width_for(n_factors))
        self.vectors[:, 1 - role] = biases
        self.trend = np.zeros((2, self.vectors.shape[1]))
        self.variance = np.full(self.vectors.shape[1], START_VARIANCE)
        self.doubt = np.zeros_like(self.variance)
        self.power = np.zeros_like(self.variance)

    @property
    def free(self) -> np.ndarray:
        free = np.arange(self.vectors.shape[1]) < FIRST_FACTOR + self.n_factors
        free[self.role], free[1 - self.role] = self.biases, False
        return free

    def start_at_random(self, seed: int) -> None:
        draws = np.random.default_rng(seed).random((len(self.counts), self.n_factors), np.float32) - 0.5
        draws *= (12 * START_VARIANCE) ** 0.5 * self.features[0, :, None]
        self.vectors[:, FIRST_FACTOR : FIRST_FACTOR + self.n_factors] = draws
        self.power = self.counts @ self.vectors**2 / self.ratings.nnz

    def terms(self, other: "Side", noise: float, penalty: float | None) -> Terms:
        weight = noise / self.variance if penalty is None else np.full_like(self.variance, penalty)
        return Terms(weight, *self.trend, other.doubt, other.power, self.free)

    def step(self, other: "Side", terms: Terms, with_gram: bool) -> tuple[float, float]:
        """Descend, and take the sums that the prior and the rotation need while the rows are in cache."""

        def work(index: int) -> tuple[Any, ...]:
            rows = self.blocks[index]
            # Only the items' ratings are in order, so only their sample is the same for a shuffled log.
            squares = descend(
                self.ratings,
                rows,
                self.features[1],
                self.vectors,
                other.vectors,
                terms,
                sampled=self.role == ITEM,
            )
            vectors, counts = self.vectors[rows], self.counts[rows]
            gram = (vectors.T * counts) @ vectors if with_gram else None
            squared = np.square(vectors)
            sums = np.vstack(
                [self.features[:, rows] @ vectors, self.features[0, rows] @ squared, counts @ squared]
            )
            return np.array(squares), sums.astype(np.float64), gram

        (squares, moved), self.sums, self.gram = pool.fold(work, len(self.blocks))
        self.power = self.sums[3] / self.ratings.nnz
        return squares, moved

    def learn(self, terms: Terms, noise: float, *, trend: bool, variance: bool) -> None:
        """Update the prior from the step just taken."""
        evidence = self.sizes[:, None] * terms.power
        curvature = evidence + terms.weight
        self.doubt = terms.free * noise * ((self.repeats * self.sizes) @ (1 / curvature)) / self.ratings.nnz
        determined = evidence / curvature  # the share of an entry that the ratings decide, not the prior
        features = np.array([np.ones_like(self.sizes), np.log(self.sizes) - self.middle])
        scatter, cross = (features * self.repeats) @ features.T, self.sums[:2]
        if trend:
            # Newton's step for the best determined column. A longer one would swing with the rows' overshoot.
            shares = np.maximum(determined.max(axis=1), 0.5)
            stiffness = (features * self.repeats * shares) @ features.T + _TREND_RIDGE
            self.trend += terms.free * np.linalg.solve(
                stiffness, cross - (scatter + _TREND_RIDGE) @ self.trend
            )
        if variance:
            spread = self.sums[2] - np.sum(self.trend * (2 * cross - scatter @ self.trend), axis=0)
            learnt = spread / (self.repeats @ determined + TINY)
            self.variance = np.where(terms.free, np.clip(learnt, _LEAST_VARIANCE, _MOST_VARIANCE), 1.0)

    def rotate(self, turn: np.ndarray, *, variance: bool) -> None:
        """Multiply the factors by ``turn``, which may leave fewer of them."""
        self.n_factors = turn.shape[1]
        whole = np.zeros((self.vectors.shape[1], width_for(self.n_factors)), np.float32)
        whole[USER, USER] = whole[ITEM, ITEM] = 1
        whole[FIRST_FACTOR:, FIRST_FACTOR:][: len(turn), : self.n_factors] = turn
        old = self.vectors
        if whole.shape[1] != len(whole):
            self.vectors = _aligned_zeros(len(old), whole.shape[1])

        def work(rows: slice) -> None:
            self.vectors[rows] = old[rows] @ whole

        pool.each(work, self.blocks)
        self.trend, self.doubt = self.trend @ whole, self.doubt @ whole**2
        self.power = np.sum(whole * (self.gram @ whole), axis=0, dtype=np.float64) / self.ratings.nnz
        turned = np.maximum(self.variance @ whole**2, _LEAST_VARIANCE)
        self.variance = turned if variance else np.full(whole.shape[1], START_VARIANCE)

    def result(self, terms: Terms, *, learnt: bool) -> Vectors:
        used = FIRST_FACTOR + self.n_factors
        rows = np.empty((len(self.counts) + 1, used), np.float32)
        rows[:-1] = self.vectors[:, :used]
        average = self.counts.astype(np.float64) @ rows[:-1] / self.ratings.nnz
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
    count = 2 * int(np.clip(work[-1] // _BLOCK_WORK, 0, _MOST_BLOCKS * (1 + work[-1] // 2**22)) // 2) or 1
    edges = np.unique(np.searchsorted(work, np.arange(count + 1) * work[-1] // count))
    return [slice(*pair) for pair in pairwise(edges.tolist())]


def _aligned_zeros(n_rows: int, width: int) -> np.ndarray:
    """As ``simd.aligned``, which would load Numba."""
    raw = np.zeros(n_rows * width + _CACHE_LINE, np.float32)
    return raw[-raw.ctypes.data // 4 % _CACHE_LINE :][: n_rows * width].reshape(n_rows, width)
