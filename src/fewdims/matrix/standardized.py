"""A matrix centred, scaled and weighted, without a copy: what the decompositions work on."""

from typing import Protocol

import numpy as np

from fewdims.typing import Block

from . import blocks
from .devices import numpy_dtype
from .memory import InMemory
from .moments import Moments
from .projected import project
from .protocol import LARGE_BLOCK_CELLS, Matrix


class Operand(Protocol):
    """A matrix A, known only through products. Each costs one pass."""

    shape: tuple[int, int]

    @property
    def hidden(self) -> float:
        """The squared norm of what is subtracted from A after each product. Rounding errors grow with it."""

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
        self.summary, self.count = summary, summary.count if summary else 0.0
        self.origin: np.ndarray | None = None
        self.offset: np.ndarray | None = None
        if summary is not None:
            self.origin, self.offset = _split_mean(matrix, summary)
        if self.origin is not None and matrix.traits.sparse and matrix.traits.resident:
            self.matrix, self.origin = InMemory(matrix.map(blocks.shifted, self.origin).collect()), None

    @property
    def hidden(self) -> float:
        return (
            0.0 if self.offset is None else self.count * float(np.sum(self.scaled(self.offset[:, None]) ** 2))
        )

    def integer_origin(self) -> tuple[np.ndarray | None, float]:
        """An origin that leaves integer data exact, or None if the mean is small, and ``hidden`` for it."""
        if self.summary is None or self.origin is None or self.offset is None:
            return None, self.hidden
        squares = self.summary.squares * (1 if self.factor is None else self.factor**2)
        unshifted = self.count * float(np.sum(self.scaled(self.summary.mean[:, None]) ** 2))
        # λ₁ is at least the total over the rows, so this mean cannot cost the promised digits.
        if unshifted < squares.sum() * min(30, 1e4 / self.shape[0]):
            return None, unshifted
        broad = (self.summary.squares >= self.count) | (self.matrix.dtype.kind in "iu")
        origin = np.where(broad, np.rint(self.origin), self.origin).astype(np.float64)
        offset = self.offset + (self.origin - origin)
        return origin, self.count * float(np.sum(self.scaled(offset[:, None]) ** 2))

    def scores(self, right: np.ndarray, dtype: np.dtype) -> Matrix:
        """(X − mean) · factor · right, lazily, without the weights."""
        right = self.scaled(right)
        shift = None if self.offset is None else -self.offset @ right
        return project(self.matrix, self.origin, right, shift, dtype)

    def normal(self, right: np.ndarray, dtype: np.dtype) -> np.ndarray:
        right = self.scaled(right)
        origin, operand = self.origin, right.astype(dtype, copy=False)
        _, product = self.matrix.sweep(
            lambda block, weights: (None, blocks.normal(block, origin, weights, operand)),
            state=self.weights,
            cells=LARGE_BLOCK_CELLS,
        )
        if self.offset is not None:
            product = product - np.outer(self.offset, self.count * (self.offset @ right))
        return self.scaled(product)

    def gram(self, right: np.ndarray) -> np.ndarray:
        return uncentred_gram(self.scores(right, self.wide_dtype), self.weights)

    def scaled(self, operand: np.ndarray) -> np.ndarray:
        return operand if self.factor is None else operand * self.factor[:, None]


def uncentred_gram(matrix: Matrix, weights: np.ndarray | None = None) -> np.ndarray:
    """XᵀWX in double precision."""

    def step(block: Block, block_weights: np.ndarray | None) -> tuple[None, np.ndarray]:
        origin = np.zeros(block.shape[1], np.result_type(numpy_dtype(block), np.float64))
        return None, blocks.gram(block, origin, block_weights)[0]

    return matrix.sweep(step, state=weights, cells=LARGE_BLOCK_CELLS)[1]


def _split_mean(matrix: Matrix, summary: Moments) -> tuple[np.ndarray | None, np.ndarray]:
    dtype, mean = blocks.float_dtype(matrix.dtype), summary.mean
    far = summary.is_far(mean, matrix.traits.sparse)
    if not far.any() and (matrix.traits.sparse or dtype == np.float64):
        return None, mean
    # Only a nearly full column can be far from zero, so a sparse matrix gains few entries.
    origin = mean * far if matrix.traits.sparse else mean.astype(dtype)
    return origin, (summary.origin - origin) + summary.offset
