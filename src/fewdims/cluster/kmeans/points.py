"""The rows to be clustered, in the form that the rest of k-means assumes."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fewdims.cluster.directions import nonzero_rows, unit_rows
from fewdims.matrix import Matrix, Moments, blocks, host_rows, materialized, moments, require_finite
from fewdims.matrix.devices import cast
from fewdims.typing import Block

_Squares = TypeVar("_Squares", float, np.ndarray)

# Distances within these factors of 1 can be squared and summed.
_SAFE_IN_FLOAT32, _SAFE_IN_FLOAT64 = 1e9, 1e100


@dataclass(frozen=True)
class Space:
    """Where distances are measured: on rows of unit norm, or in a ``unit`` that keeps squares in range."""

    cosine: bool
    dtype: np.dtype
    unit: float = 1.0

    def rows(self, matrix: Matrix) -> Matrix:
        if self.cosine:
            return matrix.map(unit_rows)
        if self.unit == 1:
            return matrix
        return matrix.map(blocks.affine, np.full(matrix.shape[1], 1 / self.unit), None, self.dtype)

    def centres(self, centres: np.ndarray) -> np.ndarray:
        return np.asarray(centres if self.unit == 1 else centres / self.unit, self.dtype)

    def distances(self, squares: np.ndarray, has_direction: np.ndarray | float) -> np.ndarray:
        """The user's distances, which may overwrite ``squares``. A row of zeros has a cosine of 0."""
        if self.cosine:
            return (squares + (1 - has_direction)) / 2
        squares **= 0.5
        return squares if self.unit == 1 else squares * self.unit

    def inertia(self, squares: _Squares) -> _Squares:
        """Squared distances as the user counts them. Between unit vectors, they are twice 1 − cos."""
        with np.errstate(over="ignore"):
            return squares * (0.5 if self.cosine else self.unit) * self.unit


@dataclass(frozen=True)
class Points:
    """Finite rows in their space, with their weights and the mean variance of their columns."""

    matrix: Matrix
    weights: np.ndarray | None
    space: Space
    variance: float
    mean: np.ndarray  # in the user's units
    resolution: float  # how far apart rounding can leave unit vectors of one direction; 0 if not cosine

    @property
    def n_weighted(self) -> int:
        """How many rows have weight."""
        return self.matrix.shape[0] if self.weights is None else int((self.weights > 0).sum())


def prepare(
    matrix: Matrix, weights: np.ndarray | None, cosine: bool, names: Sequence[object] | None = None
) -> Points:
    """Check the rows, and put them in a space where their squared distances are in range."""
    space = Space(cosine, blocks.float_dtype(matrix.dtype))
    rows = _row_major(space.rows(matrix), space.dtype)
    summary = moments(matrix if cosine else rows, weights, full=False)
    mean = summary.mean
    if not np.isfinite(mean).all():
        require_finite(matrix, names)
    resolution = 0.0
    if cosine:
        resolution = (math.sqrt(matrix.shape[1]) + 4) * float(np.finfo(space.dtype).eps)
        weights = _without_zero_rows(matrix, weights)
        summary = moments(rows, weights, full=False)
    variance = _mean_variance(summary)
    if 1 / _SAFE_IN_FLOAT32 < math.sqrt(variance) < _SAFE_IN_FLOAT32:
        return Points(rows, weights, space, variance, mean, resolution)
    peak = rows.sweep(_peak, state=weights, merge=max)[1]
    is_safe = 1 / _SAFE_IN_FLOAT64 < peak < _SAFE_IN_FLOAT64
    unit = 1.0 if is_safe else 2.0 ** max(math.frexp(peak)[1] - 1, -1000)
    wide = np.dtype(np.float64)
    rows = Space(False, wide, unit).rows(rows)
    summary = moments(rows, weights, full=False)
    mean = mean if cosine else summary.mean * unit
    return Points(rows, weights, Space(cosine, wide, unit), _mean_variance(summary), mean, resolution)


def _row_major(matrix: Matrix, dtype: np.dtype) -> Matrix:
    """Iterations read scattered rows many times, so one copy in C order and the right dtype soon pays."""
    rows = host_rows(matrix)
    if rows is not None and not (
        blocks.stored_values(rows).flags.c_contiguous and rows.dtype in (dtype, np.uint8)
    ):
        matrix = matrix.map(_cast_values, dtype)
    return materialized(matrix, copies=3)


def _cast_values(block: Block, dtype: np.dtype) -> Block:
    return blocks.with_values(block, cast(blocks.stored_values(block), dtype))


def _mean_variance(summary: Moments) -> float:
    return float(summary.squares.mean() / summary.count)


def _peak(block: Block, weights: np.ndarray | None) -> tuple[None, float]:
    if weights is not None:
        block = blocks.take(block, np.flatnonzero(weights))
    return None, float(blocks.peaks(block).max()) if block.shape[0] else 0.0


def _without_zero_rows(matrix: Matrix, weights: np.ndarray | None) -> np.ndarray:
    """A row of zeros has no direction, so it must not pull on any centre."""
    direction_weights, counts = matrix.sweep(weigh_directions, state=weights)
    n_zero, n_left = counts
    if not n_left:
        raise ValueError("Every row that has weight is all zeros, so there is no direction to cluster by.")
    if n_zero:
        warnings.warn(
            f"{n_zero:,} of {matrix.shape[0]:,} rows are all zeros and have no direction. "
            "They get a label, but it means nothing, and they move no centre.",
            stacklevel=6,
        )
    return direction_weights


def weigh_directions(block: Block, weights: np.ndarray | None) -> tuple[np.ndarray, tuple[int, int]]:
    """A step that takes the weight off rows of zeros, and counts those that lose and that keep it."""
    before = np.ones(block.shape[0]) if weights is None else weights
    after = before * nonzero_rows(block)
    n_left = int(np.count_nonzero(after))
    return after, (int(np.count_nonzero(before)) - n_left, n_left)
