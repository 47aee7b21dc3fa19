"""The directions that a sparse matrix R shrinks most, apart from the constant one, which it sends to 0."""

from itertools import product
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import coo_array, csr_array, eye_array
from scipy.sparse.linalg import splu

from fewdims.linalg import warn_unconverged
from fewdims.linalg.lanczos import Eigenpairs, Operator, has_room, lanczos
from fewdims.matrix.blocks import COMPILED_CELLS, to_dense
from fewdims.matrix.checks import fits_in_memory, require_memory

_FEW_ROWS = 200
# Pinning a row that the others hardly depend on loses this share of the digits.
_WEAKEST_PIN = 1e-4
_SHIFT = 1e-14


def is_small(n_rows: int, count: int) -> bool:
    return n_rows <= _FEW_ROWS or not has_room(n_rows - 1, count)


def by_lapack(residuals: csr_array, count: int) -> np.ndarray:
    n_rows = residuals.shape[1]
    require_memory(
        16 * n_rows**2, f"A dense solve for {n_rows:,} rows", "Use eigen_solver='auto' and fewer components."
    )
    factor = residuals.toarray() if n_rows <= _FEW_ROWS else residuals
    square = to_dense(factor.T @ factor)
    # Lift the constant direction above every other.
    square += 2 * np.abs(square).sum(axis=1).max() / n_rows
    return scipy.linalg.eigh(square, subset_by_index=(0, count - 1), overwrite_a=True, check_finite=False)[1]


def by_products(residuals: csr_array, count: int, tol: float, max_steps: int, seed: int) -> np.ndarray | None:
    """With no factors, or None if that takes too long. It suits rows that fill many dimensions."""
    turned = residuals.T.tocsr()
    found = _top(lambda block: -(turned @ (residuals @ block)), turned.shape[0], count, tol, max_steps, seed)
    return found.vectors if found.converged else None


def by_inverse(
    inverse: Operator, n_rows: int, count: int, tol: float, max_steps: int, seed: int
) -> np.ndarray:
    """``inverse`` applies the pseudo-inverse of RᵀR, whose largest directions are the ones wanted."""
    found = _top(lambda block: _centred(inverse(_centred(block))), n_rows, count, tol, max_steps, seed)
    if not found.converged:
        reached = np.max(found.residuals / found.values)
        warn_unconverged(f"The embedding reached a residual of {reached:.0e}, not {tol:.0e}. Raise max_iter.")
    return found.vectors


def inverse_by_factor(residuals: csr_array, closed: np.ndarray) -> Operator:
    """For a square R, whose factors are several times sparser than those of RᵀR and keep twice the digits.

    Pinning one row makes R regular, if that row is one of the ``closed`` set, on which all others depend.
    """
    pin = int(np.argmax(np.bincount(residuals.indices) * closed))
    try:
        factors, left = _pinned_with_left_null(residuals, pin)
        if not abs(left[pin]) > _WEAKEST_PIN * np.abs(left).max():
            factors, left = _pinned_with_left_null(residuals, int(np.argmax(np.abs(left))))
    except RuntimeError:  # Still singular: weights can come out as exactly 0 on a grid.
        return inverse_by_square(residuals)

    solve = _solver(factors)

    def inverse(block: np.ndarray) -> np.ndarray:
        half = solve(block, "T")
        return solve(half - np.outer(left, left @ half))

    return inverse


def inverse_by_square(residuals: csr_array) -> Operator:
    """For any R. A shift just above rounding makes RᵀR regular, and moves no direction."""
    square = residuals.T @ residuals
    return _solver(_factored(square + _SHIFT * square.diagonal().mean() * eye_array(square.shape[0]), 0))


def _solver(factors: Any) -> Any:
    """``factors.solve``, which is several times slower on a Lanczos block than a loop over its vectors."""
    if factors.nnz < COMPILED_CELLS or not fits_in_memory(24 * factors.nnz):
        return factors.solve
    from .kernels import substitute

    sides = [(side.indptr, side.indices, side.data, side.diagonal()) for side in (factors.L, factors.U)]
    places = {"N": (factors.perm_r.argsort(), factors.perm_c.copy())}
    places["T"] = factors.perm_c.argsort(), factors.perm_r.copy()

    def solve(block: np.ndarray, trans: str = "N") -> np.ndarray:
        parts = block.reshape(len(block), -1, 4).swapaxes(0, 1).take(places[trans][0], axis=1)
        for part, side in product(parts, (1, 0) if trans == "T" else (0, 1)):
            substitute(sides[side], part, not side, trans == "T")
        return parts.swapaxes(0, 1).take(places[trans][1], axis=0).reshape(block.shape)

    return solve


def _top(apply: Operator, size: int, count: int, tol: float, max_steps: int, seed: int) -> Eigenpairs:
    constant = np.full((size, 1), size**-0.5)
    options: Any = {"dtype": constant.dtype, "seed": seed, "max_steps": max_steps, "locked": constant}
    return lanczos(apply, size, count, lambda values: tol * np.abs(values), **options)


def _pinned_with_left_null(residuals: csr_array, pin: int) -> tuple[Any, np.ndarray]:
    factors = _factored(residuals + coo_array(([1.0], ([pin], [pin])), residuals.shape), 0.01)
    left = factors.solve((np.arange(residuals.shape[0]) == pin).astype(float), "T")
    return factors, left / scipy.linalg.norm(left, check_finite=False)


def _factored(matrix: csr_array, pivot_threshold: float) -> Any:
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", pivot_threshold, relax=1, panel_size=4, options=options)


def _centred(block: np.ndarray) -> np.ndarray:
    return block - np.full(len(block), 1 / len(block)) @ block
