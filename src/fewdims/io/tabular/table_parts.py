"""The rows of a typed table, as parts that can be read alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fewdims.typing import IntArray

from ..columns import as_text, with_integers
from ..scanning.parts import Part, Rows
from ..source import changed
from .block import Cells, Position
from .dates import DateColumn
from .shard import Shard


class View(NamedTuple):
    """What to take from each block: the matrix of ``values``, and other columns as ``text`` or as numbers.

    ``no_category`` lists, for some columns of text, the cells that become "" as they mean a missing value.
    """

    places: dict[str, int]
    values: Sequence[str]
    text: frozenset[str]
    dtype: np.dtype
    dates: DateColumn | None = None
    no_category: Mapping[str, Sequence[str]] = {}
    is_last_pass: bool = False

    def rows(self, cells: Cells, extras: Sequence[str]) -> Rows:
        places = np.array([self.places[name] for name in self.values], int)
        columns = {name: self._column(cells, name) for name in extras}
        times = (
            self.dates.times(columns[self.dates.name]) if self.dates and self.dates.name in columns else None
        )
        return Rows(cells.matrix(places, self.dtype), columns, times)

    def _column(self, cells: Cells, name: str) -> pd.Series:
        place = self.places[name]
        if name not in self.text:
            return with_integers(pd.Series(cells.column(place), copy=True))
        if place in cells.text:
            text = cells.text[place].to_pandas()
            if not pc.all(pc.string_is_ascii(cells.text[place])).as_py():
                text = text.str.normalize("NFC")  # So that what looks equal is equal.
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
        view, plan, top = self.view, self.shard.plan, self.top
        stop, wanted = top + self.n_rows + len(self.left_out), frozenset([*view.values, *extras])
        plan = plan._replace(
            text=plan.text | (view.text & wanted), n_bytes=min(plan.n_bytes, n_bytes), wanted=wanted
        )
        for cells in self.shard.blocks(plan, self.start, view.is_last_pass):
            numbers = np.arange(top, top := top + cells.n_rows)
            if (keep := (numbers < stop) & ~np.isin(numbers, self.left_out)).any():
                rows = view.rows(cells, extras)
                yield rows if keep.all() else rows.only(keep)
            if top >= stop:
                return
        raise changed(self.shard.reader.header.source)
