"""Rounds with no bounds: every row is measured again each time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewdims.matrix import Block, Matrix
from fewdims.matrix.devices import beside, namespace
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS


class Afresh:
    def __init__(
        self, label: Callable[..., Any], tally: Callable[..., Any], matrix: Matrix, weights: Any
    ) -> None:
        self.steps, self.matrix, self.weights, self.labels = (label, tally), matrix, weights, None

    def assign(self, centres: np.ndarray) -> tuple[np.ndarray, int]:
        (_, self.labels), found = self.matrix.sweep(
            _assign, *self.steps, centres, state=(self.weights, self.labels), cells=LARGE_BLOCK_CELLS
        )
        return found


def _assign(block: Block, state: Any, label: Any, tally: Any, centres: np.ndarray) -> tuple[Any, Any]:
    weights, before = state
    labels, moved = label(block, centres), block.shape[0]
    if before is not None:
        moved = int(namespace(labels).count_nonzero(labels != beside(labels, before)))
    return (weights, labels), (tally(block, weights, centres, labels), moved)


def sizes(labels: np.ndarray, weights: np.ndarray | None, k: int) -> np.ndarray:
    """The last two columns of a tally."""
    if weights is None:
        return np.bincount(labels, minlength=k)[:, None]
    return np.column_stack([np.bincount(labels, weights, k), np.bincount(labels, weights > 0, k)])
