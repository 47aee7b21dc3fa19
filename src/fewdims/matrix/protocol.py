"""What every algorithm may assume about its data."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

# Some rows of a matrix: a dense array of any array-API library, or CSR with no repeated entries.
Block = Any
Step = Callable[..., tuple[Any, Any]]

# Small enough that a step's temporaries stay in cache.
BLOCK_CELLS = 2**20
# For steps that make no temporaries, and whose totals are costly to merge.
LARGE_BLOCK_CELLS = 2**25


class Traits(NamedTuple):
    """What a planner needs beside the shape and the dtype."""

    stored: int  # the cells of a dense matrix; the non-zeros of a sparse one, or its cells if unknown
    sparse: bool = False
    resident: bool = True  # another pass costs no reading
    host: bool = True  # blocks are NumPy's or SciPy's
    distributed: bool = False  # blocks and per-row results are on a cluster's workers


def add(first: Any, second: Any) -> Any:
    """Merge two totals: numbers, arrays, records with ``+``, None, or tuples or dicts of these."""
    if isinstance(first, dict):
        return first | second | {key: add(first[key], second[key]) for key in first.keys() & second.keys()}
    if isinstance(first, tuple):
        return tuple(add(*pair) for pair in zip(first, second, strict=True))
    return None if first is None else first + second


def all_but_one(parts: Sequence[Any]) -> Iterator[Any]:
    """For each of two or more totals, the sum of the others.

    They are not differences from the whole: a column that is constant in the others must be exactly so.
    """
    after = [*accumulate(parts[:0:-1])]
    yield after.pop()
    for before in accumulate(parts[:-1]):
        yield before + after.pop() if after else before


class Matrix(Protocol):
    """Rows of numbers, seen a block at a time. ``dtype`` is that of the blocks."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def traits(self) -> Traits: ...

    def map(self, f: Callable[..., Block], *shared: Any) -> "Matrix":
        """Apply ``f(block, *shared)``, which treats each row alone, lazily."""

    def sweep(
        self,
        step: Step,
        *shared: Any,
        state: Any = None,
        merge: Callable[[Any, Any], Any] = add,
        cells: int = BLOCK_CELLS,
    ) -> tuple[Any, Any]:
        """Make one pass, and return the new per-row state and the merged total.

        ``step(block, state, *shared)`` gets a block with its rows of ``state`` (None, an array or a tuple
        of arrays), and returns their new state (or None) and a small total. It may instead update its rows
        of state in place and return them, if it does so for every block. Totals merge in block order.
        ``cells`` suggests a block size.
        """

    def example(self) -> Block:
        """A block of one row, to learn the kind of a result from. Its values mean nothing."""

    def collect(self) -> Any:
        """The rows as one array, of the library and on the device that they came from; lazy on a cluster."""
