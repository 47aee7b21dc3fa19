"""The rows of a file that are no samples, and the sentences that say so."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from fewdims.typing import BoolArray, FloatArray, IntArray

from ..wording import advice, count, listing, quote
from .block import Cells, Header, Position
from .cells import Cell
from .layout import left_out
from .splitting import Row
from .table_parts import Shard
from .totals import find_totals

_SAYS_TOTAL = re.compile(r"(?i)(sub|\b)totals?\b")
# Where more rows than this say "total", it is part of a name such as "total protein".
_MOST_TITLES = 10_000
_LONGEST_FOOT, _MOST_NOTES = 12, 5


class RowMap:
    """The rows of a shard, counted from 0: where reading can start, and which are left out.

    ``last`` and ``named`` hold the titles of its last rows, and of those that say "total". So do ``totals``,
    which add up, and ``suspects``, which nearly do.
    """

    def __init__(self) -> None:
        self.totals, self.suspects = dict[int, str](), dict[int, str]()

    def start(self, shard: Shard) -> None:
        """Begin a pass. Any totals stay known."""
        self.shard, self.n_rows, self.n_remarks = shard, 0, 0
        self.starts: list[tuple[int, Position | None]] = []
        self.remarks, self.subheadings, self.notes = list[Row](), list[Row](), list[str]()
        self.empty, self.last, self.named = list[int](), dict[int, str](), dict[int, str]()

    def totals_among(self, cells: Cells) -> BoolArray:
        return np.isin(np.arange(self.n_rows, self.n_rows + cells.n_rows), list(self.totals))

    def add_remarks(self, cells: Cells) -> None:
        self.notes += cells.notes
        self.subheadings += cells.subheadings
        self.n_remarks += len(cells.remarks)
        self.remarks = self.remarks or list(cells.remarks[:1])

    def add_titles(self, cells: Cells, kinds: IntArray, is_empty: BoolArray) -> None:
        """Those of the next rows. ``kinds`` are those of their text, whose first word is a row's title."""
        columns, is_word, top = list(cells.text.values()), kinds == Cell.WORD, self.n_rows
        for row in np.flatnonzero(~is_empty)[-_LONGEST_FOOT:].tolist():
            self.last[top + row] = next((str(columns[at][row]) for at in np.flatnonzero(is_word[:, row])), "")
        self.last = dict(list(self.last.items())[-_LONGEST_FOOT:])
        for at in np.flatnonzero(is_word.any(axis=1))[::-1] if len(self.named) <= _MOST_TITLES else ():
            rows = pc.indices_nonzero(pc.match_substring(pc.ascii_lower(columns[at]), "total"))
            titles = zip(rows.to_pylist(), columns[at].take(rows).to_pylist(), strict=True)
            self.named |= {top + row: title for row, title in titles if _SAYS_TOTAL.search(title)}

    def add(self, cells: Cells, is_empty: BoolArray) -> None:
        """Note the next rows."""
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

        named = self.named if len(self.named) <= _MOST_TITLES else {}
        titles, found = self.last | named, find_totals(self.last, named, blocks)
        self.totals, self.suspects = ({row: titles[row] or "(no name)" for row in rows} for rows in found)


def with_omissions(header: Header, files: Sequence[RowMap]) -> Header:
    """The header, with notes on what is left out, and a doubt about any total that does not add up."""
    notes, doubts = list[str](), list[str]()
    for rows in files:
        source = rows.shard.reader.header.source
        of = f" of {source}" if len(files) > 1 else ""
        notes += [*left_out(rows.remarks, f"among or below the data{of}", rows.n_remarks), *rows.notes]
        if rows.empty:
            notes.append(f"Left out {count(len(rows.empty), 'row')}{of} with no value at all.")
        if titles := rows.totals.values():
            summary = f"with statistics of the others: {listing(titles, 3)}"
            notes.append(f"Left out {count(len(titles), 'row')}{of} {summary}.")
        for row, title in rows.suspects.items():
            sign = f"Row {row + 1} of {source}, {quote(title)}, is near the sums or the means"
            fix = "of the rows above, but not equal to them. Remove it, or give $keep_rows if it is a sample."
            doubts = doubts or [advice(sign, fix, keep_rows=True)]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = ["More rows were left out in the same ways."]
    omissions = (*header.omissions, *notes)
    if any(rows.empty or rows.totals for rows in files):
        omissions += (advice("To keep such rows, give $keep_rows.", keep_rows=True),)
    subheadings = [*header.subheadings, *files[0].subheadings]
    header = replace(header, notes=(*header.notes, *notes), omissions=omissions)
    return replace(header, doubts=(*header.doubts, *doubts), subheadings=subheadings)
