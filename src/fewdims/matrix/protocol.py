"""What every algorithm may assume about its data."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from operator import add as plus
from typing import NamedTuple, Protocol, TypeAlias, TypeVar, cast

import numpy as np

from fewdims.typing import Block

# Values that belong to the rows, and are cut along with them: None, a block, or a tuple of these.
RowState: TypeAlias = "Block | tuple[RowState, ...] | None"
NewState = TypeVar("NewState")
Total = TypeVar("Total")

# Small enough that a step's temporaries stay in cache.
BLOCK_CELLS = 2**20
# For steps that make no temporaries, and whose totals are costly to merge.
LARGE_BLOCK_CELLS = 2**25


class Traits(NamedTuple):
    """Where the rows live and what a block is. Outside this package, only the planner reads them."""

    stored: int  # the cells of a dense matrix; the non-zeros of a sparse one, or its cells if unknown
    sparse: bool = False
    resident: bool = True  # another pass costs no reading
    host: bool = True  # blocks are NumPy's or SciPy's
    distributed: bool = False  # blocks and per-row results are on a cluster's workers


def add(first: Total, second: Total) -> Total:
    """Merge two totals: numbers, arrays, records with ``+``, None, or tuples or dicts of these."""
    merged: object
    if isinstance(first, dict) and isinstance(second, dict):
        merged = first | second | {key: add(first[key], second[key]) for key in first.keys() & second.keys()}
    elif isinstance(first, tuple) and isinstance(second, tuple):
        merged = tuple(add(*pair) for pair in zip(first, second, strict=True))
    else:
        merged = None if first is None else plus(first, second)
    return cast(Total, merged)


def all_but_one(parts: Sequence[Total]) -> Iterator[Total]:
    """For each of two or more totals, the sum of the others.

    They are not differences from the whole: a column that is constant in the others must be exactly so.
    """
    after = [*accumulate(parts[:0:-1])]
    yield after.pop()
    for before in accumulate(parts[:-1]):
        yield plus(before, after.pop()) if after else before


def require_height(n_rows: int, expected: int) -> None:
    """Refuse a pass that would count some rows twice, or not at all."""
    if n_rows != expected:
        raise ValueError(
            f"The data gave {n_rows:,} rows where it was said to have {expected:,}. Did its file change, "
            "or does a lazy step on it add or drop rows?"
        )


class Matrix(Protocol):
    """Rows of numbers, seen a block at a time. ``dtype`` is that of the blocks."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def traits(self) -> Traits: ...

    def map(self, f: Callable[..., Block], *shared: object) -> "Matrix":
        """Apply ``f(block, *shared)``, which treats each row alone, lazily."""

    def sweep(
        self,
        step: Callable[..., tuple[NewState, Total]],
        *shared: object,
        state: RowState = None,
        merge: Callable[[Total, Total], Total] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[NewState, Total]:
        """Make one pass, and return the new per-row state and the merged total.

        ``step(block, state, *shared)`` gets a block with its rows of ``state``, and returns their new state
        (or None) and a small total. It may instead update its rows of state in place and return them, if it
        does so for every block. Totals merge in block order. ``cells`` suggests a block size.
        """

    def example(self) -> Block:
        """A block of one row, to learn the kind of a result from. Its values mean nothing."""

    def collect(self) -> Block:
        """The rows as one array, of the library and on the device that they came from; lazy on a cluster."""
