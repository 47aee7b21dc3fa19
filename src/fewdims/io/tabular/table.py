"""A table whose columns are typed but have no roles yet, over one file or many, in memory or on disk."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pandas as pd

from fewdims.typing import BoolArray, IntArray

from ..memory import free_bytes, require_memory
from ..names import CLASS_HEADER, COUNTER_HEADER, ID_HEADER
from ..options import ReadOptions
from ..scanning import parts
from ..scanning.parts import Rows
from ..wording import advice, listing, quote
from .block import Header, Plan, Reader
from .cells import Cell
from .column_types import column_types
from .omissions import RowMap, with_omissions
from .profile import Converter, Profile
from .table_parts import Shard, TablePart, View

# Blocks that are kept are large, since one block alone need not be copied. Others are a quarter of that.
BLOCK_BYTES, _BLOCKS_IN_MEMORY = 1 << 27, 8
_LARGEST_EXACT = 2.0**53

Names: TypeAlias = Collection[str]


class Table:
    """Opening one reads all of its rows, and reads them again if a late row contradicts an early choice.

    Parameters
    ----------
    readers : sequence of Reader
        Its files, whose columns are matched by name.
    options : ReadOptions
    numeric, text : sequence of str
        Columns that must be numbers, or stay as typed, if they are there.
    in_memory : bool
        Keep the cells, so that later passes need not read the files.
    report : callable, optional
        Hears what share of a pass is done.
    names_rows : bool
        A column may be taken for row names, so those that are likely to be are kept as typed.
    """

    def __init__(
        self,
        readers: Sequence[Reader],
        options: ReadOptions,
        numeric: Sequence[str] = (),
        text: Sequence[str] = (),
        in_memory: bool = True,
        report: Callable[[float], None] = lambda share: None,
        names_rows: bool = True,
    ) -> None:
        self._readers, self.options, self.in_memory, self._report = readers, options, in_memory, report
        self.header = header = _common_header(readers, options)
        self.name, self.names, self.finder = header.source, header.names, header.finder
        text = self.finder.present([*text, options.id, *options.categorical])
        patterns = ID_HEADER, COUNTER_HEADER, CLASS_HEADER
        keys = {name for name in self.names if any(pattern.fullmatch(name) for pattern in patterns)}
        keys.update(self.finder.present([options.label]), header.index, header.unnamed)
        as_typed = header.text.union(text, keys if names_rows else ())
        survey = partial(self._survey, set(self.finder.present(numeric)), set(text), as_typed)
        self._maps = [RowMap() for _ in readers]
        survey()
        figures = [name for name in self.names if name not in keys and name not in self.shards[0].plan.text]
        for rows in self._maps if figures and not self.types.is_numeric.all() else ():
            rows.find_totals(self.places(figures))
        if any(rows.totals for rows in self._maps):  # They would widen each range, and add a word.
            survey()
        for name in header.text:
            if self.profile.counts[Cell.PARSED, header.places[name]]:
                raise ValueError(f"Column {quote(name)} holds numbers in some files, and text in others.")
        self.texts = [name for name in self.names if not self.is_numeric(name)]
        # With columns named, each row gets its answer. In a table of text, marks mean nothing.
        if options.keep_rows or options.columns or not self.types.is_numeric.any():
            for rows in self._maps:
                rows.empty.clear()
        if self.types.decimal == "," and (self.types.has_comma & self.types.is_numeric).any():
            origin, *rest = header.layout
            header = replace(header, layout=(origin, "Numbers have decimal commas.", *rest))
        self.header = with_omissions(header, self._maps)
        self._n_left_out = sum(len(rows.empty) + len(rows.totals) for rows in self._maps)
        self.n_rows = sum(rows.n_rows for rows in self._maps) - self._n_left_out
        if self._n_left_out and not self.n_rows:
            raise ValueError(f"{self.name} holds no values: every cell is blank or marked as missing.")
        if not self.n_rows:
            fix = "" if header.typed else "If that line is data, give $header."
            raise ValueError(advice(f"{self.name} has a header but no rows of data.", fix, header=False))

    def is_numeric(self, name: str) -> bool:
        return bool(self.types.is_numeric[self.header.places[name]])

    def is_faulty(self, name: str) -> bool:
        """Whether a column is text only because of a few cells."""
        return bool(self.types.is_faulty[self.header.places[name]])

    def range(self, name: str) -> tuple[float, float]:
        """The least and the greatest number in a column, or NaN."""
        place = self.header.places[name]
        return float(self.profile.low[place]), float(self.profile.high[place])

    def has_gaps(self, name: str) -> bool:
        """Whether a numeric column lacks a value in a row that is not left out."""
        return bool(self.profile.n_missing[self.header.places[name]] > self._n_left_out)

    def levels(self, name: str) -> set[str]:
        """The different cells of a column of text, or over ``MOST_LEVELS`` of them."""
        place = self.header.places[name]
        return self.profile.words[place] | self.profile.marks[place] | self.profile.numerals[place]

    def places(self, names: Sequence[str]) -> IntArray:
        return np.array([self.header.places[name] for name in names], int)

    def view(self, values: Sequence[str] = (), text: Names = ()) -> View:
        """These columns as a matrix. Any other comes by its type, or as typed if it is in ``text``."""
        as_typed = {*self.texts, *text}
        if not self.header.typed:  # A float would run long ids together.
            long = np.flatnonzero(np.fmax(-self.profile.low, self.profile.high) >= _LARGEST_EXACT)
            as_typed |= {self.names[place] for place in long}.difference(values)
        is_single = len(values) and self.profile.is_single[self.places(values)].all()
        return View(self.header.places, values, frozenset(as_typed), np.dtype("f4" if is_single else "f8"))

    def parts(self, view: View) -> list[TablePart]:
        """The rows, cut where reading can start into parts that a worker can hold."""
        height, found = max(parts.PART_BYTES // (view.dtype.itemsize * max(len(view.values), 1)), 1), []
        for rows in self._maps:
            firsts = sorted({top // height: (top, start) for top, start in rows.starts[::-1]}.values())
            gone = np.array([*rows.empty, *rows.totals], int)
            for (top, start), (stop, _) in pairwise([*(firsts or [(0, None)]), (rows.n_rows, None)]):
                own = gone[(top <= gone) & (gone < stop)]
                found.append(TablePart(stop - top - len(own), rows.shard, view, start, top, own))
        return [part for part in found if part.n_rows]

    def rows(
        self, values: Sequence[str], extras: Sequence[str] = (), text: Names = (), in_arrow: bool = False
    ) -> Iterator[Rows]:
        """One pass over some columns."""
        for part in self.parts(self.view(values, text)._replace(in_arrow=in_arrow)):
            yield from part.rows(BLOCK_BYTES, extras)

    def frame(
        self, names: Sequence[str], text: Names = (), n_rows: int | None = None, in_arrow: bool = False
    ) -> pd.DataFrame:
        """Some columns, by their types or as typed, in all the rows or only in the first."""
        blocks, n_read = [], 0
        for rows in self.rows((), names, text, in_arrow):
            blocks.append(pd.DataFrame(rows.extras))
            if (n_read := n_read + rows.n_rows) >= (n_rows or self.n_rows):
                break
        return pd.concat(blocks, ignore_index=True).iloc[:n_rows]

    def _survey(self, numeric: set[str], text: set[str], as_typed: frozenset[str]) -> None:
        """Count the cells under a plan made from the first block, until the counts bear the plan out."""
        n_bytes = int(min(BLOCK_BYTES, free_bytes() / _BLOCKS_IN_MEMORY) / (1 if self.in_memory else 4))
        plan = Plan(as_typed, self.options.decimal, n_bytes)
        has_comma, is_whole = np.zeros(len(self.names), bool), self.header.typed
        while True:
            self._count(plan, has_comma, is_whole)
            self.types = types = column_types(self.profile, self.header, self.options, numeric, text)
            # Parsing hides decimal marks, so once the first choice has failed, all marks stay in sight.
            decimal = types.decimal if not is_whole or types.decimal == plan.decimal else None
            needed = plan.text.union(self.names[place] for place in np.flatnonzero(types.needs_text))
            better = plan._replace(text=needed, decimal=decimal)
            if is_whole and better == plan and np.array_equal(has_comma, types.has_comma):
                break
            plan, has_comma, is_whole = better, types.has_comma, True

    def _count(self, plan: Plan, has_comma: BoolArray, is_whole: bool) -> None:
        converter = Converter(self.options, has_comma)
        self.profile = Profile(len(self.names), self.places(list(plan.text)).tolist())
        self.shards = [Shard(r, self.places(r.header.names), plan, converter, deque()) for r in self._readers]
        n_bytes = 0
        for number, (rows, shard) in enumerate(zip(self._maps, self.shards, strict=True)):
            rows.start(shard)
            for cells in shard.read(plan):
                rows.add_remarks(cells)
                if cells.n_rows:
                    cells, found = converter.convert(cells)
                    if self.in_memory:
                        shard.kept.append(cells)
                        n_bytes += cells.n_bytes  # Stop once there is no room for half as much again.
                        require_memory(n_bytes // 2, f"Loading the rest of {self.name}")
                    is_empty = self.profile.add(cells, found, rows.totals_among(cells))
                    if not self.options.keep_rows:
                        rows.add_titles(cells, found.kinds, is_empty)
                    rows.add(cells, is_empty)
                    if not is_whole:
                        return
                self._report((number + cells.progress) / len(self._maps))


def _common_header(readers: Sequence[Reader], options: ReadOptions) -> Header:
    """The files must have the same columns in any order or, if ``columns`` are named, at least those."""
    first, *others = headers = [reader.header for reader in readers]
    if not first.names:
        raise ValueError(f"{first.source} holds no rows.")
    named = first.finder.present([*options.columns, options.id, options.label])
    expected = named if options.columns else first.names
    for other in others:
        faults = {
            "lacks": [name for name in expected if name not in other.places],
            "also has": [name for name in other.names if name not in first.places and not options.columns],
        }
        if said := [f"{fault} {listing(columns, 5)}" for fault, columns in faults.items() if columns]:
            fault = f"{other.source} has other columns than {first.source}: it {', and '.join(said)}."
            raise ValueError(advice(fault, "Leave it out, or name in $columns some that all the files have."))
    names = list(dict.fromkeys(name for header in headers for name in header.names))
    return replace(first, names=names, text=first.text.union(*(other.text for other in others)))
