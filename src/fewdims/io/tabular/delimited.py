"""The reader of delimited text. Arrow's CSV parser takes each chunk, unless a line needs a closer look."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from fewdims.typing import IntArray

from ..options import ReadOptions
from ..source import Source
from ..wording import quote
from .block import Cells, Plan, Position
from .body import Body
from .cells import as_numbers, matches
from .chunks import FIRST_BYTES, Chunk, TextFile
from .layout import find_layout
from .parsing import parse
from .separator import SEPARATORS, find_separator
from .splitting import ALIGNED, LINE_END, Row, count_lines, end_of_lines, end_of_rows, first_lines, split
from .stacked import Section, choice_among, sections

_HEAD_LINES, _FEWEST_LINES = 1000, 7
# All but the last few lines of a long preamble.
_PREAMBLE = re.compile(rb"([#%](?=[-\s#%=*!]).*\n(?=([#%].*\n){5}))*+")
_EXCEL_HINT = re.compile(rb'"?sep=([^"])"?[,;]*\r?\n')
# A block of numbers and what is made of it take so many times the memory of its text.
_GROWTH = 8


class TextReader:
    """A `Reader` of CSV and the like. ``origin`` is a sentence on where the text came from."""

    def __init__(self, source: Source, options: ReadOptions, origin: str | None = None) -> None:
        self._file, self._options = TextFile(source, options.encoding), options
        self._size = source.unpacked_size()
        with self._file.faults_named():
            self._top, text = self._head((options.skip or 0) + 1)
            if hint := _EXCEL_HINT.match(text):
                self._top, text = self._head(self._top + 1)
            self.sep = options.sep or (
                hint[1].decode() if hint else find_separator(source.name, text, options)
            )
            top = self._top
            if (options.table or 1) > 1:
                if len(found := self._sections()) < (number := options.table or 1):
                    raise choice_among(source.name, found)
                top, text = self._head(found[number - 1].line)
            is_cut = len(text) > FIRST_BYTES // 2 or count_lines(text) == _HEAD_LINES
            rows = self._split(text[: (is_cut and end_of_rows(text, self.sep)) or None], top)
            # Tables in a preamble of aligned text, such as NIST's certified values, are only remarks.
            rows = rows if self.sep in ALIGNED and not options.table else self._first_table(rows, [])
            self._layout = layout = find_layout(source.name, rows, self.sep, options)
            self._start = self._file.position(layout.start)
        separated = f"separated by {SEPARATORS.get(self.sep, quote(self.sep))}"
        origin = origin or f"Text {separated if len(layout.header.names) > 1 else 'in one column'}."
        self.header = replace(layout.header, layout=(origin, *layout.header.layout))
        self._body = Body(layout, options)
        data = [row for row in rows if row.line >= layout.start]
        self._opening = [layout.header_row, *data[:3]] if layout.header_row else data[:3]

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        short: list[Row] = []
        with self._file.faults_named():
            for chunk in self._file.chunks(start or self._start, plan.n_bytes // _GROWTH, self._end_of_data):
                cells, is_last = self._parse(chunk, plan), False
                if cells is None:
                    rows = self._split(chunk.text, chunk.start.line)
                    own = self._first_table(rows, self._opening) if self._layout.shape.numeric else rows
                    cells, lacking = self._body.cells(own)
                    short, is_last = [*short, *lacking][:2], len(own) < len(rows)
                    if is_last and not self._options.table:
                        cells = cells._replace(
                            notes=[f"Left out the tables from line {rows[len(own)].line} on."]
                        )
                position = chunk.start if self._file.can_seek else None
                yield cells._replace(start=position, progress=min(chunk.end.offset / self._size, 1))
                if is_last:
                    break
            # Some programs leave off the blank cells at the end of a row. They do so in every row that has
            # any, so one short row alone, or one in a file that keeps such cells, has lost a cell somewhere.
            if start is None and short and (len(short) == 1 or self._keeps_blanks()):
                raise self._body.uneven(short[0])

    def _keeps_blanks(self) -> bool:
        ending = re.compile(rb"(?m)^[^\w\n]*+\w.*%b\r*$" % re.escape(self.sep.encode()))
        return any(ending.search(chunk.text) for chunk in self._file.chunks(self._start, 1 << 20))

    def _head(self, line: int) -> tuple[int, bytes]:
        """Enough text from this line on to judge the layout by, and the number of its first line."""

        def cut(text: bytes) -> int:
            return end_of_lines(text) if count_lines(_PREAMBLE.sub(b"", text, 1)) > 5 + _FEWEST_LINES else 0

        text = next(self._file.chunks(self._file.position(line), FIRST_BYTES, cut)).text
        if n_comments := count_lines(text) - count_lines(_PREAMBLE.sub(b"", text, 1)):
            return self._head(line + n_comments)
        return line, first_lines(text, _HEAD_LINES)

    def _split(self, text: bytes, line: int = 1) -> list[Row]:
        return split(text, self.sep, self._options, line)

    def _sections(self) -> list[Section]:
        chunks = self._file.chunks(self._file.position(self._top), 1 << 20, self._end_of_rows)
        return sections(row for text, start, _ in chunks for row in self._split(text, start.line))

    def _first_table(self, rows: list[Row], opening: list[Row]) -> list[Row]:
        """The rows up to any further table. Those of ``opening`` may stand above them."""
        found = sections([*(row for row in opening if rows and row.line < rows[0].line), *rows])
        if len(found) > 1 and not (self._options.table or self._options.as_is):
            raise choice_among(self._file.source.name, self._sections())
        return [row for row in rows if row.line < found[1].line] if len(found) > 1 else rows

    def _end_of_rows(self, text: bytes) -> int:
        """Empty lines go with what follows, where they may set a title or a footnote apart."""
        end = end_of_rows(text, self.sep)
        last = re.compile(rb"(?<=[^\r\n])(%b)(?=[\r\n]*\Z)" % LINE_END).search(text, max(end - 200, 0), end)
        return last.end() if last else 0

    def _end_of_data(self, text: bytes) -> int:
        """A chunk ends under a row of data, so that a run of other lines is judged whole."""
        end = self._end_of_rows(text)
        return end if end and self._ends_in_data(text, end) else 0

    def _ends_in_data(self, text: bytes, end: int) -> bool:
        stop = (
            end - 200 + len(text[end - 200 : end].rstrip(b"\r\n"))
            if end > 200
            else len(text[:end].rstrip(b"\r\n"))
        )
        last = text[max(start := text.rfind(b"\n", 0, stop), text.rfind(b"\r", start + 1, stop)) + 1 : stop]
        return last.count(b'"') % 2 == 1 or any(self._body.is_data(row, True) for row in self._split(last))

    def _parse(self, chunk: Chunk, plan: Plan) -> Cells | None:
        """None unless each line is one row of data. The first chunk stays text, to show the decimal mark."""
        text = chunk.text
        has_marks = b"." in text or (self.sep != "," and b"," in text)
        can_parse = chunk.start != self._start and (plan.decimal is not None or not has_marks)
        is_number = np.array([can_parse and name not in plan.text for name in self.header.names])
        marks = [mark for mark in self._options.missing if not re.search(r"\d", mark)]
        cells = parse(text, self.sep, is_number, plan.decimal or ".", marks)
        if cells is None or not self._ends_in_data(text, len(text)):
            return None
        places, doubtful = np.arange(cells.n_rows), self._doubtful(cells)
        if len(doubtful) or cells.n_rows != chunk.end.line - chunk.start.line + (text[-1] not in b"\r\n"):
            lines = text.replace(b"\r\r\n", b"\n").splitlines()
            if len(places := np.flatnonzero(list(map(len, lines)))) != cells.n_rows:
                return None
            rows = self._split(b"\n".join(lines[place] for place in places[doubtful]))
            if sum(self._body.is_data(row, False) for row in rows) < len(doubtful):
                return None
        return cells._replace(lines=chunk.start.line + places)

    def _doubtful(self, cells: Cells) -> IntArray:
        """The rows that may be no data: those with no plain number, or that start as a remark does."""
        rows, numeric, header = np.arange(cells.n_rows), self._layout.shape.numeric, self._layout.header_row
        for place in numeric or cells.text:
            if place not in cells.text:
                rows = rows[np.isnan(cells.column(place)[rows])]
            else:
                rows = rows[
                    ~matches(cells.text[place].take(rows), r"^-?\d+([.,]\d+)?$" if numeric else r"\w")
                ]
            if not len(rows):
                break
        if 0 in cells.text:
            is_header = pc.equal(cells.text[0], header.cells[0] if header else "#")
            starts_so = pc.or_(is_header, pc.starts_with(cells.text[0], "#")).to_numpy(zero_copy_only=False)
        else:
            starts_so = np.isin(cells.column(0), as_numbers(header.cells[:1]) if header else [], kind="sort")
        return np.union1d(rows, np.flatnonzero(starts_so))
