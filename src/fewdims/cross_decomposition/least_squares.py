"""Least squares on components whose scores are orthogonal, as those of PCA and of PLS are.

Each coefficient is then the same whichever others are kept, so one fit gives the error of every count.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import numpy as np

from fewdims.base import Projector
from fewdims.matrix import Matrix, blocks, rereads_freely
from fewdims.matrix.devices import to_host
from fewdims.model_selection.components import Whitener, for_each_fold
from fewdims.model_selection.folds import Folds, fold_parts
from fewdims.model_selection.summaries import FoldedRows, JointSummary, summarize_folds
from fewdims.typing import Block, FloatArray, IntArray

# (rows, a count, a fold to leave out) -> the map to so many orthonormal scores of the other rows.
Whitening: TypeAlias = Callable[[FoldedRows, int, int], Whitener]

_DOUBLE = np.dtype(np.float64)
# Held-out errors closer than this share of the targets' variance differ only by rounding.
_TIE = 1e-13


@dataclass(frozen=True)
class Predictor(Projector):
    """The map from rows to their predictions."""

    mean: FloatArray = field()
    intercept: FloatArray = field()


@dataclass(frozen=True)
class FoldFit:
    """The regression without one fold, and its squared errors on that fold."""

    whitening: Whitener
    slopes: FloatArray  # targets × components
    intercept: FloatArray
    n_held_out: int
    mean_squared_errors: FloatArray  # counts × targets

    def predictor(self, k: int) -> Predictor:
        weights = self.whitening.weights[:, :k] @ self.slopes[:, :k].T
        return Predictor(weights, self.whitening.mean, self.intercept)


@dataclass(frozen=True)
class Validation:
    """The fits of every fold, with the rows and the folds that each set of them belongs to."""

    parts: list[tuple[Matrix, Folds, list[FoldFit]]]

    @classmethod
    def of(cls, folded: Iterable[FoldedRows], whitening: Whitening) -> "Validation":
        parts = []
        for rows in folded:
            assert rows.folds is not None
            fits = for_each_fold(rows, partial(_fit_without, rows, whitening))
            parts.append((rows.matrix, rows.folds, fits))
        return cls(parts)

    @property
    def mean_squared_errors(self) -> FloatArray:
        """Counts × targets."""
        fits = [fit for _, _, fits in self.parts for fit in fits]
        return np.average([fit.mean_squared_errors for fit in fits], 0, [fit.n_held_out for fit in fits])

    def chosen_count(self, variances: FloatArray) -> int:
        """The fewest components whose RMSECV is within a standard error of the least.

        That error is RMSECV / √samples, as in ``selectNcomp(method="onesigma")`` of R's pls. Each target
        counts in proportion to its own ``variances``.
        """
        relative = np.mean(self.mean_squared_errors / np.where(variances > 0, variances, np.inf), axis=1)
        held_out = sum(fit.n_held_out for _, _, fits in self.parts for fit in fits)
        n_samples = min(held_out, max(folds.n_samples for _, folds, _ in self.parts))
        return 1 + int(np.argmax(relative <= relative.min() * (1 + n_samples**-0.5) ** 2 + _TIE))

    def predictions(self, k: int) -> FloatArray | None:
        """Each row's mean prediction while held out, or NaN. None if that would read a file again."""
        if not all(rereads_freely(matrix) for matrix, _, _ in self.parts):
            return None
        sums, counts = np.zeros(()), np.zeros(())
        for matrix, folds, fits in self.parts:
            sums = sums + _held_out_predictions(matrix, folds, [fit.predictor(k) for fit in fits])
            counts = counts + ((folds.assignment >= 0) & (folds.assignment < folds.count))
        return sums / np.where(counts > 0, counts, np.nan)[:, None]


def regress(rows: FoldedRows, whitening: Whitener, from_summary: bool) -> Predictor:
    """The map from rows to predictions, fitted to all the rows' whitened scores.

    Unless the summary is exact enough, the scores take a pass. They are well-conditioned even where the
    columns are not, so their own normal equations lose no digits.
    """
    if from_summary:
        total = rows.training(None)
        slopes, intercept = (total.cross @ (whitening.weights * rows.unit[:, None])).T, total.target_mean
    else:
        total = summarize_folds(whitening.lazily(rows.matrix, _DOUBLE), rows.targets, None)[0]
        slopes = np.linalg.solve(total.rows.scatter + np.diag(total.rows.squares == 0), total.cross.T)
        intercept = total.target_mean - total.rows.mean @ slopes
    return Predictor(whitening.weights @ slopes, whitening.mean, intercept)


def _fit_without(rows: FoldedRows, whitening_of: Whitening, fold: int) -> FoldFit:
    assert rows.folds is not None
    whitening = whitening_of(rows, rows.n_components, fold)
    if rows.has_scatter:
        training, test = rows.training(fold), rows.summaries[fold]
        weights = whitening.weights * rows.unit[:, None]
    else:
        sides = summarize_folds(whitening.lazily(rows.matrix, _DOUBLE), rows.targets, rows.folds.only(fold))
        training, test, weights = sides[1], sides[0], np.eye(rows.n_components)
    slopes = training.cross @ weights
    errors = _squared_errors(training, test, weights, slopes) / test.rows.count
    return FoldFit(whitening, slopes, training.target_mean, int(test.rows.count), errors)


def _squared_errors(
    training: JointSummary, test: JointSummary, weights: FloatArray, slopes: FloatArray
) -> FloatArray:
    """Σ(y − prediction)² over the test rows, for each count of components and each target."""
    n_rows, intercept = test.rows.count, training.target_mean
    # Sums over the test rows of their scores t, of t·tᵀ and of (y − intercept)·tᵀ.
    mean = ((test.rows.origin - training.rows.origin) + (test.rows.offset - training.rows.offset)) @ weights
    gram = weights.T @ test.rows.scatter @ weights + n_rows * np.outer(mean, mean)
    with_targets = test.cross @ weights + np.outer(test.sums - n_rows * intercept, mean)

    with_earlier = slopes @ np.triu(gram, 1)
    changes = slopes * (slopes * gram.diagonal() + 2 * with_earlier - 2 * with_targets)
    without_components = test.target_scatter + n_rows * (test.target_mean - intercept) ** 2
    return np.maximum(without_components + np.cumsum(changes.T, axis=0), 0)


def _held_out_predictions(matrix: Matrix, folds: Folds, predictors: list[Predictor]) -> FloatArray:
    """Zero for a row that is not held out. Every fold's weights are applied in one product."""
    first, n_targets = predictors[0], predictors[0].weights.shape[1]
    intercepts = [each.intercept + (first.mean - each.mean) @ each.weights for each in predictors]
    together = Projector(np.hstack([each.weights for each in predictors]), first.mean, np.hstack(intercepts))

    def step(block: Block, assignment: IntArray) -> tuple[FloatArray, None]:
        own = np.zeros((block.shape[0], n_targets))
        for fold, places, rows in fold_parts(to_host(block), assignment):
            if fold < folds.count:
                own[places] = blocks.to_dense(rows)[:, fold * n_targets : (fold + 1) * n_targets]
        return own, None

    return together.lazily(matrix, _DOUBLE).sweep(step, state=folds.assignment)[0]
