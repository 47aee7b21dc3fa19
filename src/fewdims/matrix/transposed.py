"""A resident matrix seen from its rows' side. Wide data is reduced to its row space by this."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fewdims.typing import Block

from . import blocks
from .devices import adjoint
from .memory import InMemory
from .projected import project
from .protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS, Total
from .standardized import Standardized, uncentred_gram


class Transposed:
    """Aᵀ, for the A of ``rows``.

    Centring A's columns is the same as projecting the weights' direction out of what Aᵀ is applied to, so
    any origin near the mean will do. An integer one keeps integer data exact.
    """

    def __init__(self, rows: Standardized) -> None:
        self.rows = rows
        self.shape = rows.shape[::-1]
        self.columns = InMemory(rows.matrix.collect()).transposed()
        self.origin, self.hidden = rows.integer_origin()
        self.roots = None if rows.weights is None else np.sqrt(rows.weights)[:, None]
        self.column_weights = None if rows.factor is None else rows.factor**2
        ones = np.ones((self.shape[1], 1)) if self.roots is None else self.roots
        self.level = None if rows.offset is None else ones / np.linalg.norm(ones)

    def times(self, right: np.ndarray) -> np.ndarray:
        """Aᵀ · right, on the host in double precision."""
        operand, matrix = np.ascontiguousarray(self._inward(right)), self.rows.matrix
        if matrix.traits.sparse:
            product = project(self.columns, None, operand.conj(), None, self.rows.wide_dtype)
            return self.rows.scaled(product.collect().conj())

        def step(block: Block, left: np.ndarray) -> tuple[None, np.ndarray]:
            return None, blocks.transposed_times(block, self.rows.origin, left)

        return self.rows.scaled(matrix.sweep(step, state=operand, cells=LARGE_BLOCK_CELLS)[1])

    def normal(self, right: np.ndarray, dtype: np.dtype) -> np.ndarray:
        operand = self._inward(right).conj().astype(dtype, copy=False)
        product = self._total(lambda block, weights: blocks.normal(block, None, weights, operand), 0)
        return self._outward(product.conj())

    def gram(self, right: np.ndarray) -> np.ndarray:
        return uncentred_gram(InMemory(self.times(right)))

    @cached_property
    def row_gram(self) -> tuple[np.ndarray, bool]:
        """AAᵀ, and whether its sums were exact."""
        products, rounded = self._total(self._gram, self.shape[1] ** 2)
        return self._outward(adjoint(self._outward(products.conj()))), not rounded

    def _gram(self, block: Block, weights: np.ndarray | None) -> tuple[np.ndarray, int]:
        origin = np.zeros(block.shape[1], self.rows.wide_dtype)
        if weights is None and (exact := blocks.exact_gram(block, origin[None, :].real)):
            return exact[1], 0
        return blocks.gram(block, origin, weights)[0], 1

    def _total(self, product: Callable[[Block, np.ndarray | None], Total], total_cells: int) -> Total:
        def step(block: Block, state: tuple[np.ndarray | None, np.ndarray | None]) -> tuple[None, Total]:
            origin, weights = state
            return None, product(block if origin is None else blocks.shifted_rows(block, origin), weights)

        # Shifted blocks are copies, so they stay small, but not beside what each one returns.
        cells = LARGE_BLOCK_CELLS if self.origin is None else max(BLOCK_CELLS // 2, 3 * total_cells)
        return self.columns.sweep(step, state=(self.origin, self.column_weights), cells=cells)[1]

    def _centre(self, operand: np.ndarray) -> np.ndarray:
        return operand if self.level is None else operand - self.level.dot(self.level.T @ operand)

    def _inward(self, operand: np.ndarray) -> np.ndarray:
        return self._centre(operand) if self.roots is None else self._centre(operand) * self.roots

    def _outward(self, operand: np.ndarray) -> np.ndarray:
        return self._centre(operand if self.roots is None else operand * self.roots)
