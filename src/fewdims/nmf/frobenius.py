"""Frobenius loss, by coordinate descent on each row of a factor (HALS).

Either factor solves ``min ½ xᵀGx − bᵀx`` over x ≥ 0 for each of its rows, where G is the other factor's
Gram matrix and b the row's product with it. So one pass over X serves a whole round.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block, Matrix, blocks
from fewdims.matrix.devices import beside, namespace, to_host

from .layout import Layout, Pair, Penalty, accumulate, block_cells, dense_cells, is_large

_SWEEPS = 2
_NEARLY_EXACT = 1e-6
_MOST_SWEEPS = 5000
# The relative move in one sweep at which a row's weights count as solved.
_SOLVED = 1e-10
# Wider rows than this gain nothing from a kernel of their own.
_WIDEST = 128


class Frobenius:
    """½‖X − WH‖²."""

    degree = 2

    def __init__(self, matrix: Matrix, on_weights: Penalty, on_parts: Penalty) -> None:
        self.matrix, self.on_weights, self.on_parts = matrix, on_weights, on_parts
        self.size = matrix.sweep(lambda block, _: (None, _size(block)))[1]
        self._parts: tuple[np.ndarray, np.ndarray] | None = None  # the last Hᵀ, and its Gram matrix

    def at_stake(self, loss: float) -> float:
        """What progress is measured against: the loss, or what the factors explain where that is less."""
        return max(min(loss, abs(self.size - loss)), _NEARLY_EXACT * self.size)

    def finished(self, parts: np.ndarray) -> np.ndarray:
        return parts

    def improve(self, layout: Layout, weights: Pair, parts: Pair, push: float) -> tuple[Pair, Pair, float]:
        """One round, and the penalised loss after it."""
        if self._parts is None or self._parts[0] is not parts[1]:
            self._parts = parts[1], _gram(parts[1])
        weights, (products, gram, total) = self.matrix.sweep(
            _improve_rows,
            layout,
            parts[1],
            _system(self._parts[1], self.on_weights, layout.dtype),
            self.on_weights.l1,
            push,
            state=weights,
            merge=accumulate,
            cells=block_cells(self.matrix),
        )
        system = _system(gram, self.on_parts, layout.dtype)
        parts, (parts_gram, parts_total, overlap) = layout.by_columns(
            lambda sums, pair: _advance(layout, sums, pair, system, self.on_parts.l1, push), products, parts
        )
        self._parts = parts[1], parts_gram
        penalties = self.on_weights(total, gram.trace()) + self.on_parts(parts_total, parts_gram.trace())
        return weights, parts, float(self.size - overlap + np.vdot(gram, parts_gram) / 2 + penalties)

    @staticmethod
    def solver(matrix: Matrix, parts: np.ndarray, penalty: Penalty) -> Callable[[Block], tuple[Any, float]]:
        """A function from a block to its best weights and its loss."""
        k = parts.shape[1]
        layout = Layout.of(k, np.float64, is_large(matrix), matrix.traits.distributed)
        parts = layout.padded(parts)
        gram = _gram(parts)
        system = _system(gram, penalty, layout.dtype)
        inverse = np.linalg.pinv(system, 1e-10, hermitian=True)

        def solve(block: Block) -> tuple[Any, float]:
            products = _times(_ready(layout, block), parts)
            targets = products - penalty.l1
            # Where the unconstrained solution is not negative, it is the answer already.
            guess = _positive(targets @ beside(targets, inverse))
            weights = _descend(layout, targets, guess, system, _MOST_SWEEPS, _SOLVED)
            gain = weights * (products - weights @ beside(weights, gram) / 2)
            return weights[:, :k], _size(block) - float(namespace(gain).sum(gain))

        return solve


def _size(block: Block) -> float:
    return float(blocks.squares(block, np.zeros(block.shape[1]))[0].sum()) / 2


def _improve_rows(
    block: Block,
    pair: Pair,
    layout: Layout,
    parts: np.ndarray,
    system: np.ndarray,
    l1: float,
    push: float,
) -> tuple[Pair, tuple[np.ndarray, np.ndarray, float]]:
    block, pair = _ready(layout, block), (beside(block, pair[0]), beside(block, pair[1]))
    pair, (own_gram, total, _) = _advance(layout, _times(block, parts), pair, system, l1, push)
    return pair, (_transposed_times(block, pair[1]), own_gram, total)


def _advance(
    layout: Layout, products: Any, pair: Pair, system: np.ndarray, l1: float, push: float
) -> tuple[Pair, tuple[np.ndarray, float, float]]:
    """Update some rows. Totals are of the pushed ones: Gram matrix, sum, and overlap with ``products``."""
    if layout.compiled:
        from .frobenius_kernels import advance

        gram = np.zeros((layout.width, layout.width))
        total, overlap = advance(products, *pair, system, layout.k, l1, push, _SWEEPS, gram)
        return pair, (gram, total, overlap)
    latest = _descend(layout, products - l1, pair[1], system, _SWEEPS, 0)
    xp, ahead = namespace(latest), _positive(latest + push * (latest - pair[0]))
    return (latest, ahead), (_gram(ahead), float(xp.sum(ahead)), float(xp.sum(ahead * products)))


def _descend(layout: Layout, targets: Any, rows: Any, system: np.ndarray, sweeps: int, tol: float) -> Any:
    """Sweep over the coordinates of every row, until none moves by ``tol`` of its row's size."""
    if layout.compiled:
        from .frobenius_kernels import solve

        solve(targets, rows, system, layout.k, sweeps, tol)
        return rows
    xp, diagonal = namespace(rows), system.diagonal()
    live, divisor = np.flatnonzero(diagonal).tolist(), np.where(diagonal > 0, diagonal, 1)[:, None]
    others = beside(rows, (system - np.diag(diagonal)) / divisor)
    targets, columns = targets.T / beside(rows, divisor), xp.asarray(rows.T, copy=True)
    for _ in range(sweeps):
        before = xp.asarray(columns, copy=True) if tol else None
        for j in live:
            columns[j, :] = _positive(targets[j, :] - others[j, :] @ columns)
        if tol and xp.all(xp.sum(xp.abs(columns - before), axis=0) <= tol * xp.sum(columns, axis=0)):
            break
    return columns.T


def _system(gram: np.ndarray, penalty: Penalty, dtype: np.dtype) -> np.ndarray:
    return (gram + penalty.l2 * np.eye(len(gram))).astype(dtype)


def _positive(array: Any) -> Any:
    return np.maximum(array, 0) if isinstance(array, np.ndarray) else namespace(array).clip(array, min=0)


def _gram(factor: Any) -> np.ndarray:
    return to_host(factor.T @ factor).astype(np.float64)


def _ready(layout: Layout, block: Block) -> Block:
    return block if layout.compiled and issparse(block) else dense_cells(block, layout.dtype)


def _times(block: Block, parts: np.ndarray) -> Any:
    if not issparse(block):
        return block @ beside(block, parts)
    if parts.shape[1] > _WIDEST:
        return np.ascontiguousarray(blocks.times(block, None, parts), parts.dtype)
    from .frobenius_kernels import sparse_times

    return sparse_times(block, parts)


def _transposed_times(block: Block, weights: Any) -> np.ndarray:
    if not issparse(block):
        return to_host(weights.T @ block).T
    if weights.shape[1] > _WIDEST:
        return blocks.transposed_times(block, None, weights).astype(weights.dtype)
    from .frobenius_kernels import sparse_transposed_times

    return sparse_transposed_times(block, weights)
