"""What every reader of tables gives: a header, and the cells a block of rows at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from fewdims.typing import IntArray

from ..names import ColumnFinder, default_name, distinct_names
from .cells import is_blank
from .splitting import Row


@dataclass(frozen=True)
class Header:
    """What a file says about its table, apart from the cells.

    ``unnamed`` columns are blank in the header. ``index`` and ``label`` have those roles in the file itself,
    and it declares ``text`` to be no numbers. If it is ``typed``, its numbers were never text.
    ``subheadings`` are the rows of words under the header row. The last four fields are sentences,
    as in `Dataset`.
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
    subheadings: tuple[list[str], ...] = ()
    layout: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    omissions: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: str, cells: Sequence[str], named: bool = True) -> Header:
        """From the cells of a header row, or as many blanks if there is none."""
        if not named:
            return cls(source, list(map(default_name, range(len(cells)))), named=False)
        names = distinct_names(["" if is_blank(cell) else cell for cell in cells])
        unnamed = frozenset(name for name, cell in zip(names, cells, strict=True) if is_blank(cell))
        return cls(source, names, unnamed=unnamed)

    @cached_property
    def finder(self) -> ColumnFinder:
        return ColumnFinder(self.source, self.names, self.named)

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}


@dataclass(frozen=True)
class Plan:
    """How to parse. Columns in ``text`` stay as typed; others may be parsed with the mark ``decimal``.

    With no ``decimal``, no number that has a mark is parsed. Columns that are not ``wanted`` may be absent.
    """

    text: frozenset[str] = frozenset()
    decimal: str | None = None
    wanted: frozenset[str] | None = None
    n_bytes: int = 1 << 23


class Position(NamedTuple):
    """Where reading can start: a byte of text with its line, or a row group."""

    offset: int
    line: int = 0


class Numbers(NamedTuple):
    """Some columns of a block, as a matrix."""

    places: IntArray
    values: np.ndarray


def _no_places() -> IntArray:
    return np.arange(0)


@dataclass(frozen=True, eq=False)
class Cells:
    """A block of rows. Each column is either among ``numbers`` or in ``text``, one column after another.

    ``start`` is set if reading can start here, and ``progress`` is the share of the file read so far.
    ``remarks`` are the lines that were left out as no data, and ``notes`` say what else was.
    """

    n_rows: int
    numbers: Sequence[Numbers] = ()
    text_places: IntArray = field(default_factory=_no_places)
    text: pa.Array = field(default_factory=lambda: pa.array([], pa.large_string()))
    lines: IntArray | None = None
    start: Position | None = None
    progress: float = 1.0
    remarks: Sequence[Row] = ()
    notes: Sequence[str] = ()

    @cached_property
    def _text_order(self) -> dict[int, int]:
        return {place: order for order, place in enumerate(self.text_places.tolist())}

    def has_text(self, place: int) -> bool:
        return place in self._text_order

    def column(self, place: int) -> pa.Array:
        """One column, as text or as numbers. It is null if this block lacks it."""
        if self.has_text(place):
            return self.text.slice(self._text_order[place] * self.n_rows, self.n_rows)
        for places, values in self.numbers:
            if place in places:
                return pa.array(values[:, np.argmax(places == place)], from_pandas=True)
        return pa.nulls(self.n_rows, pa.float64())

    def renumbered(self, places: IntArray) -> Cells:
        """With column ``i`` as column ``places[i]``."""
        numbers = [Numbers(places[group.places], group.values) for group in self.numbers]
        return replace(self, numbers=numbers, text_places=places[self.text_places])


def joined_text(columns: Sequence[pa.ChunkedArray]) -> pa.Array:
    """Columns of text as `Cells.text`."""
    pieces = [piece.cast(pa.large_string()) for column in columns for piece in column.chunks]
    return pa.chunked_array(pieces, pa.large_string()).combine_chunks().fill_null("")


class Reader(Protocol):
    """A file's table, which can be read any number of times, in any process."""

    @property
    def header(self) -> Header: ...

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        """The rows from ``start`` on, or all of them."""


class Leading:
    """A reader of only the first blocks of another."""

    def __init__(self, reader: Reader) -> None:
        self.header, self._reader = reader.header, reader

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        return islice(self._reader.blocks(replace(plan, n_bytes=min(plan.n_bytes, 1 << 20))), 2)
