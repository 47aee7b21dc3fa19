"""What every reader of tables gives: a header, and the cells a block of rows at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from fewdims.typing import IntArray

from ..names import ColumnFinder, default_name, distinct_names
from .splitting import Row


@dataclass(frozen=True)
class Header:
    """What a file says about its table, apart from the cells.

    ``unnamed`` columns are blank in the header. ``index`` and ``label`` have those roles in the file itself,
    and it declares ``text`` to be no numbers. If it is ``typed``, its numbers were never text.
    ``subheadings`` are the rows of words under the header row. The last four fields are as in `Dataset`.
    """

    source: str
    names: list[str]
    named: bool = True
    unnamed: frozenset[str] = frozenset()
    index: tuple[str, ...] = ()
    label: str | None = None
    text: frozenset[str] = frozenset()
    typed: bool = False
    points_may_group: bool = False
    image_shape: tuple[int, ...] | None = None
    subheadings: Sequence[Row] = ()
    layout: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    omissions: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: str, cells: Sequence[str], named: bool = True) -> Header:
        """From the cells of a header row, or as many blanks if there is none."""
        if not named:
            return cls(source, list(map(default_name, range(len(cells)))), named=False)
        names = distinct_names(cells)
        unnamed = frozenset(name for name, cell in zip(names, cells, strict=True) if not cell.strip())
        return cls(source, names, unnamed=unnamed)

    @cached_property
    def finder(self) -> ColumnFinder:
        return ColumnFinder(self.source, self.names, self.named)

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}


class Plan(NamedTuple):
    """How to parse. Columns in ``text`` stay as typed; others may be parsed with the mark ``decimal``.

    With no ``decimal``, no number that has a mark is parsed. A block may take ``n_bytes`` of memory, and lack
    the columns that are not ``wanted``.
    """

    text: frozenset[str]
    decimal: str | None
    n_bytes: int
    wanted: frozenset[str] | None = None


class Position(NamedTuple):
    """Where reading can start: a byte of text with its line, or a row group."""

    offset: int
    line: int = 0


class Numbers(NamedTuple):
    """Some columns of a block, as a matrix."""

    places: IntArray
    values: np.ndarray

    @classmethod
    def of(cls, places: Sequence[int], columns: Sequence[pa.ChunkedArray]) -> Numbers:
        """From columns of one type, whose nulls become NaN."""
        (batch,) = pa.table(columns, list(map(str, places))).combine_chunks().to_batches()
        has_nulls = any(column.null_count for column in columns)
        return cls(np.array(places), batch.to_tensor(has_nulls, row_major=False).to_numpy())


class Cells(NamedTuple):
    """A block of rows, with its columns by their places in the header.

    ``start`` is set if reading can start here, and ``progress`` is the share of the file read so far.
    ``remarks`` are the lines that were left out as no data, and ``notes`` say what else was. Where samples
    are in columns, ``subheadings`` are the rows that label them.
    """

    n_rows: int
    numbers: Sequence[Numbers]
    text: dict[int, pa.Array]
    lines: IntArray | None = None
    start: Position | None = None
    progress: float = 1.0
    remarks: Sequence[Row] = ()
    notes: Sequence[str] = ()
    subheadings: Sequence[Row] = ()

    @property
    def n_bytes(self) -> int:
        text = pa.chunked_array(self.text.values(), pa.large_string())
        return text.nbytes + sum(values.nbytes for _, values in self.numbers)

    def column(self, place: int) -> np.ndarray:
        """A column of numbers in its own type. It is NaN if this block lacks it."""
        found = [values[:, np.argmax(places == place)] for places, values in self.numbers if place in places]
        return found[0] if found else np.full(self.n_rows, np.nan)

    def matrix(self, wanted: IntArray, dtype: np.dtype) -> np.ndarray:
        """These columns of numbers side by side. It may share the block's memory."""
        for places, values in self.numbers:
            if np.array_equal(places, wanted):
                return values.astype(dtype, copy=False)
        matrix = np.full((self.n_rows, len(wanted)), np.nan, dtype, "F")
        for places, values in self.numbers:
            _, there, here = np.intersect1d(wanted, places, assume_unique=True, return_indices=True)
            matrix.T[there] = values.T[here]
        return matrix


class Reader(Protocol):
    """A file's table, which can be read any number of times, in any process."""

    @property
    def header(self) -> Header: ...

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        """The rows from ``start`` on, or all of them."""


class Held(NamedTuple):
    """A `Reader` of cells that are in memory."""

    header: Header
    cells: Sequence[Cells]

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        return iter(self.cells)
