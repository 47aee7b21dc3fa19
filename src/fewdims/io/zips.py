"""The members of a ZIP file. ``zipfile`` would copy each, and check it with a CRC four times as slow."""

import struct
import zipfile
from collections.abc import Iterable, Sequence
from typing import IO, Any

import numpy as np
from zlib_ng import zlib_ng

from .memory import require_memory

# Deflate cannot shrink anything further than this.
_BEST_COMPRESSION = 1032
_PIECE = 2**18
# Sizes and offsets from this on are in the ZIP64 records.
_LARGE, _UNSET = 2**31, 2**32 - 1
_VERSION, _UTF8, _FIRST_DAY = 45, 1 << 11, 33


def write_zip(stream: IO[bytes], members: Iterable[tuple[str, Sequence[Any], bool]]) -> None:
    """Each member is a name, buffers of bytes, and whether to deflate them. See PKWARE's APPNOTE, 4.3."""
    directory, top = [], 0
    for name, parts, deflate in members:
        label, size, checksum = name.encode(), sum(map(len, parts)), 0
        for part in parts:
            checksum = zlib_ng.crc32(part, checksum)
        parts = [zlib_ng.compress(b"".join(parts), 2, -zlib_ng.MAX_WBITS)] if deflate else parts
        packed = sum(map(len, parts))
        large = top + size >= _LARGE
        extra = struct.pack("<2H3Q", 1, 24, size, packed, top) if large else b""
        *sizes, offset = [_UNSET] * 3 if large else [packed, size, top]
        method = zipfile.ZIP_DEFLATED if deflate else zipfile.ZIP_STORED
        facts = _VERSION, _UTF8, method, 0, _FIRST_DAY, checksum, *sizes, len(label), len(extra)
        stream.writelines([head := struct.pack("<4s5H3I2H", b"PK\3\4", *facts) + label + extra, *parts])
        directory.append(struct.pack("<4s6H3I2H10xI", b"PK\1\2", _VERSION, *facts, offset) + label + extra)
        top += len(head) + packed
    count, length = len(directory), sum(map(len, directory))
    if top >= _LARGE or count >= 0xFFFF:
        ending = b"PK\6\6", 44, _VERSION, _VERSION, count, count, length, top, b"PK\6\7", top + length, 1
        directory.append(struct.pack("<4sQ2H8x4Q4s4xQI", *ending))
        count, length, top = 0xFFFF, _UNSET, _UNSET
    stream.writelines([*directory, struct.pack("<4s4x2H2I2x", b"PK\5\6", count, count, length, top)])


def open_zip(stream: IO[bytes], size: int) -> zipfile.ZipFile:
    """Refuses a file of ``size`` bytes whose directory claims more than it can hold, or than fits."""
    archive = zipfile.ZipFile(stream)
    claimed = sum(member.file_size for member in archive.infolist())
    if claimed > _BEST_COMPRESSION * size:
        raise ValueError(f"it claims to hold {claimed:,} bytes in {size:,}")
    require_memory(claimed, "Unpacking the file")
    return archive


def read_member(stream: IO[bytes], archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """The bytes of a member of the archive that was opened on this stream."""
    member = archive.getinfo(name)
    content = np.empty(member.file_size, np.uint8)
    if member.compress_type != zipfile.ZIP_STORED:
        with archive.open(member) as unpacking:
            return filled(content, unpacking)
    stream.seek(member.header_offset + 26)
    stream.read(int.from_bytes(stream.read(2), "little") + int.from_bytes(stream.read(2), "little"))
    if zlib_ng.crc32(filled(content, stream)) != member.CRC:
        raise ValueError(f"the checksum of {name!r} does not match")
    return content


def filled(content: np.ndarray, stream: Any) -> np.ndarray:
    """In pieces, since an unpacking stream would hold a second copy of all that is asked for."""
    for start in range(0, len(content), _PIECE):
        if stream.readinto(piece := content[start : start + _PIECE]) != len(piece):
            raise ValueError("it is cut short")
    return content
