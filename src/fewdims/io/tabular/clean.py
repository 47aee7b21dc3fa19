"""The fast ways through a table whose rows are all alike. Any surprise gives None."""

import codecs
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, compress, filterfalse, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..source import Source
from .cells import COMMON_MARKS, forms, is_plain
from .columns import Grid, is_text
from .delimited import BLANKS, GAPS, Row
from .layout import Layout
from .workbooks import text_of

SMALLEST = 1 << 16
# Above this size a compiled loop repays loading Numba.
SMALLEST_COMPILED = 1 << 25
_MOST_TEXT_COLUMNS, _WIDE, _SHORT_COLUMN = 20, 200, 1 << 11
_MARKS, _AS_NAN = set(COMMON_MARKS), dict.fromkeys(COMMON_MARKS, "nan")


@dataclass(frozen=True)
class Plain:
    """Which columns hold plain numbers in the first rows, and whether all of those fit in a byte."""

    sep: str
    decimal: str
    numeric: list[bool]
    in_bytes: bool

    def read(self, body: memoryview, file_size: int) -> Grid | None:
        """``body`` is whole lines of UTF-8 from a file of this size."""
        body, sep = self._parted_by_one_byte(body)
        return _unless_commented(self._parse(body, sep, file_size), body, sep)

    def read_as_text(self, body: memoryview) -> Grid | None:
        """Only part the cells, for lines that hold marks or numbers which the fast parsers do not know."""
        body, sep = self._parted_by_one_byte(body)
        return _unless_commented(_by_arrow(body, sep, self.decimal, [False] * len(self.numeric)), body, sep)

    def _parse(self, body: memoryview, sep: str, file_size: int) -> Grid | None:
        if file_size >= SMALLEST_COMPILED and self.numeric.count(False) <= _MOST_TEXT_COLUMNS:
            from .compiled import parse_body

            content = np.frombuffer(body, np.uint8)
            if grid := parse_body(content, sep, self.decimal, self.numeric, self.in_bytes):
                return grid
        if all(self.numeric) and (width := len(self.numeric)) > _WIDE and len(body) < width * _SHORT_COLUMN:
            # Arrow pays a price for each column, so many short ones are given to it as one.
            lines = bytes(body).splitlines()
            if {line.count(sep.encode()) for line in lines} == {width - 1}:
                cells = b"\n".join([*lines, b""]).replace(sep.encode(), b"\n")
                if grid := _by_arrow(cells, sep, self.decimal, [True], ignore_empty_lines=False):
                    return Grid([None] * width, matrix=np.asarray(grid.matrix).reshape(len(lines), width))
        return _by_arrow(body, sep, self.decimal, self.numeric)

    def _parted_by_one_byte(self, body: memoryview) -> tuple[memoryview, str]:
        if len(self.sep.encode()) > 1:
            return memoryview(bytes(body).replace(self.sep.encode(), b"\x1f")), "\x1f"
        return _with_single_blanks(body) if self.sep == BLANKS else body, self.sep


def _unless_commented(grid: Grid | None, body: memoryview, sep: str) -> Grid | None:
    """A spreadsheet pads a comment with separators, so that it parses as a row with a name and no values."""
    if not grid or (first := grid.columns[0]) is None or not is_text(first):
        return grid
    if not pc.any(pc.starts_with(first, "#")).as_py():
        return grid
    padded = rb'(?m)^"?#.*%b{%d}\r?$' % (re.escape(sep.encode()), len(grid.columns) - 1)
    return None if re.search(padded, body) else grid


def _with_single_blanks(body: memoryview) -> memoryview:
    """One space between cells, and none round a line. Blanks inside quotes must stay, so those stop this."""
    content = np.frombuffer(body, np.uint8)
    if np.any(content == ord('"')):
        return body
    keep = (content != ord(" ")) & (content != ord("\t"))
    keep[:-1] |= content[1:] > ord(" ")
    content = np.frombuffer(b"\n" + content[keep].tobytes().replace(b"\t", b" "), np.uint8)
    return content[1:][(content[1:] != ord(" ")) | (content[:-1] != ord("\n"))].data


def find_plain(sep: str, decimal: str, width: int, head: list[Row], text: Collection[int]) -> Plain | None:
    """``head`` holds the first rows of data, and ``text`` the columns to keep as typed."""
    if sep == GAPS or {len(row.cells) for row in head} != {width}:
        return None
    numeric = _plain_columns(list(chain.from_iterable(row.forms for row in head)), width, decimal, text)
    cells = filterfalse(_MARKS.__contains__, chain.from_iterable(row.cells for row in head))
    in_bytes = all(numeric) and all(cell.isdecimal() and int(cell) < 256 for cell in cells)
    return Plain(sep, decimal or ".", numeric, in_bytes) if any(numeric) else None


