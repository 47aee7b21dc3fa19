"""The thin singular value decomposition."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewdims.matrix import Matrix, as_matrix, blas_threads_for, blocks, require_row_memory
from fewdims.matrix.devices import adjoint, cast, to_device
from fewdims.matrix.projected import project
from fewdims.typing import MatrixLike

from .axes import other_side
from .decompose import Decomposition, decompose
from .diagnostics import Diagnostics
from .planner import checked_rank


@dataclass(frozen=True)
class SVD:
    """``X ≈ U · diag(s) · Vt``. It unpacks to ``U, s, Vt``.

    Attributes
    ----------
    U : ndarray of shape (n_rows, k)
        The left singular vectors.
    s : ndarray of shape (k,)
        The singular values, descending.
    Vt : ndarray of shape (k, n_columns)
        The right singular vectors.
    diagnostics : Diagnostics
    """

    U: np.ndarray
    s: np.ndarray
    Vt: np.ndarray
    diagnostics: Diagnostics

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.U, self.s, self.Vt))

    def __getitem__(self, index: int) -> np.ndarray:
        return tuple(self)[index]


def svd(X: MatrixLike, k: int | None = None, *, tol: float | None = None) -> SVD:
    """The ``k`` largest singular values of a matrix, with their vectors.

    X is not centred, so this is not PCA. The largest entry of each row of ``Vt`` is positive.

    Parameters
    ----------
    X : array, frame or sparse matrix
        Real or complex. It is never written to.
    k : int, optional
        How many to find. By default all ``min(X.shape)``.
    tol : float, optional
        The residual to reach, relative to σ₁². By default 1e-9, or 1e-5 for float32.

    Returns
    -------
    SVD
        Unpacks to ``U, s, Vt``, and has ``diagnostics``.

    References
    ----------
    Golub and Van Loan (2013). Matrix Computations, 4th edition, chapter 2. Johns Hopkins University Press.

    Examples
    --------
    >>> import fewdims as fd
    >>> U, s, Vt = fd.svd([[3.0, 0.0], [0.0, 4.0], [0.0, 0.0]])
    >>> s
    array([4., 3.])
    """
    matrix = as_matrix(X, allow_complex=True)
    k = checked_rank(k, matrix.shape)
    require_row_memory(matrix, 16 * k, f"U, of {matrix.shape[0]:,} × {k:,},", "Ask for fewer components.")
    found = decompose(matrix, k, tol=tol, both_sides=True, names=getattr(X, "columns", None)).top(k)
    dtype, example = blocks.float_dtype(matrix.dtype), matrix.example()
    parts = _left_vectors(matrix, found), found.values, found.axes
    U, s, Vt = (to_device(example, part) for part in parts)
    return SVD(cast(U, dtype), cast(s, np.finfo(dtype).dtype), cast(Vt, dtype), found.diagnostics)


def _left_vectors(matrix: Matrix, found: Decomposition) -> np.ndarray:
    if found.left is not None:
        return found.left
    dtype, values = blocks.float_dtype(matrix.dtype), found.values
    # Single precision would lose the directions of small values.
    work = dtype if values[-1] > values[0] / 30 else np.result_type(dtype, np.float64)

    def times(right: np.ndarray) -> np.ndarray:
        return project(matrix, None, right, None, work).collect()

    with blas_threads_for(matrix, len(values)):
        return other_side(times, adjoint(found.axes), values, float(np.finfo(dtype).eps))
