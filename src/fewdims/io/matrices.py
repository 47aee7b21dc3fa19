"""From the arrays in a file to one matrix with a sample in each row."""

import math

import numpy as np

from fewdims.typing import Block

from .arrays import LIBSVM_LABELS, Arrays
from .dataset import Dataset
from .formats import Format
from .names import ColumnFinder, default_name
from .options import ReadOptions
from .wording import advice, listing, quote


def matrix_dataset(name: str, kind: Format, arrays: Arrays, options: ReadOptions) -> Dataset:
    """``options.label`` is a variable or a column here. The caller deals with labels from other files."""
    label = options.label or (LIBSVM_LABELS if kind is Format.LIBSVM else None)
    variable = options.variable or ("" if "" in arrays else _only_matrix(name, arrays, label))
    if variable not in arrays:
        known = "It holds one array with no name." if "" in arrays else f"It holds {_contents(arrays)}."
        raise ValueError(f"{name} has no variable {quote(variable)}. {known}")
    array = arrays[variable]
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} holds values of type {array.dtype}, not numbers.")
    if array.ndim == 0 or 0 in array.shape:
        raise ValueError(f"{name} holds no rows of numbers: its shape is {array.shape}.")
    if options.categorical:
        raise ValueError(advice(f"$categorical is for tables, and this is {kind.with_article}."))
    values = without_codes(array.reshape(array.shape[0], math.prod(array.shape[1:])), options.missing)
    origin = f"Variable {quote(variable)} of {kind.with_article}" if variable else kind.sentence[:-1]
    storage = "" if isinstance(array, np.ndarray) else f", sparse with {array.nnz:,} entries"
    layout = [f"{origin}: {' × '.join(f'{side:,}' for side in array.shape)}, {array.dtype}{storage}."]
    if options.transpose:
        values = values.T if isinstance(values, np.ndarray) else values.T.tocsr()
        layout.append("It is transposed: each of its columns is a sample.")

    row_names, labels = (_column_or_variable(name, values, arrays, key) for key in (options.id, label))
    roles = [key for key in (options.id, label) if key is not None and key not in arrays]
    kept = (
        kept_columns(_finder(name, values.shape[1]), options, roles)
        if options.columns or options.drop or roles
        else None
    )
    is_images = array.ndim > 2 and kept is None and not options.transpose
    return Dataset(
        values if kept is None else values[:, kept],
        row_names=None if row_names is None else row_names.astype(str).astype(object),
        id_name=options.id,
        labels=labels,
        label_name=label,
        image_shape=array.shape[1:] if is_images else None,
        layout=tuple(layout),
    )


def _only_matrix(name: str, arrays: Arrays, label: str | None) -> str:
    if len(arrays) == 1:
        return next(iter(arrays))
    numeric = [key for key, array in arrays.items() if array.dtype.kind in "biufc" and key != label]
    matrices = [key for key in numeric if sum(side > 1 for side in arrays[key].shape) > 1]
    if len(matrices) != 1:
        raise ValueError(advice(f"{name} holds {_contents(arrays)}.", "Choose one with $variable."))
    return matrices[0]


def _contents(arrays: Arrays) -> str:
    shapes = (f"{key} ({' × '.join(map(str, array.shape))})" for key, array in arrays.items())
    return listing(shapes) or "no arrays"


def without_codes(values: Block, missing: tuple[str, ...]) -> Block:
    """With NaN for the user's codes for a missing value."""
    if not missing:
        return values
    import pandas as pd

    codes = pd.to_numeric(list(missing), errors="coerce")
    values = values.astype(values.dtype if values.dtype.kind in "fc" else np.float64)
    cells = values if isinstance(values, np.ndarray) else values.data
    cells[np.isin(cells, np.asarray(codes, cells.dtype))] = np.nan
    return values


def _finder(name: str, n_columns: int) -> ColumnFinder:
    return ColumnFinder(name, map(default_name, range(n_columns)), named=False)


def _column_or_variable(name: str, values: Block, arrays: Arrays, key: str | None) -> np.ndarray | None:
    if key is None:
        return None
    if key in arrays:
        return as_vector(arrays[key], values.shape[0], f"Variable {quote(key)} of {name}")
    column = values[:, _finder(name, values.shape[1]).places([key])]
    return as_vector(column, values.shape[0], f"Column {quote(key)} of {name}")


def as_vector(array: Block, n_rows: int, name: str) -> np.ndarray:
    """One label for each row. Whole numbers become integers and bytes become text."""
    if math.prod(array.shape) != n_rows or max(array.shape, default=1) != n_rows:
        found = " × ".join(f"{side:,}" for side in array.shape)
        raise ValueError(f"{name} holds {found} values, but one is needed for each of {n_rows:,} rows.")
    vector = (array if isinstance(array, np.ndarray) else array.toarray()).ravel()
    if vector.dtype.kind == "f" and np.all((np.abs(vector) < 2.0**53) & (vector == np.rint(vector))):
        return vector.astype(np.int64)
    return vector.astype(str).astype(object) if vector.dtype.kind in "SUb" else vector


def kept_columns(finder: ColumnFinder, options: ReadOptions, roles: list[str]) -> list[int]:
    """The places of the columns that the options choose, less those with other roles."""
    unwanted = set(finder.places([*options.drop, *roles]))
    kept = [at for at in finder.places(options.columns) or range(len(finder.names)) if at not in unwanted]
    if not kept:
        raise ValueError(f"No column of {finder.source} is left to use.")
    return kept