def _plain_columns(every: Sequence[str], width: int, decimal: str, text: Collection[int]) -> list[bool]:
    """From the forms of all the cells. With no ``decimal``, 1.234 among whole numbers may be a thousand."""
    others = {form for form in set(every) - _MARKS if not is_plain(form, decimal)}
    columns = (set() if at in text else set(every[at::width]) - _MARKS for at in range(width))
    if not decimal:
        columns = (found if len({"." in form for form in found}) == 1 else set() for found in columns)
    return [bool(found) and others.isdisjoint(found) for found in columns]


def at_once(rows: list[Row], layout: Layout, text: set[int], decimal: str) -> Grid | None:
    """Even rows that each have a plain number hold no remark. A cell is text, or a workbook's value."""
    if {len(row.cells) for row in rows} != {width := layout.width}:
        return None
    cells = list(chain.from_iterable(row.cells for row in rows))
    every = forms(list(map(str, map({float: "1", int: "1"}.get, map(type, cells), cells))))
    numeric = _plain_columns(every, width, decimal, text | set(range(width)).difference(layout.numeric))
    may_say_total = 0 in layout.numeric and not numeric[0]
    if may_say_total or numeric.count(False) > min(sum(numeric), _MOST_TEXT_COLUMNS):
        return None
    figures = list(chain.from_iterable(cells[at::width] for at in compress(range(width), numeric)))
    figures = [cell.replace(",", ".") for cell in figures] if decimal == "," else figures
    try:
        matrix = np.fromiter(map(float, map(_AS_NAN.get, figures, figures)), float).reshape(-1, len(rows)).T
    except ValueError:  # A control character beside a number.
        return None
    if not np.all(np.fmax.reduce(np.abs(matrix), axis=1) < 2**53):  # Larger ones may be ids.
        return None
    texts = (() if numeric[at] else [text_of(cell, ".") for cell in cells[at::width]] for at in range(width))
    columns = [pa.chunked_array([column], pa.large_string()) if column else None for column in texts]
    return Grid(columns, np.array([row.line for row in rows]), matrix=matrix)


def from_line(source: Source, line: int) -> memoryview:
    content = source.view()
    ends = [end.end() for end in islice(re.finditer(rb"\r\n?|\n", content), line - 1)]
    return memoryview(content)[ends[-1] if ends else 3 * (content[:3] == codecs.BOM_UTF8) :]


def _by_arrow(body: Any, sep: str, decimal: str, numeric: list[bool], **parting: bool) -> Grid | None:
    types = {str(at): pa.float64() if number else pa.large_string() for at, number in enumerate(numeric)}
    # Arrow pays a price for each column of each block, so wide tables want large blocks.
    block_size = min(max(min(len(body) // 2 + (1 << 16), 1 << 20), len(numeric) << 13), 1 << 28)
    try:
        table = csv.read_csv(
            pa.py_buffer(body),
            csv.ReadOptions(column_names=list(types), block_size=block_size),
            csv.ParseOptions(delimiter=sep, **parting),
            csv.ConvertOptions(column_types=types, null_values=COMMON_MARKS, decimal_point=decimal),
        )
    except pa.ArrowInvalid:
        return None
    if not (len(table) and (all(numeric) or quotes_are_simple(body))):
        return None
    numbers = table if all(numeric) else table.select(np.flatnonzero(numeric).tolist())
    if any(numeric) and np.isnan(_as_matrix(numbers[-1:])).all():  # The last row may be a footnote.
        return None
    if not any(numeric) or numeric.count(False) > _MOST_TEXT_COLUMNS:
        return Grid(table.columns)
    texts = [None if number else table.column(at) for at, number in enumerate(numeric)]
    return Grid(texts, matrix=_as_matrix(numbers))


def _as_matrix(numbers: pa.Table) -> np.ndarray:
    """A batch at a time, so that each is still in the cache when it is copied to its place."""
    matrix, stop = np.empty(numbers.shape, order="F"), 0
    for batch in filter(len, numbers.to_batches()):
        start, stop = stop, stop + len(batch)
        matrix[start:stop] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
    return matrix


def quotes_are_simple(body: memoryview) -> bool:
    """Whether each line closes its quotes, and none opens after a blank, where Arrow would keep it."""
    content = np.frombuffer(body, np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    if not len(quotes):
        return True
    line_ends = np.flatnonzero(content == ord("\n"))
    closed = len(quotes) % 2 == 0 and not np.any(np.searchsorted(quotes, line_ends) % 2)
    return bool(closed and not np.any(content[quotes[::2] - 1] == ord(" ")))
