"""Products of a NumPy block by the compiled loops: this file lays out their buffers."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewdims.kernels.buffers import CACHE_LINE_BYTES, aligned, ceil_div, read_only, round_up
from fewdims.kernels.compiler import REGISTER_BYTES

from . import gram_kernels
from .product_kernels import PRODUCT_DEPTH, THIN_ROWS, multiply
from .protocol import RoundedSums, Sums
from .row_kernels import TILE_ROWS, TILE_VECTORS, Buffer, Strided, column_sums

_NO_WEIGHTS = np.empty(0)
# Rows shifted at a time. A column-major block needs longer runs to read at memory speed.
_GROUP, _LONG_GROUP = 16, 64
_GROUP_CELLS = 2**11
# A product from the left reads its rows again, from the second-level cache, and flushes once a group.
_REREAD_BYTES = 100_000
_OPERAND_CELLS = 2**15
# Of a wide result, this many panels are worked out at a time.
_RUN_PANELS = 16
# Rows longer than the first are buffered in spans of the second.
_WHOLE_ROW, _SPAN = 3072, 1024
_SAMPLE_ROWS = 32
# Above this share of zeros, skipping them pays.
_MOSTLY_ZERO = 0.7
_DITHER_LEVELS = 4096


class CompiledDense:
    """`DenseProducts` for real NumPy blocks of any layout."""

    def gram(self, block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        roots = _NO_WEIGHTS if weights is None else np.sqrt(_weights(weights))
        buffers = _gram_buffers(block, origin.dtype, origin.dtype, block.shape[1] + 1)
        gram_kernels.float_gram(_strided(block), np.array(origin), roots, *buffers)
        return _unpacked(buffers.packed, block.shape[1])

    def integer_gram(self, block: np.ndarray, origin: np.ndarray, factor: int) -> Sums | None:
        dtype = np.result_type(block.dtype, np.float32)
        rule = (1, 0, gram_kernels.LARGEST_INTEGER) if factor == 1 else (factor, np.finfo(dtype).eps, factor)
        buffers = _gram_buffers(block, dtype, np.dtype(np.int32), block.shape[1] + 1)
        exact = gram_kernels.integer_gram(
            _strided(block), origin.astype(dtype), np.array(rule, dtype), *buffers
        )
        return _unpacked(buffers.packed, block.shape[1]) if exact else None

    def rounded_gram(self, block: np.ndarray, origin: np.ndarray, random: np.random.Generator) -> RoundedSums:
        n_rows, n_columns = block.shape
        # Each row reads a shuffled grid from a random place on, so its roundings are fair and its own.
        grid = (random.permutation(_DITHER_LEVELS) + 0.5) / _DITHER_LEVELS
        uniform = np.resize(grid, _DITHER_LEVELS + n_columns).astype(origin.dtype)
        dither = uniform, np.asarray(random.integers(_DITHER_LEVELS, size=n_rows), np.uint16)
        buffers = _gram_buffers(block, origin.dtype, np.dtype(np.int32), n_columns)
        squares, totals, rounded_totals, step = out = np.zeros((4, n_columns))
        gram_kernels.rounded_gram(_strided(block), np.array(origin), dither, out, *buffers)
        rounded = Sums(_symmetric(buffers.packed, n_columns), rounded_totals)
        return RoundedSums(rounded, Sums(squares, totals), step)

    def squares(self, block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        out = np.zeros((2, block.shape[1]))
        column_sums(_strided(block), origin.astype(np.float64), _weights(weights), out)
        return Sums(out[0], out[1])

    def times(
        self,
        block: np.ndarray,
        origin: np.ndarray | None,
        right: np.ndarray,
        shift: np.ndarray | None,
        out: np.ndarray | None,
    ) -> np.ndarray:
        out = np.empty((len(block), right.shape[1]), right.dtype) if out is None else out
        skip_zeros = False
        if right.shape[1] > _panel_width(right.dtype) and block.shape[1] > _SAMPLE_ROWS:
            zeros = block[:: ceil_div(len(block), _SAMPLE_ROWS)] == 0
            skip_zeros = bool(zeros.mean() > _MOSTLY_ZERO)
        if skip_zeros and origin is not None:
            # A column that is often zero has no large mean, so its shift can come after the product.
            later = np.where(zeros.mean(axis=0) > 1 - _MOSTLY_ZERO, origin, 0)
            origin, shift = origin - later, (0 if shift is None else shift) - later @ right
        _multiply(block, origin, out, right, shift, skip_zeros=skip_zeros)
        return out

    def transposed_times(self, block: np.ndarray, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
        left = np.require(left, requirements=["C", "A", "W"])
        parts = [
            _multiply(block[:, part], None if origin is None else origin[part], left, from_left=True)
            for part in _column_parts(block, left.shape[1])
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def normal(
        self, block: np.ndarray, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
    ) -> np.ndarray:
        no_rows = np.empty((0, right.shape[1]), right.dtype)
        return _multiply(block, origin, no_rows, right, None, weights, from_left=True)


def _multiply(
    block: np.ndarray,
    origin: np.ndarray | None,
    thin: np.ndarray,
    right: np.ndarray | None = None,
    shift: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    *,
    from_left: bool = False,
    skip_zeros: bool = False,
) -> np.ndarray:
    """Lay out the buffers of `multiply`, run it, and return its product from the left, if it has one."""
    dtype, k, n_columns = thin.dtype, thin.shape[1], block.shape[1]
    strided = _strided(block)
    row_major = block.strides[1] == block.itemsize
    width = _panel_width(dtype)
    padded_columns = round_up(n_columns, width)
    padded_k = round_up(k, width if skip_zeros else width // TILE_VECTORS)
    run = padded_k if from_left else min(padded_k, _RUN_PANELS * width)
    span = n_columns if from_left or n_columns <= _WHOLE_ROW else _SPAN
    group = _group_height(span + run, row_major, _REREAD_BYTES // dtype.itemsize if from_left else 0)

    needs_no_buffer = (
        origin is None and block.dtype == dtype and row_major and 2 * n_columns >= padded_columns
    )
    in_place = strided[0] if needs_no_buffer else read_only(np.empty(0, dtype))
    buffer = _buffer(group, span, (span, 1) if row_major or from_left or skip_zeros else (1, group), dtype)
    scores = aligned((group, run), dtype)
    nonzero_columns = np.empty((group // TILE_ROWS if skip_zeros else 0, PRODUCT_DEPTH + 1), np.uint16)
    # Short contiguous rows are shifted as one run, against an origin that repeats.
    origins = np.empty((group if block.flags.c_contiguous and n_columns < 64 else 1, n_columns), dtype)
    origins[:] = 0 if origin is None else origin
    shifts = np.zeros(padded_k, dtype)
    shifts[:k] = 0 if shift is None else shift
    product = aligned((round_up(k, TILE_ROWS), padded_columns) if from_left else (0, 0), np.float64)
    multiply(
        strided,
        in_place,
        origins,
        _weights(weights),
        (buffer, read_only(buffer[0]), scores, nonzero_columns),
        np.empty((0, 0, 0), dtype) if right is None else _panels(right),
        shifts,
        thin,
        product,
        span,
        _prefetch_pace(block, k, width, right is not None, from_left) if span == n_columns else 0,
    )
    return product[:k, :n_columns].T


def _prefetch_pace(block: np.ndarray, k: int, width: int, from_right: bool, from_left: bool) -> int:
    """The cells that are used up for each step of a tile, if the next rows follow in memory."""
    if not block.flags.c_contiguous:
        return 0
    steps = 0.0
    if from_right:
        steps += 1 / THIN_ROWS if k * TILE_VECTORS <= width else ceil_div(k, width) / TILE_ROWS
    if from_left:
        steps += ceil_div(k, TILE_ROWS) / width
    return min(math.ceil(1 / steps), CACHE_LINE_BYTES // block.itemsize)


def _group_height(row_cells: int, row_major: bool, reread_cells: int) -> int:
    """Rows to take at a time. By columns it is an odd number of cache lines, so that they don't collide."""
    if row_major:
        fewest = min(reread_cells // row_cells, _LONG_GROUP) if reread_cells else _GROUP
        return round_up(max(fewest, _GROUP_CELLS // row_cells, 1), THIN_ROWS)
    height = min(max(16 * _GROUP_CELLS // row_cells, _LONG_GROUP), 512)
    return (height // THIN_ROWS | 1) * THIN_ROWS


def _column_parts(block: np.ndarray, k: int) -> list[slice]:
    """Cut long rows, so that the part of the thin matrix in use stays in cache."""
    width = max(_OPERAND_CELLS // k, 512)
    count = max(1, block.shape[1] // width)
    return [slice(block.shape[1] * i // count, block.shape[1] * (i + 1) // count) for i in range(count)]


def _strided(block: np.ndarray) -> Strided:
    row_step, column_step = (stride // block.itemsize for stride in block.strides)
    span = (len(block) - 1) * row_step + (block.shape[1] - 1) * column_step + 1
    return as_strided(block, (span,), (block.itemsize,), writeable=False), len(block), row_step, column_step


def _weights(weights: np.ndarray | None) -> np.ndarray:
    return _NO_WEIGHTS if weights is None else np.array(weights, np.float64)


def _buffer(n_rows: int, n_columns: int, steps: tuple[int, int], dtype: np.dtype) -> Buffer:
    """Room for whole registers of rows, and for a tile to overrun the last."""
    lanes = REGISTER_BYTES // dtype.itemsize
    height = round_up(n_rows, lanes)
    cells = aligned((height * n_columns + _panel_width(dtype),), dtype)
    return cells, steps, aligned((lanes * height,), dtype)


def _panel_width(dtype: np.dtype) -> int:
    return TILE_VECTORS * REGISTER_BYTES // dtype.itemsize


def _panels(right: np.ndarray) -> np.ndarray:
    """The columns of ``right`` in panels one tile wide, each of them contiguous."""
    depth, k = right.shape
    width = min(_panel_width(right.dtype), round_up(k, REGISTER_BYTES // right.itemsize))
    panels, n_full = aligned((ceil_div(k, width), depth, width), right.dtype), k // width
    panels[:n_full] = right[:, : n_full * width].reshape(depth, n_full, width).swapaxes(0, 1)
    panels[n_full:, :, : k % width] = right[:, n_full * width :]
    return panels


class _GramBuffers(NamedTuple):
    buffer: Buffer
    rows: np.ndarray  # the buffer's cells as a matrix
    panels: np.ndarray
    packed: np.ndarray  # the result, by column panel


def _gram_buffers(block: np.ndarray, row_dtype: np.dtype, dtype: np.dtype, n_columns: int) -> _GramBuffers:
    width = _panel_width(dtype)
    padded = round_up(n_columns, width)
    group = _GROUP if block.strides[1] == block.itemsize else _LONG_GROUP
    buffer = _buffer(group, padded, (padded, 1), row_dtype)
    return _GramBuffers(
        buffer,
        buffer[0][: group * padded].reshape(group, padded),
        aligned((padded // width, gram_kernels.DEPTH, width), dtype),
        aligned((padded // width, padded, width), np.float64),
    )


def _unpacked(packed: np.ndarray, n_columns: int) -> Sums:
    """The sums, from the Gram matrix of rows that had a 1 appended."""
    panel, lane = divmod(n_columns, packed.shape[2])
    return Sums(_symmetric(packed, n_columns), packed[panel, :n_columns, lane].copy())


def _symmetric(packed: np.ndarray, size: int) -> np.ndarray:
    products = np.empty((size, size))
    gram_kernels.unpack_gram(packed, products)
    return products
