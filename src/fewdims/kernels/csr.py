"""CSR rows as kernels take them."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .buffers import read_only

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# indptr, indices and data. The indices are unsigned, which spares Numba its test for negative ones.
CsrArrays: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]

MOST_COLUMNS = 2**31 - 1


def csr_arrays(block: "csr_array") -> CsrArrays:
    """A block's arrays, read-only and of fixed index types, so that a kernel compiles once for each dtype."""
    if block.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"A sparse matrix may have {MOST_COLUMNS:,} columns at most; got {block.shape[1]:,}."
        )
    indptr = np.ascontiguousarray(block.indptr, np.int64).view(np.uint64)
    indices = np.ascontiguousarray(block.indices, np.int32).view(np.uint32)
    return read_only(indptr), read_only(indices), read_only(np.ascontiguousarray(block.data))
