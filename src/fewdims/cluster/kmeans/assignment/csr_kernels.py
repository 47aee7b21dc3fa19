"""Kernels for k-means on CSR rows."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import read_only
from fewdims.kernels.compiler import jit
from fewdims.kernels.csr import CsrArrays, csr_arrays


class CompiledCsrLoops:
    def own_terms(self, block: csr_array, columns: np.ndarray, labels: np.ndarray) -> np.ndarray:
        terms = np.empty(block.shape[0])
        _own_terms(
            csr_arrays(block), read_only(columns), read_only(np.ascontiguousarray(labels, np.int32)), terms
        )
        return terms

    def shifts(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squares = np.zeros((2, len(after)))
        old, new = (read_only(np.ascontiguousarray(side.T, np.float64)) for side in (before, after))
        _add_squares(old, new, squares)
        return np.sqrt(squares[0]), np.sqrt(squares[1])


@jit
def _own_terms(rows: CsrArrays, columns: np.ndarray, labels: np.ndarray, terms: np.ndarray) -> None:
    indptr, indices, values = rows
    for row in range(len(labels)):
        j, term = np.uint64(labels[row]), 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            term += values[entry] * (values[entry] - 2 * columns[indices[entry], j])
        terms[row] = term


@jit
def _add_squares(before: np.ndarray, after: np.ndarray, squares: np.ndarray) -> None:
    """For each column, of the differences and of ``after``. It goes through both as flat arrays."""
    n_clusters = after.shape[1]
    old, new, run = before.ravel(), after.ravel(), 16 * n_clusters
    shifts, norms = np.zeros(run), np.zeros(run)
    for start in range(0, len(new), run):
        first = np.uint64(start)
        for t in range(np.uint64(min(run, len(new) - start))):
            shifts[t] += (new[first + t] - old[first + t]) ** 2
            norms[t] += new[first + t] ** 2
    for t in range(run):
        squares[0, t % n_clusters] += shifts[t]
        squares[1, t % n_clusters] += norms[t]
