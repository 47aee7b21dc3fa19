"""Eigendecompositions, the polar decomposition and the matrix square root. All take complex matrices."""

import numpy as np

from fewdims.matrix import InMemory, Matrix, as_matrix, blocks, require_finite, require_memory, select_backend
from fewdims.matrix.checks import require_resident
from fewdims.matrix.devices import adjoint
from fewdims.typing import Block, MatrixLike

from .axes import orient
from .diagnostics import warn_unconverged
from .hermitian import as_hermitian
from .lanczos import capacity, has_room, lanczos
from .planner import checked_rank
from .symmetric import operator_of, top_eigenpairs

_SPARSE_RESIDUAL = 1e-12


def eigh(A: MatrixLike, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest eigenvalues of a symmetric or Hermitian matrix, descending, and their vectors.

    Parameters
    ----------
    A : array, frame or sparse matrix of shape (n, n)
    k : int, optional
        By default all.

    Returns
    -------
    values : ndarray of shape (k,)
    vectors : ndarray of shape (n, k)
        Orthonormal columns, the largest entry of each positive.

    References
    ----------
    Golub and Van Loan (2013). Matrix Computations, 4th edition, chapter 8. Johns Hopkins University Press.

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.eigh([[2.0, 1.0], [1.0, 2.0]])[0]
    array([3., 1.])
    """
    matrix = _square(A, "fd.eigh")
    k = checked_rank(k, matrix.shape)
    hermitian, unit = as_hermitian(matrix, _names(A), "Use fd.eig for a general matrix.")
    solve = select_backend(hermitian, dense=_dense_eigenpairs, csr=_sparse_eigenpairs)
    values, vectors = solve(hermitian, k)
    vectors = (vectors * orient(vectors)).astype(blocks.float_dtype(matrix.dtype), copy=False)
    return (values * unit).astype(vectors.real.dtype), vectors


def eig(A: MatrixLike) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of a square matrix by falling modulus, and their vectors.

    Parameters
    ----------
    A : array, frame or sparse matrix of shape (n, n)

    Returns
    -------
    values : ndarray of shape (n,)
    vectors : ndarray of shape (n, n)
        Unit columns. Both results are real where the matrix and all its eigenvalues are.

    References
    ----------
    Golub and Van Loan (2013). Matrix Computations, 4th edition, chapter 7. Johns Hopkins University Press.

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.eig([[1.0, 5.0], [0.0, -2.0]])[0]
    array([-2.,  1.])
    """
    values, vectors = np.linalg.eig(_finite_array(_square(A, "fd.eig"), _names(A)))
    order = np.lexsort((-values.imag, -values.real, -np.abs(values)))
    return values[order], (vectors * orient(vectors).astype(vectors.dtype))[:, order]


def polar(A: MatrixLike) -> tuple[np.ndarray, np.ndarray]:
    """The polar decomposition ``A = S · P``.

    Parameters
    ----------
    A : array, frame or sparse matrix of shape (m, n)

    Returns
    -------
    S : ndarray of shape (m, n)
        An isometry.
    P : ndarray of shape (n, n)
        The positive factor √(AᴴA).

    References
    ----------
    Higham (2008). Functions of Matrices: Theory and Computation, chapter 8. SIAM.

    Examples
    --------
    >>> import fewdims as fd
    >>> S, P = fd.polar([[0.0, -2.0], [3.0, 0.0]])
    >>> P.diagonal()
    array([3., 2.])
    """
    left, values, right = np.linalg.svd(_finite_array(_local(A, "fd.polar"), _names(A)), full_matrices=False)
    return left @ right, (adjoint(right) * values) @ right


def sqrtm(A: MatrixLike) -> np.ndarray:
    """The positive square root of a positive semidefinite matrix. Any other matrix is refused.

    Parameters
    ----------
    A : array, frame or sparse matrix of shape (n, n)

    Returns
    -------
    ndarray of shape (n, n)

    References
    ----------
    Higham (2008). Functions of Matrices: Theory and Computation, chapter 6. SIAM.

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.sqrtm([[5.0, 4.0], [4.0, 5.0]]).round(6)
    array([[2., 1.],
           [1., 2.]])
    """
    matrix = _square(A, "fd.sqrtm")
    advice = "Only a positive semidefinite matrix has a positive root; scipy.linalg.sqrtm finds others."
    require_memory(40 * matrix.shape[0] ** 2, "The root of this matrix", "Use a smaller one.")
    hermitian, unit = as_hermitian(matrix, _names(A), advice)
    values, vectors = np.linalg.eigh(blocks.to_dense(hermitian))
    dtype = blocks.float_dtype(matrix.dtype)
    if values[0] < -8 * len(values) ** 0.5 * np.finfo(dtype).eps * values[-1]:
        raise ValueError(f"The matrix has the negative eigenvalue {values[0] * unit:.3g}. {advice}")
    half = vectors * np.maximum(values, 0) ** 0.25
    return (half @ adjoint(half) * unit**0.5).astype(dtype, copy=False)


def _local(A: MatrixLike, function: str) -> Matrix:
    matrix = as_matrix(A, allow_complex=True)
    require_resident(matrix, function)
    return matrix


def _square(A: MatrixLike, function: str) -> Matrix:
    matrix = _local(A, function)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{function} needs a square matrix, not one of shape {matrix.shape}. fd.svd takes any."
        )
    return matrix


def _names(A: MatrixLike) -> list[object] | None:
    return list(A.columns) if hasattr(A, "columns") and A.columns is not None else None


def _finite_array(matrix: Matrix, names: list[object] | None) -> np.ndarray:
    n_rows, n_columns = matrix.shape
    n_bytes = 48 * max(n_rows, n_columns) * n_columns
    require_memory(n_bytes, "Factoring this matrix in full", "fd.svd finds a part.")
    array = blocks.to_dense(matrix.collect()).astype(blocks.float_dtype(matrix.dtype), copy=False)
    if not np.isfinite(array).all():
        require_finite(matrix, names)
    return array


def _dense_eigenpairs(hermitian: Block, k: int) -> tuple[np.ndarray, np.ndarray]:
    size = hermitian.shape[0]
    require_memory(32 * size**2, f"The eigenvectors of a {size:,} × {size:,} matrix", "Ask for a smaller k.")
    return top_eigenpairs(blocks.to_dense(hermitian), k)


def _sparse_eigenpairs(hermitian: Block, k: int) -> tuple[np.ndarray, np.ndarray]:
    size = hermitian.shape[0]
    if not has_room(size, k):
        return _dense_eigenpairs(hermitian, k)
    require_memory(16 * capacity(size, k) * size, f"Finding {k:,} eigenvectors", "Ask for a smaller k.")

    def allowed(values: np.ndarray) -> np.ndarray:
        # The largest entry is near 1, so the norm is at least that, even where the top values are zero.
        return np.full(k, _SPARSE_RESIDUAL * max(np.abs(values).max(), 1))

    pairs = lanczos(operator_of(InMemory(hermitian)), size, k, allowed, dtype=hermitian.dtype)
    if not pairs.converged:
        reached = pairs.residuals.max() / max(np.abs(pairs.values).max(), 1)
        warn_unconverged(f"Lanczos stopped after {pairs.steps:,} steps at a residual of {reached:.1e}.")
    return pairs.values, pairs.vectors
