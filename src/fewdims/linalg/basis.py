"""The orthonormal basis of a block Krylov space, with the operator projected onto it."""

from itertools import pairwise

import numpy as np

from fewdims.kernels.buffers import runs_of
from fewdims.matrix import pool
from fewdims.matrix.devices import adjoint

from .drift import DriftBound
from .lapack import largest_eigenpairs
from .projection import projection_for

# A vector that keeps this share of its length through a projection is orthogonal to working precision.
_KEPT = 0.02
_VANISHED = 1e-14
_CELLS_A_THREAD = 2**18
_ROTATED_AT_ONCE = 1024


class KrylovBasis:
    """The rows of ``vectors`` are the locked ones, ``size`` that the operator has seen, and the frontier.

    The frontier is the block that the operator is applied to next.
    """

    def __init__(self, locked: np.ndarray, capacity: int, width: int, random: np.random.Generator) -> None:
        self.length, self.n_locked = locked.shape
        self.width, self.random = width, random
        self.vectors = np.empty((self.n_locked + capacity, self.length), locked.dtype)
        self.vectors[: self.n_locked] = adjoint(locked)
        self.projected = np.zeros((capacity, capacity), locked.dtype)
        self.size = 0
        self.drift = DriftBound()
        self._first_coupled = 0  # The frontier's image lies in the span of the vectors from this one on.
        self._frontier_rows[:] = random.random((width, self.length)) - 0.5
        self._coupling = self._orthonormalize_frontier()

    @property
    def frontier(self) -> np.ndarray:
        """The frontier as columns."""
        return np.ascontiguousarray(adjoint(self._frontier_rows))

    def is_full(self) -> bool:
        return self.size + 2 * self.width > len(self.projected)

    def extend(self, image: np.ndarray) -> None:
        """Take in the operator's image of the frontier, whose new part becomes the next frontier."""
        first_new = self.size
        self.size += self.width
        self._frontier_rows[:] = adjoint(image)
        coefficients = self._project_out(self.n_locked + self._first_coupled)
        self.projected[self._first_coupled : self.size, first_new : self.size] = coefficients
        coupling = self._normalize_frontier_within_drift()
        self._coupling = self._orthonormalize_frontier() if coupling is None else coupling
        self._first_coupled = first_new

    def ritz_pairs(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The largest Ritz values, their vectors' coordinates in the basis, and their residuals."""
        values, coordinates = largest_eigenpairs(adjoint(self.projected[: self.size, : self.size]), count)
        return values, coordinates, np.linalg.norm(self._coupling @ coordinates[-self.width :], axis=0)

    def combine(self, coordinates: np.ndarray) -> np.ndarray:
        """The vectors with these coordinates, as columns."""
        rows, mix = self._seen_rows, np.ascontiguousarray(coordinates)
        out = np.empty((self.length, mix.shape[1]), rows.dtype)
        pool.each(lambda part: np.matmul(adjoint(rows[:, part]), mix, out=out[part]), self._parts(self.size))
        if not self.drift.ever_drifted:
            return out
        # They are so near orthonormal that one Newton step makes them so.
        parts = self._parts(self.size)
        gram = pool.fold(lambda i: adjoint(out[parts[i]]) @ out[parts[i]], len(parts))
        step = 1.5 * np.eye(len(gram)) - 0.5 * gram

        def correct_in_place(part: slice) -> None:
            for run in runs_of(part, _ROTATED_AT_ONCE):
                out[run] = out[run] @ step

        pool.each(correct_in_place, parts)
        return out

    def restart(self, values: np.ndarray, coordinates: np.ndarray) -> None:
        """Shrink to these Ritz pairs, keeping the frontier."""
        rows, frontier_rows = self._seen_rows, self._frontier_rows
        mix = np.ascontiguousarray(adjoint(coordinates))

        def rotate_in_place(part: slice) -> None:
            for columns in runs_of(part, _ROTATED_AT_ONCE):
                rows[: len(mix), columns] = mix @ rows[:, columns]

        pool.each(rotate_in_place, self._parts(self.size))
        self.size, self._first_coupled = len(values), 0
        self._frontier_rows[:] = frontier_rows
        self.projected[:] = 0
        np.fill_diagonal(self.projected[: self.size, : self.size], values)

    @property
    def _seen_rows(self) -> np.ndarray:
        return self.vectors[self.n_locked : self.n_locked + self.size]

    @property
    def _frontier_rows(self) -> np.ndarray:
        start = self.n_locked + self.size
        return self.vectors[start : start + self.width]

    def _normalize_frontier_within_drift(self) -> np.ndarray | None:
        """Like `_orthonormalize_frontier` without its projection, or None if that would drift too far."""
        block, coupling_norm = self._frontier_rows, float(np.linalg.norm(self._coupling))
        overlap = self.drift.next_overlap(coupling_norm)
        if not 0 < overlap < self.drift.allowed * coupling_norm:
            return None
        squares, rotation = self._frontier_spectrum()
        if squares[0] <= max(_KEPT**2 * squares[-1], (overlap / self.drift.allowed) ** 2):
            return None
        self.drift.record(overlap / np.sqrt(squares[0]))
        return _normalize(block, squares, rotation)

    def _frontier_spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The eigenpairs of the frontier's Gram matrix."""
        block = self._frontier_rows
        return np.linalg.eigh(
            projection_for(block, block).inner_products(block, block, slice(0, self.length))
        )

    def _orthonormalize_frontier(self) -> np.ndarray:
        """Make the frontier orthonormal, and orthogonal to the rest. It was the new one times the result."""
        block, coupling = self._frontier_rows, np.eye(self.width)
        while True:
            removed = self._project_out(0)
            squares, rotation = self._frontier_spectrum()
            norm_before = np.sqrt(squares[-1] + np.vdot(removed, removed).real)
            if squares[0] > (_KEPT * norm_before) ** 2:
                break
            block[:] = adjoint(rotation) @ block
            norms = np.linalg.norm(block, axis=1)
            # The space is used up in these directions, so it goes on in random ones.
            exhausted = norms <= _VANISHED * norm_before
            coupling = adjoint(rotation * np.where(exhausted, 0, norms)) @ coupling
            block[exhausted] = self.random.standard_normal((exhausted.sum(), self.length))
            norms[exhausted] = self.length**0.5
            block /= norms[:, None]
        self.drift.record(0.0)
        return _normalize(block, squares, rotation) @ coupling

    def _project_out(self, start: int) -> np.ndarray:
        """Take the vectors from ``start`` on out of the frontier, and return its coefficients on them."""
        rows, block = self.vectors[start : self.n_locked + self.size], self._frontier_rows
        projection, parts = projection_for(rows, block), self._parts(len(rows))
        coefficients = pool.fold(lambda i: projection.inner_products(rows, block, parts[i]), len(parts))
        pool.each(lambda part: projection.subtract(rows, block, part, coefficients), parts)
        return coefficients

    def _parts(self, n_vectors: int) -> list[slice]:
        """The coordinates that each thread works on."""
        count = max(1, min(pool.n_shares(), n_vectors * self.length // _CELLS_A_THREAD))
        edges = (self.length * index // count for index in range(count + 1))
        return [slice(start, stop) for start, stop in pairwise(edges)]


def _normalize(block: np.ndarray, squares: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Make rows orthonormal, given their Gram matrix's eigenpairs. Return the factor that was taken out."""
    block[:] = adjoint(rotation / np.sqrt(squares)) @ block
    return adjoint(rotation * np.sqrt(squares))
