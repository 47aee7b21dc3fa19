"""The least right singular vectors of a sparse matrix R, apart from the constant one, which R sends to 0."""

import numpy as np
import scipy.linalg
from scipy.sparse import coo_array, csr_array, eye_array
from scipy.sparse.linalg import SuperLU, splu

from fewdims.linalg import warn_unconverged
from fewdims.linalg.lanczos import Eigenpairs, Operator, has_room, lanczos
from fewdims.matrix import require_memory
from fewdims.messages import Message, Parameter
from fewdims.typing import BoolArray, FloatArray

_FEW_ROWS = 200
# A solve is off by rounding over the strength of the pin, and must stay this far within the tolerance.
_PIN_MARGIN = 100 * float(np.finfo(float).eps)
_SHIFT = 1e-14


def is_small(n_rows: int, count: int) -> bool:
    return n_rows <= _FEW_ROWS or not has_room(n_rows - 1, count)


def by_lapack(residuals: csr_array, count: int) -> FloatArray:
    n_rows = residuals.shape[1]
    advice = Message("Use $solver and fewer components.", solver=Parameter("eigen_solver", "auto"))
    require_memory(16 * n_rows**2, f"A dense solve for {n_rows:,} rows", advice)
    square = (residuals.T @ residuals).toarray()
    # Lift the constant direction above every other.
    square += 2 * np.abs(square).sum(axis=1).max() / n_rows
    return scipy.linalg.eigh(square, subset_by_index=(0, count - 1), overwrite_a=True, check_finite=False)[1]


def by_products(residuals: csr_array, count: int, tol: float, max_steps: int, seed: int) -> FloatArray | None:
    """With no factorisation, or None if that takes too long. It suits rows that fill many dimensions."""
    transposed = residuals.T.tocsr()
    size = residuals.shape[1]
    found = _largest(lambda block: -(transposed @ (residuals @ block)), size, count, tol, max_steps, seed)
    return found.vectors if found.converged else None


def by_inverse(inverse: Operator, size: int, count: int, tol: float, max_steps: int, seed: int) -> FloatArray:
    """``inverse`` applies the pseudo-inverse of RᵀR, whose largest eigenvectors are the ones wanted."""
    found = _largest(lambda block: _centred(inverse(_centred(block))), size, count, tol, max_steps, seed)
    if not found.converged:
        reached = np.max(found.residuals / found.values)
        text = f"The embedding reached a residual of {reached:.0e}, not {tol:.0e}. Raise $limit."
        warn_unconverged(Message(text, limit=Parameter("max_iter")))
    return found.vectors


def inverse_by_factor(residuals: csr_array, closed: BoolArray, tol: float) -> Operator:
    """For a square R, whose factors are several times sparser than those of RᵀR and keep twice the digits.

    Pinning one row makes R regular, if that row is one of the ``closed`` set, on which all others depend.
    """
    pin = int(np.argmax(np.bincount(residuals.indices) * closed))
    try:
        factors, left_null = _pinned(residuals, pin)
        if not abs(left_null[pin]) > _PIN_MARGIN / tol * np.abs(left_null).max():
            factors, left_null = _pinned(residuals, int(np.argmax(np.abs(left_null))))
    except RuntimeError:  # Still singular: weights can come out as exactly 0 on a grid.
        return inverse_by_square(residuals)

    def inverse(block: FloatArray) -> FloatArray:
        half = factors.solve(block, "T")
        return factors.solve(half - np.outer(left_null, left_null @ half))

    return inverse


def inverse_by_square(residuals: csr_array) -> Operator:
    """For any R. A shift just above rounding makes RᵀR regular, and moves no eigenvector."""
    square = residuals.T @ residuals
    return _factored(square + _SHIFT * square.diagonal().mean() * eye_array(square.shape[0]), 0).solve


def _largest(apply: Operator, size: int, count: int, tol: float, max_steps: int, seed: int) -> Eigenpairs:
    constant = np.full((size, 1), size**-0.5)

    def allowed(values: FloatArray) -> FloatArray:
        return tol * np.abs(values)

    return lanczos(
        apply, size, count, allowed, dtype=constant.dtype, seed=seed, max_steps=max_steps, locked=constant
    )


def _pinned(residuals: csr_array, pin: int) -> tuple[SuperLU, FloatArray]:
    """The factors of R with 1 added at the pin, and R's left null vector."""
    factors = _factored(residuals + coo_array(([1.0], ([pin], [pin])), residuals.shape), 0.01)
    left_null = factors.solve((np.arange(residuals.shape[0]) == pin).astype(float), "T")
    return factors, left_null / scipy.linalg.norm(left_null, check_finite=False)


def _factored(matrix: csr_array, pivot_threshold: float) -> SuperLU:
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", pivot_threshold, relax=1, panel_size=4, options=options)


def _centred(block: FloatArray) -> FloatArray:
    return block - np.full(len(block), 1 / len(block)) @ block
