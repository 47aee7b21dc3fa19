"""The thin singular value decomposition."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.matrix import Matrix, as_matrix, blocks, pool, require_memory
from fewdims.matrix.devices import adjoint, cast, to_device
from fewdims.matrix.projected import project

from .axes import other_side
from .decompose import Decomposition, decompose
from .diagnostics import Diagnostics
from .planner import checked_rank


@dataclass(frozen=True)
class SVD:
    """``X ≈ U · diag(s) · Vt``. It unpacks to ``U, s, Vt``."""

    U: Any
    s: Any
    Vt: Any
    diagnostics: Diagnostics

    def __iter__(self) -> Iterator[Any]:
        return iter((self.U, self.s, self.Vt))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]


def svd(X: Any, k: int | None = None, *, tol: float | None = None) -> SVD:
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
    """
    matrix = as_matrix(X, allow_complex=True)
    k = checked_rank(k, matrix.shape)
    if not matrix.traits.distributed:
        require_memory(
            16 * matrix.shape[0] * k, f"U, of {matrix.shape[0]:,} × {k:,},", "Ask for fewer components."
        )
    found = decompose(matrix, k, tol=tol, both_sides=True, names=getattr(X, "columns", None)).top(k)
    dtype, example = blocks.float_dtype(matrix.dtype), None if matrix.traits.host else matrix.example()
    parts = _left_vectors(matrix, found), found.values, found.axes
    U, s, Vt = (to_device(example, part) for part in parts)
    return SVD(cast(U, dtype), cast(s, np.finfo(dtype).dtype), cast(Vt, dtype), found.diagnostics)


def _left_vectors(matrix: Matrix, found: Decomposition) -> Any:
    if found.left is not None:
        return found.left
    dtype, values = blocks.float_dtype(matrix.dtype), found.values
    # Single precision would lose the directions of small values.
    work = dtype if values[-1] > values[0] / 30 else np.result_type(dtype, np.float64)

    def times(right: np.ndarray) -> Any:
        return project(matrix, None, right, None, work).collect()

    with pool.blas_for(len(values)) if matrix.traits.host else nullcontext():
        return other_side(times, adjoint(found.axes), values, float(np.finfo(dtype).eps))
