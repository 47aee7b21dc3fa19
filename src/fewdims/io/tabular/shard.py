"""One file of a table: its blocks, and which of its rows are no samples."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from fewdims.typing import BoolArray, FloatArray, IntArray

from ..memory import require_memory
from ..wording import advice, count, listing, quote
from .block import Cells, Numbers, Plan, Position, Reader
from .cells import Cell, matches
from .layout import left_out
from .profile import Converter
from .splitting import Row
from .totals import find_totals

# Where more rows than this say "total", it is part of a name such as "total protein".
_MOST_TITLES, _LONGEST_FOOT, _MOST_REMARKS = 10_000, 12, 100


@dataclass(eq=False)
class Shard:
    """``places`` says where its columns stand in the table. Blocks that are ``kept`` serve later passes."""

    reader: Reader
    places: IntArray
    plan: Plan
    converter: Converter
    kept: deque[Cells] = field(default_factory=deque)

    def read(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        for cells in self.reader.blocks(plan, start):
            numbers = [Numbers(self.places[places], values) for places, values in cells.numbers]
            text = {int(self.places[place]): column for place, column in cells.text.items()}
            yield cells._replace(numbers=numbers, text=text)

    def blocks(
        self, plan: Plan, start: Position | None = None, is_last_pass: bool = False
    ) -> Iterator[Cells]:
        """Converted blocks. The last pass lets go of each, so that a table is not held twice."""
        if not (self.kept and (self.reader.header.typed or plan.text <= self.plan.text)):
            return (self.converter.convert(cells)[0] for cells in self.read(plan, start))
        return (self.kept.popleft() for _ in range(len(self.kept))) if is_last_pass else iter(self.kept)

    def keep(self, cells: Cells) -> None:
        """Stops once there is no room for half as much again."""
        self.kept.append(cells)
        n_bytes = sum(values.nbytes for _, values in cells.numbers) + sum(
            c.nbytes for c in cells.text.values()
        )
        require_memory(n_bytes * len(self.kept) // 2, f"Loading the rest of {self.reader.header.source}")


class RowMap:
    """The rows of a shard, counted from 0: where reading can start, and which are left out."""

    def __init__(self, shard: Shard) -> None:
        self.shard, self.n_rows, self.n_remarks = shard, 0, 0
        self.starts: list[tuple[int, Position | None]] = []
        self.empty, self.remarks, self.notes = list[int](), list[Row](), list[str]()
        self.totals, self._suspects = list[int](), list[int]()
        self._last, self._named = dict[int, str](), dict[int, str]()

    def add_remarks(self, cells: Cells) -> None:
        self.notes += cells.notes
        self.n_remarks += len(cells.remarks)
        self.remarks += cells.remarks if len(self.remarks) <= _MOST_REMARKS else ()

    def add(self, cells: Cells, kinds: IntArray, is_empty: BoolArray) -> None:
        """Note the next rows. ``kinds`` are those of their text, in which the first word is a row's title."""
        columns, is_word = list(cells.text.values()), kinds == Cell.WORD
        for row in np.flatnonzero(~is_empty)[-_LONGEST_FOOT:].tolist():
            titles = (columns[at][row].as_py() for at in np.flatnonzero(is_word[:, row]))
            self._last[self.n_rows + row] = next(titles, "")
        self._last = dict(list(self._last.items())[-_LONGEST_FOOT:])
        for at in np.flatnonzero(is_word.any(axis=1))[::-1]:
            if len(self._named) <= _MOST_TITLES and _may_say_total(column := columns[at]):
                rows = np.flatnonzero(matches(column, r"(?i)(sub|\b)totals?\b"))
                self._named |= zip((self.n_rows + rows).tolist(), column.take(rows).to_pylist(), strict=True)
        if cells.start and not self.shard.kept:
            self.starts.append((self.n_rows, cells.start))
        self.empty += (self.n_rows + np.flatnonzero(is_empty)).tolist()
        self.n_rows += cells.n_rows

    def find_totals(self, figures: IntArray) -> None:
        """Judged by the columns in these places."""

        def blocks() -> Iterator[tuple[IntArray, FloatArray]]:
            top = 0
            for cells in self.shard.blocks(self.shard.plan):
                yield np.arange(top, top := top + cells.n_rows), cells.matrix(figures, np.dtype(float))

        named = self._named if len(self._named) <= _MOST_TITLES else {}
        self.totals, self._suspects = find_totals(self._last, named, blocks)

    def account(self, of: str) -> tuple[list[str], list[str]]:
        """Notes on what is left out, and doubts about totals that do not add up. ``of`` may name the file."""
        notes = [*left_out(self.remarks, f"among or below the data{of}", self.n_remarks), *self.notes]
        if self.empty:
            notes.append(f"Left out {count(len(self.empty), 'row')}{of} with no value at all.")
        if titles := [(self._last | self._named)[row] or "(no name)" for row in self.totals]:
            summary = f"with statistics of the others: {listing(titles, 3)}"
            notes.append(f"Left out {count(len(titles), 'row')}{of} {summary}.")
        near = "is near the sums or the means of the rows above, but not equal to them."
        source, fix = self.shard.reader.header.source, "Remove it, or give $keep_rows if it is a sample."
        signs = (f"Row {row + 1} of {source}, {quote(self._last[row])}, {near}" for row in self._suspects)
        return notes, [advice(sign, fix, keep_rows=True) for sign in signs]


def _may_say_total(column: pa.Array) -> bool:
    """One look at all the bytes is several times quicker than one at each cell."""
    return b"total" in column.buffers()[2].to_pybytes().lower()
