"""Products of a dense block, in the array API: for small blocks, any dtype and any device."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .devices import adjoint, cast, namespace, numpy_dtype, to_device, to_host
from .protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS, Block


def gram(block: Block, origin: np.ndarray, weights: Any) -> tuple[np.ndarray, np.ndarray]:
    wide = np.promote_types(origin.dtype, np.float64)
    products = sums = 0
    for rows, part in _shifted_parts(block, origin, wide):
        weighted = _weigh(part, weights, rows)
        products = products + adjoint(part) @ weighted
        sums = sums + _column_sums(weighted)
    return to_host(products), to_host(sums)


def squares(block: Block, origin: np.ndarray, weights: Any) -> tuple[np.ndarray, np.ndarray]:
    wide = np.promote_types(origin.dtype, np.float64)
    products = sums = 0
    for rows, part in _shifted_parts(block, origin, wide):
        weighted = _weigh(part, weights, rows)
        products = products + _column_sums(adjoint(part).T * weighted)
        sums = sums + _column_sums(weighted)
    return to_host(products).real, to_host(sums)


def times(
    block: Block,
    origin: np.ndarray | None,
    right: np.ndarray,
    shift: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> Block:
    if out is None:
        factor = to_device(block, right)
        parts = [part @ factor for _, part in _shifted_parts(block, origin, right.dtype)]
        out = parts[0] if len(parts) == 1 else namespace(block).concat(parts)
    else:
        for rows, part in _shifted_parts(block, origin, right.dtype):
            np.matmul(part, right, out=out[rows])
    if shift is not None:
        out += to_device(block, shift.astype(right.dtype, copy=False))
    return out


def transposed_times(block: Block, origin: np.ndarray | None, left: Any) -> np.ndarray:
    left = to_device(block, left)
    parts = _shifted_parts(block, origin, numpy_dtype(left))
    return to_host(sum(adjoint(part) @ left[rows, :] for rows, part in parts))


def normal(block: Block, origin: np.ndarray | None, weights: Any, right: np.ndarray) -> np.ndarray:
    factor = to_device(block, right)
    parts = _shifted_parts(block, origin, right.dtype)
    return to_host(sum(adjoint(part) @ _weigh(part @ factor, weights, rows) for rows, part in parts))


def _shifted_parts(block: Block, origin: np.ndarray | None, dtype: np.dtype) -> Iterator[tuple[slice, Block]]:
    """A few rows at a time, so that converting them never copies a large block."""
    n_rows, n_columns = block.shape
    shift = None if origin is None else to_device(block, origin.astype(dtype, copy=False))
    cells = BLOCK_CELLS if isinstance(block, np.ndarray) else LARGE_BLOCK_CELLS
    height = max(cells // n_columns, min(n_columns, 512), 1)
    for start in range(0, n_rows, height):
        rows = slice(start, min(start + height, n_rows))
        part = cast(block[rows, :], dtype)
        yield rows, part if shift is None else part - shift


def _weigh(part: Block, weights: Any, rows: slice) -> Block:
    return (
        part if weights is None else part * cast(to_device(part, weights[rows]), numpy_dtype(part))[:, None]
    )


def _column_sums(part: Block) -> Any:
    # A product is several times faster than a sum down short rows.
    return namespace(part).ones(part.shape[0], dtype=part.dtype, device=part.device) @ part
