"""Any SciPy sparse matrix as the CSR that the backends trust. The user's arrays are never changed."""

import numpy as np
from scipy.sparse import csr_array, sparray

from ..backends import csr_products
from ..backends.csr import row_range
from ..blocks import float_dtype


def as_csr(data: sparray) -> csr_array:
    """Float CSR with no duplicate entries. Its indices need not be sorted, which would outlast many a fit."""
    if data.format == "csc":
        columns = as_csr(data.T)
        return csr_products(columns, passes=4).transpose(columns)
    dtype = float_dtype(data.dtype)
    if data.format == "csr":
        _check_indices(data)
    elif data.dtype != dtype:
        data = data.copy().astype(dtype)  # First, since integer duplicates could overflow as they are summed.
    rows = csr_array(data)
    index = np.int32 if max(rows.nnz, *rows.shape) < 2**31 else np.int64
    rows.indptr, rows.indices = (
        np.ascontiguousarray(rows.indptr, index),
        np.ascontiguousarray(rows.indices, index),
    )
    rows.data = np.ascontiguousarray(rows.data, dtype)
    if _indices_ascend(rows):
        rows.has_canonical_format = True
        return rows
    if not csr_products(rows, passes=4).has_duplicates(rows):
        return row_range(rows, 0, rows.shape[0])
    rows = rows.copy()
    rows.sum_duplicates()
    return rows


def _indices_ascend(rows: csr_array) -> bool:
    """Whether they do within each row. SciPy's own check is several times slower on short rows."""
    falls = np.zeros(len(rows.indices) + 1, bool)
    np.less_equal(rows.indices[1:], rows.indices[:-1], out=falls[1:-1])
    falls[rows.indptr] = False
    return not falls.any()


def _check_indices(rows: csr_array) -> None:
    """Compiled loops trust the indices, and SciPy's constructor does not check them."""
    indptr = rows.indptr
    # Read as unsigned, a negative index is a huge one.
    indices = rows.indices[: indptr[-1]].view(f"u{rows.indices.itemsize}")
    if indices.max(initial=0) >= max(rows.shape[-1], 1) or np.count_nonzero(indptr[1:] < indptr[:-1]):
        raise ValueError("The sparse matrix is damaged: its indices do not fit its shape.")
