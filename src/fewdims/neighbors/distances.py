"""The squared distance from each row of a block to each target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block
from fewdims.matrix.blocks import float_dtype
from fewdims.matrix.devices import beside, cast, namespace, numpy_dtype
from fewdims.matrix.protocol import BLOCK_CELLS

from .targets import Targets, squared_lengths

# Under this share of the two squared lengths, a product has lost too many digits.
CANCELLED = {4: 2.0**-6, 8: 2.0**-12}


def squared_distances(block: Block, targets: Targets) -> Block:
    """Rows × targets, beside the block, each right to about 11 digits (4 in float32) and 0 for equal points.

    They are float32 only if the block is dense and both sides are float32.
    """
    squares, lengths = estimate(block, targets)
    lengths *= CANCELLED[numpy_dtype(squares).itemsize]
    doubtful = squares < lengths
    if not isinstance(squares, np.ndarray):
        return _remeasure_on_device(block, targets, squares, doubtful)
    rows, columns = np.divmod(np.flatnonzero(doubtful), len(targets))
    sparse = issparse(targets.points)
    for part in spans(len(rows), targets.points.nnz // len(targets) + 1 if sparse else block.shape[1]):
        picked = block[rows[part]]
        picked = picked.toarray() if issparse(picked) and not sparse else picked
        squares[rows[part], columns[part]] = between(picked, targets.points[columns[part]], squares.dtype)
    return squares


def estimate(block: Block, targets: Targets) -> tuple[Block, Block]:
    """Squared distances by one product, and the sums of squared lengths that their rounding scales with."""
    if issparse(block):
        (columns, norms), rows = targets.columns, block.astype(np.float64, copy=False)
        products, own = rows @ columns, squared_lengths(rows)
        products = products.toarray() if issparse(products) else products
    else:
        dtype = np.result_type(float_dtype(numpy_dtype(block)), targets.points.dtype)
        if dtype != targets.points.dtype:
            targets = Targets(targets.points.astype(dtype))
        rows, norms = cast(block, dtype) - beside(block, targets.origin), beside(block, targets.norms)
        products, own = rows @ beside(block, targets.shifted).T, squared_lengths(rows)
    lengths = own[:, None] + norms
    products *= -2
    products += lengths
    return products, lengths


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
    places, points = xp.nonzero(flat)[0], beside(block, targets.points)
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
