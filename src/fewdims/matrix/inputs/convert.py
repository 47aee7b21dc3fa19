"""Whatever a user passes as data, to a matrix."""

from typing import TypeGuard

import numpy as np
from scipy.sparse import issparse

from fewdims.typing import Block

from ..devices import is_dask
from ..memory import InMemory
from ..protocol import Matrix
from .csr import as_csr
from .dense import as_dense, check_shape
from .stores import from_store, is_store


def as_matrix(data: object, *, allow_complex: bool = False) -> Matrix:
    """View an array, a frame or a sparse matrix as a matrix, wherever it lives, copying only where it must.

    The values are not read here: the first pass finds NaN and infinity in its sums.
    """
    if type(data) is np.ndarray and data.dtype.char in "fd" and data.ndim == 2 and data.size:
        return InMemory(data)
    if _is_matrix(data):
        return data
    matrix = _view(_without_annotations(data))
    check_shape(matrix.shape)
    if matrix.dtype.kind == "c" and not allow_complex:
        raise ValueError("Complex data not supported here. fd.svd takes it; or split it into two real parts.")
    return matrix


def as_block(data: object) -> Block:
    """Data in memory as a numeric array or as CSR."""
    block: Block = data if issparse(data) else as_dense(data)
    check_shape(tuple(block.shape))
    return as_csr(block) if issparse(block) else block


def _is_matrix(data: object) -> TypeGuard[Matrix]:
    return hasattr(type(data), "sweep")


def _without_annotations(data: object) -> object:
    """The values of an AnnData object; any other data as it is."""
    if not (hasattr(type(data), "obs_names") and hasattr(data, "X")):
        return data
    if data.X is None:
        raise ValueError("This AnnData object has no X. Pass one of its layers instead.")
    return data.X


def _view(data: object) -> Matrix:
    if is_dask(data):
        from .lazy import dask_matrix

        return dask_matrix(data, as_block)
    if is_store(data):
        check_shape(tuple(data.shape))
        return from_store(data, as_block)
    return InMemory(as_block(data))
