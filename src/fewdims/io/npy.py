"""One .npy array from a stream, with its claimed size checked before anything is allocated."""

import math
import tokenize
import zipfile
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from .source import check_fits

# Deflate cannot shrink anything further than this.
_BEST_COMPRESSION = 1032


def read_npy(stream: IO[bytes], size: int) -> np.ndarray:
    """Read the array in a seekable stream of ``size`` bytes. Never unpickles."""
    shape, dtype = _header(stream)
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded; save plain numbers")
    claimed, present = math.prod(shape) * max(dtype.itemsize, 1), size - stream.tell()
    if claimed > present:
        raise ValueError(f"its header claims shape {shape}, {claimed:,} bytes, but {present:,} follow")
    check_fits(claimed, f"An array of shape {shape}")
    stream.seek(0)
    array = npy_format.read_array(stream, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    first = npy_format.read_magic(stream) == (1, 0)
    try:
        shape, _, dtype = (npy_format.read_array_header_1_0 if first else npy_format.read_array_header_2_0)(
            stream
        )
    except (tokenize.TokenError, SyntaxError, TypeError) as error:
        raise ValueError("its header cannot be parsed") from error
    return shape, dtype


def check_members(archive: zipfile.ZipFile, size: int) -> None:
    """Refuse a ZIP file of ``size`` bytes whose directory claims more than it can hold, or than fits."""
    claimed = sum(member.file_size for member in archive.infolist())
    if claimed > _BEST_COMPRESSION * size:
        raise ValueError(f"it claims to hold {claimed:,} bytes in {size:,}")
    check_fits(claimed, "Unpacking the file")


def read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as stream:
        return read_npy(stream, archive.getinfo(name).file_size)
