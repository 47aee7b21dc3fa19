"""The compiled `AddProduct`."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import read_only
from fewdims.kernels.compiler import jit
from fewdims.kernels.csr import CsrArrays, csr_arrays


def add_product(block: np.ndarray, columns: np.ndarray, rows: csr_array, weights: np.ndarray) -> None:
    _add_product(block, columns.astype(np.uint32), csr_arrays(rows), read_only(weights))


@jit
def _add_product(block: np.ndarray, columns: np.ndarray, rows: CsrArrays, right: np.ndarray) -> None:
    starts, inner, values = rows
    sums = np.empty(len(columns), np.float32)
    for row in range(len(block)):
        sums[:] = 0
        at, last = np.int64(starts[row]), np.int64(starts[row + 1])
        # Four streams at once hide the wait for memory.
        while at + 4 <= last:
            a, b, c, d = right[inner[at]], right[inner[at + 1]], right[inner[at + 2]], right[inner[at + 3]]
            w, x, y, z = values[at], values[at + 1], values[at + 2], values[at + 3]
            for j in range(len(sums)):
                sums[j] += w * a[j] + x * b[j] + y * c[j] + z * d[j]
            at += 4
        for rest in range(at, last):
            a, w = right[inner[rest]], values[rest]
            for j in range(len(sums)):
                sums[j] += w * a[j]
        for j in range(len(sums)):
            block[row, columns[j]] += sums[j]
