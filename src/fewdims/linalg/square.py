"""Eigendecompositions, the polar form and the square root. All take complex matrices."""

import math
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import InMemory, Matrix, as_matrix, blocks, pool, require_finite, require_memory
from fewdims.matrix.devices import adjoint
from fewdims.matrix.projected import project

from .axes import orient
from .diagnostics import warn_unconverged
from .lanczos import capacity, has_room, lanczos
from .planner import checked_rank
from .promise import EPS
from .symmetric import top_eigenpairs

_SPARSE_RESIDUAL = 1e-12
_TILE = 250


def eigh(A: Any, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest eigenvalues of a symmetric or Hermitian matrix, descending, and their vectors.

    Parameters
    ----------
    A : array, frame or sparse matrix
    k : int, optional
        By default all.

    Returns
    -------
    values : ndarray of shape (k,)
    vectors : ndarray of shape (n, k)
        Orthonormal columns, the largest entry of each positive.
    """
    matrix = _checked(A, "eigh")
    size, k = matrix.shape[0], checked_rank(k, matrix.shape)
    hermitian, unit = _hermitian(matrix, A, "Use fd.eig for a general matrix.")
    if matrix.traits.sparse and has_room(size, k):
        values, vectors = _sparse_top(as_matrix(hermitian, allow_complex=True), k)
    else:
        require_memory(
            32 * size**2, f"The eigenvectors of a {size:,} × {size:,} matrix", "Ask for a smaller k."
        )
        values, vectors = top_eigenpairs(blocks.to_dense(hermitian), k)
    dtype = blocks.float_dtype(matrix.dtype)
    vectors = (vectors * orient(vectors)).astype(dtype, copy=False)
    return (values * unit).astype(vectors.real.dtype), vectors


def eig(A: Any) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of a square matrix by falling modulus, and their unit vectors as columns.

    The results are real where the matrix and all its eigenvalues are.
    """
    values, vectors = np.linalg.eig(_dense(A, "eig"))
    order = np.lexsort((-values.imag, -values.real, -np.abs(values)))
    return values[order], (vectors * orient(vectors).astype(vectors.dtype))[:, order]


def polar(A: Any) -> tuple[np.ndarray, np.ndarray]:
    """``A = S · P``: an isometry of A's shape, then the positive factor √(AᴴA)."""
    left, values, right = np.linalg.svd(_dense(A, None), full_matrices=False)
    return left @ right, (adjoint(right) * values) @ right


def sqrtm(A: Any) -> np.ndarray:
    """The positive square root of a positive semidefinite matrix. Any other matrix is refused."""
    matrix = _checked(A, "sqrtm")
    advice = "Only a positive semidefinite matrix has a positive root; scipy.linalg.sqrtm finds others."
    require_memory(40 * matrix.shape[0] ** 2, "The root of this matrix", "Use a smaller one.")
    hermitian, unit = _hermitian(matrix, A, advice)
    values, vectors = np.linalg.eigh(blocks.to_dense(hermitian))
    dtype = blocks.float_dtype(matrix.dtype)
    if values[0] < -8 * len(values) ** 0.5 * np.finfo(dtype).eps * values[-1]:
        raise ValueError(f"The matrix has the negative eigenvalue {values[0] * unit:.3g}. {advice}")
    half = vectors * np.maximum(values, 0) ** 0.25
    return (half @ adjoint(half) * unit**0.5).astype(dtype, copy=False)


def _checked(A: Any, needs_square: str | None) -> Matrix:
    matrix = as_matrix(A, allow_complex=True)
    if needs_square and matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{needs_square} needs a square matrix, not one of shape {matrix.shape}. fd.svd takes any."
        )
    return matrix


def _dense(A: Any, needs_square: str | None) -> np.ndarray:
    matrix = _checked(A, needs_square)
    n_rows, n_columns = matrix.shape
    require_memory(
        48 * max(n_rows, n_columns) * n_columns, "Factoring this matrix in full", "fd.svd finds a part."
    )
    whole = blocks.to_dense(matrix.collect()).astype(blocks.float_dtype(matrix.dtype), copy=False)
    if not np.isfinite(whole).all():
        require_finite(matrix, getattr(A, "columns", None))
    return whole


@np.errstate(all="ignore")
def _hermitian(matrix: Matrix, A: Any, advice: str) -> tuple[Any, float]:
    """The matrix in double precision, Hermitian within its rounding and of a safe size, and its unit."""
    dtype, sparse = blocks.float_dtype(matrix.dtype), matrix.traits.sparse
    whole = matrix.collect() if sparse else blocks.to_dense(matrix.collect())
    whole = whole.astype(np.promote_types(dtype, np.float64), copy=False)
    peak, gap = _peak_and_gap(whole).tolist()
    if not math.isfinite(gap):
        require_finite(matrix, getattr(A, "columns", None))
    if gap and gap > float(np.finfo(dtype).eps) ** (2 / 3) * peak:
        row, column = divmod(int(abs(whole - adjoint(whole)).argmax()), matrix.shape[0])
        raise ValueError(
            f"The matrix is not symmetric (Hermitian): [{row}, {column}] is {whole[row, column]} "
            f"and [{column}, {row}] is {whole[column, row]}. {advice}"
        )
    if gap <= EPS * peak and 1e-50 < peak < 1e50 and not sparse:
        return whole, 1.0
    unit = float(np.ldexp(1.0, max(np.frexp(peak)[1] - 1, -1000)))
    scaled = whole * (1 / unit)
    return (scaled + adjoint(scaled)) / 2 if gap else scaled, unit


def _peak_and_gap(whole: Any) -> np.ndarray:
    """The largest entry, and the largest difference from the adjoint. A tile's mirror stays in cache."""

    def of_tile(corner: tuple[int, ...]) -> np.ndarray:
        rows, columns = (slice(start, start + _TILE) for start in corner)
        return of_pair(whole[rows, columns], whole[columns, rows])

    def of_pair(part: Any, mirror: Any) -> np.ndarray:
        return np.array([abs(part).max(), abs(part - adjoint(mirror)).max()])

    if issparse(whole):
        mirror = InMemory(whole).transposed().source
        if np.array_equal(whole.indptr, mirror.indptr) and np.array_equal(whole.indices, mirror.indices):
            return of_pair(np.append(whole.data, 0), np.append(mirror.data, 0))
    if issparse(whole) or len(whole) <= _TILE:
        return of_pair(whole, whole)
    return np.max(pool.each(of_tile, combinations_with_replacement(range(0, len(whole), _TILE), 2)), axis=0)


def _sparse_top(matrix: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
    size = matrix.shape[0]
    require_memory(16 * capacity(size, k) * size, f"Finding {k:,} eigenvectors", "Ask for a smaller k.")

    def apply(block: np.ndarray) -> np.ndarray:
        return project(matrix, None, block, None, block.dtype).collect()

    def allowed(values: np.ndarray) -> np.ndarray:
        # The largest entry is near 1, so the norm is at least that, even where the top values are zero.
        return np.full(k, _SPARSE_RESIDUAL * max(np.abs(values).max(), 1))

    pairs = lanczos(apply, size, k, allowed, dtype=matrix.dtype)
    if not pairs.converged:
        reached = pairs.residuals.max() / max(np.abs(pairs.values).max(), 1)
        warn_unconverged(f"Lanczos stopped after {pairs.steps:,} steps at a residual of {reached:.1e}.")
    return pairs.values, pairs.vectors
