"""Least squares on principal components.

Their scores are orthogonal, so each coefficient is the same whichever others are kept, and one fit gives the
held-out error of every count.
"""

import numpy as np

from fewdims.base import Projector
from fewdims.linalg import Decomposition

from .bases import Bases, scores, whitener
from .joint import Joint, joint_by_fold


def regress(bases: Bases, k: int) -> tuple[Decomposition, Projector]:
    """The top ``k`` components, and the map from rows to predictions."""
    found, total = bases.of_all(k)
    white = whitener(found, bases.matrix.dtype)
    if total is not None:
        slopes, level = (total.cross @ (white.weights * bases.unit[:, None])).T, total.sums / found.count
    else:
        # Scores are well-conditioned even where the columns are not, so their own normal equations are exact.
        total = joint_by_fold(scores(bases.matrix, white), bases.targets)[0]
        slopes = np.linalg.solve(total.rows.scatter + np.diag(total.rows.squares == 0), total.cross.T)
        level = total.sums / found.count - total.rows.mean @ slopes
    return found, Projector(white.weights @ slopes, white.mean, level)


def held_out_errors(bases: Bases, n_folds: int) -> np.ndarray:
    """The mean squared error of a held-out value, with 1, 2… components."""
    bases = bases.for_folds()
    errors = np.full(bases.most, float(np.sum(bases.targets**2)))
    for fold, (white, training) in enumerate(bases.outside_folds(n_folds)):
        if training is None:
            sides = joint_by_fold(scores(bases.matrix, white), bases.targets, bases.folds == fold)
            errors += _error_changes(sides[False], sides[True], np.eye(bases.most))
        else:
            errors += _error_changes(training, bases.summaries[fold], white.weights * bases.unit[:, None])
    return np.maximum(errors, 0) / bases.targets.size


def _error_changes(training: Joint, test: Joint, weights: np.ndarray) -> np.ndarray:
    """Σ(y − prediction)² − Σy² over the test rows, for each count of the whitened components."""
    count, level = test.rows.count, training.sums / training.rows.count
    slopes = training.cross @ weights
    shift = ((test.rows.origin - training.rows.origin) + (test.rows.offset - training.rows.offset)) @ weights
    with_targets = test.cross @ weights + np.outer(test.sums - count * level, shift)
    pairs = (weights.T @ test.rows.scatter @ weights + count * np.outer(shift, shift)) * (slopes.T @ slopes)
    steps = 2 * np.tril(pairs).sum(axis=1) - pairs.diagonal() - 2 * np.sum(slopes * with_targets, axis=0)
    return level @ (count * level - 2 * test.sums) + np.cumsum(steps)
