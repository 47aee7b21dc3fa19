""".npy arrays and ZIP files of them, with the sizes that they claim checked first. Never unpickles."""

import io
import math
import tokenize
import zipfile
from typing import IO

import numpy as np
from numpy.lib import format as npy_format
from zlib_ng import zlib_ng

from .memory import require_memory

# Deflate cannot shrink anything further than this.
_BEST_COMPRESSION = 1032
_LONGEST_HEADER, _PIECE = 10_240, 2**18


def from_npy(content: np.ndarray) -> np.ndarray:
    """The array in these bytes, which it shares."""
    shape, fortran, dtype = read_header(stream := io.BytesIO(content[:_LONGEST_HEADER].data), len(content))
    cells = np.frombuffer(content.data, dtype, math.prod(shape), stream.tell())
    cells = cells if dtype.isnative and cells.flags.aligned else cells.astype(dtype.newbyteorder("="))
    return cells.reshape(shape, order="F" if fortran else "C")


def read_header(stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the dtype, if all of the array is there."""
    shape, fortran, dtype = _claimed_header(stream, size)
    claimed, present = math.prod(shape) * max(dtype.itemsize, 1), size - stream.tell()
    if claimed > present:
        raise ValueError(f"its header claims shape {shape}, {claimed:,} bytes, but {present:,} follow")
    return shape, fortran, dtype


def _claimed_header(stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    if (version := npy_format.read_magic(stream)) not in ((1, 0), (2, 0), (3, 0)):
        raise ValueError(f"it has the unknown format version {version}")
    first = version == (1, 0)
    if not first:  # NumPy would allocate whatever these four bytes claim.
        if (length := int.from_bytes(stream.read(4), "little")) > size:
            raise ValueError(f"its header claims to be {length:,} bytes long")
        stream.seek(npy_format.MAGIC_LEN)
    read = npy_format.read_array_header_1_0 if first else npy_format.read_array_header_2_0
    try:
        shape, fortran, dtype = read(stream)
    except (tokenize.TokenError, SyntaxError, TypeError) as error:
        raise ValueError("its header cannot be parsed") from error
    if any(isinstance(side, bool) or not 0 <= side < 2**63 for side in shape):
        raise ValueError(f"its header claims the impossible shape {shape}")
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded; save plain numbers")
    return shape, fortran, dtype


def open_zip(stream: IO[bytes]) -> zipfile.ZipFile:
    """Refuses a file whose directory claims more than it can hold, or than fits."""
    size, archive = stream.seek(0, io.SEEK_END), zipfile.ZipFile(stream)
    claimed = sum(member.file_size for member in archive.infolist())
    if claimed > _BEST_COMPRESSION * size:
        raise ValueError(f"it claims to hold {claimed:,} bytes in {size:,}")
    require_memory(claimed, "Unpacking the file")
    return archive


def read_member(stream: IO[bytes], archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """A member's bytes. ``zipfile`` would copy a stored one twice, and check it four times as slowly."""
    member = archive.getinfo(name)
    if member.compress_type != zipfile.ZIP_STORED:
        with archive.open(member) as unpacking:
            return read_bytes(unpacking, member.file_size)
    stream.seek(member.header_offset + 26)
    stream.read(int.from_bytes(stream.read(2), "little") + int.from_bytes(stream.read(2), "little"))
    if zlib_ng.crc32(content := read_bytes(stream, member.file_size)) != member.CRC:
        raise ValueError(f"the checksum of {name!r} does not match")
    return content


def read_bytes(stream: IO[bytes], size: int) -> np.ndarray:
    """In pieces, since an unpacking stream would hold a second copy of all that is asked for."""
    room = np.empty(size + 63, np.uint8)
    content = room[-room.ctypes.data % 64 :][:size]  # Aligned, or the copy can take three times as long.
    for start in range(0, size, _PIECE):
        if not fill(stream, content[start : start + _PIECE]):
            raise ValueError("it is cut short")
    return content


def fill(stream: IO[bytes], cells: np.ndarray) -> bool:
    """Read into a flat array, and say whether there was enough."""
    if not isinstance(stream, io.BufferedIOBase):
        raise TypeError("Arrays are read from buffered streams.")
    return stream.readinto(cells.view(np.uint8).data) == cells.nbytes
