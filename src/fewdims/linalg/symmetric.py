"""The top of a dense Hermitian matrix's spectrum, to working precision."""

from contextlib import nullcontext
from itertools import pairwise

import numpy as np

from fewdims.matrix import blocks, pool

from .lanczos import Operator, lanczos
from .leading import leading_pairs
from .planner import eigen_patience
from .promise import EPS, NOISE

# Up to this size LAPACK starts no threads.
_UNTHREADED = 32
_CELLS_A_THREAD = 2**21


def top_eigenpairs(matrix: np.ndarray, k: int, tol: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest eigenvalues, descending, and their vectors as columns.

    A residual of ``tol`` times its own value will do, if that is more than rounding.
    """
    size = len(matrix)
    if patience := eigen_patience(size, k):

        def allowed(values: np.ndarray) -> np.ndarray:
            return np.maximum(tol * values, NOISE * EPS * np.abs(values).max())

        pairs = lanczos(_operator(matrix), size, k, allowed, dtype=matrix.dtype, max_steps=patience)
        if pairs.converged:
            return pairs.values, pairs.vectors
    with pool.blas_for(size) if size > _UNTHREADED else nullcontext():
        values, vectors = leading_pairs(matrix, k)
    return values[:k], vectors


def _operator(matrix: np.ndarray) -> Operator:
    if matrix.size < blocks.COMPILED_CELLS or matrix.dtype != np.float64:
        return matrix.__matmul__
    from .symmetric_kernels import add_product

    rows = np.ascontiguousarray(matrix.T if matrix.flags.f_contiguous else matrix).view()
    rows.flags.writeable = False
    count = min(pool.cpus(), -(-matrix.size // _CELLS_A_THREAD))
    parts = list(pairwise(round(len(rows) * (index / count) ** 0.5) for index in range(count + 1)))

    def apply(block: np.ndarray) -> np.ndarray:
        if block.shape[1] > 4:
            return np.hstack([apply(four) for four in np.hsplit(block, block.shape[1] // 4)])
        right, shares = np.ascontiguousarray(block), np.zeros((count, *block.shape))
        pool.fold(lambda index: add_product(rows, *parts[index], right, shares[index]), count)
        return shares.sum(axis=0)

    return apply
