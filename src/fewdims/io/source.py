"""Where the bytes come from: a file, a pipe or standard input, compressed or not."""

from __future__ import annotations

import bz2
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from zlib_ng import gzip_ng, zlib_ng

from fewdims.typing import FilePath

from .memory import in_units, require_memory
from .paths import matching
from .wording import listing

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# A compressed file may unpack to this many times its size, or to this many bytes whatever its size.
MAX_EXPANSION, FREE_EXPANSION = 500, 1 << 26
_PIECE, _START = 1 << 20, 1 << 16
_ZLIB_NG_ERROR = cast(type[Exception], zlib_ng.error)  # Its stub calls it an instance.
_DAMAGE = (EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, _ZLIB_NG_ERROR)


@dataclass(frozen=True)
class Source:
    """A file's content, which can be read more than once.

    ``suffix`` is that of the unpacked file. ``stamp`` is its size and time when it was found.
    """

    name: str
    suffix: str
    content: Path | bytes
    unpack: Callable[..., io.BufferedIOBase] | None = None
    stamp: tuple[int, int] | None = None

    @property
    def is_packed(self) -> bool:
        return self.unpack is not None

    @property
    def size(self) -> int:
        """In bytes, as stored."""
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @property
    def path(self) -> Path:
        """That of the file, which must still be as it was found."""
        if isinstance(self.content, bytes) or _stamp(self.content) != self.stamp:
            raise changed(self.name)
        return self.content

    @cached_property
    def start(self) -> bytes:
        """The first bytes, which tell the format."""
        with self.open() as stream:
            return stream.read(_START)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The unpacked content. Only that of a file which is not packed can seek."""
        with io.BytesIO(self.content) if isinstance(self.content, bytes) else self.path.open("rb") as file:
            yield io.BufferedReader(_Unpacked(self.name, file, self.unpack)) if self.unpack else file

    def read(self) -> bytes:
        """All of the unpacked content."""
        require_memory(self.size, f"Reading {self.name}")
        with self.open() as stream:
            return _drain(stream, self.name) if self.is_packed else stream.read()

    def unpacked(self) -> Source:
        """A source that can seek, held in memory if this one is packed."""
        return Source(self.name, self.suffix, self.read()) if self.is_packed else self

    def unpacked_size(self) -> int:
        """In bytes. For a packed file this is an estimate, from how its start unpacks."""
        if self.unpack is None:
            return self.size
        with replace(self, unpack=None).open() as stored:
            content, n_bytes = _Unpacked(self.name, stored, self.unpack), 0
            while not _PIECE < stored.tell() < self.size and (piece := content.read(_PIECE)):
                n_bytes += len(piece)
            return n_bytes * self.size // stored.tell()

    def members(self) -> list[str]:
        """The files inside a ZIP file; none for any other file."""
        if not self.start.startswith(b"PK\x03\x04"):
            return []
        with damage_reported(self.name, "ZIP file"), self.unpacked().open() as stream:
            return [it for it in zipfile.ZipFile(stream).namelist() if not re.search("/$|^__MACOSX", it)]


def open_source(path: FilePath) -> Source:
    """Find a file, or take standard input for ``"-"``."""
    source = _locate(os.fspath(path))
    members = source.members()
    if "model.json" in members:
        raise ValueError(f"{source.name} is a model file, not data.")
    if members and not (is_workbook_zip(members) or all(name.endswith(".npy") for name in members)):
        if len(members) > 1:
            raise ValueError(
                f"{source.name} holds several files: {listing(members)}. Unpack it and name one."
            )
        source = replace(source, suffix=Path(members[0]).suffix.lower(), unpack=partial(_unzip, members[0]))
    elif magic := next((magic for magic in _CODECS if re.match(magic, source.start)), None):
        source = replace(source, unpack=_CODECS[magic])
    if not source.start:
        raise ValueError(f"{source.name} is empty.")
    return source


def open_sources(path: str) -> list[Source]:
    """One file, or those that match a pattern."""
    if not (names := matching(path)):
        raise FileNotFoundError(f"No file matches {path}.")
    return list(map(open_source, names))


def is_workbook_zip(names: list[str]) -> bool:
    return "[Content_Types].xml" in names or "content.xml" in names


def _locate(name: str) -> Source:
    if name == "-":
        return Source("standard input", "", _drain(sys.stdin.buffer, "standard input"))
    path = Path(os.path.expanduser(name))
    if not path.exists():
        advice = " Download it first: only local files are read." if "://" in name else ""
        raise FileNotFoundError(f"There is no file {name}.{advice}")
    if path.is_dir():
        raise IsADirectoryError(f"{name} is a folder. Name a file in it.")
    suffix = Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name.lower())).suffix
    if path.is_file():
        return Source(name, suffix, path.absolute(), stamp=_stamp(path))
    with path.open("rb") as pipe:
        return Source(name, suffix, _drain(pipe, name))


def _stamp(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_size, status.st_mtime_ns


def _unzip(member: str, stored: BinaryIO) -> io.BufferedIOBase:
    return cast(io.BufferedIOBase, zipfile.ZipFile(stored).open(member))


def _unzstd(stored: BinaryIO) -> io.BufferedIOBase:
    import pyarrow as pa

    return pa.CompressedInputStream(stored, "zstd")


_CODECS: dict[bytes, Callable[..., io.BufferedIOBase]] = {
    rb"\x1f\x8b": gzip_ng.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd": _unzstd,
}


class _Unpacked(io.RawIOBase):
    """The content of a packed file, which reports damage and enforces the limit on expansion."""

    def __init__(self, name: str, stored: BinaryIO, unpack: Callable[..., io.BufferedIOBase]) -> None:
        self._name, self._stored, self._done = name, stored, 0
        with damage_reported(name, "compressed file"):
            self._stream = unpack(stored)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        with damage_reported(self._name, "compressed file"):
            n_bytes = self._stream.readinto(memoryview(buffer)[:_PIECE])
        self._done += n_bytes
        if self._done > max(FREE_EXPANSION, MAX_EXPANSION * self._stored.tell()):
            raise ValueError(
                f"{self._name} unpacks to over {MAX_EXPANSION} times its size, which is the limit for "
                f"anything larger than {in_units(FREE_EXPANSION)}. If it really is data, unpack it first."
            )
        return n_bytes


def _drain(stream: BinaryIO, name: str) -> bytes:
    content = io.BytesIO()
    while piece := stream.read(_PIECE):
        content.write(piece)
        require_memory(content.tell(), f"Reading even the start of {name}")
    return content.getvalue()


def changed(name: str) -> ValueError:
    return ValueError(f"{name} has changed since it was first read.")


@contextmanager
def damage_reported(name: str, kind: str, *also: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about broken content into a ValueError that names the file."""
    faults: tuple[type[BaseException], ...] = (*_DAMAGE, *also)
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except faults as error:
        message = f"{name} is not a readable {kind}; it may be damaged or cut short ({error})."
        raise ValueError(message) from error
