"""One step of gradient descent for each user, with the items held still, or the other way round.

A row's loss is ``Σ (rating − p·q)² + Σ weight·(p − centre)² + count·Σ doubt·p²``. The gradient is divided by
the diagonal of the curvature, and the step is as long as the parabola says, so there is no rate to tune.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

# Fewer ratings are done before Numba would have loaded.
COMPILED_RATINGS = 20_000
# Each side's step stops short of where both sides will meet. Any factor under 2 still lowers the loss.
OVERSHOOT = 1.3
TINY = 1e-20


class Terms(NamedTuple):
    """What the rows of one side share in a step. Each has an entry for each column of the vectors."""

    weight: np.ndarray
    level: np.ndarray  # The centre is level + slope · activity.
    slope: np.ndarray
    doubt: np.ndarray  # the variance of the other side's entries, over the ratings
    power: np.ndarray  # their mean square
    free: np.ndarray  # 1 where the column is fitted


def descend(
    ratings: csr_array,
    rows: slice,
    activity: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    terms: Terms,
    *,
    sampled: bool = False,
) -> tuple[float, np.ndarray]:
    """Move ``own[rows]``. ``sampled`` lets a long row take its curvature from a part of its ratings.

    Return the sum of the squared errors that are left, and the sums of p, activity·p, p² and count·p² over
    the rows that have ratings.
    """
    if ratings.nnz < COMPILED_RATINGS:
        return _descend_plainly(ratings[rows], activity[rows], own[rows], other, terms)
    from .kernels import descend_for

    return descend_for(own.shape[1])(
        ratings.indptr[rows.start : rows.stop + 1].astype(np.uint64),
        ratings.indices.astype(np.int32, copy=False),
        ratings.data,
        activity[rows],
        own[rows],
        other,
        np.array(terms, np.float32),
        sampled,
    )


def _descend_plainly(
    ratings: csr_array, activity: np.ndarray, own: np.ndarray, other: np.ndarray, terms: Terms
) -> tuple[float, np.ndarray]:
    counts = np.diff(ratings.indptr)
    owner, partners = np.repeat(np.arange(len(own)), counts), other[ratings.indices]
    errors = ratings.data - np.vecdot(own[owner], partners)
    doubt = counts[:, None] * terms.doubt
    gradient = csr_array((errors, ratings.indices, ratings.indptr), ratings.shape) @ other - doubt * own
    gradient -= terms.weight * (own - terms.level - activity[:, None] * terms.slope)
    direction = terms.free * gradient / (counts[:, None] * terms.power + doubt + terms.weight + TINY)
    change = np.vecdot(direction.astype(own.dtype)[owner], partners)
    curvature = np.bincount(owner, change**2, len(own)) + np.vecdot(direction**2, doubt + terms.weight)
    length = OVERSHOOT * np.vecdot(gradient, direction) / (curvature + TINY) * (counts > 0)
    own += length[:, None] * direction
    rated = counts > 0
    sums = np.array([rated @ own, rated * activity @ own, rated @ own**2, counts @ own**2])
    return float(np.sum((errors - change * length[owner]) ** 2)), sums
