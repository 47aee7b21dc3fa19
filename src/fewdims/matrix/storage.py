"""What a method may ask about its rows, without asking where they live."""

from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import issparse

from fewdims.io.memory import fits_in_memory, require_memory
from fewdims.typing import Block

from . import pool
from .backends import is_portable, products_for
from .devices import is_foreign
from .memory import InMemory
from .protocol import Matrix

T = TypeVar("T")


def select_backend(data: "Matrix | Block", *, dense: T, csr: T, device: T | None = None) -> T:
    """The backend for the kind of block that a matrix has, or that a block is.

    A method with a step of its own writes it once for each kind, behind one protocol, and chooses here.
    ``dense`` also serves arrays on a device, unless ``device`` is given.
    """
    if traits := getattr(data, "traits", None):
        sparse, on_device = traits.sparse, not traits.host
    else:
        sparse, on_device = issparse(data), is_foreign(data)
    if sparse:
        return csr
    return device if on_device and device is not None else dense


def n_stored(matrix: Matrix) -> int:
    """The cells of a dense matrix or the entries of a sparse one: what a pass costs."""
    return matrix.traits.stored


def rereads_freely(matrix: Matrix) -> bool:
    """Whether another pass, or access by columns, costs no reading from disk or from a cluster."""
    return matrix.traits.resident


def host_rows(matrix: Matrix) -> "Block | None":
    """All the rows as one NumPy or CSR array if they already lie so, or else None. Nothing is copied."""
    return matrix.source if isinstance(matrix, InMemory) and matrix.traits.host else None


def runs_on_kernels(matrix: Matrix, passes: int, dtype: DTypeLike = np.float64) -> bool:
    """Whether so many products with these rows would run compiled. If so, their kernels are loaded now."""
    rows = host_rows(matrix)
    if rows is None:
        rows, passes = matrix.example(), passes * matrix.shape[0]
    return not is_portable(products_for(rows, np.dtype(dtype), passes=passes))


def blas_threads_for(matrix: Matrix, side: int) -> AbstractContextManager[object]:
    """`pool.blas_for`, around passes over this matrix. Another library's products keep their threads."""
    return pool.blas_for(side) if matrix.traits.host else nullcontext()


def materialized(matrix: Matrix, copies: float = 2) -> Matrix:
    """A lazily mapped matrix worked out once, for a method that makes many passes.

    Rows on disk or on a cluster stay lazy, and so do those of which ``copies`` would not fit in memory.
    """
    if isinstance(matrix, InMemory) or not matrix.traits.resident:
        return matrix
    if not fits_in_memory(copies * matrix.traits.stored * matrix.dtype.itemsize):
        return matrix
    return InMemory(matrix.collect())


def centering_origin(matrix: Matrix, mean: np.ndarray) -> np.ndarray:
    """What to subtract from each block to centre it: the mean, or zeros where that would fill sparse rows."""
    return np.zeros_like(mean) if matrix.traits.sparse else mean


def require_row_memory(matrix: Matrix, bytes_per_row: float, job: str, advice: str = "") -> None:
    """Refuse at once per-row results that cannot fit here. On a cluster they stay with the workers."""
    if not matrix.traits.distributed:
        require_memory(bytes_per_row * matrix.shape[0], job, advice)


def require_dense_on_host(matrix: Matrix, refusal: str, error: type[Exception] = ValueError) -> None:
    """For a method whose blocks must be NumPy arrays here. ``refusal`` follows the name of the storage."""
    traits = matrix.traits
    if traits.sparse:
        raise error(f"A sparse matrix {refusal}")
    if traits.distributed or not traits.host:
        raise error(f"{'Data on a cluster' if traits.host else 'A device array'} {refusal}")


def collected_or_streamed(matrix: Matrix) -> "Block | Matrix":
    """The rows as an array of the library that they came from. Those that stream from a file stay lazy."""
    return matrix.collect() if matrix.traits.resident or matrix.traits.distributed else matrix
