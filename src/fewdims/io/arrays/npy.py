""".npy arrays and ZIP files of them, with the sizes that they claim checked first. Never unpickles."""

import io
import math
import struct
import tokenize
import zipfile
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy_format
from zlib_ng import zlib_ng

from ..memory import require_memory

# Deflate cannot shrink anything further than this.
_BEST_COMPRESSION = 1032
_LONGEST_HEADER, _PIECE = 10_240, 2**18


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype
    offset: int


def read_header(start: bytes | np.ndarray, size: int) -> Header:
    """From the first bytes of a file of this size, if all of the array is there."""
    stream = io.BytesIO(bytes(start[:_LONGEST_HEADER]))
    is_short = npy_format.read_magic(stream) == (1, 0)
    read = npy_format.read_array_header_1_0 if is_short else npy_format.read_array_header_2_0
    try:
        shape, fortran, dtype = read(stream)
    except (tokenize.TokenError, SyntaxError, TypeError) as error:
        raise ValueError("its header cannot be parsed") from error
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded; save plain numbers")
    is_possible = all(type(side) is int and 0 <= side < 2**63 for side in shape)
    if not is_possible or math.prod(shape) * max(dtype.itemsize, 1) > size - stream.tell():
        raise ValueError(f"its header claims shape {shape}, but {size - stream.tell():,} bytes follow")
    return Header(shape, fortran, dtype, stream.tell())


def from_npy(content: np.ndarray) -> np.ndarray:
    """The array in these bytes, which it shares."""
    shape, fortran, dtype, offset = read_header(content, len(content))
    array = np.ndarray(shape, dtype, content.data, offset, order="F" if fortran else "C")
    return np.require(array, dtype.newbyteorder("="), ["ALIGNED"])


def read_bytes(stream: IO[bytes], size: int) -> np.ndarray:
    """In pieces, since an unpacking stream would hold a second copy of all that is asked for."""
    require_memory(size, "Reading the file")
    content = np.empty(size, np.uint8)
    for start in range(0, size, _PIECE):
        piece = content[start : start + _PIECE].data
        if not isinstance(stream, io.BufferedIOBase) or stream.readinto(piece) < len(piece):
            raise EOFError("it is cut short")
    return content


class ZipMembers:
    """The members of a ZIP file, which must fit in memory together. So each can be taken only once."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._archive = stream, zipfile.ZipFile(stream)
        self.file_size = stream.seek(0, io.SEEK_END)
        self.unread = {member.filename: member for member in self._archive.infolist()}
        claimed = sum(member.file_size for member in self.unread.values())
        if claimed > _BEST_COMPRESSION * self.file_size:
            raise ValueError(f"it claims to hold {claimed:,} bytes in {self.file_size:,}")
        require_memory(claimed, "Unpacking the file")

    def take(self, name: str) -> np.ndarray:
        """A member's bytes. ``zipfile`` would copy a stored one twice, and check it four times as slowly."""
        if (member := self.unread.pop(name, None)) is None:
            raise ValueError(f"its array {name!r} is absent or used twice")
        if member.compress_type != zipfile.ZIP_STORED:
            return read_bytes(self._archive.open(member), member.file_size)
        self._stream.seek(member.header_offset + 26)  # The lengths of the two fields before the content.
        self._stream.read(sum(struct.unpack("<HH", self._stream.read(4))))
        if zlib_ng.crc32(content := read_bytes(self._stream, member.file_size)) != member.CRC:
            raise ValueError(f"the checksum of {name!r} does not match")
        return content
