"""Rows by number, wherever they live."""

import numpy as np
from scipy.sparse import issparse

from fewdims.typing import Block

from . import blocks
from .devices import to_host
from .memory import InMemory
from .protocol import Matrix
from .streamed import Streamed


def row_numbers(matrix: Matrix) -> np.ndarray:
    """0, 1, 2… as state for a sweep, so that a step knows which rows it has. It is lazy on a cluster."""
    if matrix.traits.distributed:
        import dask.array

        return dask.array.arange(matrix.shape[0], chunks=(getattr(matrix, "heights", "auto"),))
    return np.arange(matrix.shape[0])


def has_random_access(matrix: Matrix) -> bool:
    """Whether the rows lie in host memory or in .npy files, where any of them is quick to read again."""
    if isinstance(matrix, Streamed):
        return _take_from_files(matrix, np.zeros(1, int)) is not None
    return isinstance(matrix, InMemory) and matrix.traits.host


def take_rows(matrix: Matrix, numbers: np.ndarray) -> Block:
    """A few rows, on the host: an array, or CSR. Without random access it costs a pass."""
    if isinstance(matrix, InMemory):
        return _take_to_host(matrix.source, numbers)
    wanted, order = np.unique(numbers, return_inverse=True)
    if isinstance(matrix, Streamed) and (taken := _take_from_files(matrix, wanted)) is not None:
        return taken[order]

    def step(block: Block, rows: np.ndarray) -> tuple[None, list[Block]]:
        inside = wanted[np.searchsorted(wanted, rows[0]) : np.searchsorted(wanted, rows[-1], "right")]
        return None, [_take_to_host(block, inside - rows[0])]

    return blocks.stack(matrix.sweep(step, state=row_numbers(matrix))[1])[order]


def sample_rows(matrix: Matrix, count: int, seed: int) -> tuple[Block, np.ndarray]:
    """Up to ``count`` distinct random rows in their order, and their numbers: the same on any storage."""
    n_rows = matrix.shape[0]
    numbers = np.sort(np.random.default_rng(seed).choice(n_rows, min(count, n_rows), replace=False))
    return take_rows(matrix, numbers), numbers


def _take_from_files(matrix: Streamed, numbers: np.ndarray) -> np.ndarray | None:
    from fewdims.io.arrays.matrix import take  # It imports pandas, which rows in memory need not wait for.

    return take(matrix.pieces, numbers)


def _take_to_host(block: Block, numbers: np.ndarray) -> Block:
    taken = blocks.take(block, numbers)
    return taken if issparse(taken) else to_host(taken)
