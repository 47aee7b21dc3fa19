"""The plane of all the rows, and the distances of each block of rows from the plane of the others.

Blocks are runs of consecutive rows, since a reading resembles its neighbours in time, and would look too
familiar to a plane that was fitted to them. Tall data costs two passes in all.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.linalg import decompose, orient, top_eigenpairs
from fewdims.linalg.problem import unit_deviation
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.linalg.rank import Rank, choose_rank, rank_of_summary
from fewdims.matrix import (
    Block,
    InMemory,
    Matrix,
    Moments,
    blocks,
    moments,
    pool,
    progress,
    row_numbers,
    take_rows,
)
from fewdims.matrix.checks import fits_in_memory
from fewdims.matrix.devices import to_host
from fewdims.matrix.moments import FAR, block_moments
from fewdims.matrix.protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS
from fewdims.matrix.sparse import row_range

from .limits import Remainder
from .plane import DOUBLE, Plane, distances, measure_for
from .sets import Sets
from .stacks import close_tops, exact_tops, repays_iterating

_FOLDS = 10
_MOST_COLUMNS = 1500
# Past this many columns, a scatter matrix for each block costs more than some passes over a few rows.
_MANY_COLUMNS = 400
# A scatter matrix gives six digits of a variance that is this share of the first.
_CLEAR = 1e-10
# Held-out distances are kept for about this many rows.
_MOST_KEPT = 200_000
# Blocks of up to this many cells in all are stacked, since their time would go on calls.
_FEW_CELLS = 2**16
_GOLDEN = (5**0.5 - 1) / 2


class Folds:
    """Reads the rows once, into a summary of each block. Unless they are scaled, SPE is in ``unit``²."""

    def __init__(self, matrix: Matrix, scale: bool, names: Any) -> None:
        n_rows, n_columns = matrix.shape
        self.scale, self.dtype, self.count = scale, matrix.dtype, min(_FOLDS, n_rows)
        self.edges = [fold * n_rows // self.count for fold in range(self.count + 1)]
        self.full = n_columns <= min(_MOST_COLUMNS, max(2 * n_rows, 200)) and fits_in_memory(
            8 * 3 * self.count * n_columns**2
        )
        self.at_hand = matrix.traits.resident and matrix.traits.host
        self.stacked = self.full and not (self.at_hand and n_columns > max(_MANY_COLUMNS, n_rows / 3))
        self.few = (
            self.at_hand and not matrix.traits.sparse and matrix.traits.stored <= _FEW_CELLS and self.stacked
        )
        self.sets, self.unit = summarise_in_range(
            matrix, self._summarise, Sets.summary, by_column=scale, names=names
        )
        self.matrix, self.rows = matrix, in_units(matrix, self.unit)
        self.whole = moments(self.rows) if self.full and not self.stacked else self.sets.summary()

    def rank(self) -> Rank:
        return rank_of_summary(self.whole, self.dtype, self.unit) if self.full else choose_rank(self.matrix)

    def count_for(self, share: float) -> int:
        """The fewest components that hold more than this share of the variance."""
        found = decompose(self.rows, share, centre=True, scale=self.scale, summary=self.whole)
        return min(found.count_for(share), len(found.values), self.rows.shape[0] - 2)

    def planes(self, k: int) -> tuple[Plane, list[Plane], Remainder]:
        """The plane of all the rows, that of the rows outside each block, and what the first leaves."""
        sets, columns = self.sets, self.sets.side_by_side()
        freedom, means = sets.counts[:, None] - 1, sets.origins + sets.offsets
        live = ~columns.constant(self.dtype).reshape(means.shape)
        factors = np.ones(means.shape)
        if self.scale:
            factors = unit_deviation(columns, self.dtype)[1].reshape(means.shape)
        weights = live * factors / np.sqrt(freedom)
        spreads = np.vecdot(columns.squares.reshape(means.shape), weights**2)
        resolution = float(np.finfo(blocks.float_dtype(self.dtype)).eps)
        rounding = 16 * resolution**2 * (((means * factors) ** 2).sum(axis=1) + spreads) + 1e-18 * spreads

        variances, axes, squares = self._components(k, weights)
        kept = (variances > rounding[:, None]) & (np.arange(k) < freedom)
        kept &= kept[-1]
        variances *= kept
        axes *= kept[:, :, None] * live[:, None, :]
        axes[-1] *= orient(axes[-1].T)[:, None]
        fields = means * self.unit, factors / self.unit, axes, variances, sets.counts.tolist()
        *others, last = map(partial(Plane, resolution=resolution), *fields)
        whole, wide = float(spreads[-1]), bool(freedom[-1, 0] < live[-1].sum())
        left = max(whole - float(variances[-1].sum()), 0)
        # As views, these would keep the arrays of all the other planes alive.
        plane = replace(last, mean=last.mean.copy(), factor=last.factor.copy(), axes=last.axes.copy())
        return plane, others, Remainder(left, squares, whole, float(rounding[-1]), wide)

    @np.errstate(over="ignore", invalid="ignore")
    def held_out(self, planes: list[Plane]) -> np.ndarray:
        """SPE and T², a row each, for every row of the data or, of very many, an even sample."""
        edges, share = self.edges, _MOST_KEPT / self.edges[-1]
        if self.few and share >= 1:
            stack, own = self._stack(self.matrix)
            return np.array([values[own] for values in distances(stack, Plane.stacked(planes))])

        def step(block: Block, numbers: np.ndarray) -> tuple[None, list[np.ndarray]]:
            measure, found = measure_for(block), []
            for fold, rows in _runs(numbers, edges):
                part = _between(block, rows)
                if share < 1:  # A fixed stride could fall in step with a cycle in the data.
                    turns = numbers[rows] * _GOLDEN
                    if not len(picked := np.flatnonzero(turns - np.floor(turns) < share)):
                        continue
                    part = take_rows(InMemory(part), picked)
                found.append(np.array([to_host(values) for values in measure(part, planes[fold])]))
            return None, found

        return np.concatenate(self.matrix.sweep(step, state=row_numbers(self.matrix))[1], axis=1)

    def _stack(self, matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """The blocks, the shorter ones filled out with their first row, and which rows are their own."""
        edges = np.array(self.edges)[:, None]
        steps = np.arange(-(-self.edges[-1] // self.count))
        own = steps < edges[1:] - edges[:-1]
        return matrix.collect().astype(DOUBLE, copy=False)[edges[:-1] + steps * own], own

    def _summarise(self, matrix: Matrix) -> Sets:
        if self.few:
            stack, own = self._stack(matrix)
            origins, sizes = stack[:, 0].copy(), own.sum(axis=1)
            stack -= origins[:, None]
            offsets = np.ones(own.shape[1]) @ stack / sizes[:, None]
            stack -= offsets[:, None]
            stack[~own] = 0
            return Sets.of(list(map(Moments, sizes.tolist(), origins, offsets, stack.mT @ stack)))
        edges, full = self.edges, self.stacked

        def step(block: Block, numbers: np.ndarray) -> tuple[None, dict[int, Moments]]:
            runs = _runs(numbers, edges)
            return None, {fold: block_moments(_between(block, rows), full=full) for fold, rows in runs}

        found = matrix.sweep(step, state=row_numbers(matrix), cells=LARGE_BLOCK_CELLS)[1]
        return Sets.of([found.pop(fold) for fold in range(self.count)])

    def _components(self, k: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Each set's top variances and axes, and the sum of squares of the last one's other variances."""
        (count, size), squares = weights.shape, 0.0
        variances, axes = np.zeros((count, k)), np.zeros((count, k, size))
        iterate, scatters = repays_iterating(size, k), self.sets.scatters
        if self.stacked and not iterate:
            scatters *= weights[:, :, None]  # In place, since nothing reads them again.
            scatters *= weights[:, None, :]
            (variances, axes), covariance = exact_tops(scatters, k), scatters[-1]
        elif self.full:
            covariance = self.whole.scatter * weights[-1] * weights[-1, :, None]
            variances[-1], axes[-1].T[:] = top_eigenpairs(covariance, k)
        if self.stacked and iterate:

            def solve(fold: int) -> None:
                scatter, weight = scatters[fold], weights[fold, :, None]
                variances[fold], axes[fold] = close_tops(
                    lambda V: scatter @ (V * weight) * weight, 1, size, k
                )

            pool.each(solve, range(self.count))
        elif iterate and (self.full or not self._is_wide_and_dense()):
            variances[:-1], axes[:-1] = close_tops(partial(self._times, weights[:-1]), self.count, size, k)
        if self.full:
            left = covariance - axes[-1].T * variances[-1] @ axes[-1]
            squares = float(np.vdot(left, left))
        folds = np.flatnonzero(variances[:, -1] <= _CLEAR * variances[:, 0]).tolist()
        each: Any = pool.each if self.at_hand and not self.stacked else map
        for fold, (values, vectors) in zip(folds, each(partial(self._decompose, k), folds), strict=True):
            variances[fold, : len(values)], axes[fold, : len(values)] = values[:k], vectors[:k]
            squares = float(values[k:] @ values[k:]) if fold == self.count else squares
        return variances, axes, squares

    def _is_wide_and_dense(self) -> bool:
        """Then the Gram matrix of the rows costs less than an iteration."""
        n_rows, n_columns = self.rows.shape
        return self.at_hand and not self.rows.traits.sparse and n_rows < min(n_columns, _MANY_COLUMNS)

    @cached_property
    def _origin(self) -> tuple[np.ndarray | None, np.ndarray]:
        """A point within every set's spread, zero where that will do, and the way to it from each mean."""
        sets = self.sets
        narrowest = sets.scatters.argmin(axis=0), np.arange(self.rows.shape[1])
        mean = (sets.origins + sets.offsets)[narrowest]
        origin = np.where(sets.counts[0] * mean**2 > FAR * sets.scatters[narrowest], mean, 0)
        return origin if origin.any() else None, origin - sets.origins - sets.offsets

    def _times(self, weights: np.ndarray, stack: np.ndarray) -> np.ndarray:
        """The covariance outside each block times its own columns, in one pass for all."""
        (count, size, width), edges, (origin, gaps) = stack.shape, self.edges, self._origin
        stack = stack * weights[:, :, None]
        shift = (gaps[:-1, None] @ stack).ravel()
        right = stack.transpose(1, 0, 2).reshape(size, -1)

        def step(block: Block, numbers: np.ndarray) -> tuple[None, np.ndarray]:
            scores = blocks.times(block, origin, right, shift)
            for fold, rows in _runs(numbers, edges):
                scores[rows, fold * width : (fold + 1) * width] = 0
            return None, blocks.transposed_times(block, origin, scores)

        product = self.rows.sweep(step, state=row_numbers(self.rows), cells=4 * BLOCK_CELLS)[1]
        return product.reshape(size, count, width).transpose(1, 0, 2) * weights[:, :, None]

    def _decompose(self, k: int, without: int) -> tuple[np.ndarray, np.ndarray]:
        """Variances and axes, where the scatter matrix is too large or too coarse."""
        weights = None
        if without < self.count:
            progress.report("held-out blocks", without, self.count)
            numbers = row_numbers(self.rows)
            weights = ((numbers < self.edges[without]) | (numbers >= self.edges[without + 1])).astype(float)
        k = min(k, int(self.sets.counts[without]) - 1)
        known = None if self.stacked else self.sets.summary(without)
        found = decompose(
            self.rows, k, centre=True, scale=self.scale, weights=weights, tol=1e-9, summary=known
        )
        return found.values**2 / (found.count - 1), found.axes


def _runs(numbers: np.ndarray, edges: list[int]) -> Iterator[tuple[int, slice]]:
    """Each fold that has rows among these, with their places."""
    top, count = int(numbers[0]), len(numbers)
    for fold, (start, stop) in enumerate(pairwise(edges)):
        if start < top + count and stop > top:
            yield fold, slice(max(start - top, 0), min(stop - top, count))


def _between(block: Block, rows: slice) -> Block:
    return row_range(block, rows.start, rows.stop) if issparse(block) else block[rows, :]
