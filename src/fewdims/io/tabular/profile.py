"""What one pass over a table counts. No count depends on the order of the rows or on where blocks end."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewdims.typing import BoolArray, IntArray

from ..options import ReadOptions
from .block import Cells, Numbers
from .cells import UNITS, Cell, Classified, as_numbers, classify

# Different values are collected until a column has more than this.
MOST_LEVELS = 100


class Converter:
    """Turns cells into numbers. ``has_comma`` says of each column whether its decimal mark is a comma."""

    def __init__(self, options: ReadOptions, has_comma: BoolArray) -> None:
        self._options, self.has_comma = options, has_comma
        self._codes = [code for code in as_numbers(options.missing).tolist() if not np.isnan(code)]

    def convert(self, cells: Cells) -> tuple[Cells, Classified]:
        """The block with numbers for every column, and what its text means, with a row for each column.

        A cell that is no number is NaN, and so is one of the user's codes for missing.
        """
        places = np.array(list(cells.text), int)
        text = pa.chunked_array(cells.text.values(), pa.large_string()).combine_chunks()
        flat = classify(text, self._options)
        found = Classified._make(side.reshape(len(places), cells.n_rows) for side in flat)
        values = np.where(self.has_comma[places, None], found.with_comma, found.with_point)
        groups = [*cells.numbers, Numbers(places, values.T)]
        for code in self._codes:
            groups = [Numbers(places, np.where(group == code, np.nan, group)) for places, group in groups]
        return cells._replace(numbers=groups), found


class Profile:
    """For each column: its counts of each `Cell` and of each unit, its range, and its count of NaN.

    The different ``words``, ``marks`` and ``numerals`` are collected only for columns that are ``watched``.
    """

    def __init__(self, width: int, watched: Iterable[int]) -> None:
        self._watched = set(watched)
        self.counts, self.units = np.zeros((len(Cell), width), int), np.zeros((len(UNITS), width), int)
        self.low, self.high = np.full((2, width), np.nan)
        self.n_missing, self.is_single = np.zeros(width, int), np.ones(width, bool)
        self.words, self.marks, self.numerals = (defaultdict[int, set[str]](set) for _ in range(3))

    def add(self, cells: Cells, found: Classified, gone: BoolArray) -> BoolArray:
        """Count a converted block, in which rows that are ``gone`` are blank. Says which others are so."""
        if gone.any():
            found.kinds[:, gone] = Cell.BLANK
            blanked = [Numbers(at, np.where(gone[:, None], np.nan, values)) for at, values in cells.numbers]
            cells = cells._replace(numbers=blanked)
        is_word = (found.kinds == Cell.WORD) | (found.kinds == Cell.LIMIT)
        is_empty, text_group = ~is_word.any(axis=0), cells.numbers[-1]
        for places, values in cells.numbers:
            low, n_missing = values.min(axis=0), np.zeros(len(places), int)
            if np.isnan(low).any():
                gaps = np.isnan(values)
                low, n_missing = np.fmin.reduce(values), gaps.sum(axis=0)
                is_empty &= gaps.all(axis=1)
            elif len(places):
                is_empty[:] = False
            self.low[places] = np.fmin(self.low[places], low)
            self.high[places] = np.fmax(self.high[places], np.fmax.reduce(values))
            self.n_missing[places] += n_missing
            self.is_single[places] &= values.dtype == np.float32
            self.counts[Cell.PARSED, places] += 0 if places is text_group.places else len(values) - n_missing
        self.counts[:, text_group.places] += _counts_by_row(found.kinds, len(Cell))
        has_unit = np.abs(text_group.values.T) > 0  # Zero is the same in any.
        self.units[:, text_group.places] += _counts_by_row(found.units, len(UNITS), has_unit)
        for (place, column), kinds, words in zip(cells.text.items(), found.kinds, is_word, strict=True):
            masks = (words, kinds == Cell.MARK, kinds >= Cell.WHOLE) if place in self._watched else ()
            for seen, mask in zip((self.words, self.marks, self.numerals), masks, strict=False):
                if len(seen[place]) <= MOST_LEVELS and mask.any():
                    seen[place].update(pc.unique(column.filter(mask))[: MOST_LEVELS + 1].to_pylist())
        return is_empty & ~gone


def _counts_by_row(codes: IntArray, n_codes: int, where: BoolArray | slice = slice(None)) -> IntArray:
    """How often each code occurs in each row of ``codes``, as codes × rows."""
    shifted = codes + n_codes * np.arange(len(codes))[:, None]
    return np.bincount(shifted[where].ravel(), minlength=n_codes * len(codes)).reshape(-1, n_codes).T
