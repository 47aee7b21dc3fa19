"""The compiled `Products` of EASE."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import read_only, spans
from fewdims.kernels.csr import CsrArrays, csr_arrays
from fewdims.kernels.simd import jit
from fewdims.matrix import blocks, pool


class CompiledProducts:
    def gram(self, rows: csr_array) -> np.ndarray:
        size, columns, right = rows.shape[1], rows.T.tocsr(), csr_arrays(rows)
        gram = np.zeros((size, size), np.float32)

        def work(part: slice) -> None:
            left = csr_arrays(blocks.slice_rows(columns, part.start, part.stop))
            _add_sparse_product(gram[part], left, right)

        pool.each(work, spans(size, size, 2**18))
        return gram

    def add_product(self, block: np.ndarray, columns: np.ndarray, rows: csr_array, right: np.ndarray) -> None:
        _add_product(block, columns.astype(np.uint32), csr_arrays(rows), read_only(right))


@jit
def _add_sparse_product(out: np.ndarray, left: CsrArrays, right: CsrArrays) -> None:
    starts, inner, values = left
    right_starts, columns, right_values = right
    for row in range(len(out)):
        for at in range(starts[row], starts[row + 1]):
            value, other = values[at], np.int64(inner[at])
            for entry in range(right_starts[other], right_starts[other + 1]):
                out[row, columns[entry]] += value * right_values[entry]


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
