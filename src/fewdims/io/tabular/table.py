"""A table whose columns are typed but have no roles yet, over one file or many, in memory or on disk."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..memory import free_bytes
from ..names import CLASS_HEADER, COUNTER_HEADER, ID_HEADER
from ..options import ReadOptions
from ..scanning import parts
from ..scanning.parts import Rows
from ..wording import advice, quote
from .block import Header, Plan, Position, Reader
from .cache import Cached
from .classify import Cell
from .column_types import ColumnTypes, column_types
from .faults import fault_message, first_fault
from .no_samples import NoSamples, totals_in, with_account
from .numbers import Converter
from .profile import Profile, RowMap
from .shards import common_header
from .table_parts import Shard, TablePart, View
from .totals import Totals

BLOCK_BYTES, _BLOCKS_IN_MEMORY = 1 << 23, 128
_MOST_NOTES, _LARGEST_EXACT = 5, 2.0**53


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
    """

    def __init__(
        self,
        readers: Sequence[Reader],
        options: ReadOptions,
        *,
        numeric: Sequence[str] = (),
        text: Sequence[str] = (),
        in_memory: bool = True,
        report: Callable[[float], None] = lambda share: None,
    ) -> None:
        self.options, self._report = options, report
        self.header: Header = common_header(readers, options)
        self.name, self.names, self.finder = self.header.source, self.header.names, self.header.finder
        self._numeric = set(self.finder.present(numeric))
        self._text = set(self.finder.present([*text, options.id, *options.categorical])) - self._numeric
        self._shards = [
            Shard(
                Cached(reader) if in_memory else reader,
                np.array([self.header.places[name] for name in reader.header.names]),
            )
            for reader in readers
        ]
        self._survey()
        for name in self.header.text:
            if self.profile.counts[Cell.PARSED, self.header.places[name]]:
                raise ValueError(
                    f"Column {quote(name)} holds numbers in some of the files, and text in others."
                )
        self.texts = [name for name, flag in zip(self.names, self.types.is_numeric, strict=True) if not flag]
        self._leave_rows_out()
        self.n_rows = sum(
            rows.n_rows - len(gone) for rows, gone in zip(self._maps, self._left_out, strict=True)
        )
        if not self.n_rows:
            raise self._no_rows()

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
        """Whether a numeric column lacks a value in a row that is not empty."""
        n_empty = (
            sum(len(empty) for rows in self._maps for empty in rows.empty) if self._drops_empty_rows else 0
        )
        return bool(self.profile.n_missing[self.header.places[name]] > n_empty)

    def levels(self, name: str) -> set[str]:
        """The different cells of a column of text, or over ``MOST_LEVELS`` of them."""
        return self.profile.levels(self.header.places[name])

    def fault(self, names: Sequence[str]) -> str | None:
        """One message for all of these columns that are not numeric, if any is not."""
        places = [self.header.places[name] for name in names if not self.is_numeric(name)]
        for shard in self._shards if places else ():
            if spot := first_fault(shard.blocks(self._plan), places, self.profile, self.types, self.options):
                source = shard.reader.header.source
                return fault_message(spot, source, self.header, places, self.profile, self.types)
        return f"Column {quote(self.names[places[0]])} of {self.name} holds no numbers." if places else None

    def require_numbers(self, names: Sequence[str]) -> None:
        if fault := self.fault(names):
            raise ValueError(fault)

    def view(self, values: Sequence[str] = (), text: Collection[str] = ()) -> View:
        """These columns as a matrix. Any other comes by its type, or as typed if it is in ``text``."""
        places = [self.header.places[name] for name in values]
        largest = np.fmax(-self.profile.low, self.profile.high)
        long = [] if self.header.typed else np.flatnonzero(largest >= _LARGEST_EXACT).tolist()
        long_ids = {self.names[place] for place in long}.difference(
            values
        )  # A float would run them together.
        as_typed = frozenset({*self.texts, *text, *long_ids})
        dtype = np.dtype(np.float32 if places and self.profile.is_single[places].all() else np.float64)
        plan = replace(self._plan, text=self._plan.text | as_typed)
        return View(plan, self._converter, self.header.places, values, as_typed, dtype)

    def parts(self, view: View) -> list[TablePart]:
        """The rows, cut where reading can start into parts that a worker can hold."""
        height = parts.PART_BYTES // (view.dtype.itemsize * max(len(view.values), 1))
        found = []
        for shard, rows, gone in zip(self._shards, self._maps, self._left_out, strict=True):
            for (top, start), stop in _cuts(rows, height):
                own = gone[(top <= gone) & (gone < stop)]
                found.append(TablePart(stop - top - len(own), shard, view, start, top, own))
        return [part for part in found if part.n_rows]

    def rows(
        self, values: Sequence[str] = (), extras: Sequence[str] = (), text: Collection[str] = ()
    ) -> Iterator[Rows]:
        """One pass over some columns."""
        for part in self.parts(self.view(values, text)):
            yield from part.rows(4 * self._plan.n_bytes, extras)

    def frame(self, names: Sequence[str], text: Collection[str] = (), n_rows: float = np.inf) -> pd.DataFrame:
        """Some columns, by their types or as typed, in all the rows or only in the first."""
        blocks, n_read = [], 0
        for rows in self.rows((), names, text):
            blocks.append(pd.DataFrame(rows.extras))
            if (n_read := n_read + len(rows.values)) >= n_rows:
                break
        return pd.concat(blocks, ignore_index=True).iloc[: int(min(n_rows, n_read))]

    def release(self, view: View) -> np.ndarray | None:
        """Let the next pass use up the cells in memory. Gives room among them for its values, if there is."""
        caches = [shard.reader for shard in self._shards if isinstance(shard.reader, Cached)]
        for cache in caches:
            cache.is_last_pass = True
        if len(caches) != 1 or (store := caches[0].store) is None or not caches[0].serves(view.plan):
            return None
        size = self.n_rows * len(view.values)
        fits = (
            store.dtype == view.dtype
            and store.shape[1] >= len(view.values)
            and store.size < 2 * size <= 2 * store.size
        )
        return store.reshape(-1)[:size].reshape(self.n_rows, -1) if fits else None

    @property
    def remarks(self) -> list[list[str]]:
        """The cells of the first lines among the data that were left out."""
        return [row.cells for rows in self._maps for row in rows.remarks]

    def _survey(self) -> None:
        """Count the cells under a plan made from the first block, until the counts bear the plan out."""
        header, named = self.header, self.finder.present([self.options.label])
        patterns = (ID_HEADER, COUNTER_HEADER, CLASS_HEADER)
        may_name_rows = {name for name in self.names if any(pattern.fullmatch(name) for pattern in patterns)}
        text = frozenset({*self._text, *header.text, *header.index, *header.unnamed, *named, *may_name_rows})
        n_bytes = int(min(BLOCK_BYTES, free_bytes() / _BLOCKS_IN_MEMORY))
        plan, has_comma = Plan(text, self.options.decimal, None, n_bytes), np.zeros(len(self.names), bool)
        is_whole = False
        while True:
            self._plan, self._converter = plan, Converter(self.options, has_comma)
            self._count(is_whole)
            self.types: ColumnTypes = column_types(
                self.profile, header, self.options, self._numeric, self._text
            )
            text = plan.text.union(self.names[place] for place in np.flatnonzero(self.types.needs_text))
            # Parsing hides decimal marks, so once the first choice has failed, all marks stay in sight.
            decimal = self.types.decimal if not is_whole or self.types.decimal == plan.decimal else None
            better = replace(plan, text=text, decimal=decimal)
            if is_whole and better == plan and np.array_equal(has_comma, self.types.has_comma):
                break
            plan, has_comma, is_whole = better, self.types.has_comma, True
        if (has_comma & self.types.is_numeric).any() and self.types.decimal == ",":
            origin, *rest = header.layout
            self.header = replace(header, layout=(origin, "Numbers have decimal commas.", *rest))

    def _count(self, is_whole: bool) -> None:
        self.profile = Profile(self._converter, map(self.header.places.__getitem__, self._plan.text))
        self._maps = [RowMap() for _ in self._shards]
        for number, (shard, rows) in enumerate(zip(self._shards, self._maps, strict=True)):
            for cells in shard.blocks(self._plan):
                self.profile.add(cells, rows)
                if rows.n_rows and not is_whole:
                    return
                self._report((number + cells.progress) / len(self._shards))

    @property
    def _drops_empty_rows(self) -> bool:
        """With columns named, each row gets its answer. In a table of text, marks mean nothing."""
        has_text_only = not self.types.is_numeric.any()
        return not (self.options.keep_rows or self.options.columns or has_text_only)

    def _leave_rows_out(self) -> None:
        figures = [name for name in self.names if self.is_numeric(name) and name not in self._plan.text]
        may_have_totals = figures and self.texts and not self.options.keep_rows
        view, found = self.view(figures), []
        for shard, rows in zip(self._shards, self._maps, strict=True):
            empty = np.concatenate([np.arange(0), *rows.empty])
            whole = TablePart(rows.n_rows - len(empty), shard, view, None, 0, empty)
            totals = totals_in(whole, rows) if may_have_totals else Totals({}, {})
            found.append(
                NoSamples(
                    shard.reader.header.source, rows, empty if self._drops_empty_rows else empty[:0], totals
                )
            )
        self._left_out = [file.numbers for file in found]
        self.header = with_account(self.header, found, self.options)

    def _no_rows(self) -> ValueError:
        if any(rows.n_rows for rows in self._maps):
            return ValueError(f"{self.name} holds no values: every cell is blank or marked as missing.")
        if self.header.typed:
            return ValueError(f"{self.name} holds no rows.")
        return ValueError(
            advice(
                f"{self.name} has a header but no rows of data.",
                "If that line is data, give $header.",
                header=False,
            )
        )


def _cuts(rows: RowMap, height: int) -> Iterator[tuple[tuple[int, Position | None], int]]:
    """Runs of at most this many rows where the file allows: the first row with its position, and the end."""
    first: tuple[int, Position | None] = rows.starts[0] if rows.starts else (0, None)
    stops = [*(top for top, _ in rows.starts[2:]), rows.n_rows]
    for start, stop in zip(rows.starts[1:], stops, strict=False):
        if stop - first[0] > height:
            yield first, start[0]
            first = start
    yield first, rows.n_rows
