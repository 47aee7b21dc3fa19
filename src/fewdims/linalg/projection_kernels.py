"""`Projection` for a block of real vectors, four at a time."""

import numpy as np

from fewdims.kernels.compiler import jit

# This much of the block stays in the first-level cache.
_CACHED_CELLS = 3072


class CompiledProjection:
    def inner_products(self, basis: np.ndarray, block: np.ndarray, columns: slice) -> np.ndarray:
        out = np.zeros((len(basis) + 1, len(block)))
        _add_inner_products(basis, block, columns.start, columns.stop, out)
        return out[:-1]

    def subtract(
        self, basis: np.ndarray, block: np.ndarray, columns: slice, coefficients: np.ndarray
    ) -> None:
        padded = np.zeros((len(basis) + 3, len(block)))
        padded[:-3] = coefficients
        _subtract(basis, block, columns.start, columns.stop, padded)


@jit
def _add_inner_products(basis: np.ndarray, block: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    length = _CACHED_CELLS // len(block)
    for first in range(start, stop, length):
        run = slice(first, min(first + length, stop))
        for i in range(0, len(basis), 2):
            u, v = basis[i, run], basis[min(i + 1, len(basis) - 1), run]
            for top in range(0, len(block), 4):
                a, b, c, d = block[top, run], block[top + 1, run], block[top + 2, run], block[top + 3, run]
                ua = ub = uc = ud = va = vb = vc = vd = 0.0
                for j in range(len(u)):
                    ua, ub, uc, ud = ua + u[j] * a[j], ub + u[j] * b[j], uc + u[j] * c[j], ud + u[j] * d[j]
                    va, vb, vc, vd = va + v[j] * a[j], vb + v[j] * b[j], vc + v[j] * c[j], vd + v[j] * d[j]
                for row, (with_u, with_v) in enumerate(((ua, va), (ub, vb), (uc, vc), (ud, vd))):
                    out[i, top + row] += with_u
                    out[i + 1, top + row] += with_v


@jit
def _subtract(basis: np.ndarray, block: np.ndarray, start: int, stop: int, coefficients: np.ndarray) -> None:
    """``coefficients`` ends in rows of zeros, for the basis vectors that repeat to fill the last four."""
    last, length = len(basis) - 1, _CACHED_CELLS // len(block)
    for first in range(start, stop, length):
        run = slice(first, min(first + length, stop))
        for i in range(0, len(basis), 4):
            s, t = basis[i, run], basis[min(i + 1, last), run]
            u, v = basis[min(i + 2, last), run], basis[min(i + 3, last), run]
            for row in range(len(block)):
                target, (a, b, c, d) = block[row, run], coefficients[i : i + 4, row]
                for j in range(len(target)):
                    target[j] -= a * s[j] + b * t[j] + c * u[j] + d * v[j]
