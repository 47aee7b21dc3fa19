"""A text file as UTF-8, in lines or in chunks of whole rows, within the limits on a line."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, NamedTuple, TextIO, TypeAlias

from ..source import Source
from ..wording import advice
from .block import Position
from .splitting import MAX_COLUMNS, TooWide, a_line_a_row, count_lines, end_of_lines, first_lines

MAX_ROW_BYTES, PIECE_BYTES = 16_000_000, 1 << 19
_GLANCE_BYTES = 1 << 14
# The layout is judged from this much.
_HEAD_BYTES, _HEAD_LINES, _FEWEST_LINES = 1 << 16, 1000, 8
# All but the last few lines of a long preamble.
_PREAMBLE = re.compile(rb"(?:[#%](?=[-\s#%=*!]).*\n(?=(?:[#%].*\n){5}))*+")
_ENCODINGS = (
    "Name the file's encoding, as in $encoding. The usual ones are cp1252 or latin-1 (Western Europe), gbk "
    '(Chinese), shift_jis (Japanese), cp1251 (Cyrillic) and utf-16 (Excel\'s "Unicode text").'
)

# Says where in some text a chunk may end, or gives 0.
Cut: TypeAlias = Callable[[bytes], int]


class Chunk(NamedTuple):
    text: bytes
    start: Position
    end: Position
    is_last: bool


@dataclass(frozen=True)
class TextFile:
    source: Source
    encoding: str | None = None

    @property
    def can_seek(self) -> bool:
        return not (self.source.is_packed or self.encoding)

    def lines(self) -> Iterator[str]:
        """The lines, each with its end, whichever kind that is."""
        with self.faults_named():
            for chunk in self.chunks(self.position(1)):
                yield from io.StringIO(chunk.text.decode(), newline="")

    def whole(self) -> str:
        """All of the text, whose lines may have any length."""
        with self.faults_named():
            text = self.source.read().decode(self.encoding or "utf-8")
            if "\0" in text[:2]:
                raise UnicodeError("it holds zero bytes")
        return text.lstrip("\ufeff")

    def position(self, line: int) -> Position:
        """Where a line starts, or else the text ends. A byte-order mark is no part of the first."""
        for text, start, end, _ in self.chunks(Position(0, 1)):
            if not start.offset and b"\0" in text.rstrip(b"\0\r\n")[:2]:
                raise UnicodeError("it holds zero bytes")
            if line <= end.line:
                mark = BOM_UTF8 if text.startswith(BOM_UTF8) and line == 1 else b""
                return Position(start.offset + len(mark + first_lines(text, line - start.line)), line)
        return end

    def head(self, line: int) -> Chunk:
        """Enough text from this line on to judge the layout by, less most of a long preamble."""
        text, start, _, is_last = next(self.chunks(self.position(line), cut=_end_of_head, first=_HEAD_BYTES))
        if n_comments := count_lines(text) - count_lines(_PREAMBLE.sub(b"", text, 1)):
            return self.head(line + n_comments)
        head = text[: len(first_lines(a_line_a_row(text), _HEAD_LINES))]
        return _chunk(head, start, is_last and head == text)

    def chunks(
        self, start: Position, size: int = PIECE_BYTES, cut: Cut = end_of_lines, first: int = _GLANCE_BYTES
    ) -> Iterator[Chunk]:
        """A small ``first`` chunk, and then others of about this size."""
        with self.source.open() as stream:
            read = partial(_to_end_of_line, stream) if self.can_seek else stream.read
            if self.encoding:
                read = partial(_as_utf8, io.TextIOWrapper(stream, self.encoding, newline=""))
            text, ahead = b"", start.offset - (stream.seek(start.offset) if self.can_seek else 0)
            while ahead > 0 and (piece := read(_HEAD_BYTES)):
                text, ahead = piece[ahead:], ahead - len(piece)
            wanted = min(size, first)
            while piece := read(max(wanted - len(text), 1)):
                text += piece
                is_overdue = len(text) > MAX_ROW_BYTES  # A quote that is not closed by now is text.
                if end := len(text) >= wanted and (cut(text) or (is_overdue and end_of_lines(text))):
                    yield (chunk := _chunk(text[:end], start, False))
                    text, start, wanted = text[end:], chunk.end, min(size, MAX_ROW_BYTES * 7 // 8)
                elif is_overdue:
                    raise self._too_long(f"{MAX_ROW_BYTES // 10**6} MB")
                elif len(text) >= wanted:
                    wanted = min(2 * wanted, MAX_ROW_BYTES + 1)
            yield _chunk(text, start, True)

    def pieces(self, chunk: Chunk, sep: str, cut: Cut) -> Iterator[Chunk]:
        """A chunk as smaller ones. ``cut`` sees a line for each row, so any open quote is text."""
        start, rows = chunk.start, TextFile(Source(self.source.name, "", a_line_a_row(chunk.text, sep)))
        for _, top, end, is_last in rows.chunks(Position(0), cut=cut):
            yield (piece := _chunk(chunk.text[top.offset : end.offset], start, is_last))
            start = piece.end

    @contextmanager
    def faults_named(self) -> Iterator[None]:
        """Say what to do if the text that is read meanwhile is in another encoding, or too wide."""
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            fault = f"There is no text encoding {self.encoding!r}."
            raise ValueError(advice(fault, _ENCODINGS, encoding="cp1252")) from None
        try:
            yield
        except UnicodeError as error:
            fault = f"{self.source.name} is not {self.encoding or 'UTF-8'} text, nor a known binary format."
            raise ValueError(advice(fault, _ENCODINGS, encoding="cp1252")) from error
        except TooWide:
            raise self._too_long(f"{MAX_COLUMNS:,} fields") from None

    def _too_long(self, limit: str) -> ValueError:
        fault = f"{self.source.name} has a line of over {limit}, which is the limit."
        return ValueError(f"{fault} If it is a table that wide, save it as .npy or Parquet.")


def _chunk(text: bytes, start: Position, is_last: bool) -> Chunk:
    return Chunk(text, start, Position(start.offset + len(text), start.line + count_lines(text)), is_last)


def _as_utf8(stream: TextIO, size: int) -> bytes:
    return stream.read(size).encode()


def _to_end_of_line(stream: BinaryIO, size: int) -> bytes:
    """So many bytes and the rest of a short line, in one read, so that a chunk need not be cut and copied."""
    start = stream.seek(size, io.SEEK_CUR) - size
    size += len(stream.readline(min(size, _HEAD_BYTES)))
    stream.seek(start)
    return stream.read(size)


def _end_of_head(text: bytes) -> int:
    rows = a_line_a_row(text, may_be_open=True)
    return end_of_lines(rows) if count_lines(_PREAMBLE.sub(b"", rows, 1)) > _FEWEST_LINES else 0
