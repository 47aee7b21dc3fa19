"""Multiplicative updates for Kullback-Leibler loss (Lee and Seung, 2001), which are also PLSA's EM steps.

Only the non-zeros of X enter an update, through the ratio of each to its fitted value.
"""

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import blocks, select_backend
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device, to_host
from fewdims.typing import Block

from .factors import FLOAT64, Iterates, inner

# The least weight, as a share of a typical one. A lower one would take too long to grow again.
FLOOR = 1e-7
TINY = 1e-30
FOLD_IN_MOMENTUM = 0.8
MAX_STEPS = 1000
# A row is solved once no update would raise a weight by more than this share, or move them all by it.
TOLERANCE = 1e-3
# Dropping solved rows costs about as much as a step, so it waits until only this share still moves.
_STILL_MOVING, _FEW_ROWS = 0.8, 20
_GATHERED_CELLS = 2**17

# Of an extrapolated factor: its column sums, and its sum of squares.
Totals: TypeAlias = tuple[np.ndarray, float]
# Of a block: the gains of H, Σ x · log y, and the totals of its weights.
RowTotals: TypeAlias = tuple[np.ndarray, tuple[float, Totals]]


class UpdateRule(NamedTuple):
    """A row becomes ``row · gains / (costs + l2 · row) + floor``, and is then extrapolated."""

    costs: np.ndarray
    l2: float
    floor: float
    momentum: float


class MultiplicativeBackend(Protocol):
    """The steps of Kullback-Leibler loss. Factors are padded to a multiple of ``lanes`` columns."""

    lanes: int

    def update(self, gains: np.ndarray, factor: Iterates, rule: UpdateRule) -> Totals:
        """Apply the rule to each row of a factor."""

    def update_rows(
        self, block: Block, weights: Iterates, components: np.ndarray, rule: UpdateRule
    ) -> RowTotals:
        """Update a block's rows of W, and gather what the update of H needs from them."""

    def fold_in(
        self, block: Block, guess: np.ndarray, components: np.ndarray, costs: np.ndarray, l2: float
    ) -> np.ndarray:
        """Each row's best weights for fixed H. A row stops by its own test, whatever its neighbours do."""


def extrapolated(new: np.ndarray, old: np.ndarray, momentum: float) -> np.ndarray:
    """About ``new · (new / old) ** momentum``, by a Padé form: momentum that keeps a weight positive."""
    both, step = new + old, (new - old) * momentum
    return new * ((both + step) / (both - step))


def fitted_values(block: Block, weights: np.ndarray, components: np.ndarray) -> np.ndarray:
    """W·H at the stored values of a block, given Hᵀ."""
    return select_backend(block, dense=_dense_fitted, csr=_csr_fitted)(block, weights, components)


def _dense_fitted(block: Block, weights: np.ndarray, components: np.ndarray) -> np.ndarray:
    return weights @ to_device(block, components).T


def _csr_fitted(block: csr_array, weights: np.ndarray, components: np.ndarray) -> np.ndarray:
    rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
    fitted, step = np.empty(len(rows), weights.dtype), max(1, _GATHERED_CELLS // weights.shape[1])
    for start in range(0, len(rows), step):
        entries = slice(start, start + step)
        left, right = weights.take(rows[entries], 0), components.take(block.indices[entries], 0)
        np.einsum("ij,ij->i", left, right, out=fitted[entries])
    return fitted


def log_likelihood(values: np.ndarray, fitted: np.ndarray) -> float:
    """Σ values · log(fitted), where ``fitted`` is positive."""
    xp = namespace(fitted)
    terms = xp.log(fitted)
    terms *= values
    return float(xp.sum(terms))


def factor_totals(factor: np.ndarray) -> Totals:
    """The column sums and the sum of squares, in double precision."""
    factor = cast(factor, FLOAT64)
    return to_host(namespace(factor).ones_like(factor[:, 0]) @ factor), inner(factor, factor)


class PortableMultiplicative:
    """`MultiplicativeBackend` in the array API and SciPy."""

    lanes = 1

    def update(self, gains: np.ndarray, factor: Iterates, rule: UpdateRule) -> Totals:
        value, ahead = factor
        costs = to_device(gains, rule.costs)
        new = ahead * gains / (costs + rule.l2 * ahead if rule.l2 else costs) + rule.floor
        ahead[...] = extrapolated(new, value, rule.momentum)
        value[...] = new
        return factor_totals(ahead)

    def update_rows(
        self, block: Block, weights: Iterates, components: np.ndarray, rule: UpdateRule
    ) -> RowTotals:
        # The floor keeps fitted values above zero.
        values, ahead = blocks.stored_values(block), weights[1]
        ratios = blocks.with_values(block, values / fitted_values(block, ahead, components))
        totals = self.update(ratios @ to_device(block, components), weights, rule)
        fitted = fitted_values(block, ahead, components)
        gains = to_host(blocks.with_values(block, values / fitted).T @ ahead)
        return gains, (log_likelihood(values, fitted), totals)

    def fold_in(
        self, block: Block, guess: np.ndarray, components: np.ndarray, costs: np.ndarray, l2: float
    ) -> np.ndarray:
        xp = namespace(guess)
        block = blocks.affine(block, None, None, numpy_dtype(guess))
        components, costs = to_device(block, components), to_device(block, costs)
        ones = xp.ones_like(costs)
        zero = xp.zeros_like(ones[0])
        value, ahead, floor = guess, guess, FLOOR * guess + TINY
        numbers, moving = xp.arange(block.shape[0], device=guess.device), guess @ ones > 0
        solved = []
        for _ in range(MAX_STEPS):
            n_moving = int(xp.count_nonzero(moving))
            if not n_moving:
                break
            if n_moving <= _STILL_MOVING * block.shape[0] - _FEW_ROWS:
                solved.append((numbers[~moving], value[~moving]))
                block = blocks.take(block, xp.nonzero(moving)[0])
                numbers, value, ahead, floor = numbers[moving], value[moving], ahead[moving], floor[moving]
                moving = moving[moving]
            fitted = fitted_values(block, ahead, components)
            fitted += TINY
            ratios = blocks.with_values(block, blocks.stored_values(block) / fitted)
            change = ratios @ components / (costs + l2 * ahead if l2 else costs)
            new = ahead * change + floor
            shifts = (xp.abs(new - ahead) - TOLERANCE * new) @ ones
            rises = xp.maximum(change - (1 + TOLERANCE), zero) @ ones
            ahead, value = extrapolated(new, value, FOLD_IN_MOMENTUM), xp.where(moving[:, None], new, value)
            moving &= xp.maximum(shifts, rises) > zero
        numbers, weights = (xp.concat(parts) for parts in zip(*solved, (numbers, value), strict=True))
        return xp.take(weights, xp.argsort(numbers), axis=0)
