"""How both factors are held while they are found: k numbers for each row of X, and k for each column."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.matrix import Block, Matrix, pool
from fewdims.matrix.blocks import COMPILED_CELLS
from fewdims.matrix.devices import cast, namespace
from fewdims.matrix.protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS

# A factor's latest value, and that value pushed on along its last move.
Pair = tuple[Any, Any]

_WIDEST_REGISTER = 64
# With more parts than this, a smaller table takes as long.
_FEW_PARTS = 8
_BLOCK_ROWS = 256
_CELLS_A_TASK = 2**16


class Penalty(NamedTuple):
    """``l1 · Σ x + l2 · Σ x² / 2`` over the cells of a factor."""

    l1: float = 0.0
    l2: float = 0.0

    def __call__(self, total: float, squares: float) -> float:
        return self.l1 * total + self.l2 * squares / 2


@dataclass(frozen=True)
class Layout:
    """Kernels want each row padded to ``width``, whole registers. Array expressions want no padding."""

    k: int
    width: int
    dtype: np.dtype
    compiled: bool

    @classmethod
    def of(cls, k: int, dtype: Any, compiled: bool, distributed: bool = False) -> "Layout":
        if not compiled:
            return cls(k, k, np.dtype(dtype), False)
        from fewdims.kernels.simd import REGISTER_BYTES, round_up

        # A cluster's workers may have wider registers than this machine.
        lanes = (_WIDEST_REGISTER if distributed else REGISTER_BYTES) // np.dtype(dtype).itemsize
        return cls(k, round_up(k, lanes), np.dtype(dtype), True)

    def zeros(self, n_rows: int) -> np.ndarray:
        from fewdims.kernels.simd import aligned

        return aligned((n_rows, self.width), self.dtype)

    def padded(self, factor: Any) -> Any:
        """A factor in this layout, which the caller may overwrite if the layout is compiled."""
        if not self.compiled:
            # Array expressions are fastest along whole columns.
            return (
                np.asfortranarray(factor, self.dtype)
                if isinstance(factor, np.ndarray)
                else cast(factor, self.dtype)
            )
        out = self.zeros(len(factor))
        out[:, : self.k] = factor[:, : self.k]
        return out

    def paired(self, factor: Any) -> Pair:
        return self.padded(factor), self.padded(factor)

    def product(self, left: Any, right: Any) -> Any:
        """``left @ right``, laid out as a factor."""
        return left @ right if self.compiled else (right.T @ left.T).T

    def by_columns(
        self, update: Callable[[np.ndarray, Pair], tuple[Pair, Any]], sums: Any, pair: Pair
    ) -> Any:
        """``update(sums, pair)``. Kernels work in place, so they can share the rows among threads."""
        if not self.compiled or (count := min(pool.cpus(), sums.size // _CELLS_A_TASK)) < 2:
            return update(sums, pair)

        def work(index: int) -> Any:
            rows = slice(len(sums) * index // count, len(sums) * (index + 1) // count)
            return update(sums[rows], (pair[0][rows], pair[1][rows]))[1]

        return pair, pool.fold(work, count)


def is_large(matrix: Matrix, k: int) -> bool:
    """Whether kernels repay importing Numba. Zeros count, since array expressions would fill them in."""
    return matrix.traits.host and matrix.shape[0] * matrix.shape[1] * max(k / _FEW_PARTS, 1) >= COMPILED_CELLS


def dense_cells(block: Block, dtype: np.dtype) -> Block:
    """A block for array expressions. Only those of a small matrix are sparse here."""
    return cast(block.toarray() if issparse(block) else block, dtype)


def inner(first: Any, second: Any) -> float:
    """The sum of the products of their cells."""
    if not isinstance(first, np.ndarray):
        return float(namespace(first).sum(first * second))
    return float(np.vdot(first.T, second.T) if first.flags.f_contiguous else np.vdot(first, second))


def with_values(block: Block, values: np.ndarray) -> Block:
    """A CSR block with the entries of another, and these values."""
    out = copy(block)
    out.data = values
    out.has_canonical_format = True  # The indices are shared, so SciPy must never sort them in place.
    return out


def as_csr(rows: Block, dtype: np.dtype) -> csr_array:
    """SciPy's own way from a dense array goes through coordinates, and takes several times as long."""
    if issparse(rows):
        return rows
    places, origins = np.flatnonzero(rows != 0), np.arange(len(rows) + 1) * rows.shape[1]
    starts, index = places.searchsorted(origins), np.int32 if rows.size < 2**31 else np.int64
    columns = (places - origins[:-1].repeat(np.diff(starts))).astype(index)
    return csr_array((rows.take(places).astype(dtype, copy=False), columns, starts.astype(index)), rows.shape)


def block_cells(matrix: Matrix) -> int:
    """A dense block is read twice, so it should stay in cache; but each has a total as large as a factor."""
    if matrix.traits.sparse:
        return LARGE_BLOCK_CELLS
    return min(max(_BLOCK_ROWS * matrix.shape[1], COMPILED_CELLS), 8 * BLOCK_CELLS)


def accumulate(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """Merge totals whose first part is large, without a third copy of it."""
    np.add(first[0], second[0], out=first[0])
    return first[0], *(a + b for a, b in zip(first[1:], second[1:], strict=True))
