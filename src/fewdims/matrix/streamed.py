"""A matrix that stays on disk, and is read a block at a time for each pass."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.io.pieces import Piece

from . import progress
from .checks import free_bytes, require_rows
from .mapped import Mapped
from .memory import InMemory
from .protocol import BLOCK_CELLS, Block, Step, Traits, add
from .state import Gathered, rows_of

_BLOCK_BYTES = 2**26
# Two blocks are in memory at a time, beside whatever the steps make of them.
_BLOCKS_IN_MEMORY = 8


class Streamed:
    """The rows of some pieces, whose blocks are like ``example``. ``columns`` are their names, if any."""

    def __init__(self, pieces: Sequence[Piece], example: Block, columns: list[str] | None = None) -> None:
        self.pieces, self._example, self.columns = pieces, example, columns
        self.shape = sum(piece.n_rows for piece in pieces), example.shape[1]
        self.dtype = example.dtype
        self.traits = Traits(self.shape[0] * self.shape[1], issparse(example), resident=False)

    def map(self, f: Callable[..., Block], *shared: Any) -> Mapped:
        return Mapped(self, lambda block: f(block, *shared))

    def sweep(
        self,
        step: Step,
        *shared: Any,
        state: Any = None,
        merge: Callable[[Any, Any], Any] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[Any, Any]:
        gathered, total = Gathered(self.shape[0], state), None
        for rows, block in self.blocks():
            given = rows_of(state, rows)
            with progress.watching(None):
                returned, part = InMemory(block).sweep(step, *shared, state=given, merge=merge, cells=cells)
            gathered.put(rows, given, returned)
            total = merge(total, part) if rows.start else part
        return gathered.result(), total

    def blocks(self) -> Iterator[tuple[slice, Block]]:
        """Each block with its place. The next one is read while the caller works on this one."""
        n_bytes, top = int(min(_BLOCK_BYTES, free_bytes() / _BLOCKS_IN_MEMORY)), 0
        blocks = (block for piece in self.pieces for block in piece.blocks(n_bytes) if block.shape[0])
        with ThreadPoolExecutor(1, "fewdims-reader") as reader:
            coming = reader.submit(next, blocks, None)
            while (block := coming.result()) is not None:
                coming = reader.submit(next, blocks, None)
                yield slice(top, top := top + block.shape[0]), block
                progress.report("reading rows", top, self.shape[0])
        if top != self.shape[0]:
            raise ValueError(f"The data had {self.shape[0]:,} rows and now has {top:,}. Did its file change?")

    def example(self) -> Block:
        return self._example

    def collect(self) -> Block:
        require_rows(self)
        return self.map(lambda block: block).collect()

    def __repr__(self) -> str:
        return f"<{self.shape[0]:,} × {self.shape[1]:,} {self.dtype} matrix on disk>"


def from_store(store: Any, as_block: Callable[[Any], Block]) -> Streamed:
    """Stream an array on disk that gives rows when sliced, or AnnData's backed sparse matrix."""
    layout, blank = getattr(store, "format", None), np.zeros((1, store.shape[1]), store.dtype)
    if layout == "csc":
        raise ValueError(
            "This sparse matrix is stored by columns, and cannot be read by rows. Save it as CSR."
        )
    if layout == "csr":
        return Streamed([_StoredSparse(store, as_block)], as_block(csr_array(blank)))
    return Streamed([_Stored(store, as_block)], as_block(blank))


@dataclass(frozen=True)
class _Stored:
    store: Any
    as_block: Callable[[Any], Block]

    @property
    def n_rows(self) -> int:
        return self.store.shape[0]

    def blocks(self, n_bytes: int) -> Iterator[Block]:
        height = max(1, n_bytes // (self.store.shape[1] * np.dtype(self.store.dtype).itemsize))
        # Whole chunks where they fit, so that none is decompressed twice.
        height = height - height % (getattr(self.store, "chunks", None) or (1,))[0] or height
        for start in range(0, self.n_rows, height):
            yield self.as_block(self.store[start : start + height])


class _StoredSparse(_Stored):
    def blocks(self, n_bytes: int) -> Iterator[Block]:
        group, start = self.store.group, 0
        starts = group["indptr"][:].astype(np.int64)
        while start < self.n_rows:
            stop = max(start + 1, int(np.searchsorted(starts, starts[start] + n_bytes // 16, "right")) - 1)
            entries = slice(starts[start], starts[stop])
            parts = (
                group["data"][entries],
                group["indices"][entries],
                starts[start : stop + 1] - starts[start],
            )
            yield self.as_block(csr_array(parts, (stop - start, self.store.shape[1])))
            start = stop
