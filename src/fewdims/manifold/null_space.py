"""The directions that a sparse matrix R shrinks most, apart from the constant one, which it sends to 0."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import splu

from fewdims.linalg import warn_unconverged
from fewdims.linalg.lanczos import has_room, lanczos
from fewdims.matrix import require_memory

_FEW_ROWS = 200
# Pinning a row that the others hardly depend on loses this share of the digits.
_WEAKEST_PIN = 1e-4

Inverse = Callable[[np.ndarray], np.ndarray]


def is_small(n_rows: int, count: int) -> bool:
    return n_rows <= _FEW_ROWS or not has_room(n_rows - 1, count)


def by_lapack(residuals: csr_array, count: int) -> np.ndarray:
    n_rows = residuals.shape[1]
    require_memory(
        16 * n_rows**2, f"A dense solve for {n_rows:,} rows", "Use eigen_solver='auto' and fewer components."
    )
    square = (residuals.T @ residuals).toarray()
    # Lift the constant direction above every other.
    square += 2 * np.abs(square).sum(axis=1).max() / n_rows
    return scipy.linalg.eigh(square, subset_by_index=(0, count - 1), overwrite_a=True)[1]


def by_lanczos(
    inverse: Inverse, n_rows: int, count: int, tol: float, max_steps: int, seed: int
) -> np.ndarray:
    """``inverse`` applies the pseudo-inverse of RᵀR, whose largest directions are the ones wanted."""
    constant = np.full((n_rows, 1), n_rows**-0.5)
    found = lanczos(
        lambda block: _centred(inverse(_centred(block))),
        n_rows,
        count,
        lambda values: tol * np.abs(values),
        dtype=np.dtype(np.float64),
        seed=seed,
        max_steps=max_steps,
        locked=constant,
    )
    if not found.converged:
        reached = np.max(found.residuals / found.values)
        warn_unconverged(f"The embedding reached a residual of {reached:.0e}, not {tol:.0e}. Raise max_iter.")
    return found.vectors


def inverse_by_factor(residuals: csr_array, closed: np.ndarray) -> Inverse:
    """For a square R, whose factors are several times sparser than those of RᵀR and keep twice the digits.

    Pinning one row makes R regular, if that row is one of the ``closed`` set, on which all others depend.
    """
    pin = int(np.argmax(np.bincount(residuals.indices) * closed))
    factors, left = _pinned_with_left_null(residuals, pin)
    if not abs(left[pin]) > _WEAKEST_PIN * np.abs(left).max():
        factors, left = _pinned_with_left_null(residuals, int(np.argmax(np.abs(left))))

    def inverse(block: np.ndarray) -> np.ndarray:
        half = factors.solve(block, "T")
        return factors.solve(half - np.outer(left, left @ half))

    return inverse


def inverse_by_square(residuals: csr_array) -> Inverse:
    square = residuals.T @ residuals
    return _pinned(square, int(np.argmax(square.diagonal())), pivot_threshold=0).solve


def _pinned_with_left_null(residuals: csr_array, pin: int) -> tuple[Any, np.ndarray]:
    factors = _pinned(residuals, pin, pivot_threshold=0.01)
    left = factors.solve((np.arange(residuals.shape[0]) == pin).astype(float), "T")
    return factors, left / np.linalg.norm(left)


def _pinned(matrix: csr_array, pin: int, pivot_threshold: float) -> Any:
    regular = (matrix + coo_array(([1.0], ([pin], [pin])), matrix.shape)).tocsc()
    return splu(regular, "MMD_AT_PLUS_A", pivot_threshold, options={"SymmetricMode": True})


def _centred(block: np.ndarray) -> np.ndarray:
    return block - np.full(len(block), 1 / len(block)) @ block
