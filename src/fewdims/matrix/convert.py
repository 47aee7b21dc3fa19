"""Whatever a user passes as data, to a matrix."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from .blocks import COMPILED_NONZEROS, float_dtype
from .checks import fits_in_memory
from .devices import is_dask, is_foreign
from .memory import InMemory
from .protocol import Block, Matrix
from .sparse import row_range
from .streamed import from_store

_STORES = {"anndata", "h5py", "zarr"}
_SMALL_FRAME = 2**14


def as_matrix(data: Any, *, allow_complex: bool = False) -> Matrix:
    """View an array, a frame or a sparse matrix as a matrix, wherever it lives, copying only where it must.

    The values are not read here: the first pass finds NaN and infinity in its sums.
    """
    matrix: Matrix
    if type(data) is np.ndarray and data.dtype.char in "fd" and data.ndim == 2 and data.size:
        return InMemory(data)
    if hasattr(type(data), "sweep"):
        return data
    if is_dask(data):
        from .clustered import from_dask

        matrix = from_dask(data, as_block)
    elif _is_stored(data):
        _check_shape(tuple(data.shape))
        matrix = from_store(data, as_block)
    else:
        matrix = InMemory(as_block(data))
    _check_shape(matrix.shape)
    if matrix.dtype.kind == "c" and not allow_complex:
        raise ValueError("Complex data not supported here. fd.svd takes it; or split it into two real parts.")
    return matrix


def as_block(data: Any) -> Block:
    block = _as_array(data)
    _check_shape(tuple(block.shape))
    return _as_rows(block) if issparse(block) else block


def _is_stored(data: Any) -> bool:
    """Whether this is an array on disk that gives rows when sliced, as in h5py, Zarr and AnnData."""
    if isinstance(data, np.ndarray):
        return isinstance(data, np.memmap) and not fits_in_memory(2 * data.nbytes)
    return (
        type(data).__module__.partition(".")[0] in _STORES and hasattr(data, "dtype") and not issparse(data)
    )


def _as_array(data: Any) -> Block:
    if issparse(data):
        return data
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float_dtype(data.dtype)), np.nan)
    elif hasattr(type(data), "columns") and hasattr(data, "to_numpy"):
        return _from_frame(data)
    elif is_foreign(data):
        return data.detach() if hasattr(data, "detach") else data
    elif isinstance(data, str) or hasattr(data, "__fspath__"):
        raise TypeError(
            f"Expected numbers, but got the text or path {str(data)!r}. Load a file with fd.read."
        )
    return _numeric(np.asarray(data), None)


def _from_frame(frame: Any) -> Block:
    # pandas takes longer to list a small frame's dtypes than to convert it, and any odd one gives objects.
    small = hasattr(frame, "iloc") and math.prod(frame.shape) < _SMALL_FRAME
    if small and (values := frame.to_numpy()).dtype.char in "fdil":
        return values
    listed = frame.dtypes
    dtypes = set(listed := listed.tolist() if hasattr(listed, "tolist") else listed)
    if dtypes and all(hasattr(dtype, "fill_value") for dtype in dtypes) and hasattr(frame, "sparse"):
        if all(dtype.fill_value == 0 for dtype in dtypes):
            return frame.sparse.to_coo()
        frame = frame.sparse.to_dense()
    if any(map(_is_time, dtypes)):
        name = next(name for name, dtype in zip(frame.columns, listed, strict=True) if _is_time(dtype))
        raise ValueError(f"Column {name!r} holds dates or times. Drop it, or turn it into numbers.")
    kinds = {getattr(dtype, "kind", "O") for dtype in dtypes}
    if kinds <= set("biuf") and ("b" in kinds or not all(isinstance(dtype, np.dtype) for dtype in dtypes)):
        return frame.to_numpy(dtype=np.float64, na_value=np.nan)
    return _numeric(frame.to_numpy(), frame.columns)


def _is_time(dtype: Any) -> bool:
    return getattr(dtype, "kind", "") in ("M", "m") or (hasattr(dtype, "is_temporal") and dtype.is_temporal())


def _numeric(array: np.ndarray, names: Any) -> np.ndarray:
    kind = array.dtype.kind
    if kind == "b":
        return array.view(np.uint8)
    if kind in "iufc":
        return (
            array.astype(np.complex128 if kind == "c" else np.float64) if array.dtype.char in "gG" else array
        )
    if kind in "OUST" and array.ndim == 2:
        return _from_objects(array.astype(object, copy=False), names)
    if array.ndim != 2:
        _check_shape(array.shape)
    raise ValueError(f"The data has dtype {array.dtype}. Turn it into numbers first.")


def _from_objects(array: np.ndarray, names: Any) -> np.ndarray:
    from pandas import isna

    array = np.where(isna(array), np.nan, array)
    text = np.argwhere(np.vectorize(lambda cell: isinstance(cell, str | bytes), [bool])(array))
    if len(text):
        row, column = text[0]
        name = int(column) if names is None else list(names)[column]
        raise ValueError(
            f"Row {row}, column {name!r} holds the string {array[row, column]!r}. "
            "Drop that column, or turn it into numbers."
        )
    return array.astype(np.float64)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        how = (
            "X.reshape(len(X), -1)"
            if len(shape) > 2
            else "X.reshape(-1, 1) for one column, or X.reshape(1, -1)"
        )
        raise ValueError(
            f"Expected 2D array with a row for each sample, got {len(shape)}D array of shape {shape}. "
            f"Reshape your data: {how}."
        )
    for count, noun, part in zip(shape, ("sample", "feature"), ("rows", "columns"), strict=True):
        if not count:
            raise ValueError(
                f"The data has no {part}: 0 {noun}(s) (shape={shape}) while a minimum of 1 is required."
            )


def _as_rows(data: Any) -> Block:
    """Float CSR with no repeated entries. Its indices need not be sorted."""
    dtype = float_dtype(data.dtype)
    if data.format == "csc" and data.nnz >= 4 * COMPILED_NONZEROS:  # SciPy would turn it on one thread.
        return InMemory(_as_rows(data.T)).transposed().source
    if data.format in ("csr", "csc"):
        _check_indices(data)
    # Of CSR this shares the arrays. SciPy's astype would sort the indices.
    rows = csr_array(data if data.dtype == dtype or data.format == "csr" else data.copy().astype(dtype))
    index = np.promote_types(rows.indices.dtype, rows.indptr.dtype)
    rows.indptr, rows.indices = (
        np.ascontiguousarray(rows.indptr, index),
        np.ascontiguousarray(rows.indices, index),
    )
    rows.data = np.ascontiguousarray(rows.data, dtype)
    large = len(rows.data) >= COMPILED_NONZEROS
    if _ascends(rows) if large else rows.has_canonical_format:
        rows.has_canonical_format = True
        return rows
    if large:
        from .sparse_compiled import has_repeats

        if not has_repeats(rows):  # Sorting would take longer than many a fit.
            return row_range(rows, 0, rows.shape[0])
    rows = rows.copy()
    rows.sum_duplicates()
    return rows


def _ascends(rows: Block) -> bool:
    """Whether each row's indices do. SciPy's own check is several times slower on short rows."""
    first = rows.indices[: rows.indptr[1]]
    if (first[1:] <= first[:-1]).any():
        return False
    falls = np.zeros(len(rows.indices) + 1, bool)
    np.less_equal(rows.indices[1:], rows.indices[:-1], out=falls[1:-1])
    falls[rows.indptr] = False
    return not falls.any()


def _check_indices(data: Any) -> None:
    """Compiled loops trust the indices, and SciPy's constructor does not check them."""
    starts, size = data.indptr, data.shape[-1 if data.format == "csr" else 0]
    # Read as unsigned, a negative index is a huge one.
    indices = data.indices[: starts[-1]].view(f"u{data.indices.itemsize}")
    if indices.max(initial=0) >= max(size, 1) or np.count_nonzero(starts[1:] < starts[:-1]):
        raise ValueError(f"The sparse matrix is damaged: its indices do not fit its shape {data.shape}.")
