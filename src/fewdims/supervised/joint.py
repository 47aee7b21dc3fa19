"""The mergeable summary of rows with their targets, from one pass."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block, Matrix, Moments, blocks
from fewdims.matrix.devices import namespace, to_device
from fewdims.matrix.moments import block_moments
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS

# Up to this many columns, the covariance is cheap however few the rows are.
_NARROW = 256


@dataclass(frozen=True)
class Joint:
    """The moments of the rows x, and the sums of y and of y·(x − ``rows.origin``)ᵀ. ``a + b`` merges."""

    rows: Moments
    sums: np.ndarray
    products: np.ndarray  # targets × columns

    @property
    def cross(self) -> np.ndarray:
        """The products of the targets with the centred columns."""
        return self.products - np.outer(self.sums, self.rows.offset)

    def __add__(self, other: Self) -> Self:
        moved = other.products + np.outer(other.sums, other.rows.origin - self.rows.origin)
        return type(self)(self.rows + other.rows, self.sums + other.sums, self.products + moved)


def is_wide(matrix: Matrix) -> bool:
    """Whether to work from the rows' side, and not form the covariance."""
    return matrix.shape[1] > max(matrix.shape[0], _NARROW) and matrix.traits.resident


def joint_by_fold(matrix: Matrix, targets: Any = None, folds: Any = None) -> dict[int, Joint]:
    """A summary of each fold. Without ``folds``, all the rows are fold 0."""

    def step(block: Block, state: tuple[Any, Any]) -> tuple[None, dict[int, Joint]]:
        y, fold_of = np.empty((block.shape[0], 0)) if state[0] is None else state[0], state[1]
        if fold_of is None:
            return None, {0: _of_block(block, y)}
        members = {fold: np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of).tolist()}
        return None, {fold: _of_block(_rows(block, rows), y[rows]) for fold, rows in members.items()}

    with np.errstate(all="ignore"):
        return matrix.sweep(step, state=(targets, folds), cells=LARGE_BLOCK_CELLS)[1]


def merged(parts: Iterable[Joint]) -> Joint:
    first, *rest = parts
    return sum(rest, first)


def products_with(block: Block, origin: np.ndarray, targets: Any) -> np.ndarray:
    return blocks.transposed_times(block, origin if origin.any() else None, targets).T


def _of_block(block: Block, targets: np.ndarray) -> Joint:
    rows = block_moments(block)
    products = products_with(block, rows.origin, targets) if targets.size else np.empty((0, block.shape[1]))
    return Joint(rows, targets.sum(axis=0), products)


def _rows(block: Block, numbers: np.ndarray) -> Block:
    if issparse(block) or isinstance(block, np.ndarray):
        return block[numbers]
    return namespace(block).take(block, to_device(block, numbers), axis=0)
