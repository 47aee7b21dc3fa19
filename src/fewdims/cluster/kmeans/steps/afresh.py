"""Rounds with no bounds: every row is measured again each time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewdims.matrix import Block, Matrix
from fewdims.matrix.devices import namespace, to_device
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS


class Afresh:
    def __init__(
        self, labeller: Callable[..., Any], tally: Callable[..., Any], matrix: Matrix, weights: Any
    ) -> None:
        self._labeller, self._tally, self.matrix, self.weights = labeller, tally, matrix, weights
        self.labels = None

    def assign(self, centres: np.ndarray) -> int:
        shared = self._labeller(centres), self._tally, centres
        (_, self.labels), (self.tally, moved) = self.matrix.sweep(
            _assign, *shared, state=(self.weights, self.labels), cells=LARGE_BLOCK_CELLS
        )
        self.about = None if self.matrix.traits.sparse else centres
        return moved


def _assign(block: Block, state: Any, label: Any, tally: Any, centres: np.ndarray) -> tuple[Any, Any]:
    weights, before = state
    labels, moved = label(block)[0], block.shape[0]
    if before is not None:
        moved = int(namespace(labels).count_nonzero(labels != to_device(labels, before)))
    return (weights, labels), (tally(block, weights, centres, labels), moved)


def sizes(labels: np.ndarray, weights: np.ndarray | None, k: int) -> np.ndarray:
    """The last two columns of a tally."""
    if weights is None:
        return np.bincount(labels, minlength=k)[:, None]
    return np.column_stack([np.bincount(labels, weights, k), np.bincount(labels, weights > 0, k)])
