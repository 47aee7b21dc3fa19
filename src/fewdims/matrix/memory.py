"""A matrix that lies in memory, on the host or on a device."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import issparse

from . import pool, progress
from .blocks import COMPILED_CELLS, COMPILED_NONZEROS
from .devices import numpy_dtype
from .mapped import Mapped
from .protocol import BLOCK_CELLS, Block, Step, Traits, add
from .sparse import row_range
from .state import Gathered, rows_of


class InMemory:
    """Rows cut from one array, and swept on the thread pool."""

    def __init__(self, source: Block) -> None:
        self.source = source
        self.shape: tuple[int, int] = tuple(source.shape)
        if isinstance(source, np.ndarray):
            self.dtype, self.traits = source.dtype, Traits(source.size)
        elif issparse(source):
            self.dtype, self.traits = source.dtype, Traits(int(source.indptr[-1]), sparse=True)
        else:
            self.dtype, self.traits = numpy_dtype(source), Traits(self.shape[0] * self.shape[1], host=False)
        self._cuts: dict[int, list[tuple[slice, Block]]] = {}

    def map(self, f: Callable[..., Block], *shared: Any) -> Mapped:
        return Mapped(self, lambda block: f(block, *shared))

    def sweep(
        self,
        step: Step,
        *shared: Any,
        state: Any = None,
        merge: Callable[[Any, Any], Any] = add,
        cells: int = BLOCK_CELLS,
        outputs: int = 0,
    ) -> tuple[Any, Any]:
        """``outputs`` is the cells that a step writes for each row, which may be more than it reads."""
        count = self._count(cells, outputs)
        if count == 1:
            return step(self.source, state, *shared)
        cuts, gathered = self._cut(count), Gathered(self.shape[0], state)

        def work(index: int) -> Any:
            rows, block = cuts[index]
            given = rows_of(state, rows)
            returned, total = step(block, given, *shared)
            gathered.put(rows, given, returned)
            progress.report("pass over the rows", index + 1, len(cuts))
            return total

        total = pool.fold(work, len(cuts), merge)
        return gathered.result(), total

    def collect(self) -> Block:
        return self.source

    def example(self) -> Block:
        return row_range(self.source, 0, 1) if self.traits.sparse else self.source[:1, :]

    def transposed(self) -> "InMemory":
        if not self.traits.sparse:
            return InMemory(self.source.T)
        if (count := self._count(self.traits.stored + 1)) == 1:
            return InMemory(self.source.T.tocsr())
        from .sparse_compiled import transpose

        return InMemory(transpose(self._cut(count)))

    def _count(self, cells: int, outputs: int = 0) -> int:
        """Blocks of at most ``cells``, the same number for each CPU, whatever the thread limit is."""
        if not self.traits.host:
            return 1
        # A quarter over, since sparse blocks come out uneven.
        smallest = COMPILED_NONZEROS * 5 // 4 if self.traits.sparse else COMPILED_CELLS
        stored = (
            self.traits.stored if self.traits.sparse else max(self.traits.stored, self.shape[0] * outputs)
        )
        most = min(stored // smallest, self.shape[0])
        if most < 2:
            return 1
        return min(most, -(-stored // (cells * pool.cpus())) * pool.cpus())

    def _cut(self, count: int) -> list[tuple[slice, Block]]:
        if count not in self._cuts:
            source, n_rows = self.source, self.shape[0]
            if self.traits.sparse:
                # A row costs about as much as a few entries.
                work = source.indptr + 4 * np.arange(n_rows + 1)
                edges = np.unique(np.searchsorted(work, np.arange(count + 1) * work[-1] // count)).tolist()
                self._cuts[count] = [(slice(a, b), row_range(source, a, b)) for a, b in pairwise(edges)]
            else:
                edges = [n_rows * index // count for index in range(count + 1)]
                self._cuts[count] = [(slice(a, b), source[a:b]) for a, b in pairwise(edges)]
        return self._cuts[count]
