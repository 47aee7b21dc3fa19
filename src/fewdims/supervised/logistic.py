"""Multinomial logistic regression on whitened principal components."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from fewdims.base import Projector
from fewdims.linalg import Decomposition, warn_unconverged
from fewdims.matrix import Block, Matrix, as_matrix, pool, progress
from fewdims.matrix.checks import require_rows
from fewdims.matrix.devices import beside, namespace, to_host

from .bases import Bases, scores, whitener
from .classifier import Rule, log_softmax, one_hot

# Counts are compared on rougher fits than the last one.
_ROUGH = 1e-4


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
        rows, start = _kept_scores(bases.matrix, white), np.zeros((k + 1, self.n_classes))
        result = self._minimise(rows, None, start, self.tol)
        if result.nit >= self.max_iter:
            warn_unconverged(
                f"The logistic fit stopped after {result.nit:,} steps at a gradient of "
                f"{np.abs(result.jac).max():.1e}, short of the {self.tol:.0e} asked. Raise max_iter."
            )
        weights = result.x.reshape(start.shape)
        rule = Rule(found.mean, white.weights @ weights[1:] * np.sqrt(found.count - 1), weights[0])
        return found, rule, int(result.nit)

    def held_out_losses(self, bases: Bases, n_folds: int, counts: np.ndarray) -> np.ndarray:
        """The mean log-loss of a held-out row, for each count. Each fit starts from the one before."""
        bases, losses = bases.for_folds(), np.zeros(len(counts))
        for fold, (white, _) in enumerate(bases.outside_folds(n_folds)):
            training = bases.folds != fold
            every = _kept_scores(bases.matrix, white, int(training.sum()))
            weights = np.zeros((1, self.n_classes))
            for place, k in enumerate(counts.tolist()):
                rows = every.map(lambda block, k: block[:, :k], k)
                start = np.pad(weights, ((0, k + 1 - len(weights)), (0, 0)))
                weights = self._minimise(rows, training, start, max(self.tol, _ROUGH)).x.reshape(start.shape)
                losses[place] += self._loss(rows, ~training, weights)[0]
        return losses / int((bases.folds < n_folds).sum())

    def _minimise(self, rows: Matrix, chosen: Any, start: np.ndarray, tol: float) -> Any:
        count = rows.shape[0] if chosen is None else int(chosen.sum())
        # Two classes share one vector of weights between them, half each. Levels are not penalised.
        penalty = (2 if self.n_classes == 2 else 1) / self.C * (np.arange(len(start)) > 0)[:, None]

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = flat.reshape(start.shape)
            loss, slope = self._loss(rows, chosen, weights)
            return (loss + np.sum(penalty * weights**2) / 2) / count, (
                slope + penalty * weights
            ).ravel() / count

        options = {
            "gtol": tol,
            "ftol": 0,
            "maxiter": self.max_iter,
            "maxfun": 50 * self.max_iter,
            "maxcor": 20,
        }
        with pool.serial_blas(), progress.watching(None):
            return minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)

    def _loss(self, rows: Matrix, chosen: Any, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-loss of the chosen rows, and its gradient. The first row of ``weights`` is the levels."""
        n_classes = self.n_classes

        def step(block: Block, state: tuple[Any, Any]) -> tuple[None, tuple[float, np.ndarray]]:
            xp, (codes, chosen) = namespace(block), state
            # Column-major, since NumPy is slow along short rows.
            logs = log_softmax((beside(block, weights[1:].T) @ block.T).T + beside(block, weights[0]))
            truth = one_hot(codes, n_classes, block)
            errors = xp.exp(logs) - truth
            if chosen is not None:
                counted = beside(block, chosen.astype(float))[:, None]
                truth, errors = truth * counted, errors * counted
            slope = np.vstack([to_host(xp.sum(errors, axis=0)), to_host(errors.T @ block).T])
            return None, (-float(xp.sum(truth * logs)), slope)

        return rows.sweep(step, state=(self.codes, chosen))[1]


def ladder(most: int) -> np.ndarray:
    """Counts to try: 1, 2, 3, 4, 6, 8, 11… up to ``most``, since each costs a fit."""
    return np.unique(
        np.minimum(np.rint(np.sqrt(2) ** np.arange(2 * most.bit_length() + 1)), most).astype(int)
    )


def _kept_scores(matrix: Matrix, white: Projector, count: int | None = None) -> Matrix:
    """Scores of unit variance over ``count`` fitted rows, worked out once for all the steps to come."""
    rows = scores(matrix, Projector(white.weights * np.sqrt((count or matrix.shape[0]) - 1), white.mean))
    require_rows(rows)
    return as_matrix(rows.collect())
