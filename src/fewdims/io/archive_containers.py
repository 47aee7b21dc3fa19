"""Sparse matrices, dtypes, sets and pandas objects as plain parts for a model file, and back."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import scipy.sparse

from .arrays import check_indices

if TYPE_CHECKING:
    import pandas as pd

    Values: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

_MOST_UNSTORED = 1_000_000
_SPARSE = {
    f"{layout}_{flavour}": getattr(scipy.sparse, f"{layout}_{flavour}")
    for layout in ("csr", "csc", "coo")
    for flavour in ("array", "matrix")
}


def take_apart(value: object) -> tuple[str, list[object]] | None:
    """The name of the value's kind and its parts, or None if it is of none of these kinds."""
    if isinstance(value, scipy.sparse.sparray | scipy.sparse.spmatrix):
        rows = value.tocsr()
        layout = type(value).__name__ if type(value).__name__ in _SPARSE else "csr_array"
        return "sparse", [layout, tuple(map(int, rows.shape)), rows.data, rows.indices, rows.indptr]
    if isinstance(value, np.dtype):
        return "dtype", [value.str]
    if isinstance(value, type) and issubclass(value, np.generic):
        return "scalar type", [np.dtype(value).str]
    if isinstance(value, set | frozenset):
        return type(value).__name__, [sorted(value, key=repr)]
    return _pandas_parts(value) if "pandas" in sys.modules else None


def _pandas_parts(value: object) -> tuple[str, list[object]] | None:
    import pandas as pd

    match value:
        case pd.DataFrame():
            return "frame", [value.index, value.columns, [_values(column) for _, column in value.items()]]
        case pd.Series():
            return "series", [_values(value), value.index, value.name]
        case pd.MultiIndex():
            return "levels", [[value.get_level_values(level) for level in range(value.nlevels)]]
        case pd.RangeIndex():
            return "range", [value.start, value.stop, value.step, value.name]
        case pd.Index():
            return "index", [_values(value), value.name]
        case pd.Categorical():
            return "categorical", [value.codes, value.categories, value.ordered]
        case pd.arrays.DatetimeArray():
            return "times", [value.tz_convert(None).to_numpy(), str(value.tz)]
        case pd.api.extensions.ExtensionArray():
            return "column", [value.to_numpy(dtype=object, na_value=None), str(value.dtype)]
    return None


def _values(column: pd.Series | pd.Index) -> Values:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _pandas() -> ModuleType:
    import pandas

    return pandas


def _claimed_length(kind: str, parts: list[object]) -> int:
    """The count of items that a value stands for without storing them."""
    match kind, parts:
        case "range", [int(start), int(stop), int(step), _]:
            return len(range(start, stop, step))
        case "sparse", [str(layout), (int(), int(width)), *_]:
            return abs(width) if layout.startswith("csc") else 0
        case "range" | "sparse", _:
            raise ValueError(f"its {kind} has the wrong parts")
    return 0


def _sparse(
    layout: str, shape: tuple[int, int], data: np.ndarray, indices: np.ndarray, starts: np.ndarray
) -> object:
    rows = scipy.sparse.csr_array((data, indices, starts), shape=shape)
    check_indices(rows)
    return _SPARSE[layout](rows)


def _frame(index: pd.Index, columns: pd.Index, values: list[Values]) -> pd.DataFrame:
    series = {place: _series(column, index, None) for place, column in enumerate(values)}
    return _pandas().DataFrame(series, index).set_axis(columns, axis=1)


def _series(values: Values, index: pd.Index, name: object) -> pd.Series:
    return _pandas().Series(values, index, values.dtype, name)


_BUILDERS: dict[str, Callable[..., object]] = {
    "sparse": _sparse,
    "dtype": lambda code: np.dtype(str(code)),
    "scalar type": lambda code: np.dtype(str(code)).type,
    "set": set,
    "frozenset": frozenset,
    "frame": _frame,
    "series": _series,
    "levels": lambda levels: _pandas().MultiIndex.from_arrays(levels),
    "range": lambda start, stop, step, name: _pandas().RangeIndex(start, stop, step, name=name),
    "index": lambda values, name: _pandas().Index(values, values.dtype, name=name, tupleize_cols=False),
    "categorical": lambda codes, levels, ordered: _pandas().Categorical.from_codes(codes, levels, ordered),
    "times": lambda utc, zone: _pandas().DatetimeIndex(utc, tz="UTC").tz_convert(zone).array,
    "column": lambda values, dtype: _pandas().array(values, dtype=str(dtype)),
}


class ContainerBuilder:
    """Puts the containers of one file together again.

    A range or a sparse width is only stated, and could take any time and memory. So their sum is bounded by
    the size of the file.
    """

    def __init__(self, file_bytes: int) -> None:
        self._allowed = file_bytes + _MOST_UNSTORED
        self._claimed = 0

    def __call__(self, kind: str, parts: list[object]) -> object:
        if kind not in _BUILDERS:
            raise ValueError(f"it holds a value of the unknown kind {kind!r}")
        self._claimed += _claimed_length(kind, parts)
        if self._claimed > self._allowed:
            raise ValueError(f"it claims {self._claimed:,} rows or columns, far more than it holds")
        return _BUILDERS[kind](*parts)
