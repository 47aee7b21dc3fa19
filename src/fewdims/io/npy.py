"""One .npy array from a stream, with its claimed size checked before anything is allocated."""

import math
import tokenize
import zipfile
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from .memory import require_memory

# Deflate cannot shrink anything further than this.
_BEST_COMPRESSION = 1032
_PIECE = 2**18


def read_npy(stream: IO[bytes], size: int) -> np.ndarray:
    """Read the array in a seekable stream of ``size`` bytes. Never unpickles."""
    shape, fortran, dtype = read_header(stream, size)
    claimed = math.prod(shape) * max(dtype.itemsize, 1)
    require_memory(claimed, f"An array of shape {shape}")
    array = np.ndarray(shape, dtype, order="F" if fortran else "C")
    cells = array.reshape(-1, order="A").view(np.uint8) if array.nbytes else b""
    # In pieces, since an unpacking stream would hold a second copy of all that is asked for.
    for start in range(0, len(cells), _PIECE):
        if stream.readinto(piece := cells[start : start + _PIECE]) != len(piece):  # type: ignore[attr-defined]
            raise ValueError("its array is cut short")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def read_header(stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the dtype, if all of the array is there."""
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
    claimed, present = math.prod(shape) * max(dtype.itemsize, 1), size - stream.tell()
    if claimed > present:
        raise ValueError(f"its header claims shape {shape}, {claimed:,} bytes, but {present:,} follow")
    return shape, fortran, dtype


def check_members(archive: zipfile.ZipFile, size: int) -> None:
    """Refuse a ZIP file of ``size`` bytes whose directory claims more than it can hold, or than fits."""
    claimed = sum(member.file_size for member in archive.infolist())
    if claimed > _BEST_COMPRESSION * size:
        raise ValueError(f"it claims to hold {claimed:,} bytes in {size:,}")
    require_memory(claimed, "Unpacking the file")


def read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as stream:
        return read_npy(stream, archive.getinfo(name).file_size)
