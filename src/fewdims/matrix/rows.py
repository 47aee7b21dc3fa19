"""Rows by number, wherever they live."""

from typing import Any

import numpy as np
from scipy.sparse import issparse, vstack

from .devices import namespace, to_device, to_host
from .memory import InMemory
from .protocol import Block, Matrix


def row_numbers(matrix: Matrix) -> Any:
    """0, 1, 2… as state for a sweep, so that a step knows which rows it has."""
    if matrix.traits.distributed:
        import dask.array

        return dask.array.arange(matrix.shape[0], chunks=(getattr(matrix, "heights", "auto"),))
    return np.arange(matrix.shape[0])


def take_rows(matrix: Matrix, numbers: np.ndarray) -> Block:
    """A few rows, on the host: an array, or CSR. It costs a pass unless they are in memory."""
    if isinstance(matrix, InMemory):
        return _take(matrix.source, numbers)
    wanted, order = np.unique(numbers, return_inverse=True)

    def step(block: Block, rows: np.ndarray) -> tuple[None, list[Block]]:
        inside = wanted[np.searchsorted(wanted, rows[0]) : np.searchsorted(wanted, rows[-1], "right")]
        return None, [_take(block, inside - rows[0])]

    parts = matrix.sweep(step, state=row_numbers(matrix))[1]
    return (vstack(parts, "csr") if issparse(parts[0]) else np.concatenate(parts))[order]


def sample_rows(matrix: Matrix, count: int, seed: int) -> tuple[Block, np.ndarray]:
    """Up to ``count`` distinct random rows in their order, and their numbers: the same on any storage."""
    n_rows = matrix.shape[0]
    numbers = np.sort(np.random.default_rng(seed).choice(n_rows, min(count, n_rows), replace=False))
    return take_rows(matrix, numbers), numbers


def _take(block: Block, numbers: np.ndarray) -> Block:
    if issparse(block) or isinstance(block, np.ndarray):
        return block[numbers]
    return to_host(namespace(block).take(block, to_device(block, numbers), axis=0))
