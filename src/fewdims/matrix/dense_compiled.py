"""Products of a large NumPy block, by the compiled loops: this file lays out their buffers."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewdims.simd import REGISTER_BYTES, aligned, round_up

from . import dense_kernels as kernels

_NO_WEIGHTS = np.empty(0)
# Two panels this deep stay in the first-level cache, and float32 sums stay short.
_DEPTH = 128
# Rows shifted at a time. A column-major block needs longer runs to read at memory speed.
_GROUP, _COLUMN_MAJOR_GROUP = 16, 64


def gram(block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    roots = _NO_WEIGHTS if weights is None else np.sqrt(weights)
    buffer, panels, packed = _gram_buffers(block, origin.dtype, origin.dtype)
    kernels.float_gram(_strided(block), origin, roots, buffer, panels, packed)
    return _unpack(packed, block.shape[1])


def whole_gram(block: np.ndarray, origin: np.ndarray, factor: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The exact Gram matrix and sums of ``block · factor − origin``, if those are small whole numbers."""
    dtype = np.result_type(block.dtype, np.float32)
    rule = (1, 0, kernels.LARGEST_WHOLE) if factor == 1 else (factor, np.finfo(dtype).eps, factor)
    buffer, panels, packed = _gram_buffers(block, dtype, np.dtype(np.int32))
    if kernels.whole_gram(
        _strided(block), origin.astype(dtype), np.array(rule, dtype), buffer, panels, packed
    ):
        return _unpack(packed, block.shape[1])
    return None


def squares(
    block: np.ndarray, origin: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    out = np.zeros((2, block.shape[1]))
    buffer = np.empty((_group(block) if block.strides[1] != block.itemsize else 1, block.shape[1]))
    kernels.column_sums(_strided(block), origin.astype(np.float64), _plain(weights), buffer, out)
    return out[0], out[1]


def times(block: np.ndarray, origin: np.ndarray | None, right: np.ndarray) -> np.ndarray:
    scores = _scores(len(block), right.shape[1], right.dtype)
    _multiply(block, origin, None, _panels(right), scores, 0)
    return scores[: len(block), : right.shape[1]]


def transposed_times(block: np.ndarray, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
    scores = _scores(*left.shape, left.dtype)
    scores[: len(left), : left.shape[1]] = left
    return _multiply(block, origin, None, np.empty((0, 0, 0), left.dtype), scores, left.shape[1])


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
) -> np.ndarray:
    dtype, n_columns, strided = scores.dtype, block.shape[1], _strided(block)
    padded = round_up(n_columns, _panel_width(dtype))
    lies_ready = origin is None and block.dtype == dtype and strided[3] == 1
    in_place = strided[0] if lies_ready and 2 * n_columns >= padded else _read_only(np.empty(0, dtype))
    origin = np.zeros(n_columns, dtype) if origin is None else origin.astype(dtype)
    buffer = aligned((kernels.THIN_ROWS if len(in_place) else _group(block), padded), dtype)
    back = aligned((round_up(n_back, kernels.TILE_ROWS), padded), np.float64)
    kernels.multiply(strided, in_place, origin, _plain(weights), buffer, panels, scores, back)
    return back[:n_back, :n_columns].T


def _strided(block: np.ndarray) -> kernels.Strided:
    row_step, column_step = (stride // block.itemsize for stride in block.strides)
    span = (len(block) - 1) * row_step + (block.shape[1] - 1) * column_step + 1
    return as_strided(block, (span,), (block.itemsize,), writeable=False), len(block), row_step, column_step


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _plain(weights: np.ndarray | None) -> np.ndarray:
    return _NO_WEIGHTS if weights is None else np.array(weights, np.float64)


def _group(block: np.ndarray) -> int:
    return _GROUP if block.strides[1] == block.itemsize else _COLUMN_MAJOR_GROUP


def _panel_width(dtype: np.dtype) -> int:
    return kernels.TILE_VECTORS * REGISTER_BYTES // dtype.itemsize


def _scores(n_rows: int, n_columns: int, dtype: np.dtype) -> np.ndarray:
    lanes = REGISTER_BYTES // dtype.itemsize
    return aligned((round_up(n_rows, kernels.THIN_ROWS), round_up(n_columns, lanes)), dtype)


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
        aligned((padded // width, _DEPTH, width), dtype),
        aligned((padded // width, padded, width), np.float64),
    )


def _unpack(packed: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    products = np.empty((n_columns, n_columns))
    kernels.unpack_gram(packed, products)
    panel, lane = divmod(n_columns, packed.shape[2])
    return products, packed[panel, :n_columns, lane].copy()
