"""What one pass over a table counts. No count depends on the order of the rows or on where blocks end."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from fewdims.typing import BoolArray, IntArray

from .block import Cells, Numbers, Position
from .cells import UNITS
from .classify import Cell, classify, matches
from .numbers import Converter
from .splitting import Row
from .totals import LONGEST_FOOT, MOST_TITLES, SUBTOTAL_PATTERN

# Different values are collected until a column has more than this.
MOST_LEVELS = 100
_TITLE_COLUMNS = 3


@dataclass
class RowMap:
    """The rows of one file, counted from 0: where reading can start, and which may be no samples."""

    n_rows: int = 0
    starts: list[tuple[int, Position]] = field(default_factory=list)
    empty: list[IntArray] = field(default_factory=list)
    subtotals: dict[int, str] = field(default_factory=dict)
    foot: dict[int, str] = field(default_factory=dict)
    remarks: list[Row] = field(default_factory=list)
    n_remarks: int = 0
    notes: list[str] = field(default_factory=list)


class Profile:
    """For each column: its counts of each `Cell` and of each unit, its range, and its count of NaN.

    The different ``words`` and ``numerals`` are collected only for the columns that are ``watched``.
    """

    def __init__(self, converter: Converter, watched: Iterable[int]) -> None:
        self._converter, self._watched, width = converter, sorted(watched), len(converter.has_comma)
        self.counts, self.units = np.zeros((len(Cell), width), int), np.zeros((len(UNITS), width), int)
        self.low, self.high = np.full((2, width), np.nan)
        self.n_missing, self.is_single = np.zeros(width, int), np.ones(width, bool)
        self.words: dict[int, set[str]] = defaultdict(set)
        self.marks: dict[int, set[str]] = defaultdict(set)
        self.numerals: dict[int, set[str]] = defaultdict(set)

    def levels(self, place: int) -> set[str]:
        """The different cells of a watched column, if they are no more than ``MOST_LEVELS``."""
        return self.words[place] | self.marks[place] | self.numerals[place]

    def add(self, cells: Cells, rows: RowMap) -> None:
        """Count a block, which follows these rows of its file."""
        rows.notes += cells.notes
        rows.n_remarks += len(cells.remarks)
        rows.remarks += cells.remarks if len(rows.remarks) <= MOST_LEVELS else ()
        if not cells.n_rows:
            return
        if cells.start is not None:
            rows.starts.append((rows.n_rows, cells.start))
        is_empty = np.ones(cells.n_rows, bool)
        for group in self._converter.parsed(cells):
            n_missing = self._add_numbers(group, is_empty)
            self.counts[Cell.PARSED, group.places] += cells.n_rows - n_missing
        if len(cells.text_places):
            kinds = self._add_text(cells, is_empty)
            self._find_titles(cells, kinds, is_empty, rows)
        else:
            rows.foot.clear()
        rows.empty.append(rows.n_rows + np.flatnonzero(is_empty))
        rows.n_rows += cells.n_rows

    def _add_numbers(self, group: Numbers, is_empty: BoolArray) -> IntArray:
        """Gives the count of NaN in each column. Rows with any number stop being empty."""
        places, values = group
        low, n_missing = values.min(axis=0), np.zeros(len(places), int)
        if np.isnan(low).any():
            gaps = np.isnan(values)
            low, n_missing = np.fmin.reduce(values), gaps.sum(axis=0)
            is_empty &= gaps.all(axis=1)
        else:
            is_empty[:] = False
        self.low[places] = np.fmin(self.low[places], low)
        self.high[places] = np.fmax(self.high[places], np.fmax.reduce(values))
        self.n_missing[places] += n_missing
        self.is_single[places] &= values.dtype == np.float32
        return n_missing

    def _add_text(self, cells: Cells, is_empty: BoolArray) -> IntArray:
        """Gives the kinds of cell, a row for each column. Rows with any text stop being empty."""
        places, classified = cells.text_places, classify(cells.text, self._converter.options)
        kinds = classified.kinds.reshape(len(places), -1)
        numbers = self._converter.from_text(classified, places)
        self._add_numbers(numbers, is_empty)
        is_empty &= ~np.isin(kinds, (Cell.WORD, Cell.LIMIT)).any(axis=0)
        self.counts[:, places] += _counts_by_row(kinds, len(Cell))
        has_unit = (kinds >= Cell.WHOLE) & (np.nan_to_num(numbers.values.T) != 0)  # Zero is the same in any.
        units = np.where(has_unit, classified.units.reshape(kinds.shape), len(UNITS))
        self.units[:, places] += _counts_by_row(units, len(UNITS) + 1)[:-1]
        orders = {place: order for order, place in enumerate(places.tolist())}
        for place in filter(orders.__contains__, self._watched):
            kind = kinds[orders[place]]
            is_word = (kind == Cell.WORD) | (kind == Cell.LIMIT)
            for seen, mask in (
                (self.words, is_word),
                (self.marks, kind == Cell.MARK),
                (self.numerals, kind >= Cell.WHOLE),
            ):
                if len(seen[place]) <= MOST_LEVELS and mask.any():
                    distinct = pc.unique(pc.utf8_trim_whitespace(cells.column(place).filter(mask)))
                    seen[place].update(distinct[: MOST_LEVELS + 1].to_pylist())
        return kinds

    def _find_titles(self, cells: Cells, kinds: IntArray, is_empty: BoolArray, rows: RowMap) -> None:
        """Note the rows that say "total", and the first word in each of the last rows."""
        orders = {place: order for order, place in enumerate(cells.text_places.tolist())}
        places = [place for place in self._watched if place in orders][:_TITLE_COLUMNS]
        last = np.flatnonzero(~is_empty)[-LONGEST_FOOT:].tolist() if places else []
        foot = dict.fromkeys(last, "")
        for place in reversed(places):
            column, is_word = cells.column(place), kinds[orders[place]] == Cell.WORD
            foot |= {row: column[row].as_py().strip() for row in last if is_word[row]}
            if len(rows.subtotals) <= MOST_TITLES and is_word.any():
                found = np.flatnonzero(matches(column, SUBTOTAL_PATTERN))[: MOST_TITLES + 1]
                rows.subtotals |= zip(
                    (rows.n_rows + found).tolist(), column.take(found).to_pylist(), strict=True
                )
        titles = [*rows.foot.items(), *((rows.n_rows + row, title) for row, title in foot.items())]
        rows.foot = dict(titles[-LONGEST_FOOT:])


def _counts_by_row(codes: IntArray, n_codes: int) -> IntArray:
    """How often each code occurs in each row of ``codes``, as codes × rows."""
    shifted = codes + n_codes * np.arange(len(codes))[:, None]
    return np.bincount(shifted.ravel(), minlength=n_codes * len(codes)).reshape(-1, n_codes).T
