"""One .npy array, with the size that it claims held against the bytes that follow. Never unpickles."""

import io
import math
import re
import tokenize
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

_USUAL_LENGTH, _LONGEST_HEADER = 128, 10_240
# NumPy has Python compile a header, which takes longer than reading a small array.
_USUAL_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00v\x00\{'descr': '([<|](?:[iu][1248]|f[248]|b1))', 'fortran_order': (False|True), "
    rb"'shape': \(([1-9]\d{0,15}),(?: ([1-9]\d{0,15}))?\), \} *\n"
)


def from_npy(content: np.ndarray) -> np.ndarray:
    """The array in these bytes, which it shares."""
    shape, fortran, dtype = read_header(stream := io.BytesIO(content[:_LONGEST_HEADER].data), len(content))
    cells = np.frombuffer(content.data, dtype, math.prod(shape), stream.tell())
    cells = cells if dtype.isnative and cells.flags.aligned else cells.astype(dtype.newbyteorder("="))
    return cells.reshape(shape, order="F" if fortran else "C")


def as_npy(array: np.ndarray) -> list[Any]:
    """The header and the bytes."""
    return [npy_header(array.shape, array.flags.fnc, array.dtype), array.ravel("A").view(np.uint8)]


def npy_header(shape: tuple[int, ...], fortran: bool, dtype: np.dtype) -> bytes:
    if dtype.hasobject:
        raise TypeError(f"A .npy file cannot hold values of type {dtype} without pickle.")
    facts = {"descr": npy_format.dtype_to_descr(dtype), "fortran_order": fortran, "shape": shape}
    npy_format.write_array_header_1_0(stream := io.BytesIO(), facts)
    return stream.getvalue()


def read_header(stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the dtype, if all of the array is there."""
    if usual := _USUAL_HEADER.fullmatch(stream.read(_USUAL_LENGTH)):
        code, order, *sides = filter(None, usual.groups())
        shape, fortran, dtype = tuple(map(int, sides)), order == b"True", np.dtype(code.decode())
    else:
        shape, fortran, dtype = _any_header(stream, size)
    claimed, present = math.prod(shape) * max(dtype.itemsize, 1), size - stream.tell()
    if claimed > present:
        raise ValueError(f"its header claims shape {shape}, {claimed:,} bytes, but {present:,} follow")
    return shape, fortran, dtype


def _any_header(stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    stream.seek(0)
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
