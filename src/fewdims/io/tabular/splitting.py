"""The grammar of delimited text, for lines that need not be alike: where rows end and fields part.

A quote opens a field only at its start, and only if the field ends at the closing quote. Any other quote is
text, as in ``5" disk`` or ``"Big" Joe``. On text that has none of those, Arrow's CSV parser agrees.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewdims.typing import IntArray

from ..options import ReadOptions
from .cells import Cell, classify, trimmed

BLANKS, GAPS = " ", "  "
# No text holds this character, so each line is one field.
WHOLE_LINES = "\x1f"
# Any of the usual separators, as a pattern, for text whose own is not known yet.
_ANY = "[,;\t|]"
ALIGNED = {BLANKS: rb"[ \t\v\f]+", GAPS: rb"[ \t]{2,}|\t"}
MAX_COLUMNS, _LONGEST_GAP = 500_000, 1000
# The kinds of cell in a `Row`.
BLANK, MARK, WORD, NUMBER = "-", "m", "w", "n"

# UTF-8 has none of these bytes, so they can stand for a quoted field, a separator and the end of a row.
_QUOTED, _FIELD_END, _ROW_END = b"\xfd", b"\xfe", b"\xff"
# A Markdown fence, or a rule in a table drawn with bars.
_DRAWN = re.compile(rb"(?m)\n(```\w*|(?=[-:|+ ]*---)(?=.*[|+])[-:|+ ]+)$")
_LETTERS = np.array(list(f"{BLANK}{MARK}{WORD}".ljust(len(Cell), NUMBER)), "S1")


class Row(NamedTuple):
    """``kinds`` has a letter for each cell. A row is ``after_gap`` if the line above it is blank."""

    line: int
    cells: list[str]
    kinds: str
    after_gap: bool

    @property
    def n_filled(self) -> int:
        return self.kinds.count(WORD) + self.kinds.count(NUMBER)

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is not blank."""
        return len(self.kinds.rstrip(BLANK))

    @property
    def filled(self) -> list[str]:
        """The cells, with "" for each that is blank."""
        return ["" if kind == BLANK else cell for cell, kind in zip(self.cells, self.kinds, strict=True)]

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.filled[:100]))


class TooWide(Exception):
    """A line has over ``MAX_COLUMNS`` fields."""


def split(text: bytes, sep: str, options: ReadOptions, line: int = 1) -> list[Row]:
    """The rows that are not blank. The text starts on this line."""
    text.decode()  # Raises unless it is UTF-8.
    pieces = _quoted_field(sep).split(text) if b'"' in text else [text]
    bare = _DRAWN.sub(b"\n", b"\n" + re.sub(rb"\r(\r?\n)?", b"\n", _QUOTED.join(pieces[::2])))[1:]
    if sep in ALIGNED:
        bare = re.sub(rb"(?m)^[ \xfe]|[ \xfe]$", b"", re.sub(ALIGNED[sep], _FIELD_END, bare))
    else:
        bare = bare.replace(sep.encode(), _FIELD_END)
    pieces[::2] = bare.replace(b"\n", _ROW_END).split(_QUOTED)
    pieces[1::2] = [field.replace(b'""', b'"') for field in pieces[1::2]]
    lines = pc.split_pattern(pa.array([b"".join(pieces)]), _ROW_END).flatten()
    places = pc.indices_nonzero(pc.binary_length(lines)).to_numpy().astype(int)
    lines = lines.take(places)
    fields = pc.split_pattern(lines, _FIELD_END)
    ends = fields.offsets.to_numpy()
    if np.diff(ends).max(initial=0) > MAX_COLUMNS:
        raise TooWide
    flat = trimmed(fields.flatten().cast(pa.large_string()))
    cells, kinds = flat.to_pylist(), _LETTERS[classify(flat, options).kinds].tobytes().decode()
    n_inner_ends = pc.count_substring(lines, "\n").to_numpy()
    numbers = line + places + np.cumsum(n_inner_ends) - n_inner_ends
    rows, previous = [], -1
    for place, number, start, stop in np.column_stack([places, numbers, ends[:-1], ends[1:]]).tolist():
        if kinds[start:stop].strip(BLANK):
            rows.append(Row(number, cells[start:stop], kinds[start:stop], place > previous + 1))
            previous = place
    return rows


