"""Files that hold arrays: IDX, .npy, .npz, Matrix Market, MATLAB and LIBSVM. Each gives arrays by name."""

import io
import math
import struct
from codecs import BOM_UTF8
from dataclasses import replace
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

    source = _unix_text(source)
    with source.open() as stream:
        head = bytearray()
        for line in stream:  # Up to the first that is no comment, which has the sizes.
            head += line
            if line.lstrip()[:1] not in (b"%", b""):
                break
        n_rows, n_columns, n_entries, layout, field, symmetry = mminfo(io.BytesIO(head))
        is_whole = field in ("integer", "pattern")
        usual = b"0123456789+- \t\n" + (b"" if is_whole else b".eEnaNAifIFtyTY")
        others = set().union(*(it.translate(None, usual) for it in iter(lambda: stream.read(2**18), b"")))
        stream.seek(-1, io.SEEK_END)
        has_last_line_end = stream.read() == b"\n"
    # SciPy reads a number only up to a character that it does not know, so 1.5D+02 would be 1.5.
    if wrong := others if is_whole else others - set(b"dD"):
        raise ValueError(f"it has {chr(min(wrong))!r} among its {field} numbers")
    if layout == "array":
        n_entries = n_rows * n_columns if symmetry == "general" else n_rows * (n_rows - 1) // 2
    if 2 * n_entries > source.size:
        raise ValueError(f"its header claims {n_entries:,} entries in {source.size:,} bytes")
    if others or not has_last_line_end:  # Without one, SciPy may crash.
        body = source.read()[len(head) :].translate(bytes.maketrans(b"dD", b"ee"))
        source = replace(source, content=bytes(head) + body + b"\n")
    with source.open() as stream:
        matrix = mmread(stream, spmatrix=False)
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
    matrix, labels = load_svmlight_file(io.BytesIO(_unix_text(source).read()), zero_based="auto")
    return {"": checked_csr(matrix), "label": labels}


def _unix_text(source: Source) -> Source:
    """With no byte-order mark, and Unix's line ends."""
    if b"\r" not in source.start and not source.start.startswith(BOM_UTF8):
        return source
    return replace(
        source, content=source.read().removeprefix(BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    )


_READERS = {
    Format.IDX: _idx,
    Format.NPY: _npy,
    Format.NPZ: _npz,
    Format.MATRIX_MARKET: _matrix_market,
    Format.MATLAB: _matlab,
    Format.LIBSVM: _libsvm,
}
