"""Rows with gaps, for methods that cannot use them: left out of the fit, and blank in the results."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewdims.io import Dataset

from .dataset import by_row, column_names, named
from .words import counted, listed

# "None" and "-" are not here, since they often name a class.
_NO_LABEL = ("", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?")


def unlabelled(labels: np.ndarray, marks: Sequence[str] = ()) -> np.ndarray:
    """Which labels are blank, or mark a missing value. NA does, unless it is among two-letter codes."""
    if labels.dtype.kind in "iuf":
        return np.isin(labels, pd.to_numeric(list(marks), errors="coerce")) | np.isnan(labels)
    codes = {label for label in set(labels) if re.fullmatch("[A-Z]{2}", str(label))} - {"NA", "NO", "OK"}
    return pd.Series(labels).isin([*_NO_LABEL, *marks, *["NA"] * (not codes)]).to_numpy()


def usable(data: Dataset, without_label: np.ndarray | None = None) -> Dataset:
    """The rows with no missing cell, and with a label if that is needed. The notes count the others."""
    keep, gaps = _complete(data)
    notes = []
    if not keep.all():
        where = listed(np.array(column_names(data))[gaps])
        notes.append(f"Left out {counted(int(np.sum(~keep)), 'row')} with missing cells, in {where}.")
    if without_label is not None and (blank := keep & without_label).any():
        notes.append(f"Left out {counted(int(blank.sum()), 'row')} with no {data.label_name}.")
        keep &= ~blank
    if keep.sum() < min(2, len(keep)):
        raise ValueError(f"Too few rows are left. {' '.join(notes)} Use --drop on the emptiest columns.")
    return replace(_rows(data, keep), notes=(*data.notes, *notes))


def losses(data: Dataset, used: Dataset) -> list[str]:
    """A caution if gaps cost over a tenth of the rows."""
    before, after = data.values.shape[0], used.values.shape[0]
    return [f"Only {after:,} of {before:,} rows are complete, and the fit uses no others."] * (
        after < 0.9 * before
    )


def for_every_row(data: Dataset, model: Any, results: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    """``results(X)`` for the complete rows, with blanks between so that it lines up with the file."""
    keep = _complete(data)[0]
    if not keep.any():
        raise ValueError("Every row has a missing cell in the columns that the model needs.")
    frame = results(named(_rows(data, keep), like=model))
    if not keep.all():
        whole = {name: "Int64" for name, dtype in frame.dtypes.items() if dtype.kind in "iu"}
        frame = frame.astype(whole).set_axis(np.flatnonzero(keep)).reindex(range(len(keep)))
    return by_row(data, frame)


def _complete(data: Dataset) -> tuple[Any, Any]:
    """Which rows have no gap, and which columns have one."""
    values, (n_rows, n_columns) = data.values, data.values.shape
    if isinstance(values, np.ndarray) and values.dtype.kind == "f" and np.isnan(values.min()):
        gaps = np.isnan(values)
        return ~gaps.any(axis=1), gaps.any(axis=0)
    return np.ones(n_rows, bool), np.zeros(n_columns, bool)


def _rows(data: Dataset, keep: np.ndarray) -> Dataset:
    if keep.all():
        return data
    parts = {name: getattr(data, name) for name in ("values", "labels", "row_names")}
    kept: dict[str, Any] = {name: part[keep] for name, part in parts.items() if part is not None}
    return replace(data, **kept, extras=data.extras[keep] if len(data.extras) else data.extras)
