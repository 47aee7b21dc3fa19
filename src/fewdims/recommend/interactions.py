"""The observed cells of a user × item matrix, from a log of pairs or from a matrix."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csr_array

from fewdims.matrix import pool, require_memory, select_backend
from fewdims.messages import Column, Message, Parameter, Row
from fewdims.typing import MatrixLike

from .descent import transposed
from .ids import Ids, Role, as_index, encode

Table: TypeAlias = pd.DataFrame | np.ndarray | csr_array

_BYTES_PER_ENTRY, _BYTES_PER_ID = 56, 200
_THREADED_ENTRIES = 200_000
# User, item, value and time.
_MAX_LOG_COLUMNS = 4
_LOG_ADVICE = (
    "X looks like a log, not a user × item table with NaN in its empty cells. "
    "Call fit(X, y) with the user and item columns as X and the ratings or counts as y."
)


@runtime_checkable
class _Columnar(Protocol):
    """A table of another library than pandas, such as polars or Arrow."""

    @property
    def columns(self) -> Iterable[str]: ...

    def __getitem__(self, name: str) -> ArrayLike: ...


@dataclass(frozen=True)
class Log:
    """Interactions in the order given, where a pair may come more than once.

    ``rows`` and ``columns`` index the ids. ``zero_filled`` marks a full table that is mostly 0, in which 0
    stands for no interaction. ``is_labelled`` is False for a matrix that named no ids.
    """

    users: pd.Index
    items: pd.Index
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    times: np.ndarray | None = None
    from_pairs: bool = False
    is_labelled: bool = True
    zero_filled: bool = False

    def take(self, entries: np.ndarray) -> "Log":
        times = None if self.times is None else self.times[entries]
        rows, columns, values = self.rows[entries], self.columns[entries], self.values[entries]
        return replace(self, rows=rows, columns=columns, values=values, times=times)


@dataclass(frozen=True)
class Interactions:
    """A matrix with sorted indices and no repeats, and the time of each of its entries if that is known."""

    matrix: csr_array
    times: np.ndarray | None


def read_log(X: Table, y: ArrayLike | None, times: ArrayLike | None) -> Log:
    """X is a log of pairs if there is a ``y``, or if it has two full columns that are not all 0 and 1."""
    if len(X.shape) != 2:
        raise ValueError(
            f"X has shape {X.shape}. It needs a user and an item in each row, or a row per user."
        )
    if y is not None or times is not None:
        return _from_pairs(X, y, times)
    return select_backend(X, dense=_from_dense, csr=_from_sparse)(X)


def merge_repeats(log: Log, *, summed: bool) -> Interactions:
    """A repeated pair keeps its last value and time, or else the sum of its values and its first time."""
    shape, n_entries = (len(log.users), len(log.items)), len(log.values)
    # Each cell holds its place in the log, as a float since the kernels transpose only those.
    cells = coo_array((np.arange(n_entries, dtype=np.float64), (log.columns, log.rows)), shape[::-1])
    cells.has_canonical_format = True  # Or SciPy would sum the repeats.
    # Two stable counting sorts bring a pair's entries together, still in the order given.
    by_user = transposed(cells.tocsr())
    order, columns, starts = by_user.data.astype(by_user.indptr.dtype), by_user.indices, by_user.indptr
    del cells, by_user
    is_first = np.ones(n_entries + 1, bool)
    is_first[1:-1] = columns[1:] != columns[:-1]
    is_first[starts] = True
    if is_first.all():
        times = None if log.times is None else log.times[order]
        return Interactions(csr_array((log.values[order], columns, starts), shape), times)

    bounds = np.flatnonzero(is_first)
    if log.times is not None:
        order = order[np.lexsort((log.times[order], is_first[:-1].cumsum()))]
    kept = order[bounds[:-1]] if summed else order[bounds[1:] - 1]
    values = np.add.reduceat(log.values[order], bounds[:-1]) if summed else log.values[kept]
    starts = np.searchsorted(bounds, starts).astype(starts.dtype)
    times = None if log.times is None else log.times[kept]
    return Interactions(csr_array((values, columns[bounds[:-1]], starts), shape), times)


def is_mostly_zero(cells: np.ndarray) -> bool:
    """Whether the cells of a full table are 0 and 1, or mostly 0, so that 0 stands for no interaction."""
    return bool(
        cells.min() == 0 and (2 * np.count_nonzero(cells) < cells.size or np.isin(cells, (0, 1)).all())
    )


def as_table(X: MatrixLike) -> Table:
    """X with a shape. Each column of a list keeps its own type, which an array would not allow."""
    if not isinstance(X, pd.DataFrame) and isinstance(X, _Columnar):
        return pd.DataFrame({name: np.asarray(X[name]) for name in getattr(X, "column_names", X.columns)})
    return X if hasattr(X, "shape") and not isinstance(X, pd.Series) else pd.DataFrame(X)


def two_columns(X: Table, listed_up_to: int = 0) -> tuple[Ids, Ids]:
    """A frame of so few rows gives lists, since making a series of each column would take longer."""
    if len(X.shape) != 2 or X.shape[1] != 2:
        raise ValueError(f"X must have two columns, user and item, but it is of shape {X.shape}.")
    if not isinstance(X, pd.DataFrame):
        users, items = select_backend(X, dense=_dense_pairs, csr=_sparse_pairs)(X)
    elif 0 < len(X) <= listed_up_to:
        users, items = X.to_numpy(object).T.tolist()
    else:
        users, items = X.iloc[:, 0], X.iloc[:, 1]
    return users, items


def as_values(values: ArrayLike) -> np.ndarray:
    """Ratings or counts as float64, with NaN for the missing ones."""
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


def _from_pairs(X: Table, y: ArrayLike | None, times: ArrayLike | None) -> Log:
    user_ids, item_ids = two_columns(X)
    n_entries = len(user_ids)
    values = np.ones(n_entries) if y is None else as_values(y)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (n_entries,):
        raise ValueError(f"y has shape {values.shape}; it needs one rating for each of {n_entries} rows.")
    if not np.isfinite(values).all():
        row = int(np.argmin(np.isfinite(values)))
        advice = "Leave out the pairs that have no rating."
        raise ValueError(Message(f"The rating in $row is {_non_finite(values[row])}. {advice}", row=Row(row)))
    _check_size(n_entries)

    jobs: list[tuple[Ids, Role]] = [(user_ids, "user"), (item_ids, "item")]
    each = pool.each if n_entries > _THREADED_ENTRIES else map
    (users, rows), (items, columns) = each(lambda job: encode(*job), jobs)
    checked_times = None if times is None else _as_times(times, n_entries)
    return Log(users, items, rows, columns, values, checked_times, from_pairs=True)


def _from_dense(X: Table) -> Log:
    """Pairs, or the cells of a table that are not NaN."""
    if X.shape[1] == 2 and _holds_ids(X):
        return _from_pairs(X, None, None)
    table = as_values(X)
    is_observed = ~np.isnan(table)
    zero_filled = False
    if table.size and is_observed.all():
        is_binary = bool(((table == 0) | (table == 1)).all())
        if not is_binary and 2 <= table.shape[1] <= _MAX_LOG_COLUMNS:
            raise ValueError(_LOG_ADVICE)
        zero_filled = is_mostly_zero(table)
    rows, columns = np.nonzero(is_observed)
    return replace(_from_cells(X, rows, columns, table[rows, columns]), zero_filled=zero_filled)


def _holds_ids(X: Table) -> bool:
    """Whether two columns are a user and an item, and not the ratings or clicks of just two items."""
    frame = pd.DataFrame(X, copy=False).infer_objects()
    if not all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        return True
    if frame.isna().any(axis=None):
        # No scale has as many whole points as a log has ids.
        return bool((frame.nunique() > 101).any() and (frame.fillna(0) % 1 == 0).all(axis=None))
    return not (frame.max().max() <= 1 and frame.isin([0, 1]).all(axis=None))


def _from_sparse(X: csr_array) -> Log:
    """The stored cells, zeros included."""
    stored = X.tocoo()
    return _from_cells(X, stored.row, stored.col, as_values(stored.data))


def _from_cells(X: Table, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Log:
    if not np.isfinite(values).all():
        at = np.argmin(np.isfinite(values))
        text = f"The rating at $row, $column is {_non_finite(values[at])}. Leave that cell out."
        raise ValueError(Message(text, row=Row(int(rows[at])), column=Column(int(columns[at]))))
    _check_size(len(values))
    n_users, n_items = X.shape
    require_memory(
        _BYTES_PER_ID * (n_users + n_items),
        f"A model of {n_users:,} users and {n_items:,} items",
        "Pass the ratings as pairs, which leaves out the ids that have none.",
    )
    rows, columns = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
    if isinstance(X, pd.DataFrame):
        return Log(_labels(X.index, "user"), _labels(X.columns, "item"), rows, columns, values)
    users, items = as_index(pd.RangeIndex(n_users)), as_index(pd.RangeIndex(n_items))
    return Log(users, items, rows, columns, values, is_labelled=False)


def _as_times(times: ArrayLike, n_entries: int) -> np.ndarray:
    """Numbers as they are, and dates as seconds."""
    index = pd.Index(times)
    if len(index) != n_entries:
        text = f"$times has {len(index)} values; it needs one for each of {n_entries} rows."
        raise ValueError(Message(text, times=Parameter("times")))
    if index.hasnans:
        raise ValueError(Message("The time in $row is missing.", row=Row(int(index.isna().argmax()))))
    if index.dtype.kind in "iuf":
        return index.to_numpy(np.float64)
    return pd.to_datetime(index, utc=True, format="ISO8601").as_unit("us").asi8 / 1e6


def _dense_pairs(X: Table) -> np.ndarray:
    return np.asarray(X).T


def _sparse_pairs(X: Table) -> np.ndarray:
    raise ValueError("X must have two columns, user and item, but it is sparse. Pass a matrix with no y.")


def _non_finite(value: float) -> str:
    return "NaN" if np.isnan(value) else "infinity"


def _labels(axis: pd.Index, role: Role) -> pd.Index:
    if axis.has_duplicates:
        repeated = axis[axis.duplicated()][0]
        raise ValueError(f"The {role} {repeated!r} comes twice. Give each {role} one label.")
    return as_index(axis.to_flat_index()).rename(axis.name)


def _check_size(n_entries: int) -> None:
    if not n_entries:
        raise ValueError("There are no ratings or interactions to fit.")
    require_memory(_BYTES_PER_ENTRY * n_entries, f"Fitting {n_entries:,} interactions", "Pass fewer of them.")
