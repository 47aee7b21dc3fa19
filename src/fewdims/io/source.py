"""Where the bytes come from: a file, a pipe or standard input, compressed or not."""

from __future__ import annotations

import bz2
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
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
_PACKED_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zip"}


@dataclass(frozen=True)
class Source:
    """A file's content, which can be read more than once. ``suffix`` is that of the unpacked file."""

    name: str
    suffix: str
    content: Path | bytes
    is_packed: bool = False

    @property
    def size(self) -> int:
        """In bytes, as stored."""
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @property
    def path(self) -> Path:
        if isinstance(self.content, bytes):
            raise ValueError(f"Only a file can be read a block at a time, and {self.name} is none.")
        return self.content

    @property
    def stamp(self) -> tuple[int, int]:
        """Differs once the file has been written again."""
        return self.size, 0 if isinstance(self.content, bytes) else self.content.stat().st_mtime_ns

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The unpacked content. Only that of a file which is not packed can seek."""
        with self._stored() as stream:
            yield io.BufferedReader(_Unpacked(self, stream)) if self.is_packed else stream

    @cached_property
    def start(self) -> bytes:
        """The first bytes, which tell the format."""
        with self.open() as stream:
            return stream.read(_START)

    def read(self) -> bytes:
        """All of the unpacked content."""
        with self.open() as stream:
            if self.is_packed:
                return _drain(stream, self.name)
            require_memory(self.size, f"Reading {self.name}")
            return stream.read()

    def unpacked(self) -> Source:
        """A source that can seek, held in memory if this one is packed."""
        return Source(self.name, self.suffix, self.read()) if self.is_packed else self

    def unpacked_size(self) -> int:
        """In bytes. For a packed file this is an estimate, from how its start unpacks."""
        if not self.is_packed:
            return self.size
        with self._stored() as stream:
            content, n_bytes = _Unpacked(self, stream), 0
            while piece := content.read(_PIECE):
                n_bytes += len(piece)
                if _PIECE < stream.tell() < self.size:
                    return n_bytes * self.size // stream.tell()
            return n_bytes

    def members(self) -> list[str]:
        """The names inside a ZIP file; none for any other file."""
        if not self.start.startswith(b"PK\x03\x04"):
            return []
        with damage_reported(self.name, "ZIP file"), self.unpacked().open() as stream:
            return zipfile.ZipFile(stream).namelist()

    def _stored(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")


def open_source(path: FilePath) -> Source:
    """Find a file, or take standard input for ``"-"``."""
    source = _locate(os.fspath(path))
    if member := _zipped_file(source):
        source = replace(source, suffix=Path(member).suffix.lower(), is_packed=True)
    elif _compression(source.start):
        source = replace(source, is_packed=True)
    if not source.start:
        raise ValueError(f"{source.name} is empty.")
    return source


def open_sources(path: str) -> list[Source]:
    """One file, or those that match a pattern."""
    if not (names := matching(path)):
        raise FileNotFoundError(f"No file matches {path}.")
    return list(map(open_source, names))


def _locate(name: str) -> Source:
    if name == "-":
        return Source("standard input", "", _drain(sys.stdin.buffer, "standard input"))
    path = Path(os.path.expanduser(name))
    if not path.exists():
        advice = " Download it first: only local files are read." if "://" in name else ""
        raise FileNotFoundError(f"There is no file {name}.{advice}")
    if path.is_dir():
        raise IsADirectoryError(f"{name} is a folder. Name a file in it.")
    suffixes = ["", *(suffix for suffix in map(str.lower, path.suffixes) if suffix not in _PACKED_SUFFIXES)]
    if path.is_file():
        return Source(name, suffixes[-1], path.absolute())
    with path.open("rb") as pipe:
        return Source(name, suffixes[-1], _drain(pipe, name))


def _compression(start: bytes) -> str | None:
    if start.startswith(b"BZh") and start[4:10] == b"1AY&SY":
        return "bzip2"
    magics = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\x00": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
    return next((name for magic, name in magics.items() if start.startswith(magic)), None)


class _Unpacked(io.RawIOBase):
    """The content of a packed file, which reports damage and enforces the limit on expansion."""

    def __init__(self, source: Source, stored: BinaryIO) -> None:
        self._name, self._done = source.name, 0
        compression = _compression(stored.read(10))
        stored.seek(0)
        with damage_reported(self._name, "compressed file"):
            if compression == "zstd":
                import pyarrow as pa

                self._stream = pa.CompressedInputStream(stored, "zstd")
            elif compression:
                self._stream = {"gzip": gzip_ng, "bzip2": bz2, "xz": lzma}[compression].open(stored)
            else:
                archive = zipfile.ZipFile(stored)
                self._stream = archive.open(_files_among(archive.namelist())[0])
        self._stored = stored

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


def _files_among(members: list[str]) -> list[str]:
    return [name for name in members if not name.endswith("/") and not name.startswith("__MACOSX")]


def _zipped_file(source: Source) -> str | None:
    """The one file in a ZIP file that is not itself a workbook or a set of arrays."""
    names = _files_among(source.members())
    if not names or is_workbook_zip(names) or all(name.endswith(".npy") for name in names):
        return None
    if "model.json" in names:
        raise ValueError(f"{source.name} is a model file, not data.")
    if len(names) > 1:
        raise ValueError(f"{source.name} holds several files: {listing(names)}. Unpack it and name one.")
    return names[0]


def is_workbook_zip(names: list[str]) -> bool:
    return "[Content_Types].xml" in names or "content.xml" in names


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
    broken = (EOFError, OSError, NotImplementedError, RuntimeError, zipfile.BadZipFile, zlib.error)
    faults: tuple[type[BaseException], ...] = (*broken, lzma.LZMAError, _ZLIB_NG_ERROR, *also)
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except faults as error:
        raise ValueError(
            f"{name} is not a readable {kind}; it may be damaged or cut short ({error})."
        ) from error
