"""The plane of all the rows, and the distances of each block of rows from the plane of the others.

Blocks are runs of consecutive rows, since a reading resembles its neighbours in time, and would look too
familiar to a plane that was fitted to them. Tall data costs two passes in all.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from fewdims.linalg import decompose, orient, top_eigenpairs
from fewdims.linalg.problem import unit_deviation
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.linalg.rank import Rank, choose_rank, rank_of_summary
from fewdims.matrix import Block, Matrix, Moments, add, blocks, progress, row_numbers
from fewdims.matrix.checks import fits_in_memory
from fewdims.matrix.devices import to_host
from fewdims.matrix.moments import block_moments
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS, all_but_one

from .limits import Remainder
from .plane import Plane, distances, rows_between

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
        self.edges = np.arange(self.count + 1) * n_rows // self.count
        self.full = n_columns <= min(_MOST_COLUMNS, max(2 * n_rows, 200)) and fits_in_memory(
            8 * 3 * self.count * n_columns**2
        )
        (self.parts, self.total), self.unit = summarise_in_range(
            matrix, self._summarise, lambda found: found[1], by_column=scale, names=names
        )
        self.matrix, self.rows = matrix, in_units(matrix, self.unit)

    def rank(self) -> Rank:
        return rank_of_summary(self.total, self.dtype, self.unit) if self.full else choose_rank(self.matrix)

    def count_for(self, share: float) -> int:
        """The fewest components that hold more than this share of the variance."""
        found = decompose(self.rows, share, centre=True, scale=self.scale)
        return min(found.count_for(share), len(found.values), self.rows.shape[0] - 2)

    def plane(self, k: int) -> tuple[Plane, Remainder]:
        """The plane of all the rows, and what it leaves of them."""
        return self._fit(self.total, k, None)

    def held_out(self, k: int) -> np.ndarray:
        """SPE and T² as two columns, for every row or, of very many, an even sample."""
        planes, edges = [], self.edges
        for fold, others in enumerate(all_but_one(self.parts)):
            progress.report("held-out blocks", fold, self.count)
            planes.append(self._fit(others, min(k, int(others.count) - 1), fold)[0])

        def step(block: Block, numbers: np.ndarray) -> tuple[None, list[np.ndarray]]:
            found = [to_host(distances(part, planes[fold])) for fold, part in _runs(block, numbers, edges)]
            if edges[-1] > _MOST_KEPT:  # A fixed stride could fall in step with a cycle in the data.
                found = [np.concatenate(found)[numbers * _GOLDEN % 1 < _MOST_KEPT / edges[-1]]]
            return None, found

        return np.concatenate(self.matrix.sweep(step, state=row_numbers(self.matrix))[1])

    def _summarise(self, matrix: Matrix) -> tuple[list[Moments], Moments]:
        edges, full = self.edges, self.full

        def step(block: Block, numbers: np.ndarray) -> tuple[None, dict[int, Moments]]:
            return None, {fold: block_moments(part, full=full) for fold, part in _runs(block, numbers, edges)}

        found = matrix.sweep(step, state=row_numbers(matrix), cells=LARGE_BLOCK_CELLS)[1]
        parts = [found[fold] for fold in range(self.count)]
        return parts, reduce(add, parts)

    def _fit(self, summary: Moments, k: int, without: int | None) -> tuple[Plane, Remainder]:
        freedom, live = summary.count - 1, ~summary.constant(self.dtype)
        factor = unit_deviation(summary, self.dtype)[1] if self.scale else np.ones(len(live))
        spreads = summary.squares * live * factor**2 / freedom
        resolution = float(np.finfo(blocks.float_dtype(self.dtype)).eps)
        rounding = 16 * resolution**2 * np.sum((summary.mean * factor) ** 2 + spreads) + 1e-18 * spreads.sum()

        squares = None
        if self.full:
            covariance = summary.scatter * (live * factor / freedom) * (live * factor)[:, None]
            variances, vectors = top_eigenpairs(covariance, k)
            if without is None:
                squares = float(np.sum((covariance - vectors * variances @ vectors.T) ** 2))
        if not self.full or variances[-1] < _CLEAR * variances[0]:
            variances, vectors = self._decompose(k, without)
            squares = float(np.sum(variances[k:] ** 2))
        variances = np.where(variances[:k] > rounding, variances[:k], 0)
        axes = (vectors[:, :k] * orient(vectors[:, :k]) * (variances > 0)).T * live
        plane = Plane(
            summary.mean * self.unit, factor / self.unit, axes, variances, summary.count, resolution
        )
        rest = max(float(spreads.sum() - variances.sum()), 0)
        return plane, Remainder(
            rest, squares or 0.0, float(spreads.sum()), float(rounding), bool(freedom < live.sum())
        )

    def _decompose(self, k: int, without: int | None) -> tuple[np.ndarray, np.ndarray]:
        """At least ``k`` variances and axes, where the scatter matrix is too large or too coarse."""
        weights = None
        if without is not None:
            numbers = row_numbers(self.rows)
            weights = ((numbers < self.edges[without]) | (numbers >= self.edges[without + 1])).astype(float)
        found = decompose(self.rows, k, centre=True, scale=self.scale, weights=weights, tol=1e-9)
        return found.values**2 / (found.count - 1), found.axes.T


def _runs(block: Block, numbers: np.ndarray, edges: np.ndarray) -> Iterator[tuple[int, Block]]:
    """Each fold that has rows in this block, with those rows."""
    for fold, (start, stop) in enumerate(pairwise(np.clip(edges - numbers[0], 0, len(numbers)).tolist())):
        if start < stop:
            yield fold, rows_between(block, start, stop)
