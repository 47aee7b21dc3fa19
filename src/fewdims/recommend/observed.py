"""The observed cells of a ratings matrix, from a log of pairs or from a matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array, issparse

from fewdims.matrix import pool, require_memory

from .ids import as_index, number

_BYTES_A_RATING, _BYTES_AN_ID = 48, 200
_THREADED_RATINGS = 200_000
# User, item, rating and time.
_MOST_LOG_COLUMNS = 4


@dataclass(frozen=True)
class Cells:
    """Ratings in the order given, where a cell may come more than once. Rows and columns index the ids."""

    users: pd.Index
    items: pd.Index
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def by_user(self) -> csr_array:
        """A row for each user, with repeats kept, in the order given."""
        cells = coo_array((self.values, (self.rows, self.columns)), (len(self.users), len(self.items)))
        cells.has_canonical_format = True  # Or SciPy would sum the repeats.
        return cells.tocsr()


def from_pairs(X: Any, y: Any) -> Cells:
    user_ids, item_ids = two_columns(X)
    values = as_ratings(y)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (len(user_ids),):
        raise ValueError(f"y has shape {values.shape}; it needs one rating for each of {len(user_ids)} rows.")
    if not np.isfinite(values).all():
        row = np.argmin(np.isfinite(values))
        kind = "NaN" if np.isnan(values[row]) else "infinity"
        raise ValueError(f"The rating in row {row} is {kind}. Leave out the pairs that have no rating.")
    _check_size(len(values))
    each = pool.each if len(values) > _THREADED_RATINGS else map
    (users, rows), (items, columns) = each(lambda job: number(*job), [(user_ids, "user"), (item_ids, "item")])
    return Cells(users, items, rows, columns, values)


def from_matrix(X: Any) -> Cells:
    """The stored cells of a sparse matrix, or the cells of a dense one that are not NaN."""
    if len(X.shape) != 2:
        raise ValueError(f"X has shape {X.shape}. Without y, it needs a row a user and a column an item.")
    if issparse(X):
        stored = X.tocoo()
        rows, columns, values = stored.row, stored.col, as_ratings(stored.data)
    else:
        table = as_ratings(X)
        rows, columns = np.nonzero(~np.isnan(table))
        values = table[rows, columns]
        if len(values) == table.size and 2 <= table.shape[1] <= _MOST_LOG_COLUMNS:
            raise ValueError(_LOG_ADVICE)
    if not np.isfinite(values).all():
        at = np.argmin(np.isfinite(values))
        kind = "NaN" if np.isnan(values[at]) else "infinity"
        raise ValueError(
            f"The rating at row {rows[at]}, column {columns[at]} is {kind}. Leave that cell out."
        )
    _check_size(len(values))
    advice = "Pass the ratings as pairs, which leaves out the ids that have none."
    require_memory(
        _BYTES_AN_ID * sum(X.shape), "A model of {:,} users and {:,} items".format(*X.shape), advice
    )
    axes = X.axes if isinstance(X, pd.DataFrame) else map(pd.RangeIndex, X.shape)
    users, items = (_labels(axis, role) for axis, role in zip(axes, ("user", "item"), strict=True))
    rows, columns = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
    return Cells(users, items, rows, columns, values)


_LOG_ADVICE = (
    "X looks like a log of ratings, not a user × item table with NaN in its empty cells. "
    "Call fit(X, y) with the user and item columns as X and the ratings as y."
)


def without_repeats(by_user: csr_array) -> csr_array:
    """Keep the last rating of each cell."""
    by_item = by_user.tocsc()  # This brings a cell's ratings together, still in order.
    last = np.append(by_item.indices[1:] != by_item.indices[:-1], True)
    last[by_item.indptr[1:] - 1] = True
    cells = by_item.tocoo()
    return csr_array((cells.data[last], (cells.row[last], cells.col[last])), by_user.shape)


def as_table(X: Any) -> Any:
    """X with a shape. Each column of a list keeps its own type, which an array would not allow."""
    if isinstance(X, pd.DataFrame | np.ndarray) or issparse(X):
        return X
    if hasattr(X, "columns"):
        return pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
    return pd.DataFrame(X)


def two_columns(X: Any, listed_up_to: int = 0) -> tuple[Any, Any]:
    """A frame of so few rows gives lists, since making a series of each column would take longer."""
    if issparse(X) or len(X.shape) != 2 or X.shape[1] != 2:
        raise ValueError(
            f"X must have two columns, user and item, but it is {'sparse, ' * issparse(X)}of shape {X.shape}."
        )
    if (is_frame := isinstance(X, pd.DataFrame)) and 0 < len(X) <= listed_up_to:
        return tuple(X.to_numpy(object).T.tolist())
    return tuple(column for _, column in X.items()) if is_frame else tuple(np.asarray(X).T)


def as_ratings(values: Any) -> np.ndarray:
    if np.iscomplexobj(values):
        raise ValueError("Ratings must be real numbers, not complex ones.")
    try:
        if isinstance(values, pd.Series | pd.DataFrame):
            return values.to_numpy(np.float64, na_value=np.nan)
        if isinstance(values, np.ma.MaskedArray):
            return np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(f"Ratings must be numbers: {error}. Ids go in X, and ratings in y.") from error


def _labels(axis: pd.Index, role: str) -> pd.Index:
    if axis.has_duplicates:
        raise ValueError(
            f"The {role} {axis[axis.duplicated()][0]!r} comes twice. Give each {role} one label."
        )
    return as_index(axis.to_flat_index()).rename(axis.name)


def _check_size(n_ratings: int) -> None:
    if not n_ratings:
        raise ValueError("There are no ratings to fit.")
    require_memory(_BYTES_A_RATING * n_ratings, f"Fitting {n_ratings:,} ratings", "Pass fewer of them.")
