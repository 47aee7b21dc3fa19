"""Multinomial logistic regression on whitened principal components."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fewdims.base import Projector
from fewdims.linalg import Decomposition, warn_unconverged
from fewdims.matrix import Block, Matrix, as_matrix, blocks, pool, progress
from fewdims.matrix.checks import require_rows
from fewdims.matrix.devices import namespace, to_device, to_host

from .bases import Bases, scores, whitener
from .classifier import Rule, one_hot
from .minimisers import Minimum, by_lbfgs, by_newton

# Counts are compared on rougher fits than the last one.
_ROUGH = 1e-4
# Newton's method takes a fifth of the steps. They are cheap enough for this many weights, or this much work.
_FEW_WEIGHTS, _LITTLE_WORK = 64, 1e7
# Classes that hardly spread would give a start so steep that it has no curvature left.
_LEAST_SPREAD = 0.02


class _Sample(NamedTuple):
    """Rows of a one and some scores, which of them count, and their sums within each class."""

    rows: Matrix
    chosen: Any  # 1 or 0 for each row, or None for all
    sums: np.ndarray  # classes × columns

    def first(self, width: int) -> "_Sample":
        return _Sample(self.rows.map(lambda block: block[:, :width]), self.chosen, self.sums[:, :width])

    def guess(self) -> np.ndarray:
        """The discriminant's weights. They need no pass, since the scores' covariance is the identity."""
        counts = np.maximum(self.sums[:, :1], 0.5)
        means, shares = self.sums[:, 1:] / counts, counts / counts.sum()
        ridge = _LEAST_SPREAD + means.shape[1] / counts.sum()
        slopes = np.linalg.solve((1 + ridge) * np.eye(means.shape[1]) - means.T @ (shares * means), means.T).T
        weights = np.hstack([np.log(shares) - np.vecdot(means, slopes)[:, None] / 2, slopes])
        return weights - weights.mean(axis=0)

    def loss(self, weights: np.ndarray, curved: bool = False) -> tuple[float, np.ndarray, Any]:
        """The log-loss, its gradient and, if ``curved``, the sums that its Hessian is made of."""
        parts = self.rows.sweep(_summed, weights, curved, state=self.chosen, cells=blocks.COMPILED_CELLS)[1]
        return parts[0] - float(np.vdot(weights, self.sums)), parts[1] - self.sums, parts[2]


@dataclass(frozen=True)
class Logistic:
    """The problem: each row's class, the inverse weight ``C`` of the L2 penalty, and when to stop."""

    codes: Any
    n_classes: int
    C: float
    tol: float
    max_iter: int

    def fit(self, bases: Bases, k: int) -> tuple[Decomposition, Rule, int]:
        """The top ``k`` components, the rule on the original columns, and the steps that it took."""
        found = bases.of_all(k)[0]
        white = whitener(found, bases.matrix.dtype)
        sample = self._sample(_kept_scores(bases.matrix, white, found.count), None)
        weights, gradient, steps = self._minimise(sample, None, self.tol)
        if gradient > self.tol:
            warn_unconverged(
                f"The logistic fit stopped after {steps:,} steps at a gradient of {gradient:.1e}, "
                f"short of the {self.tol:.0e} asked. Raise max_iter or tol."
            )
        slopes = white.weights @ weights[:, 1:].T * np.sqrt(found.count - 1)
        return found, Rule(found.mean, slopes, weights[:, 0].copy()), steps

    def held_out_losses(self, bases: Bases, n_folds: int, counts: np.ndarray) -> np.ndarray:
        """The mean log-loss of a held-out row, for each count. Each fit starts from the one before."""
        bases, losses = bases.for_folds(), np.zeros(len(counts))
        for fold, (white, _) in enumerate(bases.outside_folds(n_folds)):
            held = (bases.folds == fold).astype(float)
            rows = _kept_scores(bases.matrix, white, len(held) - float(held.sum()))
            training, test = self._sample(rows, 1 - held), self._sample(rows, held)
            weights = np.zeros(training.sums.shape)
            for place, width in enumerate((counts + 1).tolist()):
                found = self._minimise(training.first(width), weights[:, :width], max(self.tol, _ROUGH))
                weights[:, :width] = found.point
                losses[place] += test.first(width).loss(found.point)[0]
        return losses / int((bases.folds < n_folds).sum())

    def _sample(self, rows: Matrix, chosen: Any) -> _Sample:
        n_classes = self.n_classes

        def step(block: Block, state: tuple[Any, Any]) -> tuple[None, np.ndarray]:
            members = one_hot(state[0], n_classes, block).T
            return None, to_host(
                (members if state[1] is None else members * to_device(block, state[1])) @ block
            )

        return _Sample(rows, chosen, rows.sweep(step, state=(self.codes, chosen))[1])

    def _minimise(self, sample: _Sample, start: np.ndarray | None, tol: float) -> Minimum:
        count, size = sample.sums[:, 0].sum(), sample.sums.size
        # Two classes share one vector of weights between them, half each. Levels are not penalised.
        penalty = np.full(sample.sums.shape, (2 if self.n_classes == 2 else 1) / self.C)
        penalty[:, 0] = 0
        curved = size <= _FEW_WEIGHTS or size**2 * (count + size) <= _LITTLE_WORK
        if start is None:  # A good guess saves L-BFGS no steps.
            start = sample.guess() if curved else np.zeros(sample.sums.shape)

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray, Any]:
            (loss, slope, products), pull = sample.loss(weights, curved), penalty * weights
            hessian = _hessian(products, penalty) / count if curved else None
            return (loss + float(np.vdot(pull, weights)) / 2) / count, (slope + pull) / count, hessian

        with pool.serial_blas(), progress.watching(None):
            return (by_newton if curved else by_lbfgs)(objective, start, tol, self.max_iter)


