"""The reader of delimited text. Arrow's CSV parser takes each chunk, unless a line needs a closer look."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from fewdims.kernels.threads import prefetched
from fewdims.typing import IntArray

from ..options import ReadOptions
from ..source import Source
from ..wording import count, quote
from .block import Cells, Plan, Position
from .body import Body
from .cells import as_numbers, is_among, matches
from .chunks import PIECE_BYTES, Chunk, TextFile
from .layout import find_layout
from .parsing import parse
from .separator import SEPARATORS, find_separator
from .splitting import ALIGNED, Row, end_of_lines, end_of_rows, last_row, row_starts, split
from .stacked import Section, choice_among, sections

_EXCEL_HINT = re.compile(rb'"?sep=([^"])"?[,;]*\r?\n')
# A block of numbers and what is made of it may take so many times the memory of its text.
_GROWTH = 4


class TextReader:
    """A `Reader` of CSV and the like. ``origin`` is a sentence on where the text came from."""

    def __init__(self, source: Source, options: ReadOptions, origin: str | None = None) -> None:
        self._file = file = TextFile(source, options.encoding)
        self._options, self._size = options, source.unpacked_size()
        with file.faults_named():
            head = file.head(top := (options.skip or 0) + 1)
            if hint := _EXCEL_HINT.match(head.text):
                head = file.head(top := head.start.line + 1)
            sep = options.sep or (hint[1].decode() if hint else None)
            self.sep, self._top = sep or find_separator(source.name, head.text, options), head.start
            if options.table and options.table > 1:
                if len(found := self._sections()) < options.table:
                    raise choice_among(source.name, found)
                head = file.head(found[options.table - 1].line)
            end = None if head.is_last else end_of_rows(head.text, self.sep) or None
            rows = split(head.text[:end], self.sep, options, head.start.line)
            # Tables in a preamble of aligned text, such as NIST's certified values, are only remarks.
            rows = rows if self.sep in ALIGNED and not options.table else self._first_table(rows, [])
            self._layout = layout = find_layout(source.name, rows, self.sep, options)
            self._start, self._body = file.position(layout.start), Body(layout, options)
        separated = f"separated by {SEPARATORS.get(self.sep, quote(self.sep))}"
        origin = origin or f"Text {separated if len(layout.header.names) > 1 else 'in one column'}."
        n_comments, notes = self._top.line - top, layout.header.notes
        if n_comments:
            notes = (f"Left out {count(n_comments, 'line')} of comments at the top.", *notes)
        self.header = replace(layout.header, layout=(origin, *layout.header.layout), notes=notes)
        data = [row for row in rows if row.line >= layout.start]
        self._opening = [layout.header_row, *data[:3]] if layout.header_row else data[:3]

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        short: list[Row] = []
        with self._file.faults_named():
            for chunk, cells in self._parsed_chunks(plan, start or self._start):
                further: list[Row] = []
                if cells is None:
                    rows = split(chunk.text, self.sep, self._options, chunk.start.line)
                    own = self._first_table(rows, self._opening) if self._layout.shape.numeric else rows
                    cells, lacking = self._body.cells(own)
                    short, further = [*short, *lacking][:2], rows[len(own) :]
                if further and not self._options.table:
                    cells = cells._replace(notes=[f"Left out the tables from line {further[0].line} on."])
                position = chunk.start if self._file.can_seek else None
                yield cells._replace(start=position, progress=min(chunk.end.offset / self._size, 1))
                if further:
                    break
            # Some programs leave off the blank cells at the end of a row. They do so in every row that has
            # any, so one short row alone, or one in a file that keeps such cells, has lost a cell somewhere.
            if start is None and short and (len(short) == 1 or self._keeps_blanks()):
                raise self._body.uneven(short[0])

    def _parsed_chunks(self, plan: Plan, start: Position) -> Iterator[tuple[Chunk, Cells | None]]:
        """A large chunk that the parser cannot take is cut up, so that an odd line slows only its piece."""
        for chunk in prefetched(self._file.chunks(start, plan.n_bytes // _GROWTH, self._end_of_data)):
            if (cells := self._parse(chunk, plan)) is not None or len(chunk.text) < 2 * PIECE_BYTES:
                yield chunk, cells
            else:
                pieces = self._file.pieces(
                    chunk, self.sep, lambda it: self._end_if_data(it, end_of_lines(it))
                )
                yield from ((piece, self._parse(piece, plan)) for piece in pieces)

    def _keeps_blanks(self) -> bool:
        ending = re.compile(rb"(?m)^[^\w\n]*+\w.*%b\r*$" % re.escape(self.sep.encode()))
        return any(ending.search(chunk.text) for chunk in self._file.chunks(self._start))

    def _sections(self) -> list[Section]:
        sep, options = self.sep, self._options
        chunks = self._file.chunks(self._top, cut=lambda text: last_row(text, end_of_rows(text, sep), sep)[1])
        return sections(row for chunk in chunks for row in split(chunk.text, sep, options, chunk.start.line))

    def _first_table(self, rows: list[Row], opening: list[Row]) -> list[Row]:
        """The rows up to any further table. Those of ``opening`` may stand above them."""
        found = sections([*(row for row in opening if rows and row.line < rows[0].line), *rows])
        if len(found) > 1 and not (self._options.table or self._options.as_is):
            raise choice_among(self._file.source.name, self._sections())
        return [row for row in rows if row.line < found[1].line] if len(found) > 1 else rows

    def _end_of_data(self, text: bytes) -> int:
        """A chunk ends under a row of data, so that a run of other lines is judged whole."""
        return self._end_if_data(text, end_of_rows(text, self.sep))

    def _end_if_data(self, text: bytes, end: int) -> int:
        last, end = last_row(text, end, self.sep)
        rows = split(last, self.sep, self._options)
        return end if rows and self._body.is_data(rows[-1], is_last=True) else 0

    def _parse(self, chunk: Chunk, plan: Plan) -> Cells | None:
        """None unless every row is data. The first chunk stays text, to show the decimal mark."""
        text = chunk.text
        if chunk.start == self._start or (chunk.is_last and not self._end_if_data(text, len(text))):
            return None
        can_parse = plan.decimal is not None or not (b"." in text or (self.sep != "," and b"," in text))
        is_number = np.array([can_parse and name not in plan.text for name in self.header.names])
        marks = [mark for mark in self._options.missing if not re.search(r"\d", mark)]
        if (cells := parse(text, self.sep, is_number, plan.decimal or ".", marks)) is None:
            return None
        places: IntArray = np.arange(cells.n_rows)
        doubtful = self._doubtful(cells)
        if len(doubtful) or cells.n_rows != chunk.end.line - chunk.start.line + (text[-1] not in b"\r\n"):
            starts, places = row_starts(text)
            if len(starts) != cells.n_rows:
                return None
            spans = zip(starts[doubtful], np.append(starts, len(text))[doubtful + 1], strict=True)
            rows = split(b"".join(text[start:stop] for start, stop in spans), self.sep, self._options)
            if sum(self._body.is_data(row, is_last=False) for row in rows) < len(doubtful):
                return None
        return cells._replace(lines=chunk.start.line + places)

    def _doubtful(self, cells: Cells) -> IntArray:
        """The rows that may be no data: those with no plain number, or that start as a remark does."""
        rows, numeric = np.arange(cells.n_rows), self._layout.shape.numeric
        plain = r"^-?\d+([.,]\d+)?$" if numeric else r"\w"
        for place in sorted(numeric, key=cells.text.__contains__) or cells.text:
            if place in cells.text:
                rows = rows[~matches(cells.text[place].take(rows), plain)]
            else:
                rows = rows[np.isnan(cells.column(place)[rows])]
            if not len(rows):
                break
        corner = self._layout.header_row.cells[:1] if self._layout.header_row else []
        if 0 in cells.text:
            starts_so = is_among(pc.utf8_slice_codeunits(cells.text[0], 0, 1), ["#"]) | is_among(
                cells.text[0], corner
            )
        else:
            starts_so = np.isin(cells.column(0), as_numbers(corner))
        return np.union1d(rows, np.flatnonzero(starts_so))