def _quoted_field(sep: str, may_be_open: bool = False) -> re.Pattern[bytes]:
    if sep in ALIGNED:
        return re.compile(rb'(?<!\S)"((?:[^"\r\n]++|"")*+)"(?!\S)')
    edge, otherwise = sep if sep is _ANY else re.escape(sep), r"|\Z" if may_be_open else ""
    closing = rf'(?:" *+(?={edge}|[\r\n]|\Z){otherwise})'
    return re.compile(rf'(?:(?<![^\r\n])|(?<={edge})) *+"((?:[^"]++|"")*+){closing}'.encode())


def a_line_a_row(text: bytes, sep: str = _ANY, may_be_open: bool = False) -> bytes:
    """With a word of the same length for each quoted field of several lines."""
    if b'"' not in text:
        return text
    fields = _quoted_field(sep, may_be_open)
    return fields.sub(lambda it: b"x" * len(it[0]) if re.search(b"[\r\n]", it[0]) else it[0], text)


def end_of_lines(text: bytes) -> int:
    """Where the last whole line ends, in text that goes on."""
    return text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -2) + 1


def end_of_rows(text: bytes, sep: str) -> int:
    """As `end_of_lines`, but not inside a quoted field."""
    end = end_of_lines(text)
    if b'"' not in text or has_regular_quotes(text[:end], sep):
        return end
    if has_regular_quotes(closed := text[:end] + b'"', sep):  # The last row goes on.
        return int(row_starts(closed)[0][-1])
    masked = a_line_a_row(text[:end], sep, may_be_open=True)
    return max(masked.rfind(b"\n"), masked.rfind(b"\r")) + 1


def has_regular_quotes(text: bytes, sep: str) -> bool:
    """Whether every quote opens a field, closes one, or is doubled inside one, as in RFC 4180."""
    content = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    if len(quotes) % 2 or len(sep.encode()) > 1:
        return False
    # At either end of the text, a quote is its own neighbour.
    outside = content.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    return bool(np.isin(outside, list(f'{sep}"\r\n'.encode())).all())


def row_starts(text: bytes) -> tuple[IntArray, IntArray]:
    """Where each row that is not empty starts, and how many lines are above it. Quotes must be regular."""
    content = np.frombuffer(text, np.uint8)
    feeds, returns, quotes = (np.flatnonzero(content == mark) for mark in b'\n\r"')
    starts = np.sort(np.concatenate([[0], feeds + 1, returns + 1]), kind="stable")
    starts = starts[~np.isin(content.take(starts, mode="clip"), list(b"\r\n"))]
    starts = starts[np.searchsorted(quotes, starts) % 2 == 0]
    return starts, np.searchsorted(feeds if len(feeds) else returns, starts)


def last_row(text: bytes, end: int, sep: str) -> tuple[bytes, int]:
    """Text that ends with the last row before ``end``, and its end. Empty lines go with what follows."""
    stop = max(end - _LONGEST_GAP, 0)
    stop += len(text[stop:end].rstrip(b"\r\n"))
    start = max(start := text.rfind(b"\n", 0, stop), text.rfind(b"\r", start + 1, stop)) + 1
    if b'"' in text[start:stop] and not has_regular_quotes(text[start:stop], sep):
        start = end_of_rows(text[:start], sep)
    return text[start:stop], stop + len(first_lines(text[stop:end], 1))


def count_lines(text: bytes) -> int:
    """The number of line ends. Pieces that stay in the cache are counted several times faster."""
    pieces = np.array_split(np.frombuffer(text, np.uint8), 1 + len(text) // 2**18)
    return sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces) or text.count(b"\r")


def first_lines(text: bytes, n_lines: int) -> bytes:
    found = re.match(rb"(?:[^\r\n]*+(?:\r{0,2}\n|\r)){%d}+" % n_lines, text)
    return found[0] if found else text
