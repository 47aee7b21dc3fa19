"""The grammar of delimited text: where rows end and fields part.

A quote opens a field only at its start, and only if the field ends at the closing quote. Any other quote is
text, as in ``5" disk`` or ``"Big" Joe``. On text that has none of those, Arrow's parser agrees.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from .cells import Kind, is_blank, kind_of

BLANKS, GAPS = " ", "  "
# No text holds this character, so each line is one field.
WHOLE_LINES = "\x1f"

LINE_END = r"\r{0,2}\n|\r"
_LINE = re.compile(rf"([^\r\n]*+)(?:{LINE_END}|\Z)")
_INSIDE = r'(?:[^"]++|"")*+'
_ALIGNED = {
    BLANKS: re.compile(rf'"({_INSIDE})"(?![^\0- ])|([^\0- ]+)'),
    GAPS: re.compile(rf'"({_INSIDE})"(?![^\0- ])|([^\0- ]+(?: [^\0- ]+)*)'),
}
# A Markdown fence, or a rule in a table drawn with bars.
_DRAWN = re.compile(r"```\w*|(?=.*---)(?=.*[|+])[-:|+ ]+")
_LONGEST_GAP = 1000
_EMPTY_LINES = re.compile(r"[\r\n]*+")


@dataclass
class Row:
    line: int
    cells: list[str]

    @cached_property
    def kinds(self) -> list[Kind]:
        return list(map(kind_of, self.cells))

    @property
    def n_filled(self) -> int:
        return self.kinds.count("word") + self.kinds.count("number")

    @property
    def text(self) -> str:
        return " ".join(cell.strip() for cell in self.cells[:100] if not is_blank(cell))


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((at for at in range(len(cells), 0, -1) if not is_blank(cells[at - 1])), 0)


def is_aligned(sep: str) -> bool:
    return sep in _ALIGNED


def split(text: str, sep: str, line: int = 1) -> Iterator[Row]:
    """The rows that are not blank. The text starts on this line."""
    at = 0
    while at < len(text) and (found := _LINE.match(text, at)):
        if not found[1] and (empty := _EMPTY_LINES.match(text, at)):
            line, at = line + count_lines(empty[0].encode()), empty.end()
            continue
        stop, n_lines = found.end(), 1
        if is_aligned(sep):
            cells = [bare or quoted.replace('""', '"') for quoted, bare in _ALIGNED[sep].findall(found[1])]
        elif '"' not in found[1]:
            cells = found[1].split(sep)
        else:
            cells, stop = _quoted_row(text, at, sep)
            n_lines = 1 if stop == found.end() else count_lines(text[at:stop].encode())
        is_drawn = (sep == "|" or len(cells) == 1) and _DRAWN.fullmatch("|".join(cells))
        if not (is_drawn or all(map(is_blank, cells))):
            yield Row(line, cells)
        line, at = line + n_lines, stop


def _quoted_row(text: str, at: int, sep: str) -> tuple[list[str], int]:
    cells = []
    while field := _field(sep).match(text, at):
        quoted, bare, separator = field.groups()
        cells.append(bare if quoted is None else quoted.replace('""', '"'))
        at = field.end()
        if not separator:
            break
    return cells, at


def _bare(sep: str) -> str:
    return rf"[^{re.escape(sep)}\r\n]*+" if len(sep.encode()) == 1 else rf"(?:(?!{re.escape(sep)})[^\r\n])*+"


@cache
def _field(sep: str) -> re.Pattern[str]:
    return re.compile(rf'(?: *+"({_INSIDE})" *+|({_bare(sep)}))(?:({re.escape(sep)})|{LINE_END}|\Z)')


@cache
def _whole_rows(sep: str) -> re.Pattern[bytes]:
    quoted = rf' *+"{_INSIDE}" *+(?={re.escape(sep)}|[\r\n])'
    undecided = rf' *+"{_INSIDE}"? *+\Z'
    field = rf"(?>{quoted}|(?!{undecided}){_bare(sep)})"
    return re.compile(rf"(?:{field}(?:{re.escape(sep)}{field})*+(?:{LINE_END}))*+".encode())


def end_of_rows(text: bytes, sep: str | None) -> int:
    """Where the last whole row ends, in text that goes on. Without ``sep``, a line is a row."""
    end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -2) + 1
    if sep and not is_aligned(sep) and b'"' in text and not has_regular_quotes(text[:end], sep):
        rows = _whole_rows(sep).match(text, 0, end)
        end = rows.end() if rows else 0
    # Empty lines go with what follows, where they may set a title or a footnote apart.
    filled = end_of_text(text, end)
    line_end = re.compile(LINE_END.encode()).match(text, filled, end) if filled else None
    return line_end.end() if line_end else end


def end_of_text(text: bytes, end: int) -> int:
    """Where the last line before ``end`` that is not empty stops, short of its line end."""
    start = max(end - _LONGEST_GAP, 0)
    return start + len(text[start:end].rstrip(b"\r\n"))


def has_regular_quotes(text: bytes, sep: str) -> bool:
    """Whether every quote opens a field, closes one, or is doubled inside one, as in RFC 4180."""
    if b'"' not in text:
        return True
    content = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    if len(quotes) % 2 or len(sep.encode()) > 1:
        return False
    # At either end of the text, a quote is its own neighbour.
    outside = content.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    return bool(np.isin(outside, list(f'{sep}"\r\n'.encode())).all())


def count_lines(text: bytes) -> int:
    """The number of line ends."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))) or text.count(b"\r")
