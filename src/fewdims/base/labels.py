"""The names that a table gives its rows and columns, and per-row values matched to them."""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING, TypeVar, cast

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


def column_labels(X: object) -> list[object] | None:
    """The column labels of a frame, the ``var_names`` of an AnnData object, or None for other data."""
    columns = getattr(X, "columns", None)
    if columns is None:
        columns = getattr(X, "var_names", None)
    if columns is None:
        return None
    return columns.tolist() if hasattr(columns, "tolist") else list(columns)


def row_labels(X: object) -> pd.Index | None:
    """The index of a pandas object, the ``obs_names`` of an AnnData object, or None for other data."""
    if "pandas" not in sys.modules:
        return None
    import pandas as pd

    if isinstance(X, pd.Index):
        return X
    return X.index if isinstance(X, pd.DataFrame | pd.Series) else getattr(X, "obs_names", None)


def aligned(values: T, X: object, name: str = "y") -> T:
    """Per-row values, such as labels, targets, groups or weights, in the order of the rows of X.

    Parameters
    ----------
    values : Series, DataFrame or anything else
        A pandas object is matched to X by its index, and may have further rows. The rest go by position.
    X : DataFrame, Index, AnnData or anything else
        Data with no row labels leaves ``values`` as they are.
    name : str
        What messages call the values.

    Returns
    -------
    The values, of the type that was given.

    Raises
    ------
    ValueError
        If both have row labels, and those of X do not pick one value each.
    """
    rows, index = row_labels(X), row_labels(values)
    if rows is None or index is None or index is values or rows.equals(index):
        return values
    one_is_unlabelled = len(rows) == len(index) and (_is_default(rows) or _is_default(index))
    positions = index.get_indexer(rows) if index.is_unique and index.nlevels == rows.nlevels else None
    if positions is None or (positions < 0).any():
        if one_is_unlabelled:
            return values
        fault = "repeats a label" if not index.is_unique else f"lacks {rows[~rows.isin(index)][0]!r}"
        raise ValueError(
            f"The index of {name} {fault}, so it cannot be matched to the rows of X. "
            f"To match them by position, pass {name}.to_numpy()."
        )
    if one_is_unlabelled:
        # Either one was sorted, or both were shuffled and one has lost its index since.
        warnings.warn(
            f"X and {name} have the row numbers in different orders, and were matched by index. "
            f"To match them by position, pass {name}.to_numpy().",
            stacklevel=3,
        )
    return cast("pd.Series | pd.DataFrame", values).take(positions)


def _is_default(index: pd.Index) -> bool:
    import pandas as pd

    return index.equals(pd.RangeIndex(len(index)))


def labelled_like(values: T, X: object, first_row: int = 0) -> T:
    """An array of the shape of X from ``first_row`` on, with X's labels if X is a pandas frame."""
    if "pandas" not in sys.modules:
        return values
    import pandas as pd

    if not isinstance(X, pd.DataFrame):
        return values
    return cast(T, pd.DataFrame(values, X.index[first_row:], X.columns, copy=False))
