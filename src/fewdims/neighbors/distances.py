"""The squared distance from each row of a block to each target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block, blocks
from fewdims.matrix.blocks import float_dtype
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device
from fewdims.matrix.protocol import BLOCK_CELLS

from .targets import Targets, squared_lengths

# Under this share of the two squared lengths, a product has lost too many digits.
CANCELLED = {4: 2.0**-6, 8: 2.0**-12}
_SHORT, _FEW_CELLS = 8, 2**17
# Compiled differences beat a product unless both sides are larger than these.
FEW_ROWS, _CACHED_CELLS = 16, 2**16


def squared_distances(block: Block, targets: Targets) -> Block:
    """Rows × targets, beside the block, each right to about 11 digits (4 in float32) and 0 for equal points.

    They are float32 only if the block is dense and both sides are float32.
    """
    if isinstance(block, np.ndarray) and not issparse(targets.points):
        targets = _as_precise_as(block, targets)
        by_gaps = len(block) <= FEW_ROWS or targets.points.size <= _CACHED_CELLS
        if by_gaps and targets.repay_compiling(block):
            from . import compiled

            return compiled.squared_distances(block, targets)
        if are_few(block, targets):
            from scipy.spatial.distance import cdist

            return cdist(block, targets.points, "sqeuclidean").astype(targets.points.dtype, copy=False)
    squares, _, norms = estimate(block, targets)
    # Two points that cancel are about equally long, so one length will do for the sum of both.
    doubtful = squares < norms * (2.5 * CANCELLED[numpy_dtype(squares).itemsize])
    if not isinstance(squares, np.ndarray):
        return _remeasure_on_device(block, targets, squares, doubtful)
    rows, columns = np.divmod(np.flatnonzero(doubtful), len(targets))
    sparse = issparse(targets.points)
    for part in spans(len(rows), targets.points.nnz // len(targets) + 1 if sparse else block.shape[1]):
        picked = block[rows[part]]
        picked = picked.toarray() if issparse(picked) and not sparse else picked
        squares[rows[part], columns[part]] = between(picked, targets.points[columns[part]], squares.dtype)
    return squares


def are_few(block: np.ndarray, targets: Targets) -> bool:
    """Whether SciPy's plain loop over the differences beats a product, with its set-up and its checks."""
    n_rows, n_columns = block.shape
    return min(n_rows, len(targets)) < 4 or n_rows * len(targets) * (n_columns - _SHORT) < _FEW_CELLS


def estimate(block: Block, targets: Targets) -> tuple[Block, Block, Block]:
    """Squared distances by one product, and both sides' squared lengths, which its rounding goes with."""
    if issparse(block):
        (columns, norms), own = targets.columns, squared_lengths(block)
        products = _sparse_times(block, columns)
    else:
        targets = _as_precise_as(block, targets)
        rows = cast(block, targets.points.dtype) - to_device(block, targets.origin)
        products = rows @ to_device(block, targets.shifted).T
        own, norms = squared_lengths(rows), to_device(block, targets.norms)
    products *= -2
    products += own[:, None]
    products += norms
    return products, own, norms


def _as_precise_as(block: Block, targets: Targets) -> Targets:
    if targets.points.dtype == np.float64 or float_dtype(numpy_dtype(block)) == np.float32:
        return targets
    return Targets(targets.points.astype(np.float64), compiled=targets.compiled)


def _sparse_times(rows: Block, columns: Block) -> np.ndarray:
    if not issparse(columns):
        return np.ascontiguousarray(blocks.times(rows, None, columns))
    if columns.nnz < blocks.COMPILED_NONZEROS:
        return (rows @ columns).toarray()
    from fewdims.matrix.sparse_compiled import rows_of

    from .pair_kernels import sparse_products

    products = np.zeros((rows.shape[0], columns.shape[1]))
    sparse_products(rows_of(rows), rows_of(columns), products)
    return products


def between(first: Any, second: Any, dtype: np.dtype) -> Any:
    """Squared distances from the differences, along the last axis."""
    if issparse(first):
        return squared_lengths(first.astype(dtype) - second.astype(dtype))
    return squared_lengths(cast(first, dtype) - cast(second, dtype))


def spans(count: int, width: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Runs of ``count`` items, ``width`` cells each, that stay in cache."""
    step = max(cells // width, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _remeasure_on_device(block: Block, targets: Targets, squares: Block, doubtful: Block) -> Block:
    """The array API cannot write to listed places, so each cell looks up its own new value."""
    xp, flat = namespace(block), namespace(block).reshape(doubtful, (-1,))
    places, points = xp.nonzero(flat)[0], to_device(block, targets.points)
    if not places.shape[0]:
        return squares
    measured = [
        between(
            xp.take(block, places[part] // len(targets), axis=0),
            xp.take(points, places[part] % len(targets), axis=0),
            numpy_dtype(squares),
        )
        for part in spans(places.shape[0], block.shape[1])
    ]
    ranks = xp.clip(xp.cumulative_sum(xp.astype(flat, places.dtype)) - 1, min=0)
    return xp.where(doubtful, xp.reshape(xp.take(xp.concat(measured), ranks), squares.shape), squares)
