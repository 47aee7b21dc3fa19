"""Compiled multiplicative updates over the non-zeros of a CSR block. A row of a factor is one vector."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewdims.kernels.simd import aligned, fma, inline, jit, maximum
from fewdims.kernels.simd.rows import get_row, prefetch_row, row_sum, set_row, upcoming, width_token, zero_row
from fewdims.matrix import Block
from fewdims.matrix.sparse_compiled import rows_of
from fewdims.matrix.sparse_kernels import Rows

from . import kullback
from .kullback import FLOOR, FOLD_IN_PUSH, MOST_STEPS, SOLVED, TINY, Update
from .layout import Pair

_pushed = jit(kullback.pushed)
_TINY = np.float32(TINY)
_ROOT_HALF, _LOG_2 = np.float32(0.5**0.5).view(np.int32), np.log(2)
_SERIES = tuple(np.float32(2 / n) for n in (1, 3, 5, 7))
# Rows summed in a factor's own precision, before that sum is added in float64.
_RUN = 64
# Rows taken through a whole round together, while their columns' parts are in the cache.
_GROUP = 8


def improve_rows(block: Block, pair: Pair, parts: np.ndarray, update: Update) -> tuple[Any, ...]:
    """Update the weights in place. Return the gains of H, Σ x · log y, and the weights' totals."""
    gains, fitted = aligned(parts.shape, parts.dtype), np.empty(block.nnz, parts.dtype)
    rows, sums = rows_of(block), np.zeros(parts.shape[1])
    squares = _improve_rows(rows, *pair, parts, *update, sums, gains, fitted, width_token(len(sums)))
    return gains, log_sum(rows[2], fitted), sums, squares


def advance(gains: np.ndarray, pair: Pair, update: Update) -> tuple[np.ndarray, float]:
    sums = np.zeros(gains.shape[1])
    return sums, _advance(gains, *pair, *update, sums, width_token(len(sums)))


def fold_in(
    block: Block, weights: np.ndarray, parts: np.ndarray, costs: np.ndarray, l2: float
) -> tuple[np.ndarray, Callable[[], float]]:
    rows, fitted = rows_of(block), np.empty(block.nnz, parts.dtype)
    _fold_in(rows, weights, parts, costs, l2, fitted, width_token(len(costs)))
    return weights, lambda: log_sum(rows[2], fitted)


def log_sum(values: np.ndarray, fitted: np.ndarray) -> float:
    """Σ values · log(fitted), where ``fitted`` is positive."""
    if fitted.dtype != np.float32:
        return float(values @ np.log(fitted))
    return _log_sum(values, fitted.view(np.int32))


@jit
def _log_sum(values: np.ndarray, bits: np.ndarray) -> float:
    """Numba's logarithm is not vectorised. This is 2 · artanh of the mantissa, which lies within √2 of 1."""
    running, one = 0.0, np.float32(1)
    for at in range(len(bits)):
        power = np.int32(np.int32(bits[at] - _ROOT_HALF) >> 23)
        mantissa = np.int32(bits[at] - (power << 23)).view(np.float32)
        odd = (mantissa - one) / (mantissa + one)
        even = odd * odd
        series = odd * (_SERIES[0] + even * (_SERIES[1] + even * (_SERIES[2] + even * _SERIES[3])))
        running += values[at] * (np.float64(power) * _LOG_2 + series)
    return running


@inline
def _row_gains(rows: Rows, row: int, own: Any, parts: np.ndarray, cold: bool, token: np.ndarray) -> Any:
    starts, columns, values = rows
    gains = zero_row(parts, token)
    for at in range(starts[row], starts[row + 1]):
        if cold:
            prefetch_row(parts, upcoming(columns, at), token)
        part = get_row(parts, columns[at], token)
        gains = fma(parts.dtype.type(values[at]) / (row_sum(own * part) + _TINY), part, gains)
    return gains


@jit
def _improve_rows(
    rows: Rows,
    latest: np.ndarray,
    ahead: np.ndarray,
    parts: np.ndarray,
    costs: np.ndarray,
    l2: float,
    floor: float,
    push: float,
    sums: np.ndarray,
    gains: np.ndarray,
    fitted: np.ndarray,
    token: np.ndarray,
) -> float:
    starts, columns, values = rows
    own_gains, squares = np.empty((_GROUP, len(costs)), costs.dtype), 0.0
    for top in range(0, len(latest), _GROUP):
        end = min(top + _GROUP, len(latest))
        for row in range(top, end):
            own = get_row(ahead, row, token)
            set_row(own_gains, row - top, _row_gains(rows, row, own, parts, True, token))
        squares += _advance(own_gains, latest[top:end], ahead[top:end], costs, l2, floor, push, sums, token)
        for row in range(top, end):
            own = get_row(ahead, row, token)
            for at in range(starts[row], starts[row + 1]):
                prefetch_row(gains, upcoming(columns, at), token)
                column = columns[at]
                fitted[at] = estimate = row_sum(own * get_row(parts, column, token)) + _TINY
                ratio = parts.dtype.type(values[at]) / estimate
                set_row(gains, column, fma(ratio, own, get_row(gains, column, token)))
    return squares


@jit
def _advance(
    gains: np.ndarray,
    latest: np.ndarray,
    ahead: np.ndarray,
    costs: np.ndarray,
    l2: float,
    floor: float,
    push: float,
    sums: np.ndarray,
    token: np.ndarray,
) -> float:
    cost, run_sums, squares = get_row(costs, 0, token), np.empty_like(costs), 0.0
    for top in range(0, len(latest), _RUN):
        running = running_squares = zero_row(costs, token)
        for row in range(top, min(top + _RUN, len(latest))):
            own = get_row(ahead, row, token)
            new = own * get_row(gains, row, token) / fma(l2, own, cost) + floor
            own = _pushed(new, get_row(latest, row, token), push)
            set_row(latest, row, new)
            set_row(ahead, row, own)
            running, running_squares = running + own, fma(own, own, running_squares)
        set_row(run_sums, 0, running)
        squares += row_sum(running_squares)
        for j in range(len(sums)):
            sums[j] += run_sums[j]
    return squares


@jit
def _fold_in(
    rows: Rows,
    weights: np.ndarray,
    parts: np.ndarray,
    costs: np.ndarray,
    l2: float,
    fitted: np.ndarray,
    token: np.ndarray,
) -> None:
    starts, columns, _ = rows
    cost = get_row(costs, 0, token)
    for row in range(len(weights)):
        latest = ahead = get_row(weights, row, token)
        floor = latest * FLOOR + TINY
        for step in range(MOST_STEPS if row_sum(latest) else 0):
            change = _row_gains(rows, row, ahead, parts, step == 0, token) / fma(l2, ahead, cost)
            new = fma(ahead, change, floor)
            shifting = row_sum(maximum(new - ahead, ahead - new) - new * SOLVED) > 0
            ahead, latest = _pushed(new, latest, FOLD_IN_PUSH), new
            if not shifting and row_sum(maximum(change - (1 + SOLVED), 0)) == 0:
                break
        set_row(weights, row, latest)
        for at in range(starts[row], starts[row + 1]):
            fitted[at] = row_sum(latest * get_row(parts, columns[at], token)) + _TINY
