"""A bounded sample on the host that stands for all the rows, wherever they live."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fewdims import neighbors
from fewdims.kernels.buffers import ceil_div
from fewdims.matrix import as_matrix, blocks, host_rows, pool, row_numbers, select_backend, take_rows
from fewdims.typing import Block

from .iteration import weighted
from .lloyd import nearest_centres
from .points import Points

_GOLDEN_RATIO = 0.6180339887498949
# A sparse sample of fewer cells is made dense, since SciPy's cost for each call would rule.
_TINY_CELLS = 2**15
# A product with fewer cells is done before another thread could wake for it.
_LEAST_PART_CELLS = 2**19


@dataclass(frozen=True)
class Sample:
    """Rows in host memory, each of which has weight."""

    points: Points
    rows: Block

    @cached_property
    def weights(self) -> np.ndarray:
        return np.ones(self.rows.shape[0]) if self.points.weights is None else self.points.weights

    @cached_property
    def _parts(self) -> list[neighbors.Targets]:
        # A few sparse rows meet only a few columns, which leaves nothing to share out.
        n_cells = select_backend(self.rows, dense=self.rows.size, csr=0)
        n_rows, n_parts = self.rows.shape[0], min(n_cells // _LEAST_PART_CELLS + 1, pool.n_shares())
        parts = neighbors.spans(n_rows, 1, ceil_div(n_rows, n_parts))
        return [neighbors.Targets(blocks.slice_rows(self.rows, part.start, part.stop)) for part in parts]

    def squares_from(self, indices: np.ndarray) -> np.ndarray:
        """The squared distances from some of the rows to all."""
        return np.hstack(pool.each(partial(neighbors.squared_distances, self.rows[indices]), self._parts))

    def dense_rows(self, indices: np.ndarray) -> np.ndarray:
        return blocks.to_dense(self.rows[indices])


def whole(points: Points) -> Sample:
    """All the rows that have weight. If those are ``points`` as they lie, the sample holds that object."""
    rows, weights = host_rows(points.matrix), None if points.weights is None else np.asarray(points.weights)
    indices = np.arange(points.matrix.shape[0]) if weights is None else np.flatnonzero(weights)
    if rows is None or len(indices) < rows.shape[0]:
        rows = take_rows(points.matrix, indices)
    sample = _sample(points, rows, None if weights is None else weights[indices])
    return Sample(points, rows) if sample.rows is host_rows(points.matrix) else sample


def draw(points: Points, count: int, rng: np.random.Generator, centres: np.ndarray | None = None) -> Sample:
    """About ``count`` rows by importance sampling: each is weighted by the inverse of its chance.

    Heavy rows have a better chance, and so have those far from ``centres``: a small, distant cluster then
    shows in the sample, where a uniform draw would miss it.
    """
    matrix, weights, n_weighted = points.matrix, points.weights, points.n_weighted
    squares, inertia = (None, 0.0) if centres is None else nearest_centres(matrix, centres, weights)[1:]
    total_weight = n_weighted if weights is None else float(weights.sum())
    # A row's chance for being a row, for each unit of its weight, and for each unit of its inertia.
    rates = np.array([1 / n_weighted, 1 / total_weight, 2 / inertia if inertia else 0])
    rates *= count / (4 if inertia else 2)
    _, parts = matrix.sweep(_draw, rates, rng.random(), state=(row_numbers(matrix), weights, squares))
    rows, kept_weights = zip(*parts, strict=True)
    return _sample(points, blocks.stack(rows), np.concatenate(kept_weights))


def _draw(
    block: Block,
    state: tuple[np.ndarray, np.ndarray | None, np.ndarray | None],
    rates: np.ndarray,
    phase: float,
) -> tuple[None, list[tuple[Block, np.ndarray]]]:
    numbers, weights, squares = state
    per_weight = np.full(len(numbers), rates[1]) if squares is None else rates[1] + rates[2] * squares
    chances = weighted(per_weight, weights) + (rates[0] if weights is None else rates[0] * (weights > 0))
    # Multiples of the golden ratio fill the unit interval evenly, and do not depend on where blocks are cut.
    turns = numbers * _GOLDEN_RATIO + phase
    kept = np.flatnonzero(turns - np.floor(turns) < chances)
    kept_weights = (1 if weights is None else weights[kept]) / np.minimum(chances[kept], 1)
    return None, [(take_rows(as_matrix(block), kept), kept_weights)]


def _sample(points: Points, rows: Block, weights: np.ndarray | None) -> Sample:
    if rows.shape[0] * rows.shape[1] < _TINY_CELLS:
        rows = blocks.to_dense(rows)
    rows = rows.astype(points.space.dtype, copy=False)
    return Sample(replace(points, matrix=as_matrix(rows), weights=weights), rows)
