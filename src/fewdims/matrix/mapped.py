"""A matrix with a row-wise function applied lazily."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .devices import numpy_dtype
from .protocol import BLOCK_CELLS, Block, Matrix, Step, Traits, add


class Mapped:
    """Any matrix with a row-wise function applied to each block as it is swept."""

    def __init__(self, base: Matrix, f: Callable[[Block], Block]) -> None:
        self.base, self.f = base, f

    @cached_property
    def _example(self) -> Block:
        with np.errstate(all="ignore"):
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
            return self.base.traits
        host = isinstance(self._example, np.ndarray)
        return self.base.traits._replace(sparse=False, stored=self.shape[0] * self.shape[1], host=host)

    def map(self, f: Callable[..., Block], *shared: Any) -> "Mapped":
        return Mapped(self.base, lambda block: f(self.f(block), *shared))

    def sweep(
        self,
        step: Step,
        *shared: Any,
        state: Any = None,
        merge: Callable[[Any, Any], Any] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[Any, Any]:
        cells = min(cells, 4 * BLOCK_CELLS)
        return self.base.sweep(_step_after, self.f, step, *shared, state=state, merge=merge, cells=cells)

    def collect(self) -> Block:
        rows = self.sweep(lambda block, _: (block, None), cells=2 * BLOCK_CELLS)[0]
        return np.ascontiguousarray(rows) if isinstance(rows, np.ndarray) else rows


def _step_after(
    block: Block, state: Any, f: Callable[[Block], Block], step: Step, *shared: Any
) -> tuple[Any, Any]:
    return step(f(block), state, *shared)
