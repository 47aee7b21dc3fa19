"""Rows for methods that need random access: in host memory, with duplicates merged."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from fewdims.kernels.buffers import spans
from fewdims.matrix import (
    Matrix,
    blocks,
    pool,
    require_finite,
    require_in_memory,
    require_memory,
    select_backend,
)
from fewdims.typing import Block, IntArray

_SAFE_EXPONENT = 200
_CACHED_CELLS = 2**16
# So many columns tell most dense rows apart.
_FIRST_COLUMNS = 64
MIXER = np.uint64(0x9E3779B97F4A7C15)


def in_memory(matrix: Matrix, job: str, names: Sequence[Hashable] | None = None) -> Block:
    """The finite rows as a NumPy array or CSR. Nothing is fetched from a file, a cluster or a GPU unasked."""
    rows = require_in_memory(matrix, job)
    if not math.isfinite(largest(rows)):
        require_finite(matrix, names)
    return rows


@dataclass(frozen=True)
class Distinct:
    """The distinct rows, in a pseudo-random order that depends only on their values.

    Whatever breaks ties by position then gives one answer, however the input was shuffled.
    ``rows[inverse]`` is the input times ``unit``, a power of two that keeps squares in range.
    """

    rows: Block
    inverse: IntArray
    unit: float

    @property
    def count(self) -> int:
        return self.rows.shape[0]

    def firsts(self) -> IntArray:
        """Where each distinct row first occurs in the input."""
        firsts = np.full(self.count, len(self.inverse))
        np.minimum.at(firsts, self.inverse, np.arange(len(self.inverse)))
        return firsts


def distinct(rows: Block, dtype: DTypeLike = np.float64) -> Distinct:
    """The distinct rows of a NumPy array or a CSR matrix, as ``dtype``."""
    require_memory(
        1.5 * np.dtype(dtype).itemsize * rows.size, "A copy of the rows", "Use fewer rows or columns."
    )
    unit = safe_unit(rows)
    rows = select_backend(rows, dense=blocks.to_dense, csr=_canonical_csr)(rows)
    hashes = fingerprints(rows[:, :_FIRST_COLUMNS] if rows.shape[1] > _FIRST_COLUMNS else rows)
    if rows.shape[1] > _FIRST_COLUMNS and len(np.unique(hashes)) < len(hashes):
        hashes = fingerprints(rows)
    order, is_new = hashes.argsort(stable=True), np.ones(len(hashes), bool)
    same_hash = np.flatnonzero(hashes[order[1:]] == hashes[order[:-1]]) + 1
    if len(same_hash):
        is_new[same_hash] = (rows[order[same_hash]] != rows[order[same_hash - 1]]).sum(axis=1) > 0
    inverse = np.empty_like(order)
    inverse[order] = is_new.cumsum() - 1
    kept = rows[order[is_new]].astype(dtype, copy=False)
    return Distinct(kept if unit == 1 else kept * unit, inverse, unit)


def _canonical_csr(block: Block) -> Block:
    canonical = csr_array(block, dtype=np.float64, copy=True)
    canonical.sum_duplicates()
    canonical.eliminate_zeros()
    return canonical


def safe_unit(rows: Block) -> float:
    """`unit_for` these rows. Only float64 can need one."""
    return unit_for(largest(rows)) if rows.dtype == np.float64 else 1.0


def unit_for(peak: float) -> float:
    """A power of two to multiply by so that squares neither overflow nor vanish; usually 1."""
    exponent = math.frexp(peak)[1]
    return 1.0 if abs(exponent) < _SAFE_EXPONENT else 2.0 ** min(-exponent, 1000)


def fingerprints(rows: Block, *, by_column: bool = True) -> NDArray[np.uint64]:
    """A hash of each row's values. Without ``by_column``, their order within a dense row does not count."""
    return select_backend(rows, dense=_dense_fingerprints, csr=_csr_fingerprints)(rows, by_column)


def _dense_fingerprints(rows: Block, by_column: bool) -> NDArray[np.uint64]:
    n_rows, n_columns = rows.shape
    salt = _salt(np.arange(n_columns)) if by_column else np.uint64(1)
    parts = spans(n_rows, n_columns, _CACHED_CELLS)
    return np.concatenate(pool.each(lambda part: _scrambled(_bits(rows[part]) * salt).sum(axis=1), parts))


def _csr_fingerprints(rows: Block, by_column: bool) -> NDArray[np.uint64]:
    rows = csr_array(rows)
    sums = np.cumulative_sum(_scrambled(_bits(rows.data) * _salt(rows.indices)), include_initial=True)
    return np.diff(sums[rows.indptr])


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
    low, high = extremes(blocks.stored_values(rows))
    return max(high, -low)


def extremes(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest of these values and 0. Both are NaN if a value is."""
    if values.size <= 8 * _CACHED_CELLS:
        return float(values.min(initial=0)), float(values.max(initial=0))
    values = values.T if values.flags.f_contiguous else values
    parts = [values[part] for part in spans(len(values), values.size // len(values), 8 * _CACHED_CELLS)]
    return extremes(np.array(pool.each(lambda part: (part.min(), part.max()), parts)))
