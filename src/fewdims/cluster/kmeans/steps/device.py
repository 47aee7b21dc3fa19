"""Steps for a block of another array library. Only tallies leave its device."""

from functools import partial
from typing import Any

import numpy as np

from fewdims import neighbors
from fewdims.matrix import Block
from fewdims.matrix.devices import cast, namespace, to_device, to_host
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS
from fewdims.neighbors.distances import spans

from .afresh import Afresh


def labeller(centres: np.ndarray) -> Any:
    return partial(_label, neighbors.Targets(centres))


def _label(targets: neighbors.Targets, block: Block) -> tuple[Any, Any]:
    xp = namespace(block)
    parts = [neighbors.nearest(block[rows, :], targets) for rows in _parts(block, targets.points)]
    labels, squares = (xp.concat(side)[:, 0] for side in zip(*parts, strict=True))
    return cast(labels, np.dtype(np.int32)), xp.sum(squares)


def own_squares(block: Block, centres: np.ndarray, labels: Any) -> Any:
    xp = namespace(block)
    return xp.concat([xp.sum(gaps * gaps, axis=1) for _, gaps in _gaps(block, centres, labels)])


def tally(block: Block, weights: np.ndarray | None, centres: np.ndarray, labels: Any) -> np.ndarray:
    xp, wide, found = namespace(block), np.dtype(np.float64), 0
    labels, numbers = to_device(block, labels), to_device(block, np.arange(len(centres), dtype=np.int32))
    for rows, gaps in _gaps(block, centres, labels):
        members = cast(numbers[:, None] == labels[rows], centres.dtype)
        if weights is not None:
            members = members * to_device(block, weights[rows].astype(centres.dtype))
        sizes = [xp.sum(cast(part, wide), axis=1, keepdims=True) for part in (members, members > 0)]
        found = found + xp.concat([cast(members @ gaps, wide), *sizes], axis=1)
    return to_host(found)


def _gaps(block: Block, centres: np.ndarray, labels: Any) -> Any:
    """Some rows at a time, each less its own centre."""
    xp, points, labels = namespace(block), to_device(block, centres), to_device(block, labels)
    for rows in _parts(block, centres):
        yield rows, cast(block[rows, :], centres.dtype) - xp.take(points, labels[rows], axis=0)


def _parts(block: Block, centres: np.ndarray) -> Any:
    return spans(block.shape[0], sum(centres.shape), LARGE_BLOCK_CELLS)


Rounds = partial(Afresh, labeller, tally)
