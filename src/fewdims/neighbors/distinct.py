"""Rows for methods that reach any row at any time: in host memory, and in an order of their own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.matrix import Block, Matrix, pool, require_finite, require_in_memory, require_memory

from .distances import spans

_SAFE_EXPONENT = 200
_CACHED_CELLS = 2**16
# So many columns tell most dense rows apart.
_TELLING = 64
MIXER = np.uint64(0x9E3779B97F4A7C15)


def in_memory(matrix: Matrix, job: str, names: Sequence[Any] | None = None) -> Block:
    """The finite rows as a NumPy array or CSR. Nothing is fetched from a file, a cluster or a GPU unasked."""
    rows = require_in_memory(matrix, job)
    if not math.isfinite(largest(rows)):
        require_finite(matrix, names)
    return rows


@dataclass(frozen=True)
class Distinct:
    """The different rows, in float64, in an order that depends only on their values.

    Whatever breaks ties by position then gives one answer, however the input was shuffled.
    ``rows[inverse]`` is the input times ``unit``, a power of two that keeps squares in range.
    """

    rows: Block
    inverse: np.ndarray
    unit: float

    @property
    def count(self) -> int:
        return self.rows.shape[0]

    def firsts(self) -> np.ndarray:
        """Where each of the rows first occurs in the input."""
        firsts = np.full(self.count, len(self.inverse))
        np.minimum.at(firsts, self.inverse, np.arange(len(self.inverse)))
        return firsts


def distinct(rows: Block) -> Distinct:
    require_memory(12 * rows.size, "A float64 copy of the rows", "Use fewer rows or columns.")
    unit = safe_unit(rows)
    if issparse(rows):
        rows = csr_array(rows, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
    prints = fingerprints(rows[:, :_TELLING] if rows.shape[1] > _TELLING else rows)
    if rows.shape[1] > _TELLING and len(np.unique(prints)) < len(prints):
        prints = fingerprints(rows)
    order, is_new = prints.argsort(stable=True), np.ones(len(prints), bool)
    if len(alike := (prints[order[1:]] == prints[order[:-1]]).nonzero()[0] + 1):
        is_new[alike] = (rows[order[alike]] != rows[order[alike - 1]]).sum(axis=1) > 0
    inverse = np.empty_like(order)
    inverse[order] = is_new.cumsum() - 1
    kept = rows[order[is_new]]
    kept = kept if issparse(kept) else np.ascontiguousarray(kept, np.float64)
    return Distinct(kept if unit == 1 else kept * unit, inverse, unit)


def safe_unit(rows: Block) -> float:
    return unit_for(largest(rows)) if rows.dtype == np.float64 else 1.0


def unit_for(peak: float) -> float:
    """A power of two to multiply by so that squares neither overflow nor vanish; usually 1."""
    exponent = math.frexp(peak)[1]
    return 1.0 if abs(exponent) < _SAFE_EXPONENT else 2.0 ** min(-exponent, 1000)


def fingerprints(rows: Block, *, by_column: bool = True) -> np.ndarray:
    """A hash of each row's values. Without ``by_column``, their order within the row does not count."""
    n_rows, n_columns = rows.shape
    if issparse(rows):
        sums = np.cumulative_sum(_scrambled(_bits(rows.data) * _salt(rows.indices)), include_initial=True)
        return np.diff(sums[rows.indptr])
    salt = _salt(np.arange(n_columns)) if by_column else np.uint64(1)
    if rows.size <= _CACHED_CELLS:
        return _scrambled(_bits(rows) * salt).sum(axis=1)
    parts = spans(n_rows, n_columns, _CACHED_CELLS)
    return np.concatenate(pool.each(lambda part: _scrambled(_bits(rows[part]) * salt).sum(axis=1), parts))


def _salt(columns: np.ndarray) -> np.ndarray:
    return _scrambled(columns.astype(np.uint64) + np.uint64(1)) | np.uint64(1)


def _bits(values: np.ndarray) -> np.ndarray:
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # Adding turns −0 into 0.
    bits ^= bits >> np.uint64(32)
    return bits


def _scrambled(bits: np.ndarray) -> np.ndarray:
    bits *= MIXER
    bits ^= bits >> np.uint64(29)
    return bits


def largest(rows: Block) -> float:
    """The largest magnitude, or NaN."""
    low, high = extremes(rows.data if issparse(rows) else rows)
    return max(high, -low)


def extremes(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest of these values and 0. Both are NaN if a value is."""
    if values.size <= 8 * _CACHED_CELLS:
        return float(values.min(initial=0)), float(values.max(initial=0))
    values = values.T if values.flags.f_contiguous else values
    parts = [values[part] for part in spans(len(values), values.size // len(values), 8 * _CACHED_CELLS)]
    return extremes(np.array(pool.each(lambda part: (part.min(), part.max()), parts)))
