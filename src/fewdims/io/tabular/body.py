"""The rows under the header, taken one by one: remarks go, and uneven rows are padded or refused."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from ..options import ReadOptions
from ..wording import advice, count
from .block import Cells
from .cells import kind_of
from .layout import Layout
from .splitting import Row, extent
from .stacked import SecondTable, sections
from .totals import SUMMARY

_MOST_FOOTNOTES = 100
# Blanks that may be added to short rows, so that a small file cannot stand for a huge table.
_FREE_BLANKS, _BLANKS_A_CELL = 1 << 22, 100


class Body:
    """One pass over the rows of a table. ``opening`` holds its header and first rows of data.

    Some programs leave off the blank cells at the end of a row. They do so in every row that has any, so one
    short row alone, or one in a file that keeps such cells elsewhere, has lost a cell somewhere.
    """

    def __init__(self, layout: Layout, opening: list[Row], options: ReadOptions) -> None:
        self._layout, self._opening, self._options = layout, opening, options
        self._short: list[Row] = []
        self._blanks_left = _FREE_BLANKS
        self.keeps_blanks = False

    def cells(self, rows: Iterable[Row], line: int, is_last: bool) -> Cells:
        """The rows from this line on, as a block of text. Only the last can end in footnotes."""
        listed, remarks = list(rows), list[Row]()
        self._require_one_table(listed)
        data = [self._evened(row) for row in self._without_remarks(listed, line, remarks, is_last)]
        width = self._layout.width
        by_row = pa.array(list(chain.from_iterable(row.cells for row in data)), pa.large_string())
        text = by_row.take(np.arange(len(by_row)).reshape(-1, width).T.ravel())
        lines = np.array([row.line for row in data], int)
        return Cells(len(data), (), np.arange(width), text, lines, remarks=remarks)

    def finish(self) -> None:
        """Call this once all the rows of the table have been seen."""
        if len(self._short) == 1 or (self._short and self.keeps_blanks):
            raise self._uneven(self._short[0])

    def is_data(self, row: Row) -> bool:
        """Whether a row is data wherever it stands."""
        if self._is_remark(row) or self._is_footnote(row, after_gap=True):
            return False
        return not self._layout.numeric or self._has_number(row)

    def is_data_above_others(self, row: Row) -> bool:
        """Whether a row is data if more data follows, as a name with nothing measured is."""
        has_words = any(row.kinds[at] == "word" for at in self._layout.numeric if at < len(row.cells))
        return not self._is_remark(row) and (self._has_number(row) or not has_words)

    def _require_one_table(self, rows: list[Row]) -> None:
        if self._options.table or not self._layout.numeric:
            return
        # Only rows without numbers and their neighbours matter, and typing every cell would be slow.
        doubtful = [at for at, row in enumerate(rows) if not self._has_number(row) or self._is_header(row)]
        near = sorted(
            {at + step for at in doubtful for step in (-2, -1, 0, 1)}.intersection(range(len(rows)))
        )
        if doubtful:
            above = [row for row in self._opening if row.line < rows[near[0]].line]
            if len(list(sections([*above, *(rows[at] for at in near)]))) > 1:
                raise SecondTable

    def _without_remarks(
        self, rows: list[Row], line: int, remarks: list[Row], is_last: bool
    ) -> Iterator[Row]:
        """Comments and repeats of the header go at once. A footnote waits to see if data follows."""
        waiting: list[Row] = []
        previous = line - 1
        for row in rows:
            after_gap = bool(waiting) or row.line > previous + 1
            if self._is_remark(row):
                remarks.append(row)
            elif is_last and self._is_footnote(row, after_gap):
                waiting.append(row)
            else:
                yield from waiting
                waiting.clear()
                yield row
            previous = row.line
        if len(waiting) > _MOST_FOOTNOTES:
            yield from waiting
        else:
            remarks.extend(waiting)

    def _has_number(self, row: Row) -> bool:
        cells = row.cells
        return any(kind_of(cells[at]) == "number" for at in self._layout.numeric if at < len(cells))

    def _is_header(self, row: Row) -> bool:
        header = self._layout.header_row
        return (
            header is not None
            and row.cells == header.cells
            and (len(row.cells) > 4 or "number" not in row.kinds[:1])
        )

    def _is_remark(self, row: Row) -> bool:
        """A comment, the header again or, where samples are in columns, a row of their labels."""
        first, layout = row.cells[0], self._layout
        if not layout.numeric:
            return False
        if first.startswith("#") and kind_of(first) == "word":
            return extent(row.cells) == 1 or (first[1:2] in " " and len(row.cells) != layout.width)
        if self._options.transpose and len(row.cells) == layout.width and not self._has_number(row):
            return any(row.kinds[at] == "word" for at in layout.numeric)
        return self._is_header(row)

    def _is_footnote(self, row: Row, after_gap: bool) -> bool:
        """A row with no number that is not just a name with nothing measured, or "Total" for a number."""
        first, numeric, width = row.cells[0], self._layout.numeric, self._layout.width
        if not numeric:
            return False
        if (numeric[0] == 0 and SUMMARY.fullmatch(first.strip())) or (
            ": " in first and len(row.cells) < width
        ):
            return True
        if width == 1 or self._has_number(row):
            return False
        if len(row.cells) != width:
            return True
        is_sparse = 2 * row.kinds.count("word") <= width and "mark" not in row.kinds
        is_prose = ": " in first or first.count(" ") > 2 or (row.kinds[0] == "word" and numeric[0] == 0)
        return is_sparse and (after_gap or is_prose) and not self._options.keep_rows

    def _evened(self, row: Row) -> Row:
        cells, width = row.cells, self._layout.width
        self.keeps_blanks |= not cells[-1]
        self._blanks_left += _BLANKS_A_CELL * len(cells) - width
        if len(cells) == width:
            return row
        if self._layout.is_aligned:
            return self._with_name_joined(row)
        if extent(cells) > width or self._blanks_left < 0:
            raise self._uneven(row)
        if len(cells) <= max(self._layout.numeric[-1:], default=-1) and len(self._short) < 2:
            self._short.append(row)
        return Row(row.line, (cells + [""] * width)[:width])

    def _with_name_joined(self, row: Row) -> Row:
        """Between blanks, the words of a name such as New York belong to the one column of text."""
        words, width = " ".join(row.cells).split(" "), self._layout.width
        texts = set(range(width)).difference(self._layout.numeric)
        start = min(texts, default=0)
        stop = start + len(words) - width + 1
        if len(texts) != 1 or stop <= start or "number" in map(kind_of, words[start + 1 : stop]):
            raise self._uneven(row)
        return Row(row.line, [*words[:start], " ".join(words[start:stop]), *words[stop:]])

    def _uneven(self, row: Row) -> ValueError:
        width = self._layout.width
        fault = (
            f"Line {row.line} of {self._layout.header.source} has {count(len(row.cells), 'cell')}, but the "
            f"table has {count(width, 'column')}."
        )
        if len(row.cells) > width:
            fix = "Put quotes round any cell that holds the separator"
        else:
            fix = "The file may be cut short. Write NA for a missing value"
        return ValueError(advice(fault, f"{fix}, or give $sep if the separator is wrong."))
