"""Files that hold arrays: IDX, .npy, .npz, Matrix Market, MATLAB and LIBSVM. Each gives arrays by name."""

import io
import math
import re
import struct
from typing import TypeAlias

import numpy as np
from scipy import sparse

from fewdims.typing import Block

from ..formats import Format
from ..memory import require_memory
from ..source import Source, damage_reported
from .npy import ZipMembers, from_npy, read_bytes

Arrays: TypeAlias = dict[str, Block]

_IDX_DTYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_MOST_EMPTY_LINES = 10_000_000
_MATRIX_MARKET_HEAD = re.compile(rb"(?:%[^\n]*+\n|\s)*+")


def read_arrays(source: Source, kind: Format) -> Arrays:
    source = source.unpacked()
    # SciPy's readers fail on broken content with nearly every kind of exception.
    with damage_reported(source.name, kind, Exception):
        return _READERS[kind](source)


def checked_csr(matrix: sparse.sparray) -> sparse.csr_array:
    """A sparse matrix from a file, as CSR."""
    if max(matrix.shape) > matrix.data.size + _MOST_EMPTY_LINES:
        raise ValueError(f"it claims shape {matrix.shape} for {matrix.data.size:,} entries")
    if hasattr(matrix, "check_format"):
        check_indices(matrix)
    return sparse.csr_array(matrix)


def check_indices(matrix: sparse.csr_array | sparse.csc_array) -> None:
    """Compiled code trusts a compressed sparse matrix's indices, so those from a file are checked first."""
    # SciPy checks the order only if the last start is above zero.
    if np.any(matrix.indptr[1:] < matrix.indptr[:-1]):
        raise ValueError("the rows of its sparse matrix do not start in order")
    matrix.check_format(full_check=True)


def _idx(source: Source) -> Arrays:
    content = source.read()
    dtype, n_axes = np.dtype(_IDX_DTYPES[content[2]]), content[3]
    shape, start = struct.unpack_from(f">{n_axes}I", content, 4), 4 + 4 * n_axes
    if math.prod(shape) * dtype.itemsize != len(content) - start:
        raise ValueError(f"its header claims shape {shape}, but {len(content) - start:,} bytes follow")
    return {"": np.ndarray(shape, dtype, content, start).astype(dtype.newbyteorder("="))}


def _npy(source: Source) -> Arrays:
    with source.open() as stream:
        return {"": from_npy(read_bytes(stream, source.size))}


def _npz(source: Source) -> Arrays:
    with source.open() as stream:
        members = ZipMembers(stream)
        if not {"format.npy", "shape.npy", "data.npy"} <= members.unread.keys():
            return {name.removesuffix(".npy"): from_npy(members.take(name)) for name in [*members.unread]}
        stream.seek(0)
        return {"": checked_csr(sparse.load_npz(stream))}


def _matrix_market(source: Source) -> Arrays:
    from scipy.io import mminfo, mmread

    content = _plain_text(source).rstrip() + b"\n"
    n_rows, n_columns, n_entries, layout, field, symmetry = mminfo(io.BytesIO(content))
    if layout == "array":
        n_entries = n_rows * n_columns if symmetry == "general" else n_rows * (n_rows - 1) // 2
    if 2 * n_entries > source.size:
        raise ValueError(f"its header claims {n_entries:,} entries in {source.size:,} bytes")
    # SciPy reads a number only up to a character that it does not know, so 1.5D+02 would be 1.5.
    top = len(next(_MATRIX_MARKET_HEAD.finditer(content))[0])
    allowed = b"0123456789+- \t\n" + (b"" if field in ("integer", "pattern") else b".dDeEnaNAifIFtyTY")
    if others := content[top:].translate(None, allowed):
        raise ValueError(f"it has {chr(others[0])!r} among its {field} numbers")
    if max(content.rfind(b"d"), content.rfind(b"D")) > top:
        content = content[:top] + content[top:].translate(bytes.maketrans(b"dD", b"ee"))
    matrix = mmread(io.BytesIO(content), spmatrix=False)
    return {"": matrix if layout == "array" else checked_csr(matrix)}


def _matlab(source: Source) -> Arrays:
    from scipy.io import loadmat, whosmat

    with source.open() as stream:
        dense = (shape for _, shape, kind in whosmat(stream) if kind not in ("sparse", "logical"))
        require_memory(sum(map(math.prod, dense)), f"Reading {source.name}")
        variables = loadmat(stream, spmatrix=False)
    found = (_matlab_arrays(name, value) for name, value in variables.items() if not name.startswith("__"))
    return {key: array for arrays in found for key, array in arrays.items()}


def _matlab_arrays(name: str, value: np.ndarray | sparse.sparray) -> Arrays:
    """Open structs into ``name.field``, and turn cells of strings into text."""
    if not isinstance(value, np.ndarray):
        return {name: checked_csr(value)}
    if value.dtype.names and value.size == 1:
        fields = (_matlab_arrays(f"{name}.{field}", value[field].item()) for field in value.dtype.names)
        return {key: array for arrays in fields for key, array in arrays.items()}
    if value.dtype.hasobject:
        are_texts = all(isinstance(cell, np.ndarray) and cell.dtype.kind == "U" for cell in value.flat)
        return {name: np.array(["".join(cell) for cell in value.flat], str)} if are_texts else {}
    return {name: value.astype(value.dtype.newbyteorder("="), copy=False)}


def _libsvm(source: Source) -> Arrays:
    from sklearn.datasets import load_svmlight_file

    # The format counts columns from 1, but scikit-learn writes them from 0.
    matrix, labels = load_svmlight_file(io.BytesIO(_plain_text(source)), zero_based="auto")
    return {"": checked_csr(matrix), "label": labels}


def _plain_text(source: Source) -> bytes:
    """With no byte-order mark, and Unix's line ends."""
    content = source.read().removeprefix(b"\xef\xbb\xbf")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


_READERS = {
    Format.IDX: _idx,
    Format.NPY: _npy,
    Format.NPZ: _npz,
    Format.MATRIX_MARKET: _matrix_market,
    Format.MATLAB: _matlab,
    Format.LIBSVM: _libsvm,
}
