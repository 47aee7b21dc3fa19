"""Arrays, frames and nested lists as numeric arrays."""

import math
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from fewdims.messages import Column, Message, Row
from fewdims.typing import Block

from ..blocks import float_dtype
from ..devices import is_foreign
from ..precision import at_full_precision

if TYPE_CHECKING:
    from pandas import DataFrame

_SMALL_FRAME_CELLS = 2**14


def as_dense(data: object) -> Block:
    """A numeric array, on the device where it lies. Only a frame of sparse columns stays sparse."""
    if isinstance(data, np.ma.MaskedArray):
        return _numeric(np.ma.filled(data.astype(float_dtype(data.dtype)), np.nan), None)
    if _is_frame(data):
        return _from_frame(data)
    if is_foreign(data):
        return at_full_precision(data.detach() if hasattr(data, "detach") else data)
    if isinstance(data, str | os.PathLike):
        raise TypeError(
            f"Expected numbers, but got the text or path {str(data)!r}. Load a file with fd.read."
        )
    return _numeric(np.asarray(data), None)


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse data that is no table, or is empty. The words are those that scikit-learn's checks expect."""
    if len(shape) != 2:
        how = "X.reshape(-1, 1) for one column, or X.reshape(1, -1)"
        raise ValueError(
            f"Expected 2D array with a row for each sample, got {len(shape)}D array of shape {shape}. "
            f"Reshape your data: {'X.reshape(len(X), -1)' if len(shape) > 2 else how}."
        )
    for count, noun, part in zip(shape, ("sample", "feature"), ("rows", "columns"), strict=True):
        if not count:
            raise ValueError(
                f"The data has no {part}: 0 {noun}(s) (shape={shape}) while a minimum of 1 is required."
            )


def _is_frame(data: object) -> TypeGuard["DataFrame"]:
    """Whether this is a frame of pandas, or one like it, such as Polars's."""
    return hasattr(type(data), "columns") and hasattr(data, "to_numpy")


def _from_frame(frame: "DataFrame") -> Block:
    # pandas takes longer to list a small frame's dtypes than to convert it, and any odd one gives objects.
    if hasattr(frame, "iloc") and math.prod(frame.shape) < _SMALL_FRAME_CELLS:
        values = frame.to_numpy()
        if values.dtype.char in "fdil":
            return values
    column_dtypes = frame.dtypes.tolist() if hasattr(frame.dtypes, "tolist") else frame.dtypes
    dtypes = set(column_dtypes)
    if dtypes and all(hasattr(dtype, "fill_value") for dtype in dtypes) and hasattr(frame, "sparse"):
        if all(dtype.fill_value == 0 for dtype in dtypes):
            return frame.sparse.to_coo()
        frame = frame.sparse.to_dense()
    if any(map(_is_time, dtypes)):
        index = [_is_time(dtype) for dtype in column_dtypes].index(True)
        problem = "There are dates or times in $column. Drop it, or turn it into numbers."
        raise ValueError(Message(problem, column=Column(index, list(frame.columns)[index])))
    kinds = {getattr(dtype, "kind", "O") for dtype in dtypes}
    nullable = not all(isinstance(dtype, np.dtype) for dtype in dtypes)
    if kinds <= set("biuf") and ("b" in kinds or nullable):
        return frame.to_numpy(dtype=np.float64, na_value=np.nan)
    return _numeric(frame.to_numpy(), frame.columns)


def _is_time(dtype: object) -> bool:
    return getattr(dtype, "kind", "") in ("M", "m") or (hasattr(dtype, "is_temporal") and dtype.is_temporal())


def _numeric(array: np.ndarray, names: Iterable[object] | None) -> np.ndarray:
    kind = array.dtype.kind
    if kind == "b":
        return array.view(np.uint8)
    if array.dtype.char in "gG":  # Extended precision, which BLAS lacks.
        return array.astype(np.complex128 if kind == "c" else np.float64)
    if kind in "iufc":
        return array
    if array.ndim != 2:
        check_shape(array.shape)
    if kind in "OUST":
        return _from_objects(array.astype(object, copy=False), names)
    raise ValueError(f"The data has dtype {array.dtype}. Turn it into numbers first.")


def _from_objects(array: np.ndarray, names: Iterable[object] | None) -> np.ndarray:
    from pandas import isna

    array = np.where(isna(array), np.nan, array)
    text = np.argwhere(np.vectorize(lambda cell: isinstance(cell, str | bytes), [bool])(array))
    if len(text):
        row, column = text[0].tolist()
        raise ValueError(
            Message(
                "The data holds the string $text at $row, $column. Drop that column, or make it numeric.",
                text=repr(array[row, column]),
                row=Row(row),
                column=Column(column, None if names is None else list(names)[column]),
            )
        )
    return array.astype(np.float64)
