"""Products of a large NumPy block, by the compiled loops: this file lays out their buffers."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewdims.simd import REGISTER_BYTES, aligned, round_up

from . import gram_kernels
from .product_kernels import PRODUCT_DEPTH, THIN_ROWS, multiply
from .row_kernels import TILE_ROWS, TILE_VECTORS, Strided, column_sums

_NO_WEIGHTS = np.empty(0)
# Rows shifted at a time. A column-major block needs longer runs to read at memory speed.
_GROUP, _LONG_GROUP = 16, 64
_OPERAND_CELLS = 2**15
_SAMPLE_ROWS = 32
_MOSTLY = 0.7


def gram(block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    roots = _NO_WEIGHTS if weights is None else np.sqrt(weights)
    buffer, panels, packed = _gram_buffers(block, origin.dtype, origin.dtype)
    gram_kernels.float_gram(_strided(block), origin, roots, buffer, panels, packed)
    return _unpack(packed, block.shape[1])


def whole_gram(block: np.ndarray, origin: np.ndarray, factor: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The exact Gram matrix and sums of ``block · factor − origin``, if those are small whole numbers."""
    dtype = np.result_type(block.dtype, np.float32)
    rule = (1, 0, gram_kernels.LARGEST_WHOLE) if factor == 1 else (factor, np.finfo(dtype).eps, factor)
    buffer, panels, packed = _gram_buffers(block, dtype, np.dtype(np.int32))
    if gram_kernels.whole_gram(
        _strided(block), origin.astype(dtype), np.array(rule, dtype), buffer, panels, packed
    ):
        return _unpack(packed, block.shape[1])
    return None


def squares(
    block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    out = np.zeros((2, block.shape[1]))
    buffer = np.empty((_group(block) if block.strides[1] != block.itemsize else 1, block.shape[1]))
    column_sums(_strided(block), origin.astype(np.float64), _plain(weights), buffer, out)
    return out[0], out[1]


def times(block: np.ndarray, origin: np.ndarray | None, right: np.ndarray) -> np.ndarray:
    scores = _scores(len(block), right.shape[1], right.dtype)
    for part in _column_parts(block, right.shape[1]):
        _add_product(block[:, part], None if origin is None else origin[part], right[part], scores)
    return scores[: len(block), : right.shape[1]]


def _add_product(block: np.ndarray, origin: np.ndarray | None, right: np.ndarray, scores: np.ndarray) -> None:
    panels, skip_zeros = _panels(right), False
    if len(panels) > 1:
        zeros = block[:: -(-len(block) // _SAMPLE_ROWS)] == 0
        skip_zeros = bool(zeros.mean() > _MOSTLY)
    if skip_zeros and origin is not None:
        # A column that is often zero has no large mean, so its shift can come after the product.
        later = np.where(zeros.mean(axis=0) > 1 - _MOSTLY, origin, 0)
        origin = origin - later
        scores[:, : right.shape[1]] -= later @ right
    _multiply(block, origin, None, panels, scores, 0, skip_zeros)


def transposed_times(block: np.ndarray, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
    scores = _scores(len(left), left.shape[1], left.dtype)
    scores[: len(left), : left.shape[1]] = left
    k, nothing = left.shape[1], np.empty((0, 0, 0), left.dtype)
    parts = [
        _multiply(block[:, part], None if origin is None else origin[part], None, nothing, scores, k)
        for part in _column_parts(block, k)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def normal(
    block: np.ndarray, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
) -> np.ndarray:
    scores = _scores(len(block), right.shape[1], right.dtype)
    return _multiply(block, origin, weights, _panels(right), scores, right.shape[1])


def _multiply(
    block: np.ndarray,
    origin: np.ndarray | None,
    weights: np.ndarray | None,
    panels: np.ndarray,
    scores: np.ndarray,
    n_back: int,
    skip_zeros: bool = False,
) -> np.ndarray:
    dtype, n_columns, strided = scores.dtype, block.shape[1], _strided(block)
    padded = round_up(n_columns, _panel_width(dtype))
    lies_ready = origin is None and block.dtype == dtype and strided[3] == 1
    in_place = strided[0] if lies_ready and 2 * n_columns >= padded else _read_only(np.empty(0, dtype))
    origin = np.zeros(n_columns, dtype) if origin is None else origin.astype(dtype)
    buffer = aligned((THIN_ROWS if len(in_place) and len(panels) <= 1 else _group(block), padded), dtype)
    live = np.empty((len(buffer) // TILE_ROWS, PRODUCT_DEPTH + 1), np.uint16)
    live[:] = np.arange(PRODUCT_DEPTH + 1)
    back = aligned((round_up(n_back, TILE_ROWS), padded), np.float64)
    buffers = buffer, _read_only(buffer.ravel()), live
    multiply(strided, in_place, origin, _plain(weights), buffers, panels, scores, back, skip_zeros)
    return back[:n_back, :n_columns].T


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


def _group(block: np.ndarray) -> int:
    return _GROUP if block.strides[1] == block.itemsize else _LONG_GROUP


def _panel_width(dtype: np.dtype) -> int:
    return TILE_VECTORS * REGISTER_BYTES // dtype.itemsize


def _scores(n_rows: int, n_columns: int, dtype: np.dtype) -> np.ndarray:
    lanes = REGISTER_BYTES // dtype.itemsize
    return aligned((round_up(n_rows, THIN_ROWS), round_up(n_columns, lanes)), dtype)


def _panels(right: np.ndarray) -> np.ndarray:
    depth, k = right.shape
    width = min(_panel_width(right.dtype), round_up(k, REGISTER_BYTES // right.itemsize))
    panels = aligned((-(-k // width), depth, width), right.dtype)
    for panel, start in zip(panels, range(0, k, width), strict=True):
        panel[:, : k - start] = right[:, start : start + width]
    return panels


def _gram_buffers(
    block: np.ndarray, row_dtype: np.dtype, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    width = _panel_width(dtype)
    padded = round_up(block.shape[1] + 1, width)
    return (
        aligned((_group(block), padded), row_dtype),
        aligned((padded // width, gram_kernels.DEPTH, width), dtype),
        aligned((padded // width, padded, width), np.float64),
    )


def _unpack(packed: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    products = np.empty((n_columns, n_columns))
    gram_kernels.unpack_gram(packed, products)
    panel, lane = divmod(n_columns, packed.shape[2])
    return products, packed[panel, :n_columns, lane].copy()
