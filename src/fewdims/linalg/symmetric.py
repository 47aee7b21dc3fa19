"""The top of a dense Hermitian matrix's spectrum, to working precision."""

from contextlib import nullcontext

import numpy as np

from fewdims.matrix import InMemory, Matrix, pool
from fewdims.matrix.devices import adjoint
from fewdims.matrix.projected import project

from .lanczos import BLOCK_WIDTH, DOUBLE_WIDTH, Operator, lanczos
from .lapack import largest_eigenpairs
from .planner import eigen_patience
from .projection import projection_for
from .promise import EPS, NOISE

# Up to this size LAPACK starts no threads.
_UNTHREADED = 32
_CACHED_SIZE = 1200


def top_eigenpairs(matrix: np.ndarray, k: int, tol: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest eigenvalues, descending, and their vectors as columns.

    A residual of ``tol`` times its own value will do, if that is more than rounding.
    """
    size = len(matrix)
    if patience := eigen_patience(size, k):

        def allowed(values: np.ndarray) -> np.ndarray:
            return np.maximum(tol * values, NOISE * EPS * np.abs(values).max())

        if size <= _CACHED_SIZE:
            apply, width = _cached_operator(matrix), BLOCK_WIDTH
        else:
            apply, width = operator_of(InMemory(matrix)), DOUBLE_WIDTH
        pairs = lanczos(apply, size, k, allowed, dtype=matrix.dtype, max_steps=patience, width=width)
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


def _cached_operator(matrix: np.ndarray) -> Operator:
    """For a matrix so small that setting up a pass would take as long as its product."""
    rows, all_columns = np.require(matrix, requirements=["C", "W"]), slice(0, len(matrix))

    def apply(block: np.ndarray) -> np.ndarray:
        vectors = np.ascontiguousarray(adjoint(block))
        return projection_for(rows, vectors).inner_products(rows, vectors, all_columns)

    return apply
