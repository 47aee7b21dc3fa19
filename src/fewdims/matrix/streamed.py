"""A matrix that stays on disk, and is read a block at a time for each pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import cast

from scipy.sparse import issparse

from fewdims.io.memory import free_bytes
from fewdims.io.pieces import Piece
from fewdims.kernels.buffers import ceil_div
from fewdims.kernels.switch import Batch
from fewdims.kernels.threads import prefetched
from fewdims.typing import Block

from . import progress
from .checks import require_rows
from .mapped import Mapped
from .memory import InMemory
from .protocol import BLOCK_CELLS, NewState, RowState, Total, Traits, add, require_height
from .state import Gathered, rows_of

# That of a whole part of a file, since each block costs a summary as large as a Gram matrix.
_BLOCK_BYTES = 2**27
# Two blocks are in memory at a time, beside whatever the steps make of them.
_BLOCKS_IN_MEMORY = 8


class Streamed:
    """The rows of some pieces, whose blocks are like ``example``.

    ``columns`` are their names, if any, and ``stored`` counts the entries of sparse rows, if known.
    """

    def __init__(
        self,
        pieces: Sequence[Piece],
        example: Block,
        columns: list[str] | None = None,
        stored: int | None = None,
    ) -> None:
        self.pieces, self._example, self.columns = pieces, example, columns
        self.shape = sum(piece.n_rows for piece in pieces), example.shape[1]
        self.dtype = example.dtype
        stored = self.shape[0] * self.shape[1] if stored is None else stored
        self.traits = Traits(stored, issparse(example), resident=False)

    def map(self, f: Callable[..., Block], *shared: object) -> Mapped:
        return Mapped(self, lambda block: f(block, *shared))

    def sweep(
        self,
        step: Callable[..., tuple[NewState, Total]],
        *shared: object,
        state: RowState = None,
        merge: Callable[[Total, Total], Total] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[NewState, Total]:
        gathered, totals, batch = Gathered(self.shape[0], state), list[Total](), None
        for rows, block in self.blocks():
            batch = batch or Batch(ceil_div(self.shape[0], block.shape[0]))
            given = rows_of(state, rows)
            with progress.watching(None), batch.joined():
                returned, total = InMemory(block).sweep(step, *shared, state=given, merge=merge, cells=cells)
            gathered.put(rows, given, returned)
            totals = [merge(totals[0], total) if totals else total]
        return cast(NewState, gathered.result()), totals[0]

    def blocks(self) -> Iterator[tuple[slice, Block]]:
        """Each block with its place. The next one is read while the caller works on this one."""
        n_bytes, start = int(min(_BLOCK_BYTES, free_bytes() / _BLOCKS_IN_MEMORY)), 0
        in_order = (block for piece in self.pieces for block in piece.blocks(n_bytes) if block.shape[0])
        with closing(prefetched(in_order)) as blocks:
            for block in blocks:
                stop = start + block.shape[0]
                if stop > self.shape[0]:
                    require_height(stop, self.shape[0])
                yield slice(start, stop), block
                progress.report("reading rows", stop, self.shape[0])
                start = stop
        require_height(start, self.shape[0])

    def example(self) -> Block:
        return self._example

    def collect(self) -> Block:
        require_rows(self)
        return self.map(lambda block: block).collect()

    def __repr__(self) -> str:
        return f"<{self.shape[0]:,} × {self.shape[1]:,} {self.dtype} matrix on disk>"
