"""Products of a dense block in the array API, for any dtype and any device."""

from collections.abc import Iterator

import numpy as np

from ..devices import adjoint, cast, namespace, numpy_dtype, to_device, to_host
from ..protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS
from .protocol import RoundedSums, Sums

# A part of this size is still in the second-level cache when it is read again.
_CACHED_CELLS = 2**16
# Bytes less 128 have products of at most 2¹⁴, so float32 sums this many of them exactly.
_BYTE_MIDDLE, _EXACT_ROWS = 128, 1024
_WIDE = 64


class PortableDense:
    """`DenseProducts` on BLAS. Rows are shifted a few at a time, so that a large block is never copied."""

    def gram(self, block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        dtype = np.promote_types(origin.dtype, np.float64)
        # Single precision needs short parts, which a device and narrow rows are slow on.
        if origin.dtype == np.float32 and isinstance(block, np.ndarray) and block.shape[1] >= _WIDE:
            dtype = origin.dtype
        height = _EXACT_ROWS if dtype == np.float32 else _height(block, BLOCK_CELLS, least=2048)
        products, totals = _zeros(block, origin, n_axes=2), _zeros(block, origin, n_axes=1)
        for rows, part in _shifted_parts(block, origin, dtype, height):
            if weights is None:
                totals += _column_sums(part)
            else:
                # Roots on both sides keep the product symmetric, which halves its work.
                roots = namespace(part).sqrt(_weights_of(part, weights, rows))
                part = part * roots[:, None]
                totals += roots @ part
            products += adjoint(part) @ part
        return Sums(to_host(products), to_host(totals))

    def integer_gram(self, block: np.ndarray, origin: np.ndarray, factor: int) -> Sums | None:
        if block.dtype != np.uint8:
            return None  # Checking other values takes as long as single precision would save.
        products, totals = self.gram(block, np.full(len(origin), _BYTE_MIDDLE, np.float32), None)
        move = _BYTE_MIDDLE - origin
        moved_totals = totals + len(block) * move
        return Sums(products + np.outer(totals, move) + np.outer(move, moved_totals), moved_totals)

    def rounded_gram(self, block: np.ndarray, origin: np.ndarray, random: np.random.Generator) -> RoundedSums:
        sums = self.gram(block, origin.astype(np.float64), None)  # BLAS gains nothing by rounding.
        exact = Sums(sums.products.diagonal().copy(), sums.totals)
        return RoundedSums(sums, exact, np.zeros(len(origin)))

    def squares(self, block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        squares, totals = _zeros(block, origin, n_axes=1), _zeros(block, origin, n_axes=1)
        for rows, part in _shifted_parts(block, origin, numpy_dtype(totals), _height(block, _CACHED_CELLS)):
            weighted = _weighted(part, weights, rows)
            squares += _column_sums(adjoint(part).T * weighted)
            totals += _column_sums(weighted)
        return Sums(to_host(squares).real, to_host(totals))

    def times(
        self,
        block: np.ndarray,
        origin: np.ndarray | None,
        right: np.ndarray,
        shift: np.ndarray | None,
        out: np.ndarray | None,
    ) -> np.ndarray:
        if out is None and isinstance(block, np.ndarray):
            out = np.empty((len(block), right.shape[1]), right.dtype)
        height = _height(block, _CACHED_CELLS, least=4 * right.shape[1])
        parts = _shifted_parts(block, origin, right.dtype, height)
        if out is None:
            factor = to_device(block, right)
            out = namespace(block).concat([part @ factor for _, part in parts])
        else:
            for rows, part in parts:
                np.matmul(part, right, out=out[rows])
        if shift is not None:
            out += to_device(block, shift.astype(right.dtype, copy=False))
        return out

    def transposed_times(self, block: np.ndarray, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
        left = to_device(block, left)
        height = _height(block, _CACHED_CELLS, least=8 * left.shape[1])
        parts = _shifted_parts(block, origin, numpy_dtype(left), height)
        return _adjoint_of_sum(adjoint(left[rows, :]) @ part for rows, part in parts)

    def normal(
        self, block: np.ndarray, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
    ) -> np.ndarray:
        factor = to_device(block, right)
        height = _height(block, _CACHED_CELLS, least=8 * right.shape[1])
        parts = _shifted_parts(block, origin, right.dtype, height)
        return _adjoint_of_sum(
            adjoint(_weighted(part @ factor, weights, rows)) @ part for rows, part in parts
        )


def _height(block: np.ndarray, cells: int, least: int = 1) -> int:
    """The rows to take at a time: at ``least`` so many, so that each part outweighs its result."""
    on_host = isinstance(block, np.ndarray)
    n_columns = block.shape[1]
    if not on_host:
        return max(LARGE_BLOCK_CELLS // n_columns, 1)
    if block.strides[0] < block.strides[1]:
        least = max(least, 256)  # Column-major rows are slow to read in shorter runs.
    return max(cells // n_columns, min(least, 4 * BLOCK_CELLS // n_columns), 1)


def _shifted_parts(
    block: np.ndarray, origin: np.ndarray | None, dtype: np.dtype, height: int
) -> Iterator[tuple[slice, np.ndarray]]:
    shift = None if origin is None or not origin.any() else to_device(block, origin.astype(dtype, copy=False))
    converts = numpy_dtype(block) != dtype
    for start in range(0, block.shape[0], height):
        rows = slice(start, min(start + height, block.shape[0]))
        part = cast(block[rows, :], dtype)
        if shift is not None and converts:
            part -= shift  # It is a copy already.
        elif shift is not None:
            part = part - shift
        yield rows, part


def _zeros(block: np.ndarray, origin: np.ndarray, n_axes: int) -> np.ndarray:
    """A total for each column or pair of columns, in double precision on the block's device."""
    xp, dtype = namespace(block), np.promote_types(origin.dtype, np.float64)
    return xp.zeros((block.shape[1],) * n_axes, dtype=getattr(xp, dtype.name), device=block.device)


def _weights_of(part: np.ndarray, weights: np.ndarray, rows: slice) -> np.ndarray:
    return cast(to_device(part, weights[rows]), numpy_dtype(part))


def _weighted(part: np.ndarray, weights: np.ndarray | None, rows: slice) -> np.ndarray:
    return part if weights is None else part * _weights_of(part, weights, rows)[:, None]


def _column_sums(part: np.ndarray) -> np.ndarray:
    # A product is several times faster than a sum down short rows.
    return namespace(part).ones(part.shape[0], dtype=part.dtype, device=part.device) @ part


def _adjoint_of_sum(terms: Iterator[np.ndarray]) -> np.ndarray:
    """Products are formed as their adjoints, since BLAS is faster with the thin side first."""
    first = next(terms)
    total = cast(first, np.promote_types(numpy_dtype(first), np.float64))
    for term in terms:
        total += term
    return adjoint(to_host(total))
