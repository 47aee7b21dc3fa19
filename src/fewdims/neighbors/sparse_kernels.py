"""The dense product of two CSR matrices."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.compiler import jit
from fewdims.kernels.csr import CsrArrays, csr_arrays
from fewdims.typing import FloatArray


def dense_product(left: csr_array, right: csr_array) -> FloatArray:
    out = np.zeros((left.shape[0], right.shape[1]))
    _add_product(csr_arrays(left), csr_arrays(right), out)
    return out


@jit
def _add_product(left: CsrArrays, right: CsrArrays, out: np.ndarray) -> None:
    indptr, indices, data = left
    right_indptr, right_indices, right_data = right
    for i in range(len(out)):
        for entry in range(indptr[i], indptr[i + 1]):
            value, inner = data[entry], np.int64(indices[entry])
            for other in range(right_indptr[inner], right_indptr[inner + 1]):
                out[i, right_indices[other]] += value * right_data[other]
