"""The rows of a data set as estimators take them, and the choice of those that a fit can use."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fewdims.io import Dataset
from fewdims.io.scanning.classes import among
from fewdims.io.wording import count
from fewdims.matrix import select_backend
from fewdims.typing import Block, BoolArray, MatrixLike

# "None" and "-" are not here, since they often name a class.
_NO_LABEL = ("", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?")


def named(data: Dataset, like: object = None) -> MatrixLike:
    """The values for ``fit``: a frame over the same memory if the columns have names, so that errors and
    saved models know them. For ``transform``, pass the model as ``like`` to get the names that it knows.
    """
    columns = data.columns if like is None else getattr(like, "feature_names_in_", None)
    if columns is None or len(columns) != data.values.shape[1]:
        return data.values
    return select_backend(data.values, dense=_as_frame, csr=_as_named_csr)(data.values, list(columns))


def _as_frame(values: Block, columns: list[str]) -> MatrixLike:
    return pd.DataFrame(values, columns=columns, copy=False)


def _as_named_csr(values: Block, columns: list[str]) -> MatrixLike:
    """A sparse matrix has no place for names. A command keeps them in its model's recipe."""
    return values


def all_rows(data: Dataset, on_host: bool = False) -> MatrixLike:
    """As `named`, but of a streamed file all the rows, where the user wants them or else ``on_host``."""
    return named(data) if data.whole is None else data.whole.site.matrix(data.whole, on_host)


def is_complete(data: Dataset) -> BoolArray:
    """Which rows have no missing value."""
    return ~np.isnan(data.values.max(axis=1)) if _has_missing(data) else np.ones(data.values.shape[0], bool)


def _has_missing(data: Dataset) -> bool:
    may_have = select_backend(data.values, dense=data.values.dtype.kind == "f", csr=False)
    return may_have and bool(np.isnan(data.values.min()))


def is_unlabelled(labels: np.ndarray, marks: Sequence[str] = ()) -> BoolArray:
    """Which labels are blank, or mark a missing value. NA does, unless it is among two-letter codes."""
    if labels.dtype.kind in "iuf":
        return np.isin(labels, pd.to_numeric(list(marks), errors="coerce")) | np.isnan(labels)
    codes = {label for label in set(labels) if re.fullmatch("[A-Z]{2}", str(label))} - {"NA", "NO", "OK"}
    missing = [*_NO_LABEL, *marks] if codes else [*_NO_LABEL, *marks, "NA"]
    return pd.Series(labels).isin(missing).to_numpy()


def labelled_rows(data: Dataset, marks: Sequence[str] = (), column: str | None = None) -> Dataset:
    """The rows that have a label, or a value in another column. ``marks`` are the user's own for none."""
    labels = _labels_in(column, data)
    # The sample of a stream has a row of each class, so it shows which labels mark a missing one.
    missing = list(set(labels[is_unlabelled(labels, marks)]))
    if data.whole is not None and (column or (data.whole.label_counts is None and labels.dtype.hasobject)):
        missing += [*_NO_LABEL, "NA", *marks]
    if not missing:
        return data
    reason = f"with no {column or data.label_name}"
    return _rows_where(partial(_has_label, missing, column), data, reason)


def _labels_in(column: str | None, data: Dataset) -> np.ndarray:
    return np.asarray(data.labels) if column is None else data.extras[column].to_numpy()


def _has_label(missing: list[str], column: str | None, block: Dataset) -> BoolArray:
    labels = _labels_in(column, block)
    return ~(among(labels, missing) | pd.isna(labels))


def _rows_where(test: Callable[[Dataset], BoolArray], data: Dataset, reason: str) -> Dataset:
    """The notes count the other rows. If there are any, rows without names keep their numbers in the file."""
    keep = test(data)
    whole = None if data.whole is None else data.whole.where(test)
    n_kept = int(keep.sum()) if whole is None else whole.n_rows
    if n_kept == data.n_rows:
        return data
    note = f"Left out {count(data.n_rows - n_kept, 'row')} {reason}."
    if n_kept < 2:
        raise ValueError(f"Too few rows are left. {note}")
    if data.row_names is None and whole is None:
        data = replace(data, row_names=np.arange(1, len(keep) + 1))
    return replace(data.take(keep), whole=whole, notes=(*data.notes, note))
