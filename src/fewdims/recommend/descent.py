"""One step of gradient descent for each user, with the items held still, or the other way round.

A row's loss is ``Σ (rating − p·q)² + Σ weight·(p − centre)² + count·Σ doubt·p²``. The gradient is divided by
the diagonal of the curvature, and the step is as long as the parabola says, so there is no rate to tune.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

# Fewer ratings are done before Numba would have loaded.
COMPILED_RATINGS = 20_000
# Each side's step stops short of where both sides will meet. Any factor under 2 still lowers the loss.
OVERSHOOT = 1.3
TINY = 1e-20
# With up to so many cells for each rating, predicting them all is quicker than picking out the partners.
_CELLS_A_RATING = 24

# (own, other, the terms stacked as float32) -> the squared errors left, and the sums of p, activity·p, p²
# and count·p² over the rows that have ratings. It moves ``own``, which holds the vectors of its rows alone.
Descent = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[float, np.ndarray]]


class Terms(NamedTuple):
    """What the rows of one side share in a step. Each has an entry for each column of the vectors."""

    weight: np.ndarray
    level: np.ndarray  # The centre is level + slope · activity.
    slope: np.ndarray
    doubt: np.ndarray  # the variance of the other side's entries, over the ratings
    power: np.ndarray  # their mean square
    free: np.ndarray  # 1 where the column is fitted


def descent_of(ratings: csr_array, rows: slice, activity: np.ndarray, *, sampled: bool = False) -> Descent:
    """The step of these rows. ``sampled`` lets a long row take its curvature from a part of its ratings."""
    if ratings.nnz < COMPILED_RATINGS:
        return _Plain(ratings if rows.stop - rows.start == len(activity) else ratings[rows], activity[rows])
    from .kernels import descend_for

    cells = slice((starts := ratings.indptr[rows.start : rows.stop + 1])[0], starts[-1])
    given: tuple = (starts - starts[0]).astype(np.uint64), ratings.indices[cells].astype(np.int32, copy=False)
    given += ratings.data[cells], activity[rows], sampled
    return lambda own, other, terms: descend_for(own.shape[1])(*given, own, other, terms)


def zero_vectors(ratings: csr_array, width: int) -> np.ndarray:
    """One for each row, laid out to suit the step."""
    if ratings.nnz < COMPILED_RATINGS:
        return np.zeros((ratings.shape[0], width), np.float32)
    from fewdims.kernels.simd import aligned

    return aligned((ratings.shape[0], width), np.float32)


class _Plain:
    def __init__(self, ratings: csr_array, activity: np.ndarray) -> None:
        (n_rows, n_columns), counts = ratings.shape, np.diff(ratings.indptr)
        self.values, self.errors = ratings.data, csr_array(ratings)
        self.owners, self.rated = np.arange(n_rows).repeat(counts), np.sign(counts, dtype=np.float32)
        dense = n_rows * n_columns <= _CELLS_A_RATING * ratings.nnz
        self.cells = self.owners * n_columns + ratings.indices if dense else None
        # Their product with a pair of terms gives each row's centre, or its diagonal of the curvature.
        features = np.ones((2, 2, n_rows), np.float32)
        features[:, 1] = activity, counts
        (self.by_activity, self.by_count), self.tallies = features.mT, features * self.rated

    def __call__(self, own: np.ndarray, other: np.ndarray, terms: np.ndarray) -> tuple[float, np.ndarray]:
        weight, free = terms[0], terms[5]
        self.errors.data = errors = self.values - self._products(own, other)
        stiffness = self.by_count.dot(terms[0:4:3])
        gradient = self.errors @ other - stiffness * own + self.by_activity.dot(weight * terms[1:3])
        direction = free * gradient / (self.by_count[:, 1:] * terms[4] + stiffness + TINY)
        change = self._products(direction, other)
        curvature = np.vecdot(direction * stiffness, direction) + TINY
        curvature += np.bincount(self.owners, change * change, len(own))
        length = np.vecdot(gradient, direction) / curvature * (OVERSHOOT * self.rated)
        own += length[:, None] * direction
        errors -= change * length.take(self.owners)
        sums = self.tallies[0].dot(own), self.tallies[1].dot(own * own)
        return float(errors.dot(errors)), np.concatenate(sums)

    def _products(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """For each rating."""
        if self.cells is not None:
            return own.dot(other.T).take(self.cells)
        return np.einsum("ij,ij->i", own.take(self.owners, 0), other.take(self.errors.indices, 0))
