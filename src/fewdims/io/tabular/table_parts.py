"""The rows of a typed table, as parts that can be read alone."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewdims.typing import IntArray

from ..columns import as_text, with_integers
from ..scanning.parts import Part, Rows
from ..source import changed
from .block import Cells, Numbers, Plan, Position, Reader
from .dates import DateColumn
from .profile import Converter


class Shard(NamedTuple):
    """One file. ``places`` says where its columns stand. Blocks that are ``kept`` serve later passes."""

    reader: Reader
    places: IntArray
    plan: Plan
    converter: Converter
    kept: deque[Cells]

    def read(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        for cells in self.reader.blocks(plan, start):
            numbers = [Numbers(self.places[places], values) for places, values in cells.numbers]
            text = {int(self.places[place]): column for place, column in cells.text.items()}
            yield cells._replace(numbers=numbers, text=text)

    def blocks(self, plan: Plan, start: Position | None = None, is_last: bool = False) -> Iterator[Cells]:
        """Converted blocks. The last pass lets go of each, so that a table is not held twice."""
        if not (self.kept and (self.reader.header.typed or plan.text <= self.plan.text)):
            yield from (self.converter.convert(cells)[0] for cells in self.read(plan, start))
        elif not is_last:
            yield from self.kept
        else:
            while self.kept:
                yield self.kept.popleft()
                pa.default_memory_pool().release_unused()


class View(NamedTuple):
    """What to take from each block: the matrix of ``values``, and other columns as ``text`` or as numbers.

    ``no_category`` lists, for some columns of text, the cells that become "" as they mean a missing value.
    Text that is only to be judged stays ``in_arrow``, which spares making a Python string of each cell.
    """

    places: dict[str, int]
    values: Sequence[str]
    text: frozenset[str]
    dtype: np.dtype
    dates: DateColumn | None = None
    no_category: Mapping[str, Sequence[str]] = {}
    is_last_pass: bool = False
    in_arrow: bool = False

    def rows(self, cells: Cells, extras: Sequence[str]) -> Rows:
        values = cells.matrix(np.array([self.places[name] for name in self.values], int), self.dtype)
        columns, dates = {name: self._column(cells, name) for name in extras}, self.dates
        times = dates.times(columns[dates.name]) if dates and dates.name in columns else None
        return Rows(values, columns, times)

    def _column(self, cells: Cells, name: str) -> pd.Series:
        place = self.places[name]
        if name not in self.text:
            return with_integers(pd.Series(cells.column(place), copy=True))
        if place in cells.text and self.in_arrow:
            return pd.Series(pd.arrays.ArrowExtensionArray(cells.text[place]))
        if place in cells.text:
            text = cells.text[place].to_pandas()
            if (foreign := ~np.asarray(pc.string_is_ascii(cells.text[place]))).any():
                text[foreign] = text[foreign].str.normalize("NFC")  # So that what looks equal is equal.
        else:
            text = pd.Series(as_text(pd.Series(cells.column(place))), dtype=str)
        return text.mask(text.isin(self.no_category[name]), "") if name in self.no_category else text


@dataclass(frozen=True, eq=False)
class TablePart(Part):
    """The rows of a shard from ``start`` on, which is its row ``top``, less those ``left_out``."""

    shard: Shard
    view: View
    start: Position | None
    top: int
    left_out: IntArray

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        view, usual, wanted = self.view, self.shard.plan, frozenset([*self.view.values, *extras])
        plan = Plan(usual.text | (view.text & wanted), usual.decimal, min(usual.n_bytes, n_bytes), wanted)
        top, stop = self.top, self.top + self.n_rows + len(self.left_out)
        for cells in self.shard.blocks(plan, self.start, view.is_last_pass):
            numbers = np.arange(top, top := top + cells.n_rows)
            if (keep := (numbers < stop) & ~np.isin(numbers, self.left_out)).any():
                rows = view.rows(cells, extras)
                yield rows if keep.all() else rows.only(keep)
            if top >= stop:
                return
        raise changed(self.shard.reader.header.source)
