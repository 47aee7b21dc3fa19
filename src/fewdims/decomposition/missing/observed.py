"""A table with missing values, standardised by what is observed of each column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewdims.base.checks import empty_column_error, refuse_infinity
from fewdims.matrix import (
    InMemory,
    Matrix,
    MissingValueError,
    blocks,
    host_rows,
    mask_weightless_rows,
    materialized,
    n_stored,
)
from fewdims.matrix.storage import require_dense_on_host

from .backend import choose_backend

# Each row's matrix has the square of this many entries, and takes the cube to solve.
MAX_LATENT = 50
# The observed cells that a column needs for each coefficient, if its fit is to hold on its other cells.
CELLS_PER_COEFFICIENT = 3
_SAMPLED_CELLS = 2**13


@dataclass(frozen=True)
class Scaling:
    """``(x − origin) / unit`` standardises the columns that are ``varying``. The others are constant."""

    origin: np.ndarray
    unit: np.ndarray
    varying: np.ndarray

    def standardize(self, block: np.ndarray) -> np.ndarray:
        """A copy of the varying columns, with 0 for a missing value."""
        if not self.origin.shape == self.unit.shape == self.varying.shape == block.shape[1:]:
            raise ValueError("The model's mean or scale does not fit its columns, so its file was damaged.")
        rows = block if self.varying.all() else block.compress(self.varying, axis=1)
        origin, unit = self.origin[self.varying], self.unit[self.varying]
        return choose_backend(*rows.shape).standardize(_as_float64(rows), origin, unit)

    def unstandardize(self, coefficients: np.ndarray) -> np.ndarray:
        """A model's coefficients, for all the columns and in their own units."""
        restored = np.zeros((len(self.varying), coefficients.shape[1]))
        restored[self.varying] = coefficients * self.unit[self.varying, None]
        restored[:, -1] += self.origin
        return restored


@dataclass(frozen=True)
class Observed:
    """The standardised rows, and sums over their observed cells."""

    rows: Matrix
    weights: np.ndarray  # 0 for a row with nothing observed
    counts: np.ndarray  # the weight of the observed cells of each varying column
    squares: np.ndarray  # and their weighted sum of squares

    @cached_property
    def variances(self) -> np.ndarray:
        return self.squares / np.maximum(self.counts, 1e-300)

    @cached_property
    def max_components(self) -> int:
        """How many latent components these cells can support."""
        if not len(self.counts):
            return 0
        supported = max(1, int(np.median(self.counts)) // CELLS_PER_COEFFICIENT)
        return min(MAX_LATENT, supported, min(self.rows.shape) - 1)

    def without(self, hidden: np.ndarray) -> "Observed":
        """The table with the cells of a mask missing too."""
        rows = np.where(hidden, 0, self.rows.collect())
        return Observed(InMemory(rows), self.weights, self.weights @ (rows != 0), self.weights @ rows**2)


@dataclass(frozen=True)
class ColumnSummary:
    """The count, mean and standard deviation of each column's observed cells."""

    matrix: Matrix
    weights: np.ndarray  # 0 for a row with nothing observed
    counts: np.ndarray
    mean: np.ndarray
    std: np.ndarray  # 0 for a constant column
    n_missing: int

    def standardize(self, scale: bool) -> tuple[Observed, Scaling]:
        """Each column to unit variance, or else all by one factor that brings the widest to it."""
        varying = self.std > 0
        unit = np.where(varying, self.std, 1) if scale else np.full(len(varying), self.std.max() or 1)
        scaling = Scaling(self.mean, unit, varying)
        rows = materialized(self.matrix.map(scaling.standardize), copies=3)
        squares = _degrees_of_freedom(self.counts) * (self.std / unit) ** 2
        return Observed(rows, self.weights, self.counts[varying], squares[varying]), scaling


def summarize_columns(
    matrix: Matrix, weights: np.ndarray | None, names: Sequence[object] | None
) -> ColumnSummary:
    """Summarise a table in two passes. Infinity raises, and so does a column with no value."""
    require_dense(matrix)
    row_weights = np.ones(matrix.shape[0]) if weights is None else weights
    matrix = mask_weightless_rows(matrix, weights)
    low, high = matrix.sweep(_extremes, state=row_weights, merge=_wider)[1]
    if (low > high).any():
        raise empty_column_error(int(np.argmax(low > high)), names)
    if np.isinf([low, high]).any():
        refuse_infinity(matrix, names)

    # Sums are taken about the middle of the range and in its units, so that no square overflows.
    middle, half_range = low / 2 + high / 2, high / 2 - low / 2
    resolution = np.finfo(matrix.dtype).eps if matrix.dtype.kind == "f" else 0
    varying = half_range > resolution * np.abs(middle)
    unit = np.where(varying, half_range, 1)
    row_weights, totals = matrix.sweep(_sums, middle, unit, state=row_weights)
    n_missing, (counts, sums, squares) = totals
    if row_weights.sum() <= 1 + 1e-9:
        raise ValueError("Only one row has any value, and variance needs at least two.")
    variance = np.maximum(squares - sums**2 / counts, 0) / _degrees_of_freedom(counts)
    mean = middle + sums / counts * half_range * varying
    std = np.sqrt(variance) * half_range * varying
    return ColumnSummary(matrix, row_weights, counts, mean, std, n_missing)


def sample_has_missing(matrix: Matrix) -> bool:
    """Whether a few rows in memory hold NaN, which spares a pass that would fail."""
    rows = host_rows(matrix)
    if rows is None or matrix.dtype.kind != "f" or not n_stored(matrix):
        return False
    values = blocks.stored_values(rows)
    step = max(1, min(values.size // _SAMPLED_CELLS, len(values) // 4))
    return math.isnan(values[::step].max())


def require_dense(matrix: Matrix) -> None:
    refusal = "cannot have missing values (NaN), or held-out ones. Fill them, or pass a NumPy array."
    require_dense_on_host(matrix, refusal, MissingValueError)


def _as_float64(block: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(block, np.float64)


def _degrees_of_freedom(counts: np.ndarray) -> np.ndarray:
    return np.where(counts > 1, counts - 1, counts)


def _extremes(block: np.ndarray, weights: np.ndarray) -> tuple[None, np.ndarray]:
    """The least and the greatest value of each column. They are infinite and crossed if it has none."""
    rows = np.asarray(block if weights.all() else block[weights > 0], np.float64)
    return None, np.array([np.fmin.reduce(rows, initial=np.inf), np.fmax.reduce(rows, initial=-np.inf)])


def _wider(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])


def _sums(
    block: np.ndarray, weights: np.ndarray, origin: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, tuple[int, np.ndarray]]:
    n_missing, sums = choose_backend(*block.shape).column_sums(_as_float64(block), weights, origin, unit)
    return weights * (n_missing < block.shape[1]), (int(n_missing.sum()), sums)
