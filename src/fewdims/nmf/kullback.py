"""Kullback-Leibler loss, by multiplicative updates, which are also the EM steps of PLSA.

Only the non-zeros of X enter an update, through the ratio of each to its fitted value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block, Matrix, blocks
from fewdims.matrix.devices import beside, namespace, to_host

from .layout import Layout, Pair, Penalty, accumulate, block_cells, dense_cells, is_large

# The least weight, as a share of a typical one. A lower one would take too long to grow again.
FLOOR = 1e-7
TINY = 1e-30
FOLD_IN_PUSH = 0.8
MOST_STEPS = 1000
# A row is solved once no update would raise a weight by more than this share, or move them all by it.
SOLVED = 1e-3
_NEARLY_EXACT = 1e-4


def pushed(new: Any, old: Any, push: Any) -> Any:
    """About ``new · (new / old) ** push``, by a Padé form: momentum that keeps a weight positive."""
    return new * ((new + old + (new - old) * push) / (new + old - (new - old) * push))


class Update(NamedTuple):
    """A row becomes ``row · gains / (costs + l2 · row) + floor``, and is then pushed."""

    costs: np.ndarray
    l2: float
    floor: float
    push: float


class KullbackLeibler:
    """Σ x · log(x / y) − x + y, where Y = WH."""

    degree = 1

    def __init__(self, matrix: Matrix, on_weights: Penalty, on_parts: Penalty) -> None:
        self.matrix, self.on_weights, self.on_parts = matrix, on_weights, on_parts
        self.column_sums, self.constant = matrix.sweep(lambda block, _: (None, _constants(block)))[1]
        self.size = float(self.column_sums.sum())
        self.floor = FLOOR * float(np.sqrt(self.size / matrix.shape[0] / matrix.shape[1]))
        self._parts: tuple[np.ndarray, tuple[np.ndarray, float]] | None = None  # the last Hᵀ, and its totals

    def at_stake(self, loss: float) -> float:
        """What progress is measured against. Against its own loss, a nearly exact fit would never settle."""
        return max(loss, _NEARLY_EXACT * self.size)

    def finished(self, parts: np.ndarray) -> np.ndarray:
        return parts * (self.column_sums > 0)[:, None]

    def improve(self, layout: Layout, weights: Pair, parts: Pair, push: float) -> tuple[Pair, Pair, float]:
        """One round, and the penalised loss half way through it."""
        if self._parts is None or self._parts[0] is not parts[1]:
            parts = layout.paired(np.maximum(parts[0], self.floor))
            self._parts = parts[1], _totals(parts[1])
        parts_sums, parts_squares = self._parts[1]
        weights, (gains, overlap, sums, squares) = self.matrix.sweep(
            _improve_rows,
            layout,
            parts[1],
            Update(_costs(layout, parts_sums, self.on_weights), self.on_weights.l2, self.floor, push),
            state=weights,
            merge=accumulate,
            cells=block_cells(self.matrix),
        )
        update = Update(_costs(layout, sums, self.on_parts), self.on_parts.l2, self.floor, push)
        parts, totals = layout.by_columns(
            lambda gains, pair: _advance(layout, gains, pair, update), gains, parts
        )
        self._parts = parts[1], totals
        penalties = self.on_weights(sums.sum(), squares) + self.on_parts(parts_sums.sum(), parts_squares)
        return weights, parts, float(self.constant - overlap + sums @ parts_sums + penalties)

    @staticmethod
    def solver(matrix: Matrix, parts: np.ndarray, penalty: Penalty) -> Callable[[Block], tuple[Any, float]]:
        """A function from a block to its best weights and its loss. Columns that no part uses are ignored."""
        # Even one sparse row is slow to fill in, against a large vocabulary.
        compiled = is_large(matrix) or (matrix.traits.sparse and parts.size >= blocks.COMPILED_CELLS)
        sums, known = parts.sum(axis=0), np.sign(parts @ np.ones(parts.shape[1]))
        layout = Layout.of(
            len(sums), np.float32 if compiled else np.float64, compiled, matrix.traits.distributed
        )
        parts, costs = layout.padded(parts), _costs(layout, sums, penalty)
        even = np.divide(1 / len(sums), sums, out=np.zeros_like(sums), where=sums > 0)

        def solve(block: Block) -> tuple[Any, float]:
            lengths = blocks.times(block, None, known[:, None])
            guess = layout.padded(lengths * beside(lengths, even))
            weights, overlap = _fold_in(layout, block, guess, parts, costs, penalty.l2)
            weights = weights[:, : layout.k]
            return weights, _constants(block)[1] - overlap + float(_totals(weights)[0] @ sums)

        return solve


def _constants(block: Block) -> tuple[np.ndarray, float]:
    """The column sums, and Σ x · log x − x."""
    sums = blocks.squares(block, np.zeros(block.shape[1]))[1]
    values = dense_cells(block.data if issparse(block) else block, sums.dtype)
    return sums, _log_sum(values, values + TINY) - float(sums.sum())


def _log_sum(values: Any, fitted: Any) -> float:
    xp = namespace(values)
    return float(xp.sum(values * xp.log(fitted)))


def _totals(factor: Any) -> tuple[np.ndarray, float]:
    xp = namespace(factor)
    return to_host(xp.sum(factor, axis=0, dtype=xp.float64)), float(xp.sum(factor * factor))


def _costs(layout: Layout, sums: np.ndarray, penalty: Penalty) -> np.ndarray:
    """What a unit of each weight adds to the loss. Padding costs too much ever to grow."""
    costs = np.full(layout.width, np.inf, layout.dtype)
    costs[: layout.k] = sums[: layout.k] + penalty.l1 + TINY
    return costs


def _improve_rows(
    block: Block, pair: Pair, layout: Layout, parts: np.ndarray, update: Update
) -> tuple[Pair, tuple[Any, ...]]:
    if layout.compiled and issparse(block):
        from .kullback_kernels import improve_rows

        return pair, improve_rows(block, pair, parts, update)
    cells, parts = dense_cells(block, layout.dtype), beside(block, parts)
    pair = beside(block, pair[0]), beside(block, pair[1])
    pair, totals = _advance(layout, (cells / _fitted(pair[1], parts)) @ parts, pair, update)
    fitted = _fitted(pair[1], parts)
    return pair, (to_host(pair[1].T @ (cells / fitted)).T, _log_sum(cells, fitted), *totals)


def _advance(layout: Layout, gains: Any, pair: Pair, update: Update) -> tuple[Pair, tuple[np.ndarray, float]]:
    if layout.compiled:
        from .kullback_kernels import advance

        return pair, advance(gains, pair, update)
    latest = pair[1] * gains / (beside(gains, update.costs) + update.l2 * pair[1]) + update.floor
    ahead = pushed(latest, pair[0], update.push)
    return (latest, ahead), _totals(ahead)


def _fold_in(
    layout: Layout, block: Block, guess: Any, parts: np.ndarray, costs: np.ndarray, l2: float
) -> tuple[Any, float]:
    """Each row's weights, stopped by its own test so that its neighbours do not matter, and Σ x · log y."""
    if layout.compiled and issparse(block):
        from .kullback_kernels import fold_in

        return guess, fold_in(block, guess, parts, costs, l2)
    cells, parts, costs = dense_cells(block, layout.dtype), beside(block, parts), beside(block, costs)
    xp, floor, latest, ahead = namespace(cells), FLOOR * guess + TINY, guess, guess
    moving = xp.any(guess > 0, axis=1, keepdims=True)
    for _ in range(MOST_STEPS):
        change = (cells / _fitted(ahead, parts)) @ parts / (costs + l2 * ahead)
        new = ahead * change + floor
        shifting = xp.sum(xp.abs(new - ahead) - SOLVED * new, axis=1, keepdims=True) > 0
        ahead, latest = pushed(new, latest, FOLD_IN_PUSH), xp.where(moving, new, latest)
        moving = moving & (shifting | xp.any(change > 1 + SOLVED, axis=1, keepdims=True))
        if not xp.any(moving):
            break
    return latest, _log_sum(cells, _fitted(latest, parts))


def _fitted(weights: Any, parts: Any) -> Any:
    return weights @ parts.T + TINY
