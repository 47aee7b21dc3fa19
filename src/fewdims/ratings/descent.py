"""One step of gradient descent for each user, with the items held still, or the other way round.

A row's loss is ``Σ (rating − p·q)² + Σ weight·(p − centre)² + count·Σ doubt·p²``. The gradient is divided by
the diagonal of the curvature, and the step is as long as the parabola says, so there is no rate to tune.
"""

from copy import copy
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
        part = ratings if rows.stop - rows.start == len(own) else ratings[rows]
        return _descend_plainly(part, activity[rows], own[rows], other, terms)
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
    counts, partners = ratings.indptr[1:] - ratings.indptr[:-1], other.take(ratings.indices, 0)
    weight, level, slope, doubt, power, free = np.array(terms, np.float32)
    sizes, errors = counts.astype(np.float32), copy(ratings)
    errors.data = ratings.data - np.einsum("ij,ij->i", own.repeat(counts, 0), partners)
    stiffness = sizes[:, None] * doubt + weight
    gradient = errors @ other - stiffness * own + weight * (level + activity[:, None] * slope)
    direction = free * gradient / (sizes[:, None] * power + stiffness + TINY)
    change = np.einsum("ij,ij->i", direction.repeat(counts, 0), partners)
    owner, rated = np.arange(len(own)).repeat(counts), np.sign(sizes)
    curvature = np.bincount(owner, change**2, len(own)) + np.vecdot(direction**2, stiffness)
    length = (OVERSHOOT * np.vecdot(gradient, direction) / (curvature + TINY) * rated).astype(np.float32)
    own += length[:, None] * direction
    left, tallies = errors.data - change * length[owner], np.array([rated, rated * activity, rated, sizes])
    return float(left @ left), np.concatenate([tallies[:2] @ own, tallies[2:] @ own**2])
