"""A table with missing cells, standardised by what is observed of each column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewdims.matrix import Block, InMemory, Matrix, MissingValueError, require_finite
from fewdims.matrix.checks import fits_in_memory

from . import gaps

# A row's matrix has the square of this many entries, and takes the cube to solve.
MOST_LATENT = 50
# The observed cells that a column needs for each coefficient, if its fit is to hold on its other cells.
CELLS_A_COEFFICIENT = 3
_SMALL_BLOCK_CELLS = 2**18
_WORTH_A_GLANCE, _GLANCED_CELLS = 2**15, 2**13


@dataclass(frozen=True)
class Units:
    """``(x − origin) / unit`` standardises the ``live`` columns. The others are constant."""

    origin: np.ndarray
    unit: np.ndarray
    live: np.ndarray

    def standardised(self, block: Block) -> np.ndarray:
        """A copy of the live columns, with 0 for a missing cell."""
        if self.live.all():
            return gaps.marked(block, self.origin, self.unit)
        return gaps.marked(block.compress(self.live, axis=1), self.origin[self.live], self.unit[self.live])

    def restored(self, coefficients: np.ndarray) -> np.ndarray:
        """A model's coefficients, for all the columns and in their own units."""
        whole = np.zeros((len(self.live), coefficients.shape[1]))
        whole[self.live] = coefficients * self.unit[self.live, None]
        whole[:, -1] += self.origin
        return whole


@dataclass(frozen=True)
class Observed:
    """The standardised rows, and sums over their observed cells."""

    rows: Matrix
    weights: np.ndarray  # 0 for a row with nothing observed
    counts: np.ndarray  # the weight of the observed cells of each live column
    squares: np.ndarray  # and their weighted sum of squares

    @cached_property
    def most_latent(self) -> int:
        """How many components these cells can support."""
        if not len(self.counts):
            return 0
        supported = max(1, int(np.median(self.counts)) // CELLS_A_COEFFICIENT)
        return min(MOST_LATENT, supported, min(self.rows.shape) - 1)

    def without(self, hidden: np.ndarray) -> "Observed":
        rows = np.where(hidden, 0, self.rows.collect())
        return Observed(InMemory(rows), self.weights, self.weights @ (rows != 0), self.weights @ rows**2)


@dataclass(frozen=True)
class Survey:
    """What two passes tell of a table with missing cells. Infinity raises."""

    matrix: Matrix
    weights: np.ndarray
    counts: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray  # 0 for a constant column
    n_missing: int

    @classmethod
    def of(cls, matrix: Matrix, weights: np.ndarray | None, names: Sequence[Any] | None) -> "Survey":
        require_dense(matrix)
        weights = np.ones(matrix.shape[0]) if weights is None else weights
        low, high = matrix.sweep(_range, state=weights, merge=_wider)[1]
        if len(empty := np.flatnonzero(low > high)):
            name = int(empty[0]) if names is None else names[empty[0]]
            raise MissingValueError(f"Column {name!r} has no value at all: every cell is NaN. Drop it.")
        if np.isinf([low, high]).any() or not weights.all():
            has_gaps(matrix, names)
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        resolution = np.finfo(matrix.dtype).eps if matrix.dtype.kind == "f" else 0
        live = reach > resolution * np.abs(middle)
        weights, (n_missing, (counts, sums, squares)) = matrix.sweep(
            _sums, middle, np.where(live, reach, 1), state=weights
        )
        if weights.sum() <= 1 + 1e-9:
            raise ValueError("Only one row has any value, and variance needs at least two.")
        variance = np.maximum(squares - sums**2 / counts, 0) / _freedom(counts)
        mean = middle + sums / counts * reach * live
        return cls(matrix, weights, counts, mean, np.sqrt(variance) * reach * live, n_missing)

    def standardise(self, scale: bool) -> tuple[Observed, Units]:
        """Each column to unit variance, or else all by one factor that brings the widest to it."""
        live = self.deviation > 0
        unit = np.where(live, self.deviation, 1) if scale else np.full(len(live), self.deviation.max() or 1)
        units = Units(self.mean, unit, live)
        rows = self.matrix.map(units.standardised)
        if self.matrix.traits.resident and fits_in_memory(24 * self.matrix.traits.stored):
            rows = InMemory(rows.sweep(lambda block, _: (block, None), cells=_SMALL_BLOCK_CELLS)[0])
        squares = _freedom(self.counts) * (self.deviation / unit) ** 2
        return Observed(rows, self.weights, self.counts[live], squares[live]), units


def has_gaps(matrix: Matrix, names: Sequence[Any] | None) -> bool:
    """Whether any cell is NaN. Infinity raises."""
    try:
        require_finite(matrix, names)
    except MissingValueError:
        return True
    return False


def shows_gaps(matrix: Matrix, likely: bool = True) -> bool:
    """A glance at some rows of an array, more if gaps are ``likely``, to spare a pass that would fail."""
    if not (likely or matrix.traits.stored >= _WORTH_A_GLANCE) or not isinstance(matrix, InMemory):
        return False
    if not (isinstance(rows := matrix.collect(), np.ndarray) and rows.dtype.kind == "f"):
        return False
    step = -(-len(rows) // (max(4, _GLANCED_CELLS // rows.shape[1]) if likely else 4))
    return math.isnan(rows[::step, :1024].max())


def require_dense(matrix: Matrix) -> None:
    traits = matrix.traits
    if traits.sparse or traits.distributed or not traits.host:
        elsewhere = "Data on a cluster" if traits.host else "A device array"
        kind = "A sparse matrix" if traits.sparse else elsewhere
        raise MissingValueError(
            f"{kind} cannot have missing cells (NaN), or held-out ones. Fill them, or pass a dense array."
        )


def _freedom(counts: np.ndarray) -> np.ndarray:
    return np.where(counts > 1, counts - 1, counts)


def _range(block: Block, weights: np.ndarray) -> tuple[None, tuple[np.ndarray, ...]]:
    return None, gaps.ends(block if weights.all() else block[weights > 0])


def _wider(first: Any, second: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


def _sums(block: Block, weights: np.ndarray, middle: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, Any]:
    missing, sums = gaps.sums(block, weights, middle, reach)
    return weights * (missing < block.shape[1]), (int(missing.sum()), sums)
