"""The rows under the header, taken one by one: remarks go, and uneven rows are padded or refused."""

import numpy as np
import pyarrow as pa

from ..options import ReadOptions
from ..wording import advice, count
from .block import Cells
from .layout import Layout
from .splitting import MARK, NUMBER, WORD, Row
from .totals import SUMMARY

_MOST_FOOTNOTES = 100
# A short row may stand for so many times its cells, so that a small file cannot stand for a huge table.
_MOST_PADDING = 100


class Body:
    """The rules for the rows of one table."""

    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self._layout, self._options = layout, options
        self._shape, self._width = layout.shape, len(layout.header.names)

    def cells(self, rows: list[Row]) -> tuple[Cells, list[Row]]:
        """The data as text, and its rows that lack a number's cell. Only a table's end may be footnotes."""
        data = [row for row in rows if not self._is_remark(row)]
        end = start = len(data)
        while start and self._is_footnote(data[start - 1], after_gap=True):
            start -= 1
        while start < end and not self._is_footnote(data[start], data[start].after_gap):
            start += 1
        data = data[:start] if end - start <= _MOST_FOOTNOTES else data
        lines = {row.line for row in data}
        by_row = pa.array([cell for row in data for cell in self._evened(row)], pa.large_string())
        by_column = by_row.take(np.arange(len(by_row)).reshape(-1, self._width).T.ravel())
        text = {place: by_column.slice(place * len(data), len(data)) for place in range(self._width)}
        cells = Cells(len(data), [], text, np.array([row.line for row in data], int))
        remarks = [row for row in rows if row.line not in lines and not self._labels_columns(row)]
        cells = cells._replace(remarks=remarks, subheadings=list(filter(self._labels_columns, rows)))
        return cells, [row for row in data if len(row.cells) <= max(self._shape.numeric[-1:], default=-1)]

    def is_data(self, row: Row, is_last: bool) -> bool:
        """Whether a row is surely data. A name with nothing measured is, unless it comes last."""
        kinds = self._shape.kinds(row)
        if self._is_remark(row) or (is_last and self._is_footnote(row, after_gap=True)):
            return False
        return NUMBER in kinds or not self._shape.numeric or not (is_last or WORD in kinds)

    def _is_remark(self, row: Row) -> bool:
        """A comment, the header again, or a row of labels."""
        first, header = row.cells[0], self._layout.header_row
        if not self._shape.numeric:
            return False
        if first.startswith("#") and row.kinds[0] == WORD:
            return row.extent == 1 or (first[1:2] in " " and len(row.cells) != self._width)
        is_header = header and row.cells == header.cells and (self._width > 4 or row.kinds[0] != NUMBER)
        return bool(is_header) or self._labels_columns(row)

    def _labels_columns(self, row: Row) -> bool:
        kinds = self._shape.kinds(row) if self._options.transpose and len(row.cells) == self._width else ""
        return WORD in kinds and NUMBER not in kinds

    def _is_footnote(self, row: Row, after_gap: bool) -> bool:
        """A row with no number that is not just a name with nothing measured, or a short "Source: 2020"."""
        first, numeric = row.cells[0], self._shape.numeric
        if not numeric:
            return False
        if len(row.cells) < self._width and (": " in first or (numeric[0] == 0 and SUMMARY.fullmatch(first))):
            return True
        if self._width == 1 or NUMBER in self._shape.kinds(row):
            return False
        is_sparse = 2 * row.kinds.count(WORD) <= self._width and MARK not in row.kinds
        is_prose = ": " in first or first.count(" ") > 2 or (row.kinds[0] == WORD and numeric[0] == 0)
        is_set_apart = is_sparse and (after_gap or is_prose) and not self._options.keep_rows
        return is_set_apart or len(row.cells) != self._width

    def _evened(self, row: Row) -> list[str]:
        if len(row.cells) == self._width:
            return row.cells
        if self._shape.is_aligned:  # The words of a name such as New York belong to the one column of text.
            words, texts = " ".join(row.cells).split(" "), set(range(self._width)) - set(self._shape.numeric)
            start = min(texts, default=0)
            stop = start + len(words) - self._width + 1
            if len(texts) != 1 or stop <= start or NUMBER in row.kinds[start + 1 : stop - len(words) or None]:
                raise self.uneven(row)
            return [*words[:start], " ".join(words[start:stop]), *words[stop:]]
        if row.extent > self._width or _MOST_PADDING * len(row.cells) < self._width:
            raise self.uneven(row)
        return (row.cells + [""] * self._width)[: self._width]

    def uneven(self, row: Row) -> ValueError:
        fault = f"Line {row.line} of {self._layout.header.source} has {count(len(row.cells), 'cell')},"
        fault += f" but the table has {count(self._width, 'column')}."
        fix = "The file may be cut short. Write NA for a missing value"
        if len(row.cells) > self._width:
            fix = "Put quotes round any cell that holds the separator"
        return ValueError(advice(fault, f"{fix}, or give $sep if the separator is wrong."))
