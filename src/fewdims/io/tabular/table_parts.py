"""The rows of a typed table, as parts that can be read alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fewdims.typing import IntArray

from ..columns import as_text, with_integers
from ..scanning.parts import Part, Rows
from ..source import changed
from .block import Cells, Plan, Position, Reader
from .classify import as_typed
from .dates import DateColumn
from .numbers import Converter

_LEAST_BLOCK_BYTES = 1 << 14


@dataclass(frozen=True, eq=False)
class Shard:
    """One file of a table. ``places`` says where its columns stand in the table."""

    reader: Reader
    places: IntArray

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        return (cells.renumbered(self.places) for cells in self.reader.blocks(plan, start))


@dataclass(frozen=True, eq=False)
class View:
    """What to take from each block: the matrix of ``values``, and other columns as ``text`` or as numbers.

    ``no_category`` lists, for some columns of text, the cells that become "" as they mean a missing value.
    """

    plan: Plan
    converter: Converter
    places: dict[str, int]
    values: Sequence[str]
    text: frozenset[str]
    dtype: np.dtype = field(default_factory=lambda: np.dtype(np.float64))
    dates: DateColumn | None = None
    no_category: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def rows(self, cells: Cells, extras: Sequence[str]) -> Rows:
        places = np.array([self.places[name] for name in self.values], int)
        columns = {name: self._column(cells, name) for name in extras}
        times = (
            self.dates.times(columns[self.dates.name]) if self.dates and self.dates.name in columns else None
        )
        return Rows(self.converter.matrix(cells, places, self.dtype), columns, times)

    def _column(self, cells: Cells, name: str) -> pd.Series:
        place = self.places[name]
        column = cells.column(place)
        if name in self.text:
            text = (
                as_typed(column).to_pandas()
                if cells.has_text(place)
                else pd.Series(as_text(column.to_pandas()), dtype=str)
            )
            return text.mask(text.isin(self.no_category[name]), "") if name in self.no_category else text
        if cells.has_text(place) or self.converter.options.missing:
            return with_integers(pd.Series(self.converter.matrix(cells, np.array([place]))[:, 0], copy=True))
        return with_integers(column.to_pandas().copy())


@dataclass(frozen=True, eq=False)
class TablePart(Part):
    """The rows of a shard from ``start`` on, which is its row ``top``, less those ``left_out``."""

    shard: Shard
    view: View
    start: Position | None
    top: int
    left_out: IntArray

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        view, top, stop = self.view, self.top, self.top + self.n_rows + len(self.left_out)
        size = min(view.plan.n_bytes, max(n_bytes // 4, _LEAST_BLOCK_BYTES))
        plan = replace(view.plan, wanted=frozenset([*view.values, *extras]), n_bytes=size)
        for cells in self.shard.blocks(plan, self.start):
            numbers = np.arange(top, top := top + cells.n_rows)
            keep = (numbers < stop) & ~np.isin(numbers, self.left_out)
            if keep.any():
                rows = view.rows(cells, extras)
                yield rows if keep.all() else rows.only(keep)
            if top >= stop and self.start is not None:
                return
        if top < stop:
            raise changed(self.shard.reader.header.source)
