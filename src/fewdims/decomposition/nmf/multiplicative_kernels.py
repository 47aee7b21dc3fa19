"""Compiled multiplicative updates over the non-zeros of a CSR block. A row of a factor is one vector."""

from collections.abc import Callable
from typing import cast

import numpy as np

from fewdims.kernels.buffers import aligned
from fewdims.kernels.compiler import REGISTER_BYTES
from fewdims.kernels.csr import CsrArrays, csr_arrays
from fewdims.kernels.simd import Lanes, fma, inline, jit, maximum
from fewdims.kernels.simd.rows import get_row, prefetch_row, row_sum, set_row, upcoming, width_token, zero_row
from fewdims.matrix import blocks
from fewdims.typing import Block

from . import multiplicative
from .factors import Iterates
from .multiplicative import (
    FLOOR,
    FOLD_IN_MOMENTUM,
    MAX_STEPS,
    TINY,
    TOLERANCE,
    RowTotals,
    Totals,
    UpdateRule,
    log_likelihood,
)

# The portable formula, compiled for vectors.
extrapolated = cast(Callable[[Lanes, Lanes, float], Lanes], jit(multiplicative.extrapolated))

_TINY = np.float32(TINY)
# Rows summed in a factor's own precision, before that sum is added in float64.
_RUN = 64
# Rows taken through a whole iteration together, while their columns' rows of Hᵀ are in the cache.
_GROUP = 8


class CompiledMultiplicative:
    """`MultiplicativeBackend` on the kernels, which are compiled for each padded width."""

    lanes = REGISTER_BYTES // 4

    def update(self, gains: np.ndarray, factor: Iterates, rule: UpdateRule) -> Totals:
        sums = np.zeros(gains.shape[1])
        return sums, _update(gains, *factor, rule, sums, width_token(len(sums)))

    def update_rows(
        self, block: Block, weights: Iterates, components: np.ndarray, rule: UpdateRule
    ) -> RowTotals:
        rows, sums = csr_arrays(blocks.to_csr(block, components.dtype)), np.zeros(components.shape[1])
        gains, fitted = aligned(components.shape, components.dtype), np.empty_like(rows[2])
        squares = _update_rows(rows, *weights, components, rule, sums, gains, fitted, width_token(len(sums)))
        return gains, (log_likelihood(rows[2], fitted), (sums, squares))

    def fold_in(
        self, block: Block, guess: np.ndarray, components: np.ndarray, costs: np.ndarray, l2: float
    ) -> np.ndarray:
        rows, weights = csr_arrays(blocks.to_csr(block, components.dtype)), guess.copy()
        _fold_in(rows, weights, components, costs, float(l2), width_token(len(costs)))
        return weights


@inline
def _row_gains(
    rows: CsrArrays, row: int, own: Lanes, components: np.ndarray, prefetching: bool, token: np.ndarray
) -> Lanes:
    """Σ x / y · h over the entries of a row."""
    starts, columns, values = rows
    gains = zero_row(components, token)
    for at in range(starts[row], starts[row + 1]):
        if prefetching:
            prefetch_row(components, upcoming(columns, at), token)
        column = get_row(components, columns[at], token)
        gains = fma(values[at] / (row_sum(own * column) + _TINY), column, gains)
    return gains


@jit
def _update_rows(
    rows: CsrArrays,
    value: np.ndarray,
    ahead: np.ndarray,
    components: np.ndarray,
    rule: UpdateRule,
    sums: np.ndarray,
    gains: np.ndarray,
    fitted: np.ndarray,
    token: np.ndarray,
) -> float:
    starts, columns, values = rows
    own_gains, squares = np.empty((_GROUP, len(sums)), value.dtype), 0.0
    for top in range(0, len(value), _GROUP):
        end = min(top + _GROUP, len(value))
        for row in range(top, end):
            own = get_row(ahead, row, token)
            set_row(own_gains, row - top, _row_gains(rows, row, own, components, True, token))
        squares += _update(own_gains, value[top:end], ahead[top:end], rule, sums, token)
        for row in range(top, end):
            own = get_row(ahead, row, token)
            for at in range(starts[row], starts[row + 1]):
                prefetch_row(gains, upcoming(columns, at), token)
                column = columns[at]
                fitted[at] = estimate = row_sum(own * get_row(components, column, token)) + _TINY
                set_row(gains, column, fma(values[at] / estimate, own, get_row(gains, column, token)))
    return squares


@jit
def _update(
    gains: np.ndarray,
    value: np.ndarray,
    ahead: np.ndarray,
    rule: UpdateRule,
    sums: np.ndarray,
    token: np.ndarray,
) -> float:
    costs, run_sums, squares = get_row(rule.costs, 0, token), np.empty_like(rule.costs), 0.0
    for top in range(0, len(value), _RUN):
        running = running_squares = zero_row(value, token)
        for row in range(top, min(top + _RUN, len(value))):
            own = get_row(ahead, row, token)
            new = own * get_row(gains, row, token) / fma(rule.l2, own, costs) + rule.floor
            own = extrapolated(new, get_row(value, row, token), rule.momentum)
            set_row(value, row, new)
            set_row(ahead, row, own)
            running, running_squares = running + own, fma(own, own, running_squares)
        set_row(run_sums, 0, running)
        squares += row_sum(running_squares)
        for j in range(len(sums)):
            sums[j] += run_sums[j]
    return squares


@jit
def _fold_in(
    rows: CsrArrays,
    weights: np.ndarray,
    components: np.ndarray,
    costs: np.ndarray,
    l2: float,
    token: np.ndarray,
) -> None:
    cost = get_row(costs, 0, token)
    for row in range(len(weights)):
        value = ahead = get_row(weights, row, token)
        floor = value * FLOOR + TINY
        for step in range(MAX_STEPS if row_sum(value) else 0):
            change = _row_gains(rows, row, ahead, components, step == 0, token) / fma(l2, ahead, cost)
            new = fma(ahead, change, floor)
            shifting = row_sum(maximum(new - ahead, ahead - new) - new * TOLERANCE) > 0
            ahead, value = extrapolated(new, value, FOLD_IN_MOMENTUM), new
            if not shifting and row_sum(maximum(change - (1 + TOLERANCE), 0)) == 0:
                break
        set_row(weights, row, value)
