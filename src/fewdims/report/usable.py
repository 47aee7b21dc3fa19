"""Rows with gaps, for methods that cannot use them: left out of the fit, and blank in the results."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fewdims.io import Dataset
from fewdims.io.labels import among
from fewdims.io.scanning.scan import Scan

from .dataset import by_row, column_names, named
from .words import counted, listed

# "None" and "-" are not here, since they often name a class.
_NO_LABEL = ("", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?")


class NoCompleteRowError(ValueError):
    def __str__(self) -> str:
        return "Every row has a missing cell in the columns that the model needs."


def unlabelled(labels: np.ndarray, marks: Sequence[str] = ()) -> np.ndarray:
    """Which labels are blank, or mark a missing value. NA does, unless it is among two-letter codes."""
    if labels.dtype.kind in "iuf":
        return np.isin(labels, pd.to_numeric(list(marks), errors="coerce")) | np.isnan(labels)
    codes = {label for label in set(labels) if re.fullmatch("[A-Z]{2}", str(label))} - {"NA", "NO", "OK"}
    return pd.Series(labels).isin([*_NO_LABEL, *marks, *["NA"] * (not codes)]).to_numpy()


def usable(data: Dataset, without_label: np.ndarray | None = None, *, least: int = 2) -> Dataset:
    """The rows with no missing cell, and with a label if that is needed. The notes count the others.

    If any are left out, rows without names are named by their numbers in the file.
    """
    if data.whole is not None:
        return _usable_on_disk(data, data.whole, without_label, least)
    keep, gaps = _complete(data)
    notes = []
    if not keep.all():
        where = listed(np.array(column_names(data))[gaps])
        notes.append(f"Left out {counted(int(np.sum(~keep)), 'row')} with missing cells, in {where}.")
    if without_label is not None and (blank := keep & without_label).any():
        notes.append(f"Left out {counted(int(blank.sum()), 'row')} with no {data.label_name}.")
        keep &= ~blank
    if keep.sum() < min(least, len(keep)):
        raise ValueError(f"Too few rows are left. {' '.join(notes)} Use --drop on the emptiest columns.")
    if data.row_names is None and not keep.all():
        data = replace(data, row_names=np.arange(1, len(keep) + 1))
    return replace(_rows(data, keep), notes=(*data.notes, *notes))


def _usable_on_disk(data: Dataset, whole: Scan, without_label: np.ndarray | None, least: int) -> Dataset:
    """The sample has a row of each class, so it shows which labels mark a missing one."""
    labels = np.asarray(data.labels)
    marks = [] if without_label is None else list(set(labels[without_label]))
    if without_label is not None and whole.label_counts is None and labels.dtype.hasobject:
        marks += [*_NO_LABEL, "NA"]
    if whole.complete and not marks:
        return data
    kept = whole.where(partial(_is_usable, marks))
    if kept.n_rows == whole.n_rows:
        return data
    why = "missing cells" + f" or no {data.label_name}" * bool(marks)
    note = f"Left out {counted(whole.n_rows - kept.n_rows, 'row')} with {why}."
    if kept.n_rows < least:
        raise ValueError(f"Too few rows are left. {note} Use --drop on the emptiest columns.")
    return replace(data.take(_is_usable(marks, data)), whole=kept, notes=(*data.notes, note))


def _is_usable(marks: list[Any], block: Dataset) -> np.ndarray:
    keep = _complete(block)[0]
    return keep & ~among(block.labels, marks) if marks else keep


def losses(data: Dataset, used: Dataset) -> list[str]:
    """A caution if gaps cost over a tenth of the rows."""
    before, after = data.n_rows, used.n_rows
    return [f"Only {after:,} of {before:,} rows are complete, and the fit uses no others."] * (
        after < 0.9 * before
    )


def for_every_row(data: Dataset, model: Any, results: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    """``results(X)`` for the complete rows, with blanks between so that it lines up with the file."""
    keep = _complete(data)[0]
    if not keep.any():
        raise NoCompleteRowError
    frame = results(named(_rows(data, keep), like=model))
    return by_row(data, frame if keep.all() else with_blanks(frame, np.flatnonzero(keep), len(keep)))


def with_blanks(frame: pd.DataFrame, places: Any, n_rows: int) -> pd.DataFrame:
    """The frame's rows at these places, among blank ones."""
    whole = {name: "Int64" for name, dtype in frame.dtypes.items() if dtype.kind in "iu"}
    return frame.astype(whole).set_axis(places).reindex(range(n_rows))


def _complete(data: Dataset) -> tuple[Any, Any]:
    """Which rows have no gap, and which columns have one."""
    values, (n_rows, n_columns) = data.values, data.values.shape
    if isinstance(values, np.ndarray) and values.dtype.kind == "f" and np.isnan(values.min()):
        gaps = np.isnan(values)
        return ~gaps.any(axis=1), gaps.any(axis=0)
    return np.ones(n_rows, bool), np.zeros(n_columns, bool)


def _rows(data: Dataset, keep: np.ndarray) -> Dataset:
    return data if keep.all() else data.take(keep)
