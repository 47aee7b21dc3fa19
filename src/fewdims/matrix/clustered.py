"""A matrix whose blocks are on Dask's workers. Only totals reach the driver."""

import copy
import sys
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any
from uuid import uuid4

import dask
import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from scipy.sparse import csr_array, issparse, vstack

from fewdims.io.pieces import Piece

from .devices import is_dask
from .memory import InMemory
from .protocol import BLOCK_CELLS, Block, Step, Traits, add
from .streamed import Streamed

_MERGED_AT_ONCE = 8

# Every task here is new, so hashing its arguments would gain nothing.
_task = partial(dask.delayed, pure=False, traverse=False)


class Clustered:
    """Delayed blocks of these heights, each like ``example``. A lost block is made again from its task."""

    def __init__(
        self, parts: Sequence[Any], heights: Sequence[int], example: Block, columns: list[str] | None = None
    ) -> None:
        kept = [index for index, height in enumerate(heights) if height]
        self.parts, self.heights = [parts[i] for i in kept], tuple(int(heights[i]) for i in kept)
        self._example, self.columns = example, columns
        self.shape, self.dtype = (sum(self.heights), example.shape[1]), example.dtype
        self.traits = Traits(
            self.shape[0] * self.shape[1], issparse(example), resident=False, distributed=True
        )

    def map(self, f: Callable[..., Block], *shared: Any) -> "Clustered":
        job = _task(partial(_map_part, f, shared))
        with np.errstate(all="ignore"):
            example = f(self._example, *shared)
        return Clustered([_task(_call)(job, part) for part in self.parts], self.heights, example)

    def sweep(
        self,
        step: Step,
        *shared: Any,
        state: Any = None,
        merge: Callable[[Any, Any], Any] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[Any, Any]:
        job = _task(partial(_sweep_part, step, shared, merge, cells))
        results = [
            _task(_call, nout=2)(job, *pair) for pair in zip(self.parts, self._split(state), strict=True)
        ]
        states, totals = map(list, zip(*results, strict=True))
        merger = _task(partial(_merge, merge))
        while len(totals) > 1:
            starts = range(0, len(totals), _MERGED_AT_ONCE)
            totals = [_task(_call)(merger, *totals[start : start + _MERGED_AT_ONCE]) for start in starts]
        summary, *states = dask.persist(totals[0], *states)
        layout, total = summary.compute()
        return self._join(states, layout, ()), total

    def example(self) -> Block:
        return self._example

    def collect(self) -> Any:
        return self._join(self.parts, self._example[:0], ())

    def _split(self, state: Any) -> list[Any]:
        """The state of each part."""
        if state is None:
            return [None] * len(self.parts)
        if isinstance(state, tuple):
            return list(zip(*map(self._split, state), strict=True))
        if is_dask(state):
            return state.rechunk((self.heights, *[-1] * (state.ndim - 1))).to_delayed().ravel().tolist()
        return [_task(state[a:b]) for a, b in pairwise(accumulate(self.heights, initial=0))]

    def _join(self, parts: list[Any], layout: Any, path: tuple[int, ...]) -> Any:
        """Lazy arrays over what the parts hold, which is laid out like ``layout``."""
        if layout is None:
            return None
        if isinstance(layout, tuple):
            return tuple(self._join(parts, inner, (*path, index)) for index, inner in enumerate(layout))
        name, rest, pick = f"fewdims-{uuid4().hex}", layout.shape[1:], partial(_pick, path)
        layer: Any = {(name, index, *[0] * len(rest)): (pick, part.key) for index, part in enumerate(parts)}
        graph = HighLevelGraph.from_collections(name, layer, dependencies=parts)
        return dask.array.Array(graph, name, (self.heights, *[(size,) for size in rest]), meta=layout)

    def __getstate__(self) -> dict[str, Any]:
        """A step that mentions its matrix must not carry every task to every worker."""
        return vars(self) | {"parts": [], "heights": ()}


def from_dask(data: Any, as_block: Callable[[Any], Block]) -> Clustered:
    """A Dask array or frame. Where its chunks' heights are unknown, finding them costs a pass."""
    if hasattr(data, "to_dask_array"):
        parts, heights = data.to_delayed(), data.map_partitions(len).compute().tolist()
        blank = data._meta_nonempty.iloc[:1]
    else:
        if data.ndim != 2:
            raise ValueError(f"Expected 2D array with a row for each sample, got {data.ndim}D array.")
        if np.isnan(data.shape).any():
            data = data.copy().compute_chunk_sizes()
        if data.numblocks[1] > 1:
            data = data.rechunk({0: "auto", 1: -1})
        parts, heights = data.to_delayed().ravel().tolist(), data.chunks[0]
        blank = np.zeros((1, data.shape[1]), data.dtype)
        blank = csr_array(blank) if issparse(data._meta) else blank
    return Clustered([_task(as_block)(part) for part in parts], heights, as_block(blank))


def from_files(matrix: Streamed) -> Clustered:
    """Have each worker read pieces for itself. They must see the files under the same paths."""
    parts = [_task(_call)(_task(partial(_read, piece))) for piece in matrix.pieces]
    return Clustered(parts, [piece.n_rows for piece in matrix.pieces], matrix.example(), matrix.columns)


def _call(job: Callable[..., Any], *args: Any) -> Any:
    return job(*args)


def _read(piece: Piece) -> Block:
    blocks = list(piece.blocks(sys.maxsize))
    return (
        blocks[0] if len(blocks) == 1 else vstack(blocks, "csr") if issparse(blocks[0]) else np.vstack(blocks)
    )


def _map_part(f: Callable[..., Block], shared: tuple[Any, ...], block: Block) -> Block:
    with np.errstate(invalid="ignore"):
        return InMemory(block).map(f, *shared).collect()


def _sweep_part(
    step: Step, shared: tuple[Any, ...], merge: Any, cells: int, block: Block, state: Any
) -> tuple[Any, tuple[Any, Any]]:
    # A task may run twice, so it must not change what it was given. The driver reports bad values.
    with np.errstate(all="ignore"):
        state, total = InMemory(block).sweep(
            step, *shared, state=copy.deepcopy(state), merge=merge, cells=cells
        )
    return state, (_layout(state), total)


def _merge(merge: Callable[[Any, Any], Any], *summaries: tuple[Any, Any]) -> tuple[Any, Any]:
    with np.errstate(all="ignore"):
        return summaries[0][0], reduce(merge, [total for _, total in summaries])


def _layout(state: Any) -> Any:
    if isinstance(state, tuple):
        return tuple(map(_layout, state))
    return None if state is None else state[:0].copy()


def _pick(path: tuple[int, ...], state: Any) -> Any:
    return reduce(lambda inner, index: inner[index], path, state)
