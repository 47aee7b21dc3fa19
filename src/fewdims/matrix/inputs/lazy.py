"""Dask's arrays and frames as matrices and vectors.

Dask may partition a frame one way to count its rows and another way to read them. So the heights are always
counted on the very tasks that later give the rows.
"""

from collections.abc import Callable

import dask.array
import numpy as np
from dask.base import compute
from dask.delayed import Delayed
from scipy.sparse import csr_array, issparse

from fewdims.typing import Block

from ..clustered import Clustered, task
from ..devices import to_device


def dask_matrix(data: object, as_block: Callable[[object], Block]) -> Clustered:
    """A Dask array or frame. Where its chunks' heights are unknown, finding them costs a pass."""
    if not isinstance(data, dask.array.Array):
        parts, heights, blank = _partitions(data)
        return Clustered([task(as_block)(part) for part in parts], heights, as_block(blank))
    if data.ndim != 2:
        raise ValueError(f"Expected 2D array with a row for each sample, got {data.ndim}D array.")
    rows = _with_known_chunks(data)
    if rows.numblocks[1] > 1:
        rows = rows.rechunk({0: "auto", 1: -1})
    zeros = np.zeros((1, rows.shape[1]), rows.dtype)
    blank = csr_array(zeros) if issparse(rows._meta) else to_device(rows._meta, zeros)
    parts = [task(as_block)(part) for part in rows.to_delayed().ravel()]
    return Clustered(parts, rows.chunks[0], as_block(blank))


def dask_vector(values: object) -> Block:
    """A Dask array, series or frame as a Dask array whose chunks have known heights."""
    if isinstance(values, dask.array.Array):
        return _with_known_chunks(values)
    parts, heights, blank = _partitions(values)
    like = np.asarray(blank)
    chunks = [
        dask.array.from_delayed(task(np.asarray)(part), (height, *like.shape[1:]), like.dtype)
        for part, height in zip(parts, heights, strict=True)
    ]
    return dask.array.concatenate([chunk for chunk in chunks if len(chunk)] or chunks)


def _partitions(frame: object) -> tuple[list[Delayed], tuple[int, ...], object]:
    """The partitions of a frame or series, their heights, and one row of their kind."""
    from dask.dataframe import DataFrame, Series

    if not isinstance(frame, DataFrame | Series):
        raise TypeError(f"Expected a Dask array, frame or series; got a {type(frame).__name__}.")
    parts = frame.to_delayed()
    return parts, compute(*map(task(len), parts)), frame._meta_nonempty.iloc[:1]


def _with_known_chunks(array: dask.array.Array) -> dask.array.Array:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array
