"""One column of a frame as row names, as labels or as whole numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


def with_integers(column: pd.Series) -> pd.Series:
    """As int64 if all of it is whole numbers."""
    if column.dtype.kind not in "uf":
        return column
    values = column.to_numpy()
    is_whole = np.all((np.abs(values) < np.float64(2**53)) & (values == np.rint(values)))
    return column.astype(np.int64) if is_whole else column


def as_text(column: pd.Series) -> np.ndarray:
    """Strings, with "" for a missing number."""
    if column.dtype.kind == "f":
        return np.array(["" if cell != cell else f"{cell:.16g}" for cell in column.tolist()], object)
    return column.astype(str).to_numpy(object)


def as_labels(column: pd.Series) -> np.ndarray:
    """Numbers if every row has one, or else text, in which all kinds of space are alike."""
    if column.dtype.kind in "iuf":
        return as_text(column) if column.hasnans else with_integers(column).to_numpy()
    codes, classes = column.astype(str).factorize(use_na_sentinel=False)  # A class shares one string.
    return classes.str.replace("[\xa0\u202f]", " ", regex=True).to_numpy(object)[codes]


def labels_as(labels: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Labels in a type that is at least as wide: whole numbers, any numbers, or text."""
    import pandas as pd

    if dtype.hasobject and not labels.dtype.hasobject:
        return as_text(pd.Series(labels))
    return labels.astype(np.result_type(labels.dtype, dtype), copy=False)
