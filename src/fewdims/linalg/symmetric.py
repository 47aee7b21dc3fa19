"""The top of a dense Hermitian matrix's spectrum, to working precision."""

from contextlib import nullcontext

import numpy as np

from fewdims.matrix import InMemory, Matrix, pool
from fewdims.matrix.projected import project

from .lanczos import Operator, lanczos
from .lapack import largest_eigenpairs
from .planner import eigen_patience
from .promise import EPS, NOISE

# Up to this size LAPACK starts no threads.
_UNTHREADED = 32


def top_eigenpairs(matrix: np.ndarray, k: int, tol: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest eigenvalues, descending, and their vectors as columns.

    A residual of ``tol`` times its own value will do, if that is more than rounding.
    """
    size = len(matrix)
    if patience := eigen_patience(size, k):

        def allowed(values: np.ndarray) -> np.ndarray:
            return np.maximum(tol * values, NOISE * EPS * np.abs(values).max())

        # A real symmetric matrix is its own transpose, and rows are read faster than columns.
        rows = matrix.T if matrix.flags.f_contiguous and matrix.dtype.kind == "f" else matrix
        pairs = lanczos(operator_of(InMemory(rows)), size, k, allowed, dtype=matrix.dtype, max_steps=patience)
        if pairs.converged:
            return pairs.values, pairs.vectors
    with pool.blas_for(size) if size > _UNTHREADED else nullcontext():
        return largest_eigenpairs(matrix, k)


def operator_of(matrix: Matrix) -> Operator:
    """The function that multiplies a square matrix by a block of columns."""
    return lambda block: project(matrix, None, block, None, block.dtype).collect()
