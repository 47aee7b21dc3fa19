"""A matrix centred, scaled and weighted, without a copy: what the decompositions work on."""

from typing import Any, Protocol

import numpy as np

from . import blocks
from .devices import adjoint, beside, cast, numpy_dtype, to_host
from .memory import InMemory
from .moments import FAR, Moments
from .protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS, Block, Matrix
from .sparse import shifted


class Operand(Protocol):
    """A matrix A, known only through products. Each costs one pass."""

    shape: tuple[int, int]

    def normal(self, right: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """AᵀA · right, multiplied in ``dtype``."""

    def gram(self, right: np.ndarray) -> np.ndarray:
        """The Gram matrix of A · right, in double precision."""


class Standardized:
    """A = √weights · (X − mean) · factor, with ``mean`` from ``summary``, or zero without one.

    The large part of the mean is subtracted from each cell, where that is exact. The small rest is a
    correction of rank one, which keeps sparse data sparse.
    """

    def __init__(
        self,
        matrix: Matrix,
        summary: Moments | None = None,
        factor: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        self.matrix, self.factor, self.weights = matrix, factor, weights
        self.shape = matrix.shape
        self.wide_dtype = np.result_type(blocks.float_dtype(matrix.dtype), np.float64)
        self.count = summary.count if summary else 0.0
        self.origin, self.offset = (None, None) if summary is None else _split_mean(matrix, summary)
        if self.origin is not None and matrix.traits.sparse and matrix.traits.resident:
            self.matrix, self.origin = InMemory(matrix.map(shifted, self.origin).collect()), None

    @property
    def hidden(self) -> float:
        """The squared norm of the rank-one correction. Rounding errors grow with it."""
        return (
            0.0
            if self.offset is None
            else self.count * float(np.sum(self._scaled(self.offset[:, None]) ** 2))
        )

    def scores(self, right: np.ndarray, dtype: np.dtype) -> Matrix:
        """(X − mean) · factor · right, lazily, without the weights."""
        right = self._scaled(right)
        shift = None if self.offset is None else -self.offset @ right
        return project(self.matrix, self.origin, right, shift, dtype)

    def normal(self, right: np.ndarray, dtype: np.dtype) -> np.ndarray:
        right = self._scaled(right)
        operand = right.astype(dtype, copy=False)
        _, product = self.matrix.sweep(
            lambda block, weights: (None, blocks.normal(block, self.origin, weights, operand)),
            state=self.weights,
            cells=LARGE_BLOCK_CELLS,
        )
        if self.offset is not None:
            product = product - np.outer(self.offset, self.count * (self.offset @ right))
        return self._scaled(product)

    def gram(self, right: np.ndarray) -> np.ndarray:
        return uncentred_gram(self.scores(right, self.wide_dtype), self.weights)

    def to_dense(self) -> np.ndarray:
        """A itself, on the host in double precision."""
        rows = self.matrix.map(blocks.to_dense).collect().astype(self.wide_dtype)
        for part in (self.origin, self.offset):
            if part is not None:
                rows -= part
        if self.factor is not None:
            rows *= self.factor
        return rows if self.weights is None else rows * np.sqrt(self.weights)[:, None]

    def _scaled(self, operand: np.ndarray) -> np.ndarray:
        return operand if self.factor is None else operand * self.factor[:, None]


class Transposed:
    """Aᵀ for a resident matrix, swept along its columns. Wide data is reduced to its row space by this.

    Centring A's columns is the same as projecting the weights' direction out of what Aᵀ is applied to.
    """

    def __init__(self, rows: Standardized) -> None:
        self.rows = rows
        self.shape = rows.shape[::-1]
        self.columns = InMemory(rows.matrix.collect()).transposed()
        self.roots = None if rows.weights is None else np.sqrt(rows.weights)[:, None]
        self.column_weights = None if rows.factor is None else rows.factor**2
        ones = np.ones((self.shape[1], 1)) if self.roots is None else self.roots
        self.level = None if rows.offset is None else ones / np.linalg.norm(ones)

    def times(self, right: np.ndarray) -> np.ndarray:
        """Aᵀ · right, on the host in double precision."""
        operand = self._inward(right).conj()

        def step(block: Block, origin: Any) -> tuple[Block, None]:
            return blocks.times(self._shift(block, origin), None, operand), None

        product = self.columns.sweep(step, state=self.rows.origin, cells=self._cells(0))[0]
        return self.rows._scaled(to_host(product).conj())

    def normal(self, right: np.ndarray, dtype: np.dtype) -> np.ndarray:
        operand = self._inward(right).conj().astype(dtype, copy=False)
        product = self._total(lambda block, weights: blocks.normal(block, None, weights, operand), 0)
        return self._outward(product.conj())

    def gram(self, right: np.ndarray) -> np.ndarray:
        return uncentred_gram(InMemory(self.times(right)))

    def whole_gram(self) -> np.ndarray:
        """AAᵀ."""
        products = self._total(self._gram, self.shape[1] ** 2).conj()
        return self._outward(adjoint(self._outward(products)))

    def _gram(self, block: Block, weights: Any) -> np.ndarray:
        origin = np.zeros(block.shape[1], self.rows.wide_dtype)
        if weights is None and (exact := blocks.exact_gram(block, origin[None, :].real)):
            return exact[1]
        return blocks.gram(block, origin, weights)[0]

    def _total(self, product: Any, total_cells: int) -> np.ndarray:
        def step(block: Block, state: tuple[Any, Any]) -> tuple[None, np.ndarray]:
            return None, product(self._shift(block, state[0]), state[1])

        state = (self.rows.origin, self.column_weights)
        return self.columns.sweep(step, state=state, cells=self._cells(total_cells))[1]

    def _cells(self, total_cells: int) -> int:
        """Shifted blocks are copies, so they stay small, but no smaller than what each one returns."""
        return LARGE_BLOCK_CELLS if self.rows.origin is None else max(2 * BLOCK_CELLS, total_cells)

    def _shift(self, block: Block, origin: np.ndarray | None) -> Block:
        if origin is None:
            return block
        return cast(block, self.rows.wide_dtype) - beside(block, origin.astype(self.rows.wide_dtype))[:, None]

    def _centre(self, operand: np.ndarray) -> np.ndarray:
        return operand if self.level is None else operand - self.level * (self.level.T @ operand)

    def _inward(self, operand: np.ndarray) -> np.ndarray:
        return self._centre(operand) if self.roots is None else self._centre(operand) * self.roots

    def _outward(self, operand: np.ndarray) -> np.ndarray:
        return self._centre(operand if self.roots is None else operand * self.roots)


def uncentred_gram(matrix: Matrix, weights: np.ndarray | None = None) -> np.ndarray:
    """XᵀWX in double precision."""

    def step(block: Block, block_weights: Any) -> tuple[None, np.ndarray]:
        origin = np.zeros(block.shape[1], np.result_type(numpy_dtype(block), np.float64))
        return None, blocks.gram(block, origin, block_weights)[0]

    return matrix.sweep(step, state=weights, cells=LARGE_BLOCK_CELLS)[1]


def project(
    matrix: Matrix, origin: np.ndarray | None, right: np.ndarray, shift: np.ndarray | None, dtype: np.dtype
) -> Matrix:
    """(X − origin) · right + shift as ``dtype``, lazily."""
    # Sparse products are always in double precision, since their shift may be large.
    work = np.result_type(dtype, np.float64) if matrix.traits.sparse else dtype
    operand = np.ascontiguousarray(right, work)
    return matrix.map(lambda block: blocks.affine(blocks.times(block, origin, operand), None, shift, dtype))


def _split_mean(matrix: Matrix, summary: Moments) -> tuple[np.ndarray | None, np.ndarray]:
    dtype = blocks.float_dtype(matrix.dtype)
    # Only a nearly full column can be far from zero, so a sparse matrix gains few entries.
    far = np.abs(summary.mean) > np.sqrt(FAR * summary.squares / summary.count)
    if not matrix.traits.sparse and (dtype != np.float64 or far.any()):
        far[:] = True
    if not far.any():
        return None, summary.mean
    mean = np.rint(summary.mean) if matrix.dtype.kind in "iu" else summary.mean
    origin = np.where(far, mean, 0).astype(np.float64 if matrix.traits.sparse else dtype)
    return origin, (summary.origin - origin) + summary.offset
