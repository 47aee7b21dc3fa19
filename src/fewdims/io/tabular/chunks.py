"""A text file as UTF-8, in lines or in chunks of whole rows, within the limit on a row's length."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, NamedTuple

from ..source import Source
from ..wording import advice, sentences
from .block import Position
from .splitting import count_lines, end_of_rows

MAX_ROW_BYTES = 16_000_000
_ENCODINGS = advice(
    "Name the file's encoding, as in $encoding. The usual ones are cp1252 or latin-1 (Western Europe), gbk "
    '(Chinese), shift_jis (Japanese), cp1251 (Cyrillic) and utf-16 (Excel\'s "Unicode text").',
    encoding="cp1252",
)


class Chunk(NamedTuple):
    text: bytes
    start: Position
    n_lines: int
    is_last: bool


@dataclass(frozen=True)
class TextFile:
    source: Source
    encoding: str | None = None

    @property
    def can_seek(self) -> bool:
        return not (self.source.is_packed or self.encoding)

    def lines(self, keep_mark: bool = False) -> Iterator[str]:
        """The lines, each with its end, whichever kind that is. A byte-order mark goes unless it is kept."""
        with self._decoded() as stream:
            line = stream.readline(MAX_ROW_BYTES + 1)
            if "\0" in line.rstrip("\0\r\n")[:2]:
                raise UnicodeError("it holds zero bytes")
            line = line if keep_mark else line.lstrip("\ufeff")
            while line:
                self.require_short(len(line))
                yield line
                line = stream.readline(MAX_ROW_BYTES + 1)

    def whole(self) -> str:
        """All of the text, whose lines may have any length."""
        with self.decoding():
            text = self.source.read().decode(self.encoding or "utf-8")
            if "\0" in text[:2]:
                raise UnicodeError("it holds zero bytes")
        return text.lstrip("\ufeff")

    def chunks(
        self, start: Position, sep: str, sizes: Iterator[int], may_end: Callable[[bytes], bool]
    ) -> Iterator[Chunk]:
        """Chunks of about these sizes. Each ends with a whole row, and where ``may_end`` agrees if it can."""
        with self._reading(start.offset) as read:
            text, size = b"", next(sizes)
            while len(text := text + read(max(size - len(text), 1))) >= size:
                end, is_overdue = end_of_rows(text, sep), len(text) > MAX_ROW_BYTES
                if not end and is_overdue:  # A quote that is not closed by now is text.
                    end = end_of_rows(text, None)
                    self.require_short(0 if end else len(text))
                if not (end and (may_end(rows := text[:end]) or is_overdue)):
                    size = min(2 * size, MAX_ROW_BYTES + 1)
                    continue
                n_lines = count_lines(rows)
                yield Chunk(rows, start, n_lines, is_last=False)
                text, size = text[end:], next(sizes)
                start = Position(start.offset + end, start.line + n_lines)
            yield Chunk(text, start, count_lines(text), is_last=True)

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Say what to do if the text read meanwhile is not in this encoding."""
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                sentences([f"There is no text encoding {self.encoding!r}.", _ENCODINGS])
            ) from None
        try:
            yield
        except UnicodeError as error:
            fault = f"{self.source.name} is not {self.encoding or 'UTF-8'} text, nor a known binary format."
            raise ValueError(sentences([fault, _ENCODINGS])) from error

    @contextmanager
    def _decoded(self) -> Iterator[io.TextIOWrapper]:
        with self.decoding(), self.source.open() as stream:
            yield io.TextIOWrapper(stream, self.encoding or "utf-8", newline="")

    @contextmanager
    def _reading(self, offset: int) -> Iterator[Callable[[int], bytes]]:
        """A function that gives at least so many further bytes of UTF-8, unless the text ends."""
        if not self.encoding:
            with self.source.open() as stream:
                if self.can_seek:
                    stream.seek(offset)
                else:
                    stream.read(offset)
                yield partial(_read_lines, stream) if self.can_seek else stream.read
            return
        with self._decoded() as text:
            while offset > 0 and (line := text.readline()):
                offset -= len(line.encode())
            yield lambda size: text.read(size).encode()

    def require_short(self, n_bytes: int) -> None:
        if n_bytes > MAX_ROW_BYTES:
            raise ValueError(
                f"{self.source.name} has a line of over {MAX_ROW_BYTES // 10**6} MB, which is the limit. "
                "If it is a table that wide, save it as .npy or Parquet."
            )


def _read_lines(stream: BinaryIO, size: int) -> bytes:
    """So many bytes and the rest of the line, in one read, so that a chunk need not be cut and copied."""
    start = stream.tell()
    stream.seek(start + size)
    size += len(stream.readline(size))
    stream.seek(start)
    return stream.read(size)
