"""A matrix times a thin one, lazily."""

from collections.abc import Callable

import numpy as np

from fewdims.typing import Block

from . import blocks
from .devices import cast
from .mapped import Mapped
from .memory import InMemory
from .protocol import LARGE_BLOCK_CELLS, Matrix, Traits


def project(
    matrix: Matrix, origin: np.ndarray | None, right: np.ndarray, shift: np.ndarray | None, dtype: np.dtype
) -> Matrix:
    """(X − origin) · right + shift as ``dtype``."""
    if matrix.traits.sparse:  # Its products are in double precision, since the shift may be large.
        right = np.ascontiguousarray(right, np.result_type(dtype, np.float64))
    else:
        right = right.astype(dtype, copy=False)

    def product(block: Block, out: np.ndarray | None = None) -> np.ndarray:
        return cast(blocks.times(block, origin, right, shift, out), np.dtype(dtype))

    if isinstance(matrix, InMemory) and matrix.traits.host:
        return Projected(matrix, product, right.shape[1], np.dtype(dtype))
    return matrix.map(product)


class Projected(Mapped):
    """A product of rows in memory. Its shape is known, so it can be written straight into the result."""

    base: InMemory

    def __init__(
        self, base: InMemory, product: Callable[..., np.ndarray], width: int, dtype: np.dtype
    ) -> None:
        super().__init__(base, product)
        self._product, self._example = product, np.zeros((1, width), dtype)

    @property
    def traits(self) -> Traits:
        return Traits(self.base.shape[0] * self._example.shape[1])

    def collect(self, inspect: Callable[[np.ndarray], object] = lambda rows: None) -> np.ndarray:
        """All the rows. ``inspect`` sees each block of them on the thread that wrote it."""
        out = np.empty(self.shape, self.dtype)

        def step(block: Block, rows: np.ndarray) -> tuple[None, None]:
            inspect(self._product(block, rows))
            return None, None

        self.base.sweep(step, state=out, cells=LARGE_BLOCK_CELLS, outputs=out.shape[1])
        return out
