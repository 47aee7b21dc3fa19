"""Products of a CSR block by the compiled loops, in double precision."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import aligned, read_only, round_up
from fewdims.kernels.csr import csr_arrays

from .. import pool
from . import csr_kernels as kernels
from .csr import gram_by_row_length, row_range, shifted
from .protocol import Sums

# Above this share of stored cells, BLAS beats scattered pairs.
_DENSE_ENOUGH = 0.12


class CompiledCsr:
    """`CsrProducts` for real blocks."""

    def gram(self, block: csr_array, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        products = gram_by_row_length(block, origin, weights, _sparse_gram, _DENSE_ENOUGH)
        return Sums(products, self.squares(block, origin, weights).totals)

    def squares(self, block: csr_array, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        out = np.zeros((block.shape[1], 2))
        kernels.column_sums(csr_arrays(shifted(block, origin)), _weights(weights), out)
        return Sums(out[:, 0], out[:, 1])

    def times(
        self,
        block: csr_array,
        origin: np.ndarray | None,
        right: np.ndarray,
        shift: np.ndarray | None,
        out: np.ndarray | None,
    ) -> np.ndarray:
        k = right.shape[1]
        operand = (
            _padded(right) if k < kernels.GROUP else read_only(np.require(right, np.float64, ["C", "A"]))
        )
        shifts = np.zeros(operand.shape[1])
        shifts[:k] = 0 if shift is None else shift
        rows = csr_arrays(shifted(block, origin))
        if out is not None and out.dtype == np.float64 and k >= kernels.GROUP:
            kernels.multiply(rows, operand, shifts, out)
            return out
        product = np.empty((block.shape[0], len(shifts)))
        kernels.multiply(rows, operand, shifts, product)
        if out is None:
            return product[:, :k]
        out[:] = product[:, :k]
        return out

    def transposed_times(self, block: csr_array, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
        padded = _padded(left)
        out = aligned((block.shape[1], padded.shape[1]), np.float64)
        kernels.multiply_transposed(csr_arrays(shifted(block, origin)), padded, out)
        return out[:, : left.shape[1]]

    def normal(
        self, block: csr_array, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
    ) -> np.ndarray:
        padded = _padded(right)
        out = np.empty(padded.shape)
        is_wide = padded.shape[1] % (2 * kernels.GROUP) == 0
        multiply = kernels.multiply_normal_wide if is_wide else kernels.multiply_normal
        multiply(csr_arrays(shifted(block, origin)), _weights(weights), padded, out)
        return out[:, : right.shape[1]]

    def transpose(self, block: csr_array) -> csr_array:
        """Each thread counts the entries of its rows by column, and then writes them into place."""
        n_rows, n_columns = block.shape
        if max(block.nnz, n_rows) >= 2**31:
            return block.T.tocsr()
        shares = np.arange(1, pool.cpus()) * block.nnz // pool.cpus()
        edges = [0, *np.searchsorted(block.indptr, shares).tolist(), n_rows]
        parts = [csr_arrays(row_range(block, start, stop)) for start, stop in pairwise(edges)]
        counts = np.zeros((len(parts), n_columns), np.int32)
        pool.each(lambda i: kernels.count_columns(parts[i], counts[i]), range(len(parts)))
        out = csr_array((n_columns, n_rows), dtype=block.dtype)
        out.indptr = np.concatenate([[0], counts.sum(axis=0).cumsum()]).astype(np.int32)
        out.indices, out.data = np.empty(block.nnz, np.int32), np.empty(block.nnz, block.dtype)
        places = out.indptr[:-1] + counts.cumsum(axis=0, dtype=np.int32) - counts
        pool.each(
            lambda i: kernels.scatter_columns(parts[i], edges[i], places[i], out.indices, out.data),
            range(len(parts)),
        )
        out.has_canonical_format = True
        return out

    def has_duplicates(self, block: csr_array) -> bool:
        return kernels.has_duplicates(csr_arrays(block), block.shape[1])


def _sparse_gram(block: csr_array, weights: np.ndarray | None) -> np.ndarray:
    half = np.zeros((block.shape[1],) * 2)
    kernels.add_half_gram(csr_arrays(block), _weights(weights), half)
    return half + half.T


def _weights(weights: np.ndarray | None) -> np.ndarray:
    return np.empty(0) if weights is None else np.array(weights, np.float64)


def _padded(operand: np.ndarray) -> np.ndarray:
    height, width = operand.shape
    if width % kernels.GROUP == 0:
        return read_only(np.require(operand, np.float64, ["C", "A"]))
    padded = aligned((height, round_up(width, kernels.GROUP)), np.float64)
    padded[:, :width] = operand
    return read_only(padded)
