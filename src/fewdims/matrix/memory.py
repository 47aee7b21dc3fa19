"""A matrix that lies in memory, on the host or on a device."""

from collections.abc import Callable
from itertools import pairwise
from typing import cast

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.kernels.buffers import ceil_div
from fewdims.kernels.switch import Batch
from fewdims.typing import Block

from . import blocks, pool, progress
from .backends import csr_products
from .devices import numpy_dtype
from .mapped import Mapped
from .precision import full_precision
from .protocol import BLOCK_CELLS, NewState, RowState, Total, Traits, add
from .state import Gathered, rows_of

# A smaller block is done before another thread could wake for it.
_FEWEST_CELLS, _FEWEST_ENTRIES = 2**18, 40_000
# A sparse row costs about as much as this many entries.
_ROW_ENTRIES = 4


class InMemory:
    """Rows cut from one array, and swept on the thread pool."""

    def __init__(self, source: Block) -> None:
        self.source = source
        self.shape: tuple[int, int] = (source.shape[0], source.shape[1])
        self.dtype = numpy_dtype(source)
        if isinstance(source, np.ndarray):
            self.traits = Traits(source.size)
        elif issparse(source):
            self.traits = Traits(int(source.indptr[-1]), sparse=True)
        else:
            self.traits = Traits(self.shape[0] * self.shape[1], host=False)
        self._cuts: dict[int, list[tuple[slice, Block]]] = {}

    def map(self, f: Callable[..., Block], *shared: object) -> Mapped:
        return Mapped(self, lambda block: f(block, *shared))

    def sweep(
        self,
        step: Callable[..., tuple[NewState, Total]],
        *shared: object,
        state: RowState = None,
        merge: Callable[[Total, Total], Total] = add,
        cells: int = BLOCK_CELLS,
        outputs: int = 0,
    ) -> tuple[NewState, Total]:
        """As `Matrix.sweep`. ``outputs`` is the cells that a step writes for each row, if it reads fewer."""
        if not self.traits.host:
            with full_precision(self.source):
                return step(self.source, state, *shared)
        count = self._count_blocks(cells, outputs)
        if count == 1:
            return step(self.source, state, *shared)
        cuts, gathered = self._cut(count), Gathered(self.shape[0], state)

        def work(index: int) -> Total:
            rows, block = cuts[index]
            given = rows_of(state, rows)
            returned, total = step(block, given, *shared)
            gathered.put(rows, given, returned)
            progress.report("pass over the rows", index + 1, len(cuts))
            return total

        with Batch(count).joined():
            total = pool.fold(work, len(cuts), merge)
        return cast(NewState, gathered.result()), total

    def collect(self) -> Block:
        return self.source

    def example(self) -> Block:
        return blocks.slice_rows(self.source, 0, 1)

    def transposed(self) -> "InMemory":
        if self.traits.sparse:
            return InMemory(csr_products(self.source, passes=4).transpose(self.source))
        return InMemory(self.source.T)

    def _count_blocks(self, cells: int, outputs: int) -> int:
        """Blocks of at most ``cells``, the same number for each CPU, whatever the thread limit is."""
        if self.traits.sparse:
            work, fewest = self.traits.stored, _FEWEST_ENTRIES
        else:
            work, fewest = max(self.traits.stored, self.shape[0] * outputs), _FEWEST_CELLS
        most = min(work // fewest, self.shape[0])
        if most < 2:
            return 1
        return min(most, ceil_div(work, cells * pool.n_shares()) * pool.n_shares())

    def _cut(self, count: int) -> list[tuple[slice, Block]]:
        if count not in self._cuts:
            if self.traits.sparse:
                edges = _edges_of_equal_work(self.source, count)
            else:
                edges = [self.shape[0] * index // count for index in range(count + 1)]
            self._cuts[count] = [
                (slice(start, stop), blocks.slice_rows(self.source, start, stop))
                for start, stop in pairwise(edges)
            ]
        return self._cuts[count]


def _edges_of_equal_work(rows: csr_array, count: int) -> list[int]:
    work = rows.indptr + _ROW_ENTRIES * np.arange(rows.shape[0] + 1)
    return np.unique(np.searchsorted(work, np.arange(count + 1) * work[-1] // count)).tolist()
