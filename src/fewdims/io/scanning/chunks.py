"""Cutting a stream of text into chunks of whole rows, the same way on every pass."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..source import Source, damage_reported, unpacking
from ..tabular.clean import quotes_are_simple
from ..tabular.delimited import BLANKS, GAPS, decoding

# Titles lie within this much of a file's start, and footnotes and totals of its end.
MARGIN = 1 << 16
# A quote that is not closed within this much never is.
_LONGEST_ROW = 1 << 26


class Chunk(NamedTuple):
    text: bytes
    last: bool

    @property
    def n_lines(self) -> int:
        return int(np.count_nonzero(np.frombuffer(self.text, np.uint8) == ord("\n"))) or self.text.count(
            b"\r"
        )


class Text:
    """An open file as UTF-8. Only a ``plain`` one, neither packed nor recoded, can start in the middle."""

    def __init__(self, file: Any, stream: Any) -> None:
        self.file, self.stream, self.plain = file, stream, stream is file

    def chunks(self, size: int, sep: str | None, start: int = 0) -> Iterator[Chunk]:
        """Chunks of about ``size`` bytes, from ``start`` on. Without ``sep``, any line's end will do."""
        if self.plain:
            self.stream.seek(start)
        ahead, reach = b"" if self.plain else self._filled(b"", start)[start:], size
        while len(ahead := self._filled(ahead, reach + MARGIN)) >= reach + MARGIN:
            end = reach + (ahead[reach - 1 : reach + 1] == b"\r\n")
            if stop := _rows_end(ahead, end, sep if reach < _LONGEST_ROW else None):
                yield Chunk(ahead[:stop], False)
            if self.plain:  # Reading a little twice costs less than joining it to the next chunk.
                self.stream.seek(stop - len(ahead), os.SEEK_CUR)
            ahead, reach = b"" if self.plain else ahead[stop:], size if stop else 2 * reach
        yield Chunk(ahead, True)

    def _filled(self, text: bytes, size: int) -> bytes:
        while len(text) < size and (more := self.stream.read(size - len(text))):
            text += more
        return text


@contextmanager
def opened(source: Source, encoding: str | None) -> Iterator[Text]:
    with source.open() as file, decoding(source.name, encoding), damage_reported(source.name, "text file"):
        stream = unpacking(source, file)[0]
        yield Text(file, codecs.EncodedFile(stream, "utf-8", encoding) if encoding else stream)


def _rows_end(text: bytes, end: int, sep: str | None) -> int:
    """Where the last whole row before ``end`` stops. A line's end inside a quoted cell ends none."""
    lines = max(feed := text.rfind(b"\n", 0, end), text.rfind(b"\r", feed + 1, end)) + 1
    by_line = sep is None or sep in (BLANKS, GAPS) or len(sep) > 1
    if by_line or text.find(b'"', 0, end) < 0 or (feed >= 0 and quotes_are_simple(memoryview(text)[:lines])):
        return lines
    # A quote opens a cell only at its start. Elsewhere it is text, as in 5" disk.
    edge = re.escape(str(sep).encode()) + rb"\r\n"
    opening = rb"(?:(?<![^%b])|(?<=[%b] ))" % (edge, edge)
    row = rb'(?:[^"\r\n]++|%b"(?:[^"]++|"")*+"|(?!%b)")*+[\r\n]++' % (opening, opening)
    rows = re.match(rb"(?:%b)*+" % row, text[:end])
    return rows.end() if rows else 0
