"""A matrix whose blocks are on Dask's workers. Only totals reach the driver."""

import copy
import sys
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from operator import getitem
from typing import cast
from uuid import uuid4

import dask.array
import numpy as np
from dask.base import persist
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from dask.typing import DaskCollection, Graph

from fewdims.io.pieces import Piece
from fewdims.typing import Block

from . import blocks
from .memory import InMemory
from .protocol import BLOCK_CELLS, NewState, RowState, Total, add, require_height
from .streamed import Streamed

_MERGED_AT_ONCE = 8

# Every task here is new, so hashing its arguments would gain nothing.
task = partial(delayed, pure=False, traverse=False)


class Clustered:
    """Delayed blocks of these heights, each like ``example``. A lost block is made again from its task."""

    def __init__(
        self,
        parts: Sequence[Delayed],
        heights: Sequence[int],
        example: Block,
        columns: list[str] | None = None,
    ) -> None:
        kept = [index for index, height in enumerate(heights) if height]
        self.parts = [parts[index] for index in kept]
        self.heights = tuple(int(heights[index]) for index in kept)
        self._example, self.columns = example, columns
        like = InMemory(example)
        self.shape, self.dtype = (sum(self.heights), example.shape[1]), like.dtype
        self.traits = like.traits._replace(
            stored=self.shape[0] * self.shape[1], resident=False, distributed=True
        )

    def map(self, f: Callable[..., Block], *shared: object) -> "Clustered":
        job = task(partial(_map_part, f, shared))
        parts = [task(_call)(job, *pair) for pair in zip(self.parts, self.heights, strict=True)]
        return Clustered(parts, self.heights, InMemory(self._example).map(f, *shared).example())

    def sweep(
        self,
        step: Callable[..., tuple[NewState, Total]],
        *shared: object,
        state: RowState = None,
        merge: Callable[[Total, Total], Total] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[NewState, Total]:
        job = task(partial(_sweep_part, step, shared, merge, cells))
        each_part = zip(self.parts, self.heights, self._split(state), strict=True)
        results = [task(_call, nout=2)(job, *arguments) for arguments in each_part]
        states, totals = map(list, zip(*results, strict=True))
        merger = task(partial(_merge, merge))
        while len(totals) > 1:
            starts = range(0, len(totals), _MERGED_AT_ONCE)
            totals = [task(_call)(merger, *totals[start : start + _MERGED_AT_ONCE]) for start in starts]
        summary, *states = persist(totals[0], *states)
        layout, total = summary.compute()
        return cast(NewState, self._join(states, layout, ())), total

    def example(self) -> Block:
        return self._example

    def collect(self) -> Block:
        return self._join_array(self.parts, self._example[:0], ())

    def _split(self, state: RowState) -> Sequence[object]:
        """The state of each part."""
        if state is None:
            return [None] * len(self.parts)
        if isinstance(state, tuple):
            return list(zip(*map(self._split, state), strict=True))
        if isinstance(state, dask.array.Array):
            require_height(len(state), self.shape[0])
            return state.rechunk((self.heights, *[-1] * (state.ndim - 1))).to_delayed().ravel().tolist()
        return [task(state[start:stop]) for start, stop in pairwise(accumulate(self.heights, initial=0))]

    def _join(self, parts: list[Delayed], layout: RowState, path: tuple[int, ...]) -> RowState:
        """Lazy arrays over what the parts hold, which is laid out like ``layout``."""
        if isinstance(layout, tuple):
            return tuple(self._join(parts, inner, (*path, index)) for index, inner in enumerate(layout))
        return None if layout is None else self._join_array(parts, layout, path)

    def _join_array(self, parts: list[Delayed], like: Block, path: tuple[int, ...]) -> Block:
        name, other_axes, pick = f"fewdims-{uuid4().hex}", like.shape[1:], partial(reduce, getitem, path)
        corner = (0,) * len(other_axes)
        layer: Graph = {(name, index, *corner): (pick, part.key) for index, part in enumerate(parts)}
        graph = HighLevelGraph.from_collections(name, layer, dependencies=cast(list[DaskCollection], parts))
        return dask.array.Array(graph, name, (self.heights, *[(size,) for size in other_axes]), meta=like)

    def __getstate__(self) -> dict[str, object]:
        """A step that mentions its matrix must not carry every task to every worker."""
        return vars(self) | {"parts": [], "heights": ()}


def from_files(matrix: Streamed) -> Clustered:
    """Have each worker read pieces for itself. They must see the files under the same paths."""
    parts = [task(_call)(task(partial(_read, piece))) for piece in matrix.pieces]
    return Clustered(parts, [piece.n_rows for piece in matrix.pieces], matrix.example(), matrix.columns)


def _call(job: Callable[..., Total], *args: object) -> Total:
    return job(*args)


def _read(piece: Piece) -> Block:
    parts = list(piece.blocks(sys.maxsize))
    return parts[0] if len(parts) == 1 else blocks.stack(parts)


def _map_part(f: Callable[..., Block], shared: tuple[object, ...], block: Block, height: int) -> Block:
    require_height(block.shape[0], height)
    with np.errstate(invalid="ignore"):
        return InMemory(block).map(f, *shared).collect()


def _sweep_part(
    step: Callable[..., tuple[RowState, Total]],
    shared: tuple[object, ...],
    merge: Callable[[Total, Total], Total],
    cells: int,
    block: Block,
    height: int,
    state: RowState,
) -> tuple[RowState, tuple[RowState, Total]]:
    require_height(block.shape[0], height)
    # A task may run twice, so it must not change what it was given. The driver reports bad values.
    with np.errstate(all="ignore"):
        state, total = InMemory(block).sweep(
            step, *shared, state=copy.deepcopy(state), merge=merge, cells=cells
        )
    return state, (_layout(state), total)


def _merge(
    merge: Callable[[Total, Total], Total], *summaries: tuple[RowState, Total]
) -> tuple[RowState, Total]:
    with np.errstate(all="ignore"):
        return summaries[0][0], reduce(merge, [total for _, total in summaries])


def _layout(state: RowState) -> RowState:
    """The state with no rows."""
    if isinstance(state, tuple):
        return tuple(map(_layout, state))
    return None if state is None else copy.deepcopy(state[:0])
