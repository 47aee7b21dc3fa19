"""Tables whose columns may hold text, seen a data frame at a time, wherever their rows live."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fewdims.io import Dataset
from fewdims.io.scanning.parts import Part, Rows
from fewdims.io.scanning.scan import Scan
from fewdims.typing import Block, MatrixLike

from . import blocks, pool
from .devices import is_dask
from .inputs.convert import as_matrix
from .memory import InMemory
from .protocol import Matrix

if TYPE_CHECKING:
    import dask.dataframe

T = TypeVar("T")
ToNumbers = Callable[[pd.DataFrame], np.ndarray]

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


class Frames(Protocol):
    @property
    def like(self) -> pd.DataFrame:
        """A frame with the table's columns and dtypes, and no rows."""

    def each(self, work: Callable[[pd.DataFrame], T]) -> list[T]:
        """Make one pass, and give the result for each frame in order."""

    def map(self, to_numbers: ToNumbers) -> Matrix:
        """The matrix whose rows ``to_numbers`` makes of each frame, as float64 and with as many columns."""


def as_frames(X: MatrixLike) -> Frames:
    """A data frame of pandas, polars, Arrow or Dask, an array of any dtype, a scanned file or any matrix."""
    if isinstance(scan := getattr(X, "scan", None), Scan):
        X = ScannedTable(scan)
    if isinstance(X, ScannedTable):
        return X
    if is_dask(X) and hasattr(X, "to_delayed") and hasattr(X, "columns"):
        return _DaskFrames(cast("dask.dataframe.DataFrame", X))
    table = X.to_pandas() if hasattr(X, "to_pandas") else X
    if isinstance(table, list | tuple) or (isinstance(table, np.ndarray) and table.dtype.kind in "OUSb"):
        cells = np.asarray(table, object)
        table = pd.DataFrame(cells) if cells.ndim == 2 else table
    if not isinstance(table, pd.DataFrame):
        return _MatrixFrames(as_matrix(table), getattr(X, "columns", None))
    if 0 in table.shape:
        as_matrix(np.empty(table.shape))  # It raises the usual error.
    return _MemoryFrames(table)


def frame_of(data: Dataset, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """The numeric and then the categorical columns of a data set, or these among them."""
    frame = pd.DataFrame(blocks.to_dense(data.values), columns=data.columns, copy=False)
    if data.categorical:
        categories = data.extras[list(data.categorical)].set_axis(frame.index)
        frame = pd.concat([frame, categories], axis=1) if frame.shape[1] else categories
    return frame if columns is None else frame[list(columns)]


class _MemoryFrames:
    def __init__(self, frame: pd.DataFrame) -> None:
        # Hashing text is the costly part of any pass, so it is done once.
        columns = pool.each(_hashed, (column for _, column in frame.items()))
        self.frame = pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(frame.columns, axis=1)
        self.like = self.frame.iloc[:0]

    def each(self, work: Callable[[pd.DataFrame], T]) -> list[T]:
        return [work(self.frame)]

    def map(self, to_numbers: ToNumbers) -> Matrix:
        return InMemory(to_numbers(self.frame))


def _hashed(column: pd.Series) -> "np.ndarray | pd.api.extensions.ExtensionArray":
    if column.dtype == object and infer_dtype(column) in _NUMBERS:
        column = pd.to_numeric(column)
    if not (column.dtype == object or isinstance(column.dtype, pd.StringDtype)):
        return column.array
    try:
        codes, values = column.factorize()
    except TypeError as error:
        raise TypeError(
            f"Each cell of the argument must be a string or a number, but {column.name!r} has: {error}."
        ) from error
    return pd.Categorical.from_codes(codes, values, validate=False)


class _MatrixFrames:
    def __init__(self, matrix: Matrix, columns: Sequence[object] | None) -> None:
        if not matrix.traits.host:
            raise ValueError(
                "Categories are counted in this machine's memory, and these rows are on a device. Load them."
            )
        self.matrix = matrix
        self.like = pd.DataFrame(np.empty((0, matrix.shape[1])), columns=columns)

    def each(self, work: Callable[[pd.DataFrame], T]) -> list[T]:
        columns = self.like.columns
        return self.matrix.sweep(lambda block, _: (None, [_on_block(block, work, columns)]))[1]

    def map(self, to_numbers: ToNumbers) -> Matrix:
        return self.matrix.map(_on_block, to_numbers, self.like.columns)


def _on_block(block: Block, work: Callable[[pd.DataFrame], T], columns: pd.Index) -> T:
    return work(pd.DataFrame(blocks.to_dense(block), columns=columns, copy=False))


class _DaskFrames:
    def __init__(self, frame: "dask.dataframe.DataFrame") -> None:
        self.parts, self.like = frame.to_delayed(), frame._meta

    def each(self, work: Callable[[pd.DataFrame], T]) -> list[T]:
        import dask

        return list(dask.compute(*map(dask.delayed(work, pure=False), self.parts)))

    def map(self, to_numbers: ToNumbers) -> Matrix:
        import dask

        from .clustered import Clustered

        parts = [dask.delayed(to_numbers, pure=False)(part) for part in self.parts]
        return Clustered(parts, self.each(len), np.zeros((1, self.like.shape[1])))


class ScannedTable:
    """The numeric and the categorical columns of a file that stays on disk, or some of them."""

    def __init__(self, scan: Scan, columns: Sequence[str] | None = None) -> None:
        self._scan, self._columns, self.like = scan, columns, frame_of(scan.like, columns)
        self.shape = scan.n_rows, self.like.shape[1]

    def each(self, work: Callable[[pd.DataFrame], T]) -> list[T]:
        return list(self._scan.each(partial(_on_dataset, work, self._columns), "reading rows"))

    def map(self, to_numbers: ToNumbers) -> Matrix:
        scan, convert = self._scan, partial(_on_dataset, to_numbers, self._columns)
        parts = [_NumericPart(part.n_rows, part, scan.like, convert) for part in scan.parts]
        like = Dataset(np.empty((0, self.shape[1])))
        return as_matrix(scan.site.matrix(Scan(like, parts, scan.site), on_host=True))


def _on_dataset(
    work: Callable[[pd.DataFrame], T], columns: Sequence[str] | None, block: Dataset, _: int
) -> T:
    return work(frame_of(block, columns))


@dataclass(frozen=True)
class _NumericPart(Part):
    part: Part
    like: Dataset
    convert: Callable[[Dataset, int], np.ndarray]

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        return (Rows(self.convert(block, 0), {}) for block in self.part.datasets(n_bytes, self.like))
