"""The orthonormal basis of a block Krylov space, with the operator projected onto it."""

from itertools import pairwise

import numpy as np

from fewdims.matrix import blocks, pool
from fewdims.matrix.devices import adjoint

# A column that keeps this share of its length through a projection is orthogonal to working precision.
_KEPT = 0.02
_VANISHED = 1e-14
_THREADED_CELLS = 2**19


class Basis:
    """Rows of ``store``: the locked vectors, ``size`` vectors that the operator has seen, and the frontier."""

    def __init__(self, locked: np.ndarray, capacity: int, width: int, random: np.random.Generator) -> None:
        length, self.first = locked.shape
        self.width, self.random = width, random
        self.store = np.empty((self.first + capacity, length), locked.dtype)
        self.store[: self.first] = adjoint(locked)
        self.projected = np.zeros((capacity, capacity), locked.dtype)
        self.size = 0
        self.coupled = 0  # The frontier's image lies in the span of the vectors from this one on.
        self._set_frontier(random.standard_normal((length, width)).astype(locked.dtype))

    def frontier(self) -> np.ndarray:
        return self._frontier

    def is_full(self) -> bool:
        return self.size + 2 * self.width > len(self.projected)

    def extend(self, image: np.ndarray) -> None:
        """Take in the operator's image of the frontier, whose new part becomes the next frontier."""
        old, self.size = self.size, self.size + self.width
        coefficients, rest = _project_out(
            self.store[self.first + self.coupled : self.first + self.size], image
        )
        self.projected[self.coupled : self.size, old : self.size] = coefficients
        self._set_frontier(rest)
        self._link = adjoint(self._frontier) @ rest
        self.coupled = old

    def ritz(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Descending Ritz values, their coordinates in the basis, and their residuals."""
        values, rotation = np.linalg.eigh(self.projected[: self.size, : self.size], UPLO="U")
        values, rotation = values[::-1], rotation[:, ::-1]
        return values, rotation, np.linalg.norm(self._link @ rotation[-self.width :], axis=0)

    def combine(self, rotation: np.ndarray) -> np.ndarray:
        """The vectors with these coordinates, as columns."""
        rows, mix = self.store[self.first : self.first + self.size], np.ascontiguousarray(adjoint(rotation))
        out = np.empty((len(mix), rows.shape[1]), rows.dtype)
        pool.each(lambda part: np.matmul(mix, rows[:, part], out=out[:, part]), _parts(rows))
        return adjoint(out)

    def restart(self, values: np.ndarray, rotation: np.ndarray) -> None:
        """Shrink to these Ritz pairs, keeping the frontier."""
        start, stop = self.first, self.first + len(values)
        self.store[start:stop] = adjoint(self.combine(rotation))
        self.store[stop : stop + self.width] = adjoint(self._frontier)
        self.size, self.coupled = len(values), 0
        self.projected[:] = 0
        np.fill_diagonal(self.projected[: self.size, : self.size], values)

    def _set_frontier(self, block: np.ndarray) -> None:
        end, length = self.first + self.size, self.store.shape[1]
        while True:
            removed, block = _project_out(self.store[:end], block)
            squares, rotation = np.linalg.eigh(adjoint(block) @ block)
            before = np.sqrt(squares[-1] + np.vdot(removed, removed).real)
            if squares[0] > (_KEPT * before) ** 2:
                break
            block = block @ rotation
            norms = np.linalg.norm(block, axis=0)
            # The space is used up in these directions, so it goes on in random ones.
            spent = norms <= _VANISHED * before
            block[:, spent], norms[spent] = (
                self.random.standard_normal((length, spent.sum())),
                np.sqrt(length),
            )
            block /= norms
        self._frontier = block @ (rotation / np.sqrt(squares))
        self.store[end : end + self.width] = adjoint(self._frontier)


def _project_out(rows: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of ``block`` on some orthonormal vectors, and what is left of it."""
    if rows.size < blocks.COMPILED_CELLS:
        coefficients = rows @ block
        return coefficients, block - adjoint(adjoint(coefficients) @ rows)
    parts, rest = _parts(rows), np.empty(block.shape, rows.dtype)
    coefficients = pool.fold(lambda i: blocks.times(rows[:, parts[i]], None, block[parts[i]]), len(parts))

    def subtract(part: slice) -> None:
        np.subtract(block[part], blocks.transposed_times(rows[:, part], None, coefficients), out=rest[part])

    pool.each(subtract, parts)
    return coefficients, rest


def _parts(rows: np.ndarray) -> list[slice]:
    count = max(1, min(pool.cpus(), 2 * rows.size // _THREADED_CELLS))
    return [slice(*pair) for pair in pairwise(rows.shape[1] * index // count for index in range(count + 1))]
