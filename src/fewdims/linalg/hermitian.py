"""Checks that a matrix is Hermitian within its rounding, and makes it exactly so."""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import InMemory, Matrix, blocks, pool, require_finite, select_backend
from fewdims.matrix.devices import adjoint
from fewdims.typing import Block

from .promise import EPS

# A tile of this side and its mirror image stay in cache.
_TILE = 250


class _Symmetry(NamedTuple):
    matrix: Block  # on the host, in double precision
    peak: float  # the largest magnitude
    asymmetry: float  # the largest difference from the adjoint
    needs_rescaling: bool


@np.errstate(all="ignore")
def as_hermitian(matrix: Matrix, names: list[object] | None, advice: str) -> tuple[Block, float]:
    """The matrix in double precision and of a safe size, and the unit that it was divided by."""
    dtype = blocks.float_dtype(matrix.dtype)
    measure = select_backend(matrix, dense=_dense_symmetry, csr=_sparse_symmetry)
    square, peak, asymmetry, needs_rescaling = measure(matrix.collect(), np.promote_types(dtype, np.float64))
    if not math.isfinite(asymmetry):
        require_finite(matrix, names)
    if asymmetry > float(np.finfo(dtype).eps) ** (2 / 3) * peak:
        row, column = divmod(int(abs(square - adjoint(square)).argmax()), matrix.shape[0])
        raise ValueError(
            f"The matrix is not symmetric (Hermitian): [{row}, {column}] is {square[row, column]} "
            f"and [{column}, {row}] is {square[column, row]}. {advice}"
        )
    if asymmetry <= EPS * peak and not needs_rescaling:
        return square, 1.0
    unit = float(np.ldexp(1.0, max(np.frexp(peak)[1] - 1, -1000)))
    scaled = square * (1 / unit)
    return (scaled + adjoint(scaled)) / 2 if asymmetry else scaled, unit


def _dense_symmetry(block: Block, dtype: np.dtype) -> _Symmetry:
    square = blocks.to_dense(block).astype(dtype, copy=False)

    def of_tile(corner: tuple[int, ...]) -> tuple[float, float]:
        rows, columns = (slice(start, start + _TILE) for start in corner)
        return _peak_and_asymmetry(square[rows, columns], square[columns, rows])

    corners = combinations_with_replacement(range(0, len(square), _TILE), 2)
    peak, asymmetry = np.max(pool.each(of_tile, corners), axis=0).tolist()
    return _Symmetry(square, peak, asymmetry, not 1e-50 < peak < 1e50)


def _sparse_symmetry(block: csr_array, dtype: np.dtype) -> _Symmetry:
    square = block.astype(dtype, copy=False)
    mirror: csr_array = InMemory(square).transposed().collect()
    if np.array_equal(square.indptr, mirror.indptr) and np.array_equal(square.indices, mirror.indices):
        peak, asymmetry = _peak_and_asymmetry(np.append(square.data, 0), np.append(mirror.data, 0))
    else:
        peak, asymmetry = _peak_and_asymmetry(square.copy(), square)
    # The solver's tolerance takes the largest entry to be near 1.
    return _Symmetry(square, peak, asymmetry, needs_rescaling=True)


def _peak_and_asymmetry(part: Block, mirror: Block) -> tuple[float, float]:
    return float(abs(part).max()), float(abs(part - adjoint(mirror)).max())
