"""A matrix times a thin one, lazily."""

from collections.abc import Callable
from functools import partial

import numpy as np

from . import blocks
from .devices import cast
from .mapped import Mapped
from .memory import InMemory
from .protocol import LARGE_BLOCK_CELLS, Block, Matrix, Traits


def project(
    matrix: Matrix, origin: np.ndarray | None, right: np.ndarray, shift: np.ndarray | None, dtype: np.dtype
) -> Matrix:
    """(X − origin) · right + shift as ``dtype``."""
    if matrix.traits.sparse:  # Its products are in double precision, since the shift may be large.
        right = np.ascontiguousarray(right, np.result_type(dtype, np.float64))
    else:
        right = right.astype(dtype, copy=False)
    product = partial(_product, origin=origin, right=right, shift=shift, dtype=dtype)
    if isinstance(matrix, InMemory) and matrix.traits.host:
        return Projected(matrix, product, right.shape[1], np.dtype(dtype))
    return matrix.map(product)


def _product(block: Block, *, dtype: np.dtype, **operands: Block) -> Block:
    product = blocks.times(block, **operands)
    return product if "out" in operands else cast(product, dtype)


class Projected(Mapped):
    """Of rows in memory. Its shape is known, so the product can be written straight into the result."""

    base: InMemory

    def __init__(self, base: InMemory, product: Callable[..., Block], width: int, dtype: np.dtype) -> None:
        super().__init__(base, product)
        self._product, self._example = product, np.zeros((1, width), dtype)

    @property
    def traits(self) -> Traits:
        return Traits(self.base.shape[0] * self._example.shape[1])

    def collect(self, inspect: Callable[[np.ndarray], np.ndarray] = lambda rows: rows) -> np.ndarray:
        """``inspect`` sees each block of the result, or its witness, on the thread that wrote it."""
        out = np.empty(self.shape, self.dtype)

        def step(block: Block, rows: np.ndarray) -> tuple[None, None]:
            inspect(self._product(block, out=rows))
            return None, None

        self.base.sweep(step, state=out, cells=LARGE_BLOCK_CELLS, outputs=out.shape[1])
        return out
