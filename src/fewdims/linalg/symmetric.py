"""The top of a dense Hermitian matrix's spectrum, to working precision."""

from contextlib import nullcontext

import numpy as np

from fewdims.matrix import InMemory, blocks, pool
from fewdims.matrix.projected import project

from .lanczos import lanczos
from .leading import leading_pairs
from .planner import eigen_patience
from .promise import EPS, NOISE

# Up to this size LAPACK starts no threads.
_UNTHREADED = 32
_THREADED_CELLS = 2**20


def top_eigenpairs(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest eigenvalues, descending, and their vectors as columns."""
    size = len(matrix)
    if patience := eigen_patience(size, k):
        rows = InMemory(matrix)

        def apply(block: np.ndarray) -> np.ndarray:
            if matrix.size < _THREADED_CELLS:
                return blocks.times(matrix, None, block)
            return project(rows, None, block, None, block.dtype).collect()

        def allowed(values: np.ndarray) -> np.ndarray:
            return np.full(k, NOISE * EPS * np.abs(values).max())

        pairs = lanczos(apply, size, k, allowed, dtype=matrix.dtype, max_steps=patience)
        if pairs.converged:
            return pairs.values, pairs.vectors
    with pool.blas_for(size) if size > _UNTHREADED else nullcontext():
        values, vectors = leading_pairs(matrix, k)
    return values[:k], vectors
