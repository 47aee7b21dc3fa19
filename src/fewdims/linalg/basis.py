"""The orthonormal basis of a block Krylov space, with the operator projected onto it."""

from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import lapack

from fewdims.matrix import blocks, pool
from fewdims.matrix.devices import adjoint

from .leading import leading_pairs

# A vector that keeps this share of its length through a projection is orthogonal to working precision.
_KEPT = 0.02
_VANISHED = 1e-14
_COLUMN_RUN = 24
_CELLS_A_THREAD = 2**19


@dataclass(frozen=True)
class Leeway:
    """How far from orthogonal the basis may drift; and the operator's spread of values and its rounding."""

    drift: float = 0.0
    spread: float = 0.0
    rounding: float = 0.0


class Basis:
    """Rows of ``store``: the locked vectors, ``size`` that the operator has seen, and the frontier."""

    def __init__(self, locked: np.ndarray, capacity: int, width: int, random: np.random.Generator) -> None:
        self.length, self.first = locked.shape
        self.width, self.random = width, random
        self.padded = np.zeros(
            (self.first + capacity + 1, self.length + -self.length % _COLUMN_RUN), locked.dtype
        )
        self.store = self.padded[:, : self.length]
        self.store[: self.first] = adjoint(locked)
        compiled = locked.dtype == np.float64 and self.padded.size >= 2 * blocks.COMPILED_CELLS
        self.kernels: Any = import_module(".basis_kernels", __package__) if compiled else None
        self.projected = np.zeros((capacity, capacity), locked.dtype)
        self.size = 0
        self.coupled = 0  # The frontier's image lies in the span of the vectors from this one on.
        # Bounds on how far the last two blocks are from orthogonal to the rest, and what they grow by.
        self.drifts, self.leeway, self.drifted = (0.0, 0.0), Leeway(), False
        self._link = np.eye(width)
        self._next[:] = random.random(self._next.shape) - 0.5
        self._orthonormalize_next()

    def is_full(self) -> bool:
        return self.size + 2 * self.width > len(self.projected)

    def extend(self, image: np.ndarray) -> None:
        """Take in the operator's image of the frontier, whose new part becomes the next frontier."""
        old, self.size = self.size, self.size + self.width
        self._set_next(image)
        self.projected[self.coupled : self.size, old : self.size] = self._project_out(
            self.first + self.coupled
        )
        self._orthonormalize_next()
        self.coupled = old

    def ritz(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Descending Ritz values, and for the first ``count`` their coordinates and their residuals."""
        values, rotation = leading_pairs(adjoint(self.projected[: self.size, : self.size]), count)
        return values, rotation, np.linalg.norm(self._link @ rotation[-self.width :], axis=0)

    def combine(self, rotation: np.ndarray) -> np.ndarray:
        """The vectors with these coordinates, as columns."""
        rows, mix = self.store[self.first : self.first + self.size], np.ascontiguousarray(rotation)
        out = np.empty((self.length, mix.shape[1]), rows.dtype)
        parts = [slice(*part) for part in self._parts(self.size)]
        pool.each(lambda part: np.matmul(adjoint(rows[:, part]), mix, out=out[part]), parts)
        if self.drifted:  # They are so near orthonormal that one Newton step makes them so.
            gram = sum(pool.each(lambda part: adjoint(out[part]) @ out[part], parts))
            step = 1.5 * np.eye(mix.shape[1]) - 0.5 * gram
            for run in range(0, self.length, 4096):
                out[run : run + 4096] = out[run : run + 4096] @ step
        return out

    def restart(self, values: np.ndarray, rotation: np.ndarray) -> None:
        """Shrink to these Ritz pairs, keeping the frontier."""
        rows, mix = self.padded[self.first : self.first + self.size], np.ascontiguousarray(adjoint(rotation))

        def rotate(part: tuple[int, int]) -> None:
            for start in range(*part, 1024):
                run = slice(start, min(start + 1024, part[1]))
                rows[: len(mix), run] = mix @ rows[:, run]

        pool.each(rotate, self._parts(self.size))
        self.size, self.coupled = len(values), 0
        self._set_next(self.frontier)
        self.projected[:] = 0
        np.fill_diagonal(self.projected[: self.size, : self.size], values)

    @property
    def _block(self) -> tuple[int, int]:
        """The rows of the next block."""
        return self.first + self.size, self.first + self.size + self.width

    @property
    def _next(self) -> np.ndarray:
        return self.store[slice(*self._block)]

    def _set_next(self, columns: np.ndarray) -> None:
        if self.kernels is None or not columns.flags.carray or columns.dtype != np.float64:
            self._next[:] = adjoint(columns)
        else:
            self.kernels.set_rows(self.padded, self._block, columns)

    def _orthonormalize_next(self) -> None:
        """Turn the next block into the frontier; it was ``frontier · link``."""
        block, link = self._next, np.eye(self.width)
        squares, rotation, drift = self._if_left_alone()
        while not drift:
            removed = self._project_out(0)
            squares, rotation = self._spectrum_of_next()
            before = np.sqrt(squares[-1] + np.vdot(removed, removed).real)
            if squares[0] > (_KEPT * before) ** 2:
                break
            block[:] = adjoint(rotation) @ block
            norms = np.linalg.norm(block, axis=1)
            # The space is used up in these directions, so it goes on in random ones.
            spent = norms <= _VANISHED * before
            link = adjoint(rotation * np.where(spent, 0, norms)) @ link
            block[spent], norms[spent] = (
                self.random.standard_normal((spent.sum(), self.length)),
                self.length**0.5,
            )
            block /= norms[:, None]
        self._link = adjoint(rotation * np.sqrt(squares)) @ link
        self.drifts, self.drifted = (self.drifts[1], drift), self.drifted or drift > 0
        mix = np.ascontiguousarray(rotation / np.sqrt(squares))
        if self.kernels is None or self.width != 4:
            self.frontier = adjoint(block) @ mix
        else:
            self.frontier = np.empty((self.length, self.width))
            self.kernels.mixed_columns(self.padded, self._block, mix, self.frontier)
        self._set_next(self.frontier)

    def _if_left_alone(self) -> tuple[Any, Any, float]:
        """The next block's spectrum and drift, if it needs no projection on the whole basis; or no drift.

        The drift obeys the three-term recurrence too (Simon, 1984), which bounds it.
        """
        leeway, link = self.leeway, float(np.linalg.norm(self._link))
        push = leeway.spread * self.drifts[1] + link * self.drifts[0] + leeway.rounding
        if 0 < push < leeway.drift * link:
            squares, rotation = self._spectrum_of_next()
            if squares[0] > max(_KEPT**2 * squares[-1], (push / leeway.drift) ** 2):
                return squares, rotation, push / np.sqrt(squares[0])
        return None, None, 0.0

    def _spectrum_of_next(self) -> tuple[np.ndarray, np.ndarray]:
        gram = self._coefficients(*self._block)
        return lapack.dsyev(gram)[:2] if gram.dtype == np.float64 else np.linalg.eigh(gram)

    def _project_out(self, start: int) -> np.ndarray:
        """Take the vectors from ``start`` on out of the next block, and return its coefficients on them."""
        end = self.first + self.size
        coefficients = self._coefficients(start, end)
        if self.kernels is None:
            self._next[:] -= adjoint(coefficients) @ self.store[start:end]
        else:
            ranges, mix = ((start, end), self._block), -coefficients
            pool.each(
                lambda part: self.kernels.add_combination(self.padded, *ranges, part, mix),
                self._parts(end - start),
            )
        return coefficients

    def _coefficients(self, start: int, stop: int) -> np.ndarray:
        """The products of these rows with the next block."""
        if self.kernels is None:
            return self.store[start:stop] @ adjoint(self._next)
        ranges, parts = ((start, stop), self._block), self._parts(stop - start)
        shares = np.zeros((len(parts), stop - start, self.width))
        pool.fold(
            lambda i: self.kernels.add_coefficients(self.padded, *ranges, parts[i], shares[i]), len(parts)
        )
        return shares.sum(axis=0)

    def _parts(self, n_vectors: int) -> list[tuple[int, int]]:
        runs = self.padded.shape[1] // _COLUMN_RUN
        count = max(1, min(pool.cpus(), n_vectors * self.length // _CELLS_A_THREAD))
        return list(pairwise(runs * index // count * _COLUMN_RUN for index in range(count + 1)))
