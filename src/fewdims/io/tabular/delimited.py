"""The reader of delimited text. Arrow parses each chunk, unless a line in it needs a closer look."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, repeat

import numpy as np
import pyarrow.compute as pc

from fewdims.typing import IntArray

from ..options import ReadOptions
from ..source import Source, changed
from ..wording import quote
from .block import Cells, Plan, Position
from .body import Body
from .cells import COMMON_MARKS, as_number, kind_of
from .chunks import MAX_ROW_BYTES, Chunk, TextFile
from .classify import as_mask, matches
from .layout import Layout, find_layout
from .parsing import parse_regular
from .separator import MAX_COLUMNS, SEPARATORS, find_separator
from .splitting import Row, end_of_rows, end_of_text, is_aligned, split
from .stacked import SecondTable, Section, choose, sections

# The layout is judged from this much, and the first chunk of data is this small and stays text.
HEAD_LINES, HEAD_BYTES, _FEWEST_LINES = 1000, 1 << 16, 7
_BYTES_A_COLUMN, _MOST_COMMENTS = 1 << 12, 20
_COMMENT = re.compile(r"[#%](\s|[-#%=*!]|$)")
_EXCEL_HINT = re.compile(r'"?sep=([^"])"?\W*')


class TextReader:
    """A `Reader` of CSV and the like."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._file, self._options = TextFile(source, options.encoding), options
        self._stamp, self._size = source.stamp, source.unpacked_size()
        self.sep = options.sep or ""
        self._stop: int | None = None
        self._notes: tuple[str, ...] = ()
        top, lines = self._head((options.skip or 0) + 1)
        hint = _EXCEL_HINT.fullmatch(lines[0].rstrip("\r\n")) if lines else None
        top, lines = (top + 1, lines[1:]) if hint else (top, lines)
        self.sep = options.sep or (hint[1] if hint else find_separator(source.name, lines))
        self._top, rows = top, self._rows(lines, top)
        # Tables in a preamble of aligned text, such as NIST's certified values, are only remarks.
        if options.table or (not is_aligned(self.sep) and len(list(sections(rows))) > 1):
            top, stop = self._choose_table()
            rows = [row for row in self._rows(self._head(top)[1], top) if stop is None or row.line < stop]
        layout = find_layout(source.name, rows, options, is_aligned(self.sep))
        separator = SEPARATORS.get(self.sep, quote(self.sep))
        origin = f"Text separated by {separator}." if layout.width > 1 else "Text in one column."
        self.header = replace(
            layout.header, layout=(origin, *layout.header.layout), points_may_group=self.sep == ";"
        )
        self.layout: Layout = layout
        self._start = self._position(layout.start)
        data = [row for row in rows if row.line >= layout.start]
        self._opening = [layout.header_row, *data[:3]] if layout.header_row else data[:3]

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        if self._file.source.stamp != self._stamp:
            raise changed(self.header.source)
        body, start = Body(self.layout, self._opening, self._options), start or self._start
        for chunk in self._chunks(plan, start, body):
            try:
                with self._file.decoding():
                    cells = self._by_arrow(chunk, plan, body)
                    cells = cells or body.cells(self._split(chunk), chunk.start.line, chunk.is_last)
            except SecondTable:
                self._choose_table()
                yield from self.blocks(plan, chunk.start)
                return
            done = min((chunk.start.offset + len(chunk.text)) / self._size, 1)
            yield replace(cells, start=chunk.start if self._file.can_seek else None, progress=done)
        if start == self._start:
            body.finish()
        yield Cells(0, notes=self._notes)

    def _choose_table(self) -> tuple[int, int | None]:
        """Keep to one of the file's tables, and give its first line and that of the next."""
        top, stop, self._notes = choose(self._file.source.name, self._sections(), self._options)
        self._options = replace(self._options, table=self._options.table or 1)
        self._stop = None if stop is None else self._position(stop).offset
        return top, stop

    def _chunks(self, plan: Plan, start: Position, body: Body) -> Iterator[Chunk]:
        size = min(max(plan.n_bytes, _BYTES_A_COLUMN * self.layout.width), 8 * plan.n_bytes)
        sizes = chain([min(HEAD_BYTES, size)] if start == self._start else [], repeat(size))
        for chunk in self._file.chunks(start, self.sep, sizes, partial(self._ends_in_data, body)):
            if self._stop is not None and chunk.start.offset + len(chunk.text) >= self._stop:
                text = chunk.text[: self._stop - chunk.start.offset]
                yield chunk._replace(text=text, n_lines=len(text.splitlines()), is_last=True)
                return
            if chunk.text:
                yield chunk

    def _split(self, chunk: Chunk) -> Iterator[Row]:
        for line in chunk.text.splitlines() if len(chunk.text) > MAX_COLUMNS else ():
            self._file.require_short(len(line))
            self._require_narrow(line)
        return split(chunk.text.decode(), self.sep, chunk.start.line)

    def _by_arrow(self, chunk: Chunk, plan: Plan, body: Body) -> Cells | None:
        """None unless each line is one row of data."""
        if chunk.start == self._start:
            return None
        text = chunk.text
        can_parse = plan.decimal is not None or not (b"." in text or (self.sep != "," and b"," in text))
        is_number = np.array([can_parse and name not in plan.text for name in self.header.names])
        words = [mark for mark in self._options.missing if kind_of(mark) == "word"]
        cells = parse_regular(text, self.sep, is_number, plan.decimal or ".", [*COMMON_MARKS, *words])
        if cells is None or not cells.n_rows or (chunk.is_last and not self._ends_in_data(body, text)):
            return None
        numbers, doubtful = np.arange(cells.n_rows), self._doubtful(cells)
        if len(doubtful) or cells.n_rows != chunk.n_lines:
            lines = text.replace(b"\r\r\n", b"\n").splitlines()
            numbers = np.flatnonzero(list(map(len, lines)))
            if len(numbers) != cells.n_rows:
                return None
            for at in numbers[doubtful]:
                if not any(map(body.is_data_above_others, split(lines[at].decode(), self.sep))):
                    return None
        if not body.keeps_blanks and self._may_end_in_blanks(cells):
            body.keeps_blanks = any(f"{self.sep}{end}".encode() in text for end in "\r\n")
        return replace(cells, lines=chunk.start.line + numbers)

    def _may_end_in_blanks(self, cells: Cells) -> bool:
        if cells.has_text(last := self.layout.width - 1):
            return pc.min(pc.binary_length(cells.column(last))).as_py() == 0
        return bool(np.isnan(cells.numbers[0].values[:, -1]).any())

    def _ends_in_data(self, body: Body, text: bytes) -> bool:
        """Whether the last line that is not empty is surely data, and so no title or footnote."""
        end = end_of_text(text, len(text))
        last = text[max(start := text.rfind(b"\n", 0, end), text.rfind(b"\r", start + 1, end)) + 1 : end]
        return last.count(b'"') % 2 == 1 or any(
            map(body.is_data, split(last.decode(errors="replace"), self.sep))
        )

    def _doubtful(self, cells: Cells) -> IntArray:
        """The rows that may be no data: those with no plain number, or that start as a remark does."""
        rows = np.arange(cells.n_rows)
        for place in self.layout.numeric or range(self.layout.width):
            column = cells.column(place).take(rows)
            if not cells.has_text(place):
                rows = rows[as_mask(column.is_null())]
            else:
                rows = rows[
                    ~matches(column, r"^ *-?[0-9]+([.,][0-9]+)? *$" if self.layout.numeric else r"[\pL\pN]")
                ]
            if not len(rows):
                break
        header, first = self.layout.header_row, cells.column(0)
        if cells.has_text(0):
            starts = as_mask(pc.starts_with(first, "#"))
            starts = starts | as_mask(pc.equal(first, header.cells[0])) if header else starts
            return np.union1d(rows, np.flatnonzero(starts))
        if header and "number" in header.kinds:
            like_header = pc.equal(first, as_number(header.cells[0])).fill_null(True)
            return np.union1d(rows, np.flatnonzero(as_mask(like_header)))
        return rows

    def _head(self, first: int) -> tuple[int, list[str]]:
        """Enough lines from this one on to judge the layout by, and the number of the first that is kept."""
        lines: list[str] = []
        size, n_comments = 0, 0
        for line in islice(self._file.lines(), first - 1, None):
            self._require_narrow(line.encode())
            lines.append(line)
            if n_comments == len(lines) - 1 and len(lines) < MAX_ROW_BYTES // 100 and _COMMENT.match(line):
                n_comments += 1
                continue
            size += len(line)
            enough = min(max(HEAD_BYTES, _FEWEST_LINES * len(line)), 2 * MAX_ROW_BYTES)
            if len(lines) - n_comments >= HEAD_LINES or size > enough:
                break
        n_dropped = max(n_comments - _MOST_COMMENTS, 0)
        return first + n_dropped, lines[n_dropped:]

    def _require_narrow(self, line: bytes) -> None:
        if len(line) > MAX_COLUMNS and max(map(line.count, self.sep.encode() or b",;\t|")) >= MAX_COLUMNS:
            raise ValueError(
                f"{self._file.source.name} has a line of over {MAX_COLUMNS:,} fields, which is the limit. "
                "If it is a table that wide, save it as .npy or Parquet."
            )

    def _rows(self, lines: list[str], first: int) -> list[Row]:
        """Those of the head, which in a long file may stop inside a quoted field."""
        text = "".join(lines).encode()
        is_cut = len(lines) >= HEAD_LINES or len(text) > HEAD_BYTES
        end = end_of_rows(text, self.sep) if is_cut and b'"' in text else 0
        return list(split(text[: end or None].decode(), self.sep, first))

    def _position(self, line: int) -> Position:
        above = islice(self._file.lines(keep_mark=True), line - 1)
        offset = sum(len(text.encode()) for text in above)
        has_mark = line == 1 and next(self._file.lines(keep_mark=True), "").startswith("\ufeff")
        return Position(len("\ufeff".encode()) if has_mark else offset, line)

    def _sections(self) -> list[Section]:
        chunks = self._file.chunks(self._position(self._top), self.sep, repeat(1 << 20), lambda _: True)
        with self._file.decoding():
            return list(sections(row for chunk in chunks for row in self._split(chunk)))
