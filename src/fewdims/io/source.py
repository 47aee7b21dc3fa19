"""Where the bytes come from: a file, a pipe or standard input, compressed or not."""

import bz2
import io
import lzma
import mmap
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from zlib_ng import zlib_ng

from .memory import require_memory
from .wording import listing

_CHUNK = 1 << 20
_PACKED_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zip"}


@dataclass(frozen=True)
class Source:
    """A file's content, which can be read more than once. ``suffix`` is that of the unpacked file."""

    name: str
    suffix: str
    content: Path | bytes

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @property
    def path(self) -> Path:
        if isinstance(self.content, bytes):
            raise ValueError(f"Only a file can be read a block at a time, and {self.name} is none.")
        return self.content

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    @cached_property
    def magic(self) -> bytes:
        """The first bytes, which tell the format."""
        with self.open() as stream:
            return stream.read(64)

    def view(self) -> bytes | mmap.mmap:
        """All of the content, without a copy."""
        if isinstance(self.content, bytes):
            return self.content
        with self.open() as stream:
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)

    def members(self) -> list[str]:
        """The names inside a ZIP file; none for any other file."""
        if not self.magic.startswith(b"PK\x03\x04"):
            return []
        with damage_reported(self.name, "ZIP file"), self.open() as stream:
            return zipfile.ZipFile(stream).namelist()


def open_source(path: str | os.PathLike[str]) -> Source:
    """Find a file, or take standard input for ``"-"``, and unpack it if it is compressed."""
    source = locate(os.fspath(path))
    with damage_reported(source.name, "compressed file"), source.open() as stream:
        unpacked, suffix = unpacking(source, stream)
        if unpacked is not stream:
            source = Source(source.name, suffix, _drain(unpacked, source.name))
    if not source.magic:
        raise ValueError(f"{source.name} is empty.")
    return source


def locate(name: str) -> Source:
    if name == "-":
        return Source("standard input", "", sys.stdin.buffer.read())
    path = Path(os.path.expanduser(name))
    if not (is_file := path.is_file()) and not path.exists():
        advice = " Download it first: only local files are read." if "://" in name else ""
        raise FileNotFoundError(f"There is no file {name}.{advice}")
    if not is_file and path.is_dir():
        raise IsADirectoryError(f"{name} is a folder. Name a file in it.")
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in _PACKED_SUFFIXES]
    return Source(name, suffixes[-1] if suffixes else "", path if is_file else path.read_bytes())


def unpacking(source: Source, stream: IO[bytes]) -> tuple[Any, str]:
    """A stream of the unpacked content (``stream`` itself if it is not packed), and the content's suffix."""
    magic = source.magic[:10]
    if magic.startswith(b"\x1f\x8b"):
        from zlib_ng import gzip_ng

        return gzip_ng.open(stream), source.suffix
    if magic.startswith(b"BZh") and magic[4:] == b"1AY&SY":
        return bz2.open(stream), source.suffix
    if magic.startswith(b"\xfd7zXZ\x00"):
        return lzma.open(stream), source.suffix
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        return pa.CompressedInputStream(stream, "zstd"), source.suffix
    if member := _zipped_file(source):
        return zipfile.ZipFile(stream).open(member), Path(member).suffix.lower()
    return stream, source.suffix


def _zipped_file(source: Source) -> str | None:
    """The one file in a ZIP file that is not itself a workbook or a set of arrays."""
    names = [name for name in source.members() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if not names or is_workbook_zip(names) or all(name.endswith(".npy") for name in names):
        return None
    if "model.json" in names:
        raise ValueError(f"{source.name} is a model file, not data.")
    if len(names) > 1:
        raise ValueError(f"{source.name} holds several files: {listing(names)}. Unpack it and name one.")
    return names[0]


def is_workbook_zip(names: list[str]) -> bool:
    return "[Content_Types].xml" in names or "content.xml" in names


def _drain(stream: IO[bytes], name: str) -> bytes:
    unpacked = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        unpacked.write(chunk)
        require_memory(unpacked.tell(), f"Unpacking even the start of {name}")
    return unpacked.getvalue()


@contextmanager
def damage_reported(name: str, kind: str, *also: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about broken content into a ValueError that names the file."""
    broken = (EOFError, OSError, NotImplementedError, RuntimeError, zipfile.BadZipFile, zlib.error)
    faults: tuple[Any, ...] = (*broken, lzma.LZMAError, zlib_ng.error, *also)
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except faults as error:
        raise ValueError(
            f"{name} is not a readable {kind}; it may be damaged or cut short ({error})."
        ) from error
