"""Lazy views of a matrix: with a row-wise function applied, or with some rows set to zero."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.sparse import issparse

from fewdims.typing import Block

from . import blocks
from .devices import numpy_dtype
from .precision import full_precision
from .protocol import BLOCK_CELLS, Matrix, NewState, RowState, Total, Traits, add, require_height

# Each block is a new array, so it stays small whatever the step asks for.
_MOST_CELLS = 4 * BLOCK_CELLS


class Mapped:
    """Any matrix with a row-wise function applied to each block as it is swept."""

    def __init__(self, base: Matrix, f: Callable[[Block], Block]) -> None:
        self.base, self.f = base, f

    @cached_property
    def _example(self) -> Block:
        with np.errstate(all="ignore"), full_precision(self.base.example()):
            return self.f(self.base.example())

    def example(self) -> Block:
        return self._example

    @property
    def shape(self) -> tuple[int, int]:
        return self.base.shape[0], self._example.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return numpy_dtype(self._example)

    @property
    def traits(self) -> Traits:
        if issparse(self._example):
            return self.base.traits._replace(sparse=True)
        host = isinstance(self._example, np.ndarray)
        return self.base.traits._replace(sparse=False, stored=self.shape[0] * self.shape[1], host=host)

    def map(self, f: Callable[..., Block], *shared: object) -> "Mapped":
        return Mapped(self, lambda block: f(block, *shared))

    def sweep(
        self,
        step: Callable[..., tuple[NewState, Total]],
        *shared: object,
        state: RowState = None,
        merge: Callable[[Total, Total], Total] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[NewState, Total]:
        f = self.f

        def mapped_step(block: Block, block_state: RowState, *shared: object) -> tuple[NewState, Total]:
            result = f(block)
            require_height(result.shape[0], block.shape[0])
            if isinstance(result, np.ndarray):
                return step(result, block_state, *shared)
            with full_precision(result):  # The function may have sent the block to a device.
                return step(result, block_state, *shared)

        return self.base.sweep(mapped_step, *shared, state=state, merge=merge, cells=min(cells, _MOST_CELLS))

    def collect(self) -> Block:
        rows = self.sweep(lambda block, _: (block, None), cells=2 * BLOCK_CELLS)[0]
        return np.ascontiguousarray(rows) if isinstance(rows, np.ndarray) else rows


class Masked(Mapped):
    """A matrix whose rows of weight 0 read as zeros, so that not even overflow or NaN in them counts."""

    def __init__(self, base: Matrix, weights: np.ndarray) -> None:
        super().__init__(base, lambda block: block)
        self.weights = weights

    def sweep(
        self,
        step: Callable[..., tuple[NewState, Total]],
        *shared: object,
        state: RowState = None,
        merge: Callable[[Total, Total], Total] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[NewState, Total]:
        def masked_step(
            block: Block, both: tuple[np.ndarray, RowState], *shared: object
        ) -> tuple[NewState, Total]:
            weights, block_state = both
            return step(blocks.zero_rows(block, weights == 0), block_state, *shared)

        return super().sweep(masked_step, *shared, state=(self.weights, state), merge=merge, cells=cells)
