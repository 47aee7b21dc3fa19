"""A matrix that lies in memory, on the host or on a device."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import issparse, vstack

from . import pool, progress
from .blocks import COMPILED_CELLS, COMPILED_NONZEROS
from .devices import beside, numpy_dtype
from .protocol import BLOCK_CELLS, Block, Step, Traits, add
from .sparse import row_range


class InMemory:
    """Rows cut from one array, and swept on the thread pool."""

    def __init__(self, source: Block) -> None:
        self.source = source
        self.shape: tuple[int, int] = tuple(source.shape)
        self.dtype = numpy_dtype(source)
        sparse = issparse(source)
        stored = source.nnz if sparse else self.shape[0] * self.shape[1]
        self.traits = Traits(stored, sparse, host=sparse or isinstance(source, np.ndarray))
        self._cuts: dict[int, list[tuple[slice, Block]]] = {}

    def map(self, f: Callable[..., Block], *shared: Any) -> "Mapped":
        return Mapped(self, lambda block: f(block, *shared))

    def sweep(
        self,
        step: Step,
        *shared: Any,
        state: Any = None,
        merge: Callable[[Any, Any], Any] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[Any, Any]:
        count = self._count(cells)
        if count == 1:
            return step(self.source, state, *shared)
        cuts, gathered = self._cut(count), _Gathered(self.shape[0], state)

        def work(index: int) -> Any:
            rows, block = cuts[index]
            given = _rows_of(state, rows)
            returned, total = step(block, given, *shared)
            gathered.put(rows, given, returned)
            progress.report("pass over the rows", index + 1, len(cuts))
            return total

        total = pool.fold(work, len(cuts), merge)
        return gathered.result(), total

    def collect(self) -> Block:
        return self.source

    def transposed(self) -> "InMemory":
        if not self.traits.sparse:
            return InMemory(self.source.T)
        if (count := self._count(self.traits.stored + 1)) == 1:
            return InMemory(self.source.T.tocsr())
        from .sparse_compiled import transpose

        return InMemory(transpose(self._cut(count)))

    def _count(self, cells: int) -> int:
        """Blocks of at most ``cells``, the same number for each CPU, whatever the thread limit is."""
        if not self.traits.host:
            return 1
        # A quarter over, since sparse blocks come out uneven.
        smallest = COMPILED_NONZEROS * 5 // 4 if self.traits.sparse else COMPILED_CELLS
        most = min(self.traits.stored // smallest, self.shape[0])
        if most < 2:
            return 1
        return min(most, -(-self.traits.stored // (cells * pool.cpus())) * pool.cpus())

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


class Mapped:
    """Any matrix with a row-wise function applied to each block as it is swept."""

    def __init__(self, base: Any, f: Callable[[Block], Block]) -> None:
        self.base, self.f = base, f

    @cached_property
    def _first_row(self) -> InMemory:
        return InMemory(self.f(first_row(self.base)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.base.shape[0], self._first_row.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self._first_row.dtype

    @property
    def traits(self) -> Traits:
        if self._first_row.traits.sparse:
            return self.base.traits
        return replace(self.base.traits, sparse=False, stored=self.shape[0] * self.shape[1])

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
        def mapped_step(block: Block, rows: Any) -> tuple[Any, Any]:
            return step(self.f(block), rows, *shared)

        return self.base.sweep(mapped_step, state=state, merge=merge, cells=min(cells, 4 * BLOCK_CELLS))

    def collect(self) -> Block:
        rows = self.sweep(lambda block, _: (block, None), cells=2 * BLOCK_CELLS)[0]
        return np.ascontiguousarray(rows) if isinstance(rows, np.ndarray) else rows


def first_row(matrix: InMemory) -> Block:
    return row_range(matrix.source, 0, 1) if matrix.traits.sparse else matrix.source[:1, :]


def like_input(matrix: Any, array: np.ndarray) -> Any:
    """A small result in the library and on the device of the matrix's blocks."""
    return array if matrix.traits.host else beside(first_row(getattr(matrix, "base", matrix)), array)


def _rows_of(state: Any, rows: slice) -> Any:
    if isinstance(state, tuple):
        return tuple(_rows_of(part, rows) for part in state)
    return None if state is None else state[rows]


class _Gathered:
    """Writes the state that steps return into whole arrays as it comes, so that none is held twice."""

    def __init__(self, n_rows: int, state: Any) -> None:
        self.n_rows, self.state = n_rows, state
        self.lock = threading.Lock()
        self.parts: list[_Gathered] | None = None
        self.sparse: dict[int, Block] = {}
        self.whole: Any = None

    def put(self, rows: slice, given: Any, returned: Any) -> None:
        if isinstance(returned, tuple):
            matched = isinstance(given, tuple) and len(given) == len(returned)
            blanks = (None,) * len(returned)
            with self.lock:
                self.parts = self.parts or [
                    _Gathered(self.n_rows, s) for s in (self.state if matched else blanks)
                ]
            for part, *pair in zip(self.parts, given if matched else blanks, returned, strict=True):
                part.put(rows, *pair)
        elif returned is None or returned is given:
            self.whole = None if returned is None else self.state
        elif issparse(returned):
            self.sparse[rows.start] = returned
        else:
            with self.lock:
                if self.whole is None:
                    self.whole = np.empty((self.n_rows, *returned.shape[1:]), returned.dtype)
            self.whole[rows] = returned

    def result(self) -> Any:
        if self.parts is not None:
            return tuple(part.result() for part in self.parts)
        return (
            vstack([self.sparse[start] for start in sorted(self.sparse)], "csr")
            if self.sparse
            else self.whole
        )
