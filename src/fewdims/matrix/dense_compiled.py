"""Products of a large NumPy block, by the compiled loops: this file lays out their buffers."""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewdims.kernels.simd import REGISTER_BYTES, aligned, round_up

from . import gram_kernels
from .product_kernels import PRODUCT_DEPTH, SHORT_ROWS, THIN_ROWS, multiply, multiply_short
from .row_kernels import TILE_ROWS, TILE_VECTORS, Buffer, Strided, column_sums

_NO_WEIGHTS = np.empty(0)
# Rows shifted at a time. A column-major block needs longer runs to read at memory speed.
_GROUP, _LONG_GROUP = 16, 64
_GROUP_CELLS = 2**11
# A product from the left reads its rows again, from the second-level cache, and flushes once a group.
_BACK_BYTES = 100_000
_OPERAND_CELLS = 2**15
# Of a wide result, this many panels are worked out at a time.
_RUN_PANELS = 16
# Rows longer than the first are buffered in spans of the second.
_WHOLE_ROW, _SPAN = 3072, 1024
# Rows up to this long are read where they lie, a cell at a time.
_SHORT = 12
_SAMPLE_ROWS = 32
_MOSTLY = 0.7
_LINE_BYTES = 64


def gram(block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    roots = _NO_WEIGHTS if weights is None else np.sqrt(weights)
    *buffers, packed = _gram_buffers(block, origin.dtype, origin.dtype)
    gram_kernels.float_gram(_strided(block), np.array(origin), roots, *buffers, packed)
    return _unpack(packed, block.shape[1])


def whole_gram(block: np.ndarray, origin: np.ndarray, factor: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The exact Gram matrix and sums of ``block · factor − origin``, if those are small whole numbers."""
    dtype = np.result_type(block.dtype, np.float32)
    rule = (1, 0, gram_kernels.LARGEST_WHOLE) if factor == 1 else (factor, np.finfo(dtype).eps, factor)
    *buffers, packed = _gram_buffers(block, dtype, np.dtype(np.int32))
    if gram_kernels.whole_gram(
        _strided(block), origin.astype(dtype), np.array(rule, dtype), *buffers, packed
    ):
        return _unpack(packed, block.shape[1])
    return None


def squares(
    block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    out = np.zeros((2, block.shape[1]))
    column_sums(_strided(block), origin.astype(np.float64), _plain(weights), out)
    return out[0], out[1]


def times(
    block: np.ndarray,
    origin: np.ndarray | None,
    right: np.ndarray,
    shift: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    result = np.empty((len(block), right.shape[1]), right.dtype) if out is None else out
    short = block.shape[1] <= _SHORT and len(block) > _SAMPLE_ROWS
    witness = (_short_times if short else _tiled_times)(block, origin, right, shift, result)
    return result if out is None else witness


def _short_times(
    block: np.ndarray, origin: np.ndarray | None, right: np.ndarray, shift: np.ndarray | None, out: np.ndarray
) -> np.ndarray:
    (depth, k), lanes = right.shape, REGISTER_BYTES // right.itemsize
    operands, origins = aligned((depth + 1, round_up(k, lanes)), right.dtype), np.zeros(depth, right.dtype)
    operands[:depth, :k], operands[depth, :k] = right, 0 if shift is None else shift
    origins[:] = 0 if origin is None else origin
    # The last rows go through a buffer, so that nothing spills past the end.
    spilt = -(-lanes // k)
    head = (len(block) - spilt) // SHORT_ROWS * SHORT_ROWS
    tail = round_up(len(block) - head, SHORT_ROWS)
    last = np.empty((tail + spilt, k), right.dtype)
    sums = [
        multiply_short(_strided(rows), origins, operands[:depth], operands[depth], target)
        for rows, target in [(block[:head], out), (block[-tail:], last)]
    ]
    out[-tail:] = last[:tail]
    return np.array(sums)[:, None]


def _tiled_times(
    block: np.ndarray, origin: np.ndarray | None, right: np.ndarray, shift: np.ndarray | None, out: np.ndarray
) -> np.ndarray:
    skip_zeros = False
    if right.shape[1] > _panel_width(right.dtype) and block.shape[1] > _SAMPLE_ROWS:
        zeros = block[:: -(-len(block) // _SAMPLE_ROWS)] == 0
        skip_zeros = bool(zeros.mean() > _MOSTLY)
    if skip_zeros and origin is not None:
        # A column that is often zero has no large mean, so its shift can come after the product.
        later = np.where(zeros.mean(axis=0) > 1 - _MOSTLY, origin, 0)
        origin, shift = origin - later, (0 if shift is None else shift) - later @ right
    return _multiply(block, origin, out, right, shift, skip_zeros=skip_zeros)


def transposed_times(block: np.ndarray, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
    left = np.require(left, requirements=["C", "A", "W"])
    parts = [
        _multiply(block[:, part], None if origin is None else origin[part], left, back=True)
        for part in _column_parts(block, left.shape[1])
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def normal(
    block: np.ndarray, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
) -> np.ndarray:
    return _multiply(
        block, origin, np.empty((0, right.shape[1]), right.dtype), right, None, weights, back=True
    )


def _multiply(
    block: np.ndarray,
    origin: np.ndarray | None,
    thin: np.ndarray,
    right: np.ndarray | None = None,
    shift: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    *,
    back: bool = False,
    skip_zeros: bool = False,
) -> np.ndarray:
    """Lay out the buffers of ``multiply``, and return its product from the left, or else its witness."""
    dtype, k, n_columns, strided = thin.dtype, thin.shape[1], block.shape[1], _strided(block)
    width, by_rows = _panel_width(dtype), strided[3] == 1
    padded, padded_k = round_up(n_columns, width), round_up(k, width if skip_zeros else width // TILE_VECTORS)
    run = padded_k if back else min(padded_k, _RUN_PANELS * width)
    lies_ready = origin is None and block.dtype == dtype and by_rows and 2 * n_columns >= padded
    span = n_columns if back or n_columns <= _WHOLE_ROW else _SPAN
    group = _product_group(span + run, by_rows, _BACK_BYTES // dtype.itemsize * back)
    buffer = _buffer(group, span, (span, 1) if by_rows or back or skip_zeros else (1, group), dtype)
    origins = np.empty((group if block.flags.c_contiguous and n_columns < 64 else 1, n_columns), dtype)
    origins[:] = 0 if origin is None else origin
    shifts = np.zeros(padded_k, dtype)
    shifts[:k] = 0 if shift is None else shift
    product = aligned((round_up(k, TILE_ROWS), padded), np.float64) if back else np.empty((0, 0))
    live = np.empty((group // TILE_ROWS * skip_zeros, PRODUCT_DEPTH + 1), np.uint16)
    witness = multiply(
        strided,
        strided[0] if lies_ready else _read_only(np.empty(0, dtype)),
        origins,
        _plain(weights),
        (buffer, _read_only(buffer[0].view()), aligned((group, run), dtype), live),
        np.empty((0, 0, 0), dtype) if right is None else _panels(right),
        shifts,
        thin,
        product,
        span,
        _pace(block, k, width, right is not None, back) if span == n_columns else 0,
    )
    return product[:k, :n_columns].T if back else np.array([[witness]])


def _pace(block: np.ndarray, k: int, width: int, forward: bool, back: bool) -> int:
    """The cells that are used up for each step of a tile, if the next rows follow in memory."""
    forward_steps = 1 / THIN_ROWS if k * TILE_VECTORS <= width else -(-k // width) / TILE_ROWS
    steps = forward * forward_steps + back * -(-k // TILE_ROWS) / width
    return min(math.ceil(1 / steps), _LINE_BYTES // block.itemsize) * block.flags.c_contiguous


def _product_group(row_cells: int, by_rows: bool, reread_cells: int) -> int:
    """Rows to take at a time. By columns it is an odd number of cache lines, so that they don't collide."""
    if by_rows:
        fewest = min(reread_cells // row_cells, _LONG_GROUP) if reread_cells else _GROUP
        return round_up(max(fewest, _GROUP_CELLS // row_cells, 1), THIN_ROWS)
    return (min(max(16 * _GROUP_CELLS // row_cells, _LONG_GROUP), 512) // THIN_ROWS | 1) * THIN_ROWS


def _column_parts(block: np.ndarray, k: int) -> list[slice]:
    """Cut long rows, so that the part of the thin matrix in use stays in cache."""
    width = max(_OPERAND_CELLS // k, 512)
    count = max(1, block.shape[1] // width)
    return [slice(block.shape[1] * i // count, block.shape[1] * (i + 1) // count) for i in range(count)]


def _strided(block: np.ndarray) -> Strided:
    row_step, column_step = (stride // block.itemsize for stride in block.strides)
    span = (len(block) - 1) * row_step + (block.shape[1] - 1) * column_step + 1
    return as_strided(block, (span,), (block.itemsize,), writeable=False), len(block), row_step, column_step


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _plain(weights: np.ndarray | None) -> np.ndarray:
    return _NO_WEIGHTS if weights is None else np.array(weights, np.float64)


def _buffer(n_rows: int, n_columns: int, steps: tuple[int, int], dtype: np.dtype) -> Buffer:
    """With room for whole registers of rows, and for a tile to overrun the last."""
    lanes = REGISTER_BYTES // dtype.itemsize
    height = round_up(n_rows, lanes)
    return (
        aligned((height * n_columns + _panel_width(dtype),), dtype),
        steps,
        aligned((lanes * height,), dtype),
    )


def _panel_width(dtype: np.dtype) -> int:
    return TILE_VECTORS * REGISTER_BYTES // dtype.itemsize


def _panels(right: np.ndarray) -> np.ndarray:
    depth, k = right.shape
    width = min(_panel_width(right.dtype), round_up(k, REGISTER_BYTES // right.itemsize))
    panels, whole = aligned((-(-k // width), depth, width), right.dtype), k // width
    panels[:whole] = right[:, : whole * width].reshape(depth, whole, width).swapaxes(0, 1)
    panels[whole:, :, : k % width] = right[:, whole * width :]
    return panels


def _gram_buffers(
    block: np.ndarray, row_dtype: np.dtype, dtype: np.dtype
) -> tuple[Buffer, np.ndarray, np.ndarray, np.ndarray]:
    width = _panel_width(dtype)
    padded = round_up(block.shape[1] + 1, width)
    group = _GROUP if block.strides[1] == block.itemsize else _LONG_GROUP
    buffer = _buffer(group, padded, (padded, 1), row_dtype)
    return (
        buffer,
        buffer[0][: group * padded].reshape(group, padded),
        aligned((padded // width, gram_kernels.DEPTH, width), dtype),
        aligned((padded // width, padded, width), np.float64),
    )


def _unpack(packed: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    products = np.empty((n_columns, n_columns))
    gram_kernels.unpack_gram(packed, products)
    panel, lane = divmod(n_columns, packed.shape[2])
    return products, packed[panel, :n_columns, lane].copy()
