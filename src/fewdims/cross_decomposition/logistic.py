"""Multinomial logistic regression on whitened principal components."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fewdims.base import Projector
from fewdims.discriminant_analysis.classifier import DecisionRule
from fewdims.discriminant_analysis.summary import one_hot
from fewdims.linalg import Decomposition, warn_unconverged
from fewdims.matrix import InMemory, Matrix, as_matrix, blocks, host_rows, pool, progress
from fewdims.matrix.checks import require_rows
from fewdims.matrix.devices import namespace, to_device, to_host
from fewdims.messages import Message, Parameter
from fewdims.model_selection.components import for_each_fold, principal_components, whitening
from fewdims.model_selection.summaries import FoldedRows
from fewdims.typing import Block, FloatArray, IntArray

# Counts are compared on rougher fits than the last one.
_ROUGH_TOL = 1e-4
# A block's probabilities stay in cache.
_BLOCK_CELLS = 2**18


class _Sample(NamedTuple):
    """Rows of a one and some scores, which of them count, and their sums within each class."""

    rows: Matrix
    counted: FloatArray | None  # 1 or 0 for each row, or None for all
    sums: FloatArray  # classes × columns

    def first(self, width: int) -> "_Sample":
        return _Sample(self.rows.map(lambda block: block[:, :width]), self.counted, self.sums[:, :width])

    def loss(self, weights: FloatArray) -> tuple[float, FloatArray]:
        """The summed log-loss, and its gradient."""
        _, totals = self.rows.sweep(_block_sums, weights, state=self.counted, cells=_BLOCK_CELLS)
        normalizers, expected = totals
        return normalizers - float(np.vdot(weights, self.sums)), expected - self.sums


@dataclass(frozen=True)
class Logistic:
    """The problem: each row's class, the inverse strength ``C`` of L2 regularisation, and when to stop."""

    codes: IntArray
    n_classes: int
    C: float
    tol: float
    max_iter: int

    def fit(self, matrix: Matrix, found: Decomposition) -> tuple[DecisionRule, int]:
        """The rule on the original columns, and the iterations that it took."""
        whitener = whitening(found, matrix.dtype)
        sample = self._sample(_design(matrix, whitener, found.count), None)
        result = self._minimize(sample, np.zeros(sample.sums.shape), self.tol)
        if (gradient := float(np.abs(result.jac).max())) > self.tol:
            problem = (
                f"The logistic fit stopped after {result.nit:,} steps at a gradient of {gradient:.1e}, "
                f"short of the {self.tol:.0e} asked. Raise $max_iter or $tol."
            )
            warn_unconverged(Message(problem, max_iter=Parameter("max_iter"), tol=Parameter("tol")))
        slopes = whitener.weights @ result.x[:, 1:].T * np.sqrt(found.count - 1)
        return DecisionRule(found.mean, slopes, result.x[:, 0].copy()), int(result.nit)

    def held_out_losses(self, rows: FoldedRows, counts: IntArray) -> FloatArray:
        """Each fold's mean log-loss for each count. Each fit starts from the one before."""
        folds, k = rows.folds, rows.n_components
        assert folds is not None
        found = for_each_fold(rows, lambda fold: principal_components(rows, k, fold).top(k))
        losses = np.zeros((folds.count, len(counts)))
        for fold, components in enumerate(found):
            progress.report("cross-validation", fold, folds.count)
            design = _design(rows.matrix, whitening(components, rows.matrix.dtype), components.count)
            training = self._sample(design, folds.training_weights(fold))
            test = self._sample(design, (folds.assignment == fold).astype(np.float64))
            weights = np.zeros(training.sums.shape)
            for place, width in enumerate((counts + 1).tolist()):
                fitted = self._minimize(
                    training.first(width), weights[:, :width], max(self.tol, _ROUGH_TOL)
                ).x
                weights[:, :width] = fitted
                losses[fold, place] = test.first(width).loss(fitted)[0] / folds.sizes[fold]
        return losses

    def _sample(self, rows: Matrix, counted: FloatArray | None) -> _Sample:
        n_classes = self.n_classes

        def step(block: Block, state: tuple[IntArray, FloatArray | None]) -> tuple[None, FloatArray]:
            members = one_hot(state[0], n_classes)
            if state[1] is not None:
                members *= state[1][:, None]
            return None, blocks.transposed_times(block, None, members).T

        return _Sample(rows, counted, rows.sweep(step, state=(self.codes, counted))[1])

    def _minimize(self, sample: _Sample, start: FloatArray, tol: float) -> OptimizeResult:
        n_rows = sample.sums[:, 0].sum()
        # Two classes share one vector of weights between them, half each. Intercepts are not regularised.
        strength = np.full(start.shape, (2 if self.n_classes == 2 else 1) / self.C)
        strength[:, 0] = 0

        def objective(point: FloatArray) -> tuple[float, FloatArray]:
            weights = point.reshape(start.shape)
            loss, gradient = sample.loss(weights)
            pull = strength * weights
            return (loss + float(np.vdot(pull, weights)) / 2) / n_rows, (gradient + pull).ravel() / n_rows

        options = {
            "gtol": tol,
            "ftol": 0,
            "maxiter": self.max_iter,
            "maxfun": 50 * self.max_iter,
            "maxcor": 20,
        }
        with pool.serial_blas(), progress.watching(None):
            result = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        result.x = result.x.reshape(start.shape)
        return result


def counts_to_try(most: int) -> IntArray:
    """1, 2, 3, 4, 6, 8, 11… up to ``most``, since each costs a fit."""
    steps = np.sqrt(2) ** np.arange(2 * most.bit_length() + 1)
    return np.unique(np.minimum(np.rint(steps), most).astype(int))


def _block_sums(
    block: FloatArray, counted: FloatArray | None, weights: FloatArray
) -> tuple[None, tuple[float, FloatArray]]:
    """Σ log Σ exp(scores) and Σ p·xᵀ, for the classes' probabilities p of each row x."""
    xp = namespace(block)
    odds = to_device(block, weights) @ block.T  # A row for each class, since NumPy is slow along short rows.
    largest = xp.max(odds, axis=0)
    odds -= largest
    odds = xp.exp(odds)
    totals = xp.sum(odds, axis=0)
    shares = xp.ones_like(totals) if counted is None else to_device(block, counted)
    odds *= shares / totals
    return None, (float((largest + xp.log(totals)) @ shares), to_host(odds @ block))


def _design(matrix: Matrix, whitener: Projector, n_rows: float) -> Matrix:
    """A one, and scores of unit variance over ``n_rows`` fitted rows, worked out once for all the steps."""
    weights = np.column_stack([np.zeros(len(whitener.weights)), whitener.weights * np.sqrt(n_rows - 1)])
    projector = Projector(weights, whitener.mean, np.eye(1, weights.shape[1])[0])
    lazy = projector.lazily(matrix, np.dtype(np.float64))
    require_rows(lazy)
    design = as_matrix(lazy.collect())
    # The search takes the first few columns at a time.
    return design if (rows := host_rows(design)) is None else InMemory(np.asfortranarray(rows))
