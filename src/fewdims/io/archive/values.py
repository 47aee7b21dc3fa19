"""Values as JSON and back. Whatever JSON lacks is an object with one key, which starts with ``$``."""

from __future__ import annotations

import math
from base64 import b64decode, b64encode
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from scipy import sparse

from ..arrays.readers import check_indices

if TYPE_CHECKING:
    import pandas as pd

    Values: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

# Up to this size, an array is quicker to write and read within the document than as a member.
_INLINE_BYTES, _INLINE_KINDS = 2**13, "biufc"
_MOST_UNSTORED = 1_000_000
_PLAIN = {str, int, bool, type(None)}
_SPARSE = ("csr_array", "csr_matrix", "csc_array", "csc_matrix", "coo_array", "coo_matrix")


def is_storable(value: object) -> bool:
    """Whether a model file can hold this value."""
    try:
        encode(value, {})
    except TypeError:
        return False
    return True


def encode(value: object, members: dict[str, np.ndarray]) -> object:
    """The value as JSON. Its larger arrays are added to ``members``, and stand there by name."""
    match value:
        case np.ndarray() if value.dtype.kind != "O":
            return {"$array": _place(value, members)}
        case np.generic():
            return {"$scalar": _place(np.asarray(value), members)}
        case float() if not math.isfinite(value):
            return {"$float": repr(value)}
        case int() | float() | str() | None:
            return value
        case list():
            return value if _PLAIN.issuperset(map(type, value)) else [encode(it, members) for it in value]
        case dict() if set(map(type, value)) <= {str} and "$" not in "".join(value):
            return {key: it if type(it) in _PLAIN else encode(it, members) for key, it in value.items()}
    kind, parts = _parts(value)
    return {f"${kind}": encode(parts, members)}


def _place(array: np.ndarray, members: dict[str, np.ndarray]) -> object:
    """A small array itself, or the name of the member that will hold a larger one."""
    if array.nbytes <= _INLINE_BYTES and array.dtype.kind in _INLINE_KINDS:
        order = "F" if array.flags.fnc else "C"
        return [array.dtype.str, array.shape, order, b64encode(array.tobytes("A")).decode()]
    members[name := f"arrays/{len(members)}.npy"] = array
    return name


def _parts(value: object) -> tuple[str, list[object]]:
    """The name of a container's kind, and what its builder takes."""
    match value:
        case tuple():
            return "tuple", list(value)
        case dict():
            return "dict", [list(value), list(value.values())]
        case set() | frozenset():
            return type(value).__name__, [sorted(value, key=repr)]
        case np.ndarray():
            items = value.ravel().tolist()
            if not _PLAIN.issuperset(map(type, items)):
                items = [it.item() if isinstance(it, np.str_ | np.integer) else it for it in items]
            return "objects", [list(value.shape), items]
        case sparse.sparray() | sparse.spmatrix():
            rows, layout = value.tocsr(), type(value).__name__
            layout = layout if layout in _SPARSE else "csr_array"
            return "sparse", [layout, tuple(map(int, rows.shape)), rows.data, rows.indices, rows.indptr]
        case np.dtype():
            return "dtype", [value.str]
        case type() if issubclass(value, np.generic):
            return "scalar type", [np.dtype(value).str]
    return _pandas_parts(value)


def _pandas_parts(value: object) -> tuple[str, list[object]]:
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
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def _values(column: pd.Series | pd.Index) -> Values:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _pandas() -> ModuleType:
    import pandas

    return pandas


def decode(load: Callable[[str], np.ndarray], build: ContainerBuilder, entry: dict[str, object]) -> object:
    """One JSON object, whose contents are decoded already. ``load`` gives the array in a member."""
    if len(entry) != 1 or not (key := next(iter(entry))).startswith("$"):
        return entry
    match key, entry[key]:
        case "$array" | "$scalar", str() | list() as place:
            array = load(place) if isinstance(place, str) else _inline(*place)
            return array if key == "$array" else array.reshape(())[()]
        case "$float", str(text):
            return float(text)
        case _, list(parts):
            return build(key[1:], parts)
    raise ValueError(f"it holds an entry of the unknown kind {key!r}")


def _inline(code: str, shape: list[int], order: Literal["C", "F"], content: str) -> np.ndarray:
    if not isinstance(code, str) or (dtype := np.dtype(code)).kind not in _INLINE_KINDS:
        raise ValueError(f"it holds an array of the unknown dtype {code!r}")
    cells = np.frombuffer(b64decode(content), dtype).astype(dtype.newbyteorder("="))
    return cells.reshape(shape, order=order)


def _sparse(layout: str, shape: tuple[int, int], *arrays: np.ndarray) -> object:
    check_indices(rows := sparse.csr_array(arrays, shape=shape))
    return getattr(sparse, layout)(rows)


def _frame(index: pd.Index, columns: pd.Index, values: list[Values]) -> pd.DataFrame:
    series = {place: _series(column, index, None) for place, column in enumerate(values)}
    return _pandas().DataFrame(series, index).set_axis(columns, axis=1)


def _series(values: Values, index: pd.Index, name: object) -> pd.Series:
    return _pandas().Series(values, index, values.dtype, name)


_BUILDERS: dict[str, Callable[..., object]] = {
    "tuple": lambda *items: items,
    "dict": lambda keys, items: dict(zip(keys, items, strict=True)),
    "objects": lambda shape, items: np.fromiter(items, object, len(items)).reshape(shape),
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
        self._room = file_bytes + _MOST_UNSTORED

    def __call__(self, kind: str, parts: list[object]) -> object:
        match kind, parts:
            case "range", [int(start), int(stop), int(step), _]:
                self._room -= len(range(start, stop, step))
            case "sparse", [str(layout), (int(), int(width)), *_] if layout in _SPARSE:
                self._room -= abs(width) if layout.startswith("csc") else 0
            case _ if kind in ("range", "sparse") or kind not in _BUILDERS:
                raise ValueError(f"it holds a value of the unknown kind {kind!r}, or with the wrong parts")
        if self._room < 0:
            raise ValueError("it claims far more rows or columns than it holds")
        return _BUILDERS[kind](*parts)
