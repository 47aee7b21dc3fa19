"""Files that hold arrays: IDX, .npy, .npz, Matrix Market and MATLAB. Each reader gives arrays by name."""

import io
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from .memory import require_memory
from .npy import from_npy, open_zip, read_bytes, read_member
from .source import Source, damage_reported

Arrays = dict[str, Any]

_IDX_DTYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_MOST_EMPTY_LINES = 10_000_000


def array_format(source: Source) -> str | None:
    """The name of the file's format, if it is one of ours, going by its content."""
    magic = source.magic[:32]
    if magic.startswith(b"\x93NUMPY"):
        return "NumPy array"
    if (members := source.members()) and all(name.endswith(".npy") for name in members):
        return "NumPy archive"
    if magic.lower().startswith(b"%%matrixmarket") or source.suffix == ".mtx":
        return "Matrix Market file"
    if magic.startswith((b"MATLAB 5.0", b"MATLAB 7.3")) or (source.suffix == ".mat" and b"\0" in magic):
        return "MATLAB file"
    if len(magic) >= 4 and magic[:2] == b"\0\0" and magic[2] in _IDX_DTYPES:
        return "IDX file"
    return None


def read_arrays(source: Source, kind: str) -> Arrays:
    if source.magic.startswith(b"MATLAB 7.3"):
        raise ValueError(f"{source.name} is in MATLAB's HDF5 format. Save it again with save(..., '-v7').")
    # SciPy's readers fail on broken content with nearly every kind of exception.
    with damage_reported(source.name, kind, Exception):
        return _READERS[kind](source)


def _idx(source: Source) -> Arrays:
    content = source.view()
    dtype, n_axes = np.dtype(_IDX_DTYPES[content[2]]), content[3]
    shape, start = struct.unpack_from(f">{n_axes}I", content, 4), 4 + 4 * n_axes
    claimed = math.prod(shape) * dtype.itemsize
    if claimed != len(content) - start:
        raise ValueError(
            f"its header claims shape {shape}, {claimed:,} bytes, but {len(content) - start:,} follow"
        )
    return {"": np.frombuffer(content, dtype, offset=start).reshape(shape).astype(dtype.newbyteorder("="))}


def _npy(source: Source) -> Arrays:
    require_memory(source.size, f"Reading {source.name}")
    with source.open() as stream:
        return {"": from_npy(read_bytes(stream, source.size))}


def _npz(source: Source) -> Arrays:
    with source.open() as stream, open_zip(stream) as archive:
        names = archive.namelist()
        arrays = {name.removesuffix(".npy"): from_npy(read_member(stream, archive, name)) for name in names}
    return {"": _sparse_npz(arrays)} if {"format", "shape", "data"} <= arrays.keys() else arrays


def _sparse_npz(arrays: Arrays) -> Any:
    """The layout of ``scipy.sparse.save_npz``."""
    from scipy import sparse

    layout, data = arrays["format"].astype(str).item(), arrays["data"]
    parts: tuple[Any, ...]
    if layout == "coo":
        parts = (data, tuple(arrays["coords"]) if "coords" in arrays else (arrays["row"], arrays["col"]))
    else:
        parts = (data, arrays["offsets"]) if layout == "dia" else (data, arrays["indices"], arrays["indptr"])
    return _checked_csr(getattr(sparse, f"{layout}_array")(parts, shape=tuple(arrays["shape"].tolist())))


def _checked_csr(matrix: Any) -> Any:
    from scipy import sparse

    if max(matrix.shape) > matrix.data.size + _MOST_EMPTY_LINES:
        raise ValueError(f"it claims shape {matrix.shape} for {matrix.data.size:,} entries")
    if hasattr(matrix, "check_format"):
        check_indices(matrix)
    return sparse.csr_array(matrix)


def check_indices(matrix: Any) -> None:
    """Compiled code trusts a compressed sparse matrix's indices, so those from a file are checked first."""
    # SciPy checks the order only if the last start is above zero.
    if np.any(matrix.indptr[1:] < matrix.indptr[:-1]):
        raise ValueError("the rows of its sparse matrix do not start in order")
    matrix.check_format(full_check=True)


def _matrix_market(source: Source) -> Arrays:
    from scipy.io import mminfo, mmread

    n_rows, n_columns, n_entries, layout, _, symmetry = mminfo(text := _tidy_text(source))
    if layout == "array":
        n_entries = n_rows * n_columns if symmetry == "general" else n_rows * (n_rows - 1) // 2
    if 2 * n_entries > source.size:
        raise ValueError(f"its header claims {n_entries:,} entries in {source.size:,} bytes")
    matrix = mmread(text if isinstance(text, str) else io.BytesIO(text.getvalue()), spmatrix=False)
    return {"": matrix if layout == "array" else _checked_csr(matrix)}


def _tidy_text(source: Source) -> str | io.BytesIO:
    """Plain line ends, and one after the last line. SciPy is much quicker given the path of such a file."""
    view = source.view()
    is_tidy = view[:1] == b"%" and view[-1:] == b"\n" and view[-2:-1].isdigit() and view.find(b"\r") < 0
    if is_tidy and not isinstance(source.content, bytes) and source.path.suffix == ".mtx":
        return str(source.path)
    content = bytes(view).removeprefix(b"\xef\xbb\xbf").rstrip() + b"\n"
    return io.BytesIO(content.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))


def _matlab(source: Source) -> Arrays:
    from scipy.io import loadmat, whosmat

    with source.open() as stream:
        cells = sum(
            math.prod(shape) for _, shape, kind in whosmat(stream) if kind not in ("sparse", "logical")
        )
        require_memory(cells, f"Reading {source.name}")
        variables = loadmat(stream, spmatrix=False)
    arrays: Arrays = {}
    for name, value in variables.items():
        if not name.startswith("__"):
            arrays |= _matlab_arrays(name, value)
    return arrays


def _matlab_arrays(name: str, value: Any) -> Arrays:
    """Open structs into ``name.field``, and turn cells of strings into text."""
    if not isinstance(value, np.ndarray):
        return {name: _checked_csr(value)}
    if value.dtype.names and value.size == 1:
        fields = (_matlab_arrays(f"{name}.{field}", value[field].item()) for field in value.dtype.names)
        return {key: array for arrays in fields for key, array in arrays.items()}
    if value.dtype.hasobject:
        texts = all(isinstance(cell, np.ndarray) and cell.dtype.kind == "U" for cell in value.flat)
        return {name: np.array(["".join(cell) for cell in value.flat], str)} if texts else {}
    return {name: value.astype(value.dtype.newbyteorder("="), copy=False)}


_READERS: dict[str, Callable[[Source], Arrays]] = {
    "IDX file": _idx,
    "NumPy array": _npy,
    "NumPy archive": _npz,
    "Matrix Market file": _matrix_market,
    "MATLAB file": _matlab,
}
