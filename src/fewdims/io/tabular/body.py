"""The rows under the header, taken one by one: remarks are left out and uneven rows are dealt with."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from ..wording import count, quote
from .cells import SUMMARY, is_blank, kind_of
from .columns import Grid
from .delimited import Row
from .layout import Layout, extent

_BATCH_CELLS = 1 << 20
_MOST_FOOTNOTES = 100
# Blanks that may be added to short rows, so that a small file cannot stand for a huge table.
_FREE_BLANKS, _BLANKS_A_CELL = 1 << 22, 100


class NoRowsError(ValueError):
    """The file of this name has nothing below its header but blank lines and remarks."""

    def __str__(self) -> str:
        return f"{self.args[0]} has a header but no rows of data. If that line is data, give --no-header."


def collect(name: str, rows: Iterable[Row], layout: Layout, aligned: bool = False, last: bool = True) -> Grid:
    """Columns of text. Rows are packed into Arrow arrays as they come, so a large file stays compact.

    Unless these are the ``last`` rows of the file, none of them is a footnote.
    """
    remarks: list[Row] = []
    evener = _Evener(name, layout, aligned)
    data = map(evener.even, _without_remarks(rows, layout, remarks, last))
    batches, lines = [], []
    while batch := list(islice(data, 1 + _BATCH_CELLS // layout.width)):
        lines.append(np.array([row.line for row in batch]))
        cells = pa.array(list(chain.from_iterable(row.cells for row in batch)), pa.large_string())
        batches.append(cells.take(np.arange(len(cells)).reshape(len(batch), -1).T.ravel()))
    if not batches:
        raise NoRowsError(name)
    evener.check()
    columns = [
        pa.chunked_array(
            [batch.slice(at * len(part), len(part)) for batch, part in zip(batches, lines, strict=True)]
        )
        for at in range(layout.width)
    ]
    return Grid(columns, np.concatenate(lines), notes=left_out(remarks, "among or below the data"))


def left_out(rows: list[Row] | tuple[Row, ...], where: str) -> tuple[str, ...]:
    if not rows:
        return ()
    text = " ".join(cell.strip() for cell in rows[0].cells if not is_blank(cell))
    return (
        f"Left out {count(len(rows), 'line')} {where}, starting with line {rows[0].line}: {quote(text)}.",
    )


def _without_remarks(rows: Iterable[Row], layout: Layout, remarks: list[Row], last: bool) -> Iterator[Row]:
    """Comments and repeats of the header go at once. A footnote waits to see if data follows."""
    header = layout.header.cells if layout.header and layout.numeric else None
    waiting: list[Row] = []
    previous = layout.start
    for row in rows:
        if (row.cells == header and not _has_number(row, layout)) or _is_comment(row, layout):
            remarks.append(row)
        elif _is_footnote(row, layout, bool(waiting) or row.line > previous + 1):
            waiting.append(row)
        else:
            yield from waiting
            waiting.clear()
            yield row
        previous = row.line
    if len(waiting) > _MOST_FOOTNOTES or not last:
        yield from waiting
    else:
        remarks.extend(waiting)


def _has_number(row: Row, layout: Layout) -> bool:
    cells = row.cells
    return any(kind_of(cells[at]) == "number" for at in layout.numeric if at < len(cells))


def _is_comment(row: Row, layout: Layout) -> bool:
    first = row.cells[0]
    if not (layout.numeric and first.startswith("#") and kind_of(first) == "word"):
        return False
    return extent(row.cells) == 1 or (first[1:2] in " " and len(row.cells) != layout.width)


def _is_footnote(row: Row, layout: Layout, after_gap: bool) -> bool:
    """A row with no number that is not just a name with nothing measured, or "Total" in place of a number."""
    if 0 in layout.numeric[:1] and SUMMARY.fullmatch(row.cells[0].strip()):
        return True
    if layout.numeric and ": " in row.cells[0] and len(row.cells) < layout.width:
        return True
    if not layout.numeric or layout.width == 1 or _has_number(row, layout):
        return False
    if len(row.cells) != layout.width:
        return True
    kinds = row.kinds
    sparse = 2 * kinds.count("word") <= layout.width and "mark" not in kinds
    prose = (
        ": " in row.cells[0] or row.cells[0].count(" ") > 2 or (kinds[0] == "word" and 0 in layout.numeric)
    )
    return sparse and (after_gap or prose)


class _Evener:
    """Brings rows to one width, where that cannot put a value under the wrong name.

    Some programs leave off the blank cells at the end of a row. They do so in every row that has any, so
    one short row alone, or one in a file that keeps such cells elsewhere, has lost a cell somewhere.
    """

    def __init__(self, name: str, layout: Layout, aligned: bool) -> None:
        self._name, self._layout, self._aligned = name, layout, aligned
        self._needed = max(layout.numeric, default=-1) + 1
        self._short: list[Row] = []
        self._keeps_blanks, self._blanks_left = False, _FREE_BLANKS

    def even(self, row: Row) -> Row:
        cells, width = row.cells, self._layout.width
        self._keeps_blanks |= not cells[-1]
        self._blanks_left += _BLANKS_A_CELL * len(cells) - width
        if len(cells) == width:
            return row
        if self._aligned:
            return self._joined(row)
        if extent(cells) > width or self._blanks_left < 0:
            raise self._uneven(row)
        if len(cells) < self._needed and len(self._short) < 2:
            self._short.append(row)
        return Row(row.line, (cells + [""] * width)[:width])

    def _joined(self, row: Row) -> Row:
        """Between blanks, the words of a name such as New York belong to the one column of text."""
        words, width = " ".join(row.cells).split(), self._layout.width
        texts = set(range(width)).difference(self._layout.numeric)
        start = min(texts, default=0)
        stop = start + len(words) - width + 1
        if (
            len(texts) != 1
            or stop <= start
            or any(kind_of(word) == "number" for word in words[start + 1 : stop])
        ):
            raise self._uneven(row)
        return Row(row.line, [*words[:start], " ".join(words[start:stop]), *words[stop:]])

    def check(self) -> None:
        if len(self._short) == 1 or (self._short and self._keeps_blanks):
            raise self._uneven(self._short[0])

    def _uneven(self, row: Row) -> ValueError:
        longer = len(row.cells) > self._layout.width
        advice = (
            "Put quotes round any cell that holds the separator"
            if longer
            else "The file may be cut short. Write NA for a missing cell"
        )
        return ValueError(
            f"Line {row.line} of {self._name} has {count(len(row.cells), 'cell')}, but the table has "
            f"{count(self._layout.width, 'column')}. {advice}, or give --sep if the separator is wrong."
        )
