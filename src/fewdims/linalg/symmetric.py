"""The top of a dense Hermitian matrix's spectrum, to working precision."""

from contextlib import nullcontext

import numpy as np

from fewdims.kernels.buffers import ceil_div
from fewdims.matrix import Matrix, pool
from fewdims.matrix.devices import adjoint
from fewdims.matrix.projected import project

from .lanczos import Operator, lanczos
from .lapack import largest_eigenpairs
from .planner import eigen_patience
from .projection import projection_for
from .promise import EPS, NOISE

# Up to this size LAPACK starts no threads.
_UNTHREADED = 32
_CELLS_A_THREAD = 2**20


def top_eigenpairs(matrix: np.ndarray, k: int, tol: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest eigenvalues, descending, and their vectors as columns.

    A residual of ``tol`` times its own value will do, if that is more than rounding.
    """
    size = len(matrix)
    if patience := eigen_patience(size, k):

        def allowed(values: np.ndarray) -> np.ndarray:
            return np.maximum(tol * values, NOISE * EPS * np.abs(values).max())

        pairs = lanczos(_dense_operator(matrix), size, k, allowed, dtype=matrix.dtype, max_steps=patience)
        if pairs.converged:
            return pairs.values, pairs.vectors
    with pool.blas_for(size) if size > _UNTHREADED else nullcontext():
        return largest_eigenpairs(matrix, k)


def top_of_gram(gram: np.ndarray, k: int, tol: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """`top_eigenpairs` of a Gram matrix. Columns of zeros take no part, and are exact null axes."""
    is_live = gram.diagonal().real > 0
    if is_live.all():
        return top_eigenpairs(gram, k, tol)
    live = np.flatnonzero(is_live)
    found = min(k, len(live))
    squares, vectors = np.zeros(k), np.zeros((len(gram), k), gram.dtype)
    if found:
        squares[:found], vectors[live, :found] = top_eigenpairs(gram.take(live, 0).take(live, 1), found, tol)
    vectors[np.flatnonzero(~is_live)[: k - found], np.arange(found, k)] = 1
    return squares, vectors


def operator_of(matrix: Matrix) -> Operator:
    """The function that multiplies a square matrix of any storage by a block of columns."""
    return lambda block: project(matrix, None, block, None, block.dtype).collect()


def _dense_operator(matrix: np.ndarray) -> Operator:
    """Multiplies the matrix by a thin block, as the inner products of its rows with that block."""
    # A real symmetric matrix is its own transpose, which spares a copy of a column-major one.
    is_own_transpose = matrix.flags.f_contiguous and matrix.dtype.kind == "f"
    rows = np.require(matrix.T if is_own_transpose else matrix, requirements=["C", "W"])
    parts = np.array_split(rows, min(pool.n_shares(), ceil_div(rows.size, _CELLS_A_THREAD)))
    all_columns = slice(0, len(rows))

    def apply(block: np.ndarray) -> np.ndarray:
        vectors = np.ascontiguousarray(adjoint(block))
        projection = projection_for(rows, vectors)
        return np.concatenate(
            pool.each(lambda part: projection.inner_products(part, vectors, all_columns), parts)
        )

    return apply
