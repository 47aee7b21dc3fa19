"""From the arrays in a file to one matrix with a sample in each row."""

import math
from typing import Any

import numpy as np

from .arrays import Arrays
from .dataset import Dataset
from .options import ReadOptions
from .table import Finder, default_name
from .wording import listing, quote


def matrix_dataset(name: str, kind: str, arrays: Arrays, options: ReadOptions) -> Dataset:
    """``options.label`` is a variable or a column here. The caller deals with a file of labels."""
    variable = options.variable or _only_matrix(name, arrays, options.label)
    array = pick(name, arrays, variable)
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} holds values of type {array.dtype}, not numbers.")
    if array.ndim == 0 or 0 in array.shape:
        raise ValueError(f"{name} holds no rows of numbers: its shape is {array.shape}.")
    values = _without_marks(array.reshape(array.shape[0], math.prod(array.shape[1:])), options.missing)
    origin = f"Variable {quote(variable)} of a {kind}" if variable else f"A{'n' * (kind[0] == 'I')} {kind}"
    storage = "" if isinstance(array, np.ndarray) else f", sparse with {array.nnz:,} entries"
    layout = (f"{origin}: {' × '.join(f'{side:,}' for side in array.shape)}, {array.dtype}{storage}.",)

    row_names, labels = (
        _column_or_variable(name, values, arrays, key) for key in (options.id, options.label)
    )
    roles = [key for key in (options.id, options.label) if key is not None and key not in arrays]
    kept = _kept_columns(name, values.shape[1], options, roles)
    return Dataset(
        values if kept is None else values[:, kept],
        row_names=None if row_names is None else row_names.astype(str).astype(object),
        id_name=options.id,
        labels=labels,
        label_name=options.label,
        image_shape=array.shape[1:] if array.ndim > 2 and kept is None else None,
        layout=layout,
    )


def pick(name: str, arrays: Arrays, variable: str) -> Any:
    if variable not in arrays:
        known = "It holds one array with no name." if "" in arrays else f"It holds {_contents(arrays)}."
        raise ValueError(f"{name} has no variable {quote(variable)}. {known}")
    return arrays[variable]


def _only_matrix(name: str, arrays: Arrays, label: str | None) -> str:
    if len(arrays) == 1:
        return next(iter(arrays))
    numeric = [key for key, array in arrays.items() if array.dtype.kind in "biufc" and key != label]
    matrices = [key for key in numeric if sum(side > 1 for side in arrays[key].shape) > 1]
    if len(matrices) != 1:
        raise ValueError(f"{name} holds {_contents(arrays)}. Choose one with --variable.")
    return matrices[0]


def _contents(arrays: Arrays) -> str:
    shapes = (f"{key} ({' × '.join(map(str, array.shape))})" for key, array in arrays.items())
    return listing(shapes) or "no arrays"


def _without_marks(values: Any, missing: tuple[str, ...]) -> Any:
    if not missing:
        return values
    import pandas as pd

    marks = pd.to_numeric(list(missing), errors="coerce")
    values = values.astype(values.dtype if values.dtype.kind in "fc" else np.float64)
    cells = values if isinstance(values, np.ndarray) else values.data
    cells[np.isin(cells, np.asarray(marks, cells.dtype))] = np.nan
    return values


def _finder(name: str, n_columns: int) -> Finder:
    return Finder(name, map(default_name, range(n_columns)), named=False)


def _positions(names: list[str]) -> list[int]:
    return [int(name[1:]) - 1 for name in names]


def _column_or_variable(name: str, values: Any, arrays: Arrays, key: str | None) -> np.ndarray | None:
    if key is None:
        return None
    if key in arrays:
        return as_vector(arrays[key], values.shape[0], f"Variable {quote(key)} of {name}")
    column = values[:, _positions(_finder(name, values.shape[1]).require([key]))]
    return as_vector(column, values.shape[0], f"Column {quote(key)} of {name}")


def as_vector(array: Any, n_rows: int, name: str) -> np.ndarray:
    """One label for each row. Whole numbers become integers and bytes become text."""
    if math.prod(array.shape) != n_rows or max(array.shape, default=1) != n_rows:
        found = " × ".join(f"{side:,}" for side in array.shape)
        raise ValueError(f"{name} holds {found} values, but one is needed for each of {n_rows:,} rows.")
    vector = (array if isinstance(array, np.ndarray) else array.toarray()).ravel()
    if vector.dtype.kind == "f" and np.all((np.abs(vector) < 2.0**53) & (vector == np.rint(vector))):
        return vector.astype(np.int64)
    return vector.astype(str).astype(object) if vector.dtype.kind in "SUb" else vector


def _kept_columns(name: str, n_columns: int, options: ReadOptions, roles: list[str]) -> list[int] | None:
    if not (options.columns or options.drop or roles):
        return None
    finder = _finder(name, n_columns)
    unwanted = set(_positions(finder.require([*options.drop, *roles])))
    kept = [
        at for at in _positions(finder.require(options.columns)) or range(n_columns) if at not in unwanted
    ]
    if not kept:
        raise ValueError(f"No column of {name} is left to use.")
    return kept