def ladder(most: int) -> np.ndarray:
    """Counts to try: 1, 2, 3, 4, 6, 8, 11… up to ``most``, since each costs a fit."""
    return np.unique(
        np.minimum(np.rint(np.sqrt(2) ** np.arange(2 * most.bit_length() + 1)), most).astype(int)
    )


def _summed(block: Block, chosen: Any, weights: np.ndarray, curved: bool) -> tuple[None, tuple]:
    """Σ log Σ exp(scores), Σ p·xᵀ and Σ (p ⊗ x)(p ⊗ x)ᵀ, for the classes' probabilities p of each row x."""
    xp = namespace(block)
    odds = to_device(block, weights) @ block.T  # A row for each class, since NumPy is slow along short rows.
    tops = xp.max(odds, axis=0)
    odds -= tops
    odds = xp.exp(odds)
    totals = xp.sum(odds, axis=0)
    tops += xp.log(totals)
    counted = xp.ones_like(tops) if chosen is None else to_device(block, chosen)
    odds *= counted / totals
    products = None
    if curved and len(weights) == 2:  # Only products of different classes are used.
        products = np.tile(to_host(block.T * (odds[0, :] * odds[1, :]) @ block), (2, 2))
    elif curved:
        terms = xp.reshape(odds[:, None, :] * block.T, (weights.size, -1))
        products = to_host(terms @ terms.T)
    return None, (float(tops @ counted), to_host(odds @ block), products)


def _hessian(products: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """A class's own block is minus the sum of its blocks with the others, which cancels no digits."""
    hessian, own = -products.reshape(penalty.shape * 2), np.arange(len(penalty))
    hessian[own, :, own] = 0
    hessian[own, :, own] = -hessian.sum(axis=2)
    hessian = hessian.reshape(products.shape)
    # The ridge stands in where the loss is level: along null components, and a shift of every class.
    hessian.flat[:: len(hessian) + 1] += penalty.ravel() + 1e-10 * (hessian.diagonal().max() + 1)
    return hessian


def _kept_scores(matrix: Matrix, white: Projector, count: float) -> Matrix:
    """A one, and scores of unit variance over ``count`` fitted rows, worked out once for all the steps."""
    weights = np.column_stack([np.zeros(len(white.weights)), white.weights * np.sqrt(count - 1)])
    rows = scores(matrix, Projector(weights, white.mean, np.eye(1, weights.shape[1])[0]))
    require_rows(rows)
    kept = rows.collect()
    return as_matrix(np.asfortranarray(kept) if isinstance(kept, np.ndarray) else kept)
