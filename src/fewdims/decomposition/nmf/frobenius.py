"""Frobenius loss, by coordinate descent on each row of a factor (HALS).

Either factor solves ``min ½ xᵀGx − bᵀx`` over x ≥ 0 for each of its rows, where G is the other factor's
Gram matrix and b the row's product with it. So one pass over X serves a whole round.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block, Matrix, blocks
from fewdims.matrix.devices import namespace, to_device, to_host

from .layout import Layout, Pair, Penalty, accumulate, block_cells, dense_cells, inner, is_large
from .least_squares import Splitting, row_by_row

DEAD = 1e-30  # a part's sum of squares
_SWEEPS = 2
_NEARLY_EXACT = 1e-6
# Wider rows than this gain nothing from a kernel of their own.
_WIDEST = 128
_FEW_ROWS = 16


class Frobenius:
    """½‖X − WH‖²."""

    degree, floor = 2, 0.0
    single_cells = np.inf  # Array expressions gain little from float32.

    def __init__(self, matrix: Matrix, on_weights: Penalty, on_parts: Penalty) -> None:
        self.on_weights, self.on_parts = on_weights, on_parts
        self.size = matrix.sweep(lambda block, _: (None, _size(block)))[1]

    def begin(self, layout: Layout, parts: np.ndarray) -> Pair:
        pair = layout.paired(parts)
        self._parts_gram = _gram(pair[1])
        return pair

    def at_stake(self, loss: float) -> float:
        """What progress is measured against: the loss, or what the factors explain where that is less."""
        return max(min(loss, abs(self.size - loss)), _NEARLY_EXACT * self.size)

    def finished(self, parts: np.ndarray) -> np.ndarray:
        return parts

    def improve(
        self, matrix: Matrix, layout: Layout, weights: Pair, parts: Pair, push: float
    ) -> tuple[Pair, Pair, float]:
        """One round, and the penalised loss after it."""
        weights, (products, gram, total) = matrix.sweep(
            _improve_rows,
            layout,
            parts[1],
            _system(self._parts_gram, self.on_weights, layout.dtype),
            self.on_weights.l1,
            push,
            state=weights,
            merge=accumulate,
            cells=block_cells(matrix),
        )
        system = _system(gram, self.on_parts, layout.dtype)
        parts, (parts_gram, parts_total, overlap) = layout.by_columns(
            lambda sums, pair: _advance(layout, sums, pair, system, self.on_parts.l1, push), products, parts
        )
        self._parts_gram = parts_gram
        loss = self.size - overlap + inner(gram, parts_gram) / 2
        if any(self.on_weights + self.on_parts):
            loss += self.on_weights(total, gram.trace()) + self.on_parts(parts_total, parts_gram.trace())
        return weights, parts, float(loss)

    @staticmethod
    def solver(
        matrix: Matrix, parts: np.ndarray, used: Any, penalty: Penalty
    ) -> Callable[[Block, bool], tuple[Any, float]]:
        """A function from a block of the ``used`` columns to its best weights, and its loss if asked."""
        k, gram = parts.shape[1], _gram(parts)
        few = matrix.shape[0] <= _FEW_ROWS and matrix.traits.host
        layout = Layout.of(k, np.float64, not few and is_large(matrix, k), matrix.traits.distributed)
        parts, system = layout.padded(parts[used]), _system(gram, penalty, layout.dtype)
        splitting = None if few else Splitting.of(system)

        def solve(block: Block, scored: bool) -> tuple[Any, float]:
            products = blocks.times(block, None, parts)
            targets = products - penalty.l1 if penalty.l1 else products
            if splitting and layout.compiled:
                from .frobenius_kernels import least_squares

                weights: Any = least_squares(np.ascontiguousarray(targets), *splitting)
            elif not few or (weights := row_by_row(system, targets)) is None:
                weights = (splitting or Splitting.of(system)).solve(targets)
            if not scored:
                return weights, 0
            return weights, _size(block) - inner(weights, products[:, :k]) + inner(_gram(weights), gram) / 2

        return solve


def _size(block: Block) -> float:
    values = dense_cells(block.data if issparse(block) else block, np.dtype(np.float64))
    return inner(values, values) / 2


def _improve_rows(
    block: Block, pair: Pair, layout: Layout, parts: np.ndarray, system: np.ndarray, l1: float, push: float
) -> tuple[Pair, tuple[np.ndarray, np.ndarray, float]]:
    block = block if layout.compiled and issparse(block) else dense_cells(block, layout.dtype)
    pair = to_device(block, pair[0]), to_device(block, pair[1])
    pair, (own_gram, total, _) = _advance(layout, _times(layout, block, parts), pair, system, l1, push)
    return pair, (_transposed_times(layout, block, pair[1]), own_gram, total)


def _advance(
    layout: Layout, products: Any, pair: Pair, system: np.ndarray, l1: float, push: float
) -> tuple[Pair, tuple[np.ndarray, float, float]]:
    """Update some rows. Totals are of the pushed ones: Gram matrix, sum, and overlap with ``products``."""
    if layout.compiled:
        from .frobenius_kernels import advance

        gram = np.zeros((layout.width, layout.width))
        total, overlap = advance(products, *pair, system, layout.k, l1, push, _SWEEPS, gram)
        return pair, (gram, total, overlap)
    # Each row of these transposes is one coordinate. A dead part's stays as it is, and may revive it.
    xp, diagonal = namespace(products), system.diagonal()[:, None] + DEAD
    others, zero = system / diagonal, to_device(products, np.zeros((), layout.dtype))
    others.flat[:: layout.k + 1] = 0
    others, columns = to_device(products, others), xp.asarray(pair[1].T, copy=True)
    targets = (products.T - l1 if l1 else products.T) / to_device(products, diagonal)
    for j in (system.diagonal() > DEAD).nonzero()[0].tolist() * _SWEEPS:
        columns[j, :] = xp.maximum(targets[j, :] - others[j, :] @ columns, zero)
    ahead = xp.maximum(columns + push * (columns - pair[0].T), zero).T
    return (columns.T, ahead), (_gram(ahead), float(xp.sum(ahead)) if l1 else 0, inner(ahead, products))


def _system(gram: np.ndarray, penalty: Penalty, dtype: np.dtype) -> np.ndarray:
    return (gram + penalty.l2 * np.eye(len(gram)) if penalty.l2 else gram).astype(dtype, copy=False)


def _gram(factor: Any) -> np.ndarray:
    return to_host(factor.T @ factor).astype(np.float64, copy=False)


def _times(layout: Layout, block: Block, parts: np.ndarray) -> Any:
    if not issparse(block):
        return layout.product(block, to_device(block, parts))
    if parts.shape[1] > _WIDEST:
        return np.ascontiguousarray(blocks.times(block, None, parts), parts.dtype)
    from .frobenius_kernels import sparse_times

    return sparse_times(block, parts)


def _transposed_times(layout: Layout, block: Block, weights: Any) -> np.ndarray:
    if not issparse(block):
        return to_host(layout.product(block.T, weights))
    if weights.shape[1] > _WIDEST:
        return np.ascontiguousarray(blocks.transposed_times(block, None, weights), weights.dtype)
    from .frobenius_kernels import sparse_transposed_times

    return sparse_transposed_times(block, weights)
