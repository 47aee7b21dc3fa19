"""The plane of all the rows, and the distances of each block of rows from the plane of the others.

Blocks are runs of consecutive rows, since a reading resembles its neighbours in time, and would look too
familiar to a plane that was fitted to them. Tall data costs two passes in all.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.linalg import decompose, orient
from fewdims.linalg.problem import unit_deviation
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.linalg.rank import Rank, choose_rank, rank_of_summary
from fewdims.matrix import Block, InMemory, Matrix, Moments, blocks, pool, progress, row_numbers, take_rows
from fewdims.matrix.checks import fits_in_memory
from fewdims.matrix.devices import to_host
from fewdims.matrix.moments import block_moments
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS
from fewdims.matrix.sparse import row_range

from .limits import Remainder
from .plane import Plane, measure_for
from .sets import Sets, top_of_each

_FOLDS = 10
_MOST_COLUMNS = 1500
# A scatter matrix gives six digits of a variance that is this share of the first.
_CLEAR = 1e-10
# Held-out distances are kept for about this many rows.
_MOST_KEPT = 200_000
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
        self.sets, self.unit = summarise_in_range(
            matrix, self._summarise, Sets.summary, by_column=scale, names=names
        )
        self.matrix, self.rows = matrix, in_units(matrix, self.unit)

    def rank(self) -> Rank:
        summary = self.sets.summary()
        return rank_of_summary(summary, self.dtype, self.unit) if self.full else choose_rank(self.matrix)

    def count_for(self, share: float) -> int:
        """The fewest components that hold more than this share of the variance."""
        found = decompose(self.rows, share, centre=True, scale=self.scale, summary=self.sets.summary())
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

    def held_out(self, planes: list[Plane]) -> np.ndarray:
        """SPE and T², a row each, for every row of the data or, of very many, an even sample."""
        edges, share = self.edges, _MOST_KEPT / self.edges[-1]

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

        with np.errstate(over="ignore", invalid="ignore"):
            return np.concatenate(self.matrix.sweep(step, state=row_numbers(self.matrix))[1], axis=1)

    def _summarise(self, matrix: Matrix) -> Sets:
        edges, full = self.edges, self.full

        def step(block: Block, numbers: np.ndarray) -> tuple[None, dict[int, Moments]]:
            runs = _runs(numbers, edges)
            return None, {fold: block_moments(_between(block, rows), full=full) for fold, rows in runs}

        found = matrix.sweep(step, state=row_numbers(matrix), cells=LARGE_BLOCK_CELLS)[1]
        return Sets.of([found.pop(fold) for fold in range(self.count)])

    def _components(self, k: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Each set's top variances and axes, and the sum of squares of the last one's other variances."""
        if self.full:
            covariances = self.sets.scatters  # Scaled in place, since nothing reads them again.
            covariances *= weights[:, :, None]
            covariances *= weights[:, None, :]
            variances, axes = top_of_each(covariances, k)
            left = covariances[-1] - axes[-1].T * variances[-1] @ axes[-1]
            squares, unclear = float(np.vdot(left, left)), variances[:, -1] < _CLEAR * variances[:, 0]
        else:
            variances, axes = np.zeros((len(weights), k)), np.zeros((len(weights), k, weights.shape[1]))
            squares, unclear = 0.0, np.ones(len(weights), bool)
        folds, traits = np.flatnonzero(unclear).tolist(), self.rows.traits
        each: Any = pool.each if traits.resident and traits.host and not self.full else map
        for fold, (values, vectors) in zip(folds, each(partial(self._decompose, k), folds), strict=True):
            variances[fold, : len(values)], axes[fold, : len(values)] = values[:k], vectors[:k]
            squares = float(values[k:] @ values[k:]) if fold == self.count else squares
        return variances, axes, squares

    def _decompose(self, k: int, without: int) -> tuple[np.ndarray, np.ndarray]:
        """Variances and axes, where the scatter matrix is too large or too coarse."""
        weights = None
        if without < self.count:
            progress.report("held-out blocks", without, self.count)
            numbers = row_numbers(self.rows)
            weights = ((numbers < self.edges[without]) | (numbers >= self.edges[without + 1])).astype(float)
        k = min(k, int(self.sets.counts[without]) - 1)
        known = None if self.full else self.sets.summary(without)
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
