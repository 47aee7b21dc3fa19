"""Kullback-Leibler loss, by multiplicative updates, which are also the EM steps of PLSA.

Only the non-zeros of X enter an update, through the ratio of each to its fitted value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block, Matrix, blocks
from fewdims.matrix.devices import cast, namespace, to_device, to_host

from .layout import Layout, Pair, Penalty, accumulate, as_csr, block_cells, dense_cells, inner, is_large
from .least_squares import reciprocal
from .survey import column_sums

# The least weight, as a share of a typical one. A lower one would take too long to grow again.
FLOOR = 1e-7
TINY = 1e-30
FOLD_IN_PUSH = 0.8
MOST_STEPS = 1000
# A row is solved once no update would raise a weight by more than this share, or move them all by it.
SOLVED = 1e-3
_NEARLY_EXACT = 1e-4
# Dropping solved rows costs about as much as a step.
_STILL_MOVING, _FEW_ROWS = 0.8, 20


def pushed(new: Any, old: Any, push: Any) -> Any:
    """About ``new · (new / old) ** push``, by a Padé form: momentum that keeps a weight positive."""
    both, step = new + old, (new - old) * push
    return new * ((both + step) / (both - step))


class Update(NamedTuple):
    """A row becomes ``row · gains / (costs + l2 · row) + floor``, and is then pushed."""

    costs: np.ndarray
    l2: float
    floor: float
    push: float


class KullbackLeibler:
    """Σ x · log(x / y) − x + y, where Y = WH."""

    degree = 1
    single_cells = 2**14  # NumPy's logarithm is several times faster in float32.

    def __init__(self, matrix: Matrix, on_weights: Penalty, on_parts: Penalty) -> None:
        self.on_weights, self.on_parts = on_weights, on_parts
        self.column_sums = column_sums(matrix)
        self.constant = matrix.sweep(lambda block, _: (None, _constant(block)))[1]
        self.size = float(self.column_sums.sum())
        self.floor = FLOOR * float(np.sqrt(self.size / matrix.shape[0] / matrix.shape[1]))

    def begin(self, layout: Layout, parts: np.ndarray) -> Pair:
        pair = layout.paired(np.maximum(parts, self.floor))
        self._parts_totals = _totals(pair[1])
        return pair

    def at_stake(self, loss: float) -> float:
        """What progress is measured against. Against its own loss, a nearly exact fit would never settle."""
        return max(loss, _NEARLY_EXACT * self.size)

    def finished(self, parts: np.ndarray) -> np.ndarray:
        return parts * (self.column_sums > 0)[:, None]

    def improve(
        self, matrix: Matrix, layout: Layout, weights: Pair, parts: Pair, push: float
    ) -> tuple[Pair, Pair, float]:
        """One round, and the penalised loss half way through it."""
        parts_sums, parts_squares = self._parts_totals
        weights, (gains, overlap, sums, squares) = matrix.sweep(
            _improve_rows,
            layout,
            parts[1],
            Update(_costs(layout, parts_sums, self.on_weights), self.on_weights.l2, self.floor, push),
            state=weights,
            merge=accumulate,
            cells=block_cells(matrix),
        )
        update = Update(_costs(layout, sums, self.on_parts), self.on_parts.l2, self.floor, push)
        parts, self._parts_totals = layout.by_columns(
            lambda gains, pair: _advance(layout, gains, pair, update), gains, parts
        )
        self.weight_sums = sums[: layout.k]
        loss = self.constant - overlap + sums @ parts_sums
        if any(self.on_weights + self.on_parts):
            loss += self.on_weights(sums.sum(), squares) + self.on_parts(parts_sums.sum(), parts_squares)
        return weights, parts, float(loss)

    @staticmethod
    def solver(
        matrix: Matrix, parts: np.ndarray, used: Any, penalty: Penalty
    ) -> Callable[[Block, bool], tuple[Any, float]]:
        """As under Frobenius loss. Columns that no part uses are ignored."""
        k, sums = parts.shape[1], np.ones(len(parts)) @ parts
        # Sparse rows are slow to fill in, and a large model is worth the wait for kernels.
        compiled = is_large(matrix, k) or (matrix.traits.sparse and parts.size >= blocks.COMPILED_CELLS)
        single = compiled or matrix.shape[0] * matrix.shape[1] >= KullbackLeibler.single_cells
        dtype, parts = np.float32 if single and matrix.traits.host else np.float64, parts[used]
        layout = Layout.of(k, dtype, compiled, matrix.traits.distributed)
        known, even = np.sign(parts @ np.ones((k, 1))), reciprocal(k * sums)
        parts, costs = layout.padded(parts), _costs(layout, sums, penalty)

        def solve(block: Block, scored: bool) -> tuple[Any, float]:
            if compiled:
                from .kullback_kernels import fold_in

                block = as_csr(block, blocks.float_dtype(block.dtype))
            else:
                block = dense_cells(block, layout.dtype)
            guess = layout.padded(block @ to_device(block, known) * to_device(block, even))
            weights, overlap = (fold_in if compiled else _fold_in)(block, guess, parts, costs, penalty.l2)
            if not scored:
                return weights[:, :k], 0
            return weights[:, :k], _constant(block) - overlap() + float(_totals(weights)[0][:k] @ sums)

        return solve


def _constant(block: Block) -> float:
    """Σ x · log x − x."""
    values = dense_cells(block.data if issparse(block) else block, np.dtype(np.float64))
    return inner(values, namespace(values).log(values + TINY) - 1)


def _log_sum(cells: Any, fitted: Any, compiled: bool = False) -> float:
    if compiled:
        from .kullback_kernels import log_sum

        return log_sum(cells.ravel(), fitted.ravel())
    terms = namespace(cells).log(fitted)
    terms *= cells
    return float(namespace(cells).sum(terms))


def _totals(factor: Any) -> tuple[np.ndarray, float]:
    factor = cast(factor, np.dtype(np.float64))
    return to_host(namespace(factor).ones_like(factor[:, 0]) @ factor), inner(factor, factor)


def _costs(layout: Layout, sums: np.ndarray, penalty: Penalty) -> np.ndarray:
    """What a unit of each weight adds to the loss. Padding costs too much ever to grow."""
    costs = np.empty(layout.width, layout.dtype)
    costs[: layout.k], costs[layout.k :] = sums[: layout.k] + (penalty.l1 + TINY), np.inf
    return costs


def _improve_rows(
    block: Block, pair: Pair, layout: Layout, parts: np.ndarray, update: Update
) -> tuple[Pair, tuple[Any, ...]]:
    if layout.compiled and issparse(block):
        from .kullback_kernels import improve_rows

        return pair, improve_rows(block, pair, parts, update)
    cells, parts = dense_cells(block, layout.dtype), to_device(block, parts)
    pair = to_device(block, pair[0]), to_device(block, pair[1])
    pair, totals = _advance(layout, layout.product(cells / (pair[1] @ parts.T), parts), pair, update)
    fitted = pair[1] @ parts.T  # The floor keeps it above zero.
    gains = to_host(layout.product((cells / fitted).T, pair[1]))
    return pair, (gains, _log_sum(cells, fitted, layout.compiled), *totals)


def _advance(layout: Layout, gains: Any, pair: Pair, update: Update) -> tuple[Pair, tuple[np.ndarray, float]]:
    if layout.compiled:
        from .kullback_kernels import advance

        return pair, advance(gains, pair, update)
    costs = to_device(gains, update.costs)
    latest = pair[1] * gains / (costs + update.l2 * pair[1] if update.l2 else costs) + update.floor
    ahead = pushed(latest, pair[0], update.push)
    return (latest, ahead), _totals(ahead)


def _fold_in(
    cells: Any, guess: Any, parts: np.ndarray, costs: np.ndarray, l2: float
) -> tuple[Any, Callable[[], float]]:
    """Each row's weights, stopped by its own test so that its neighbours do not matter, and Σ x · log y.

    The weights are transposed meanwhile, and rows leave the work once they are solved.
    """
    xp, parts, costs = namespace(cells), to_device(cells, parts), to_device(cells, costs[:, None])
    rows, numbers, ones = cells, xp.arange(cells.shape[0], device=cells.device), xp.ones_like(costs[:, 0])
    rates, latest, ahead = parts.T / costs, guess.T, guess.T
    floor, moving, solved = FLOOR * latest + TINY, ones @ latest > 0, []
    zero, ceiling = xp.zeros_like(ones[0]), xp.full_like(ones[0], 1 + SOLVED)
    for _ in range(MOST_STEPS):
        if (n_moving := int(xp.count_nonzero(moving))) <= _STILL_MOVING * rows.shape[0] - _FEW_ROWS:
            solved.append((numbers[~moving], latest.T[~moving]))
            left = xp.nonzero(moving)[0]
            rows, numbers, moving = (xp.take(part, left, axis=0) for part in (rows, numbers, moving))
            latest, ahead, floor = (xp.take(part, left, axis=1) for part in (latest, ahead, floor))
        if not n_moving:
            break
        fitted = ahead.T @ parts.T
        fitted += TINY
        change = rates @ (rows / fitted).T
        if l2:
            change /= 1 + l2 / costs * ahead
        new = ahead * change + floor
        moves, rises = xp.abs(new - ahead) - SOLVED * new, xp.maximum(change - ceiling, zero)
        ahead, latest = pushed(new, latest, FOLD_IN_PUSH), xp.where(moving, new, latest)
        moving &= xp.maximum(ones @ moves, ones @ rises) > zero
    numbers, weights = (xp.concat(part) for part in zip(*solved, (numbers, latest.T), strict=True))
    weights = xp.take(weights, xp.argsort(numbers), axis=0)
    return weights, lambda: _log_sum(cells, weights @ parts.T + TINY)
