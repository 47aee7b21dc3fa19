"""A table whose columns are typed but have no roles yet, and how users point at its columns."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from .tabular.cells import is_blank
from .wording import listing, quote

if TYPE_CHECKING:
    import pandas as pd

ID_HEADER = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|unnamed: \d+|row[\W_]?names?)|.*[a-z]I[Dd]")


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of numbers or of text.

    ``unnamed`` are columns left blank in the header. ``strays`` maps a column that is text only because of
    a few words to the error for using it. ``index`` and ``label`` have those roles in the file itself.
    """

    name: str
    frame: pd.DataFrame
    named: bool = True
    unnamed: frozenset[str] = frozenset()
    strays: dict[str, str] = field(default_factory=dict)
    index: str | None = None
    layout: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    label: str | None = None
    image_shape: tuple[int, ...] | None = None

    @cached_property
    def names(self) -> list[str]:
        return self.frame.columns.tolist()

    @cached_property
    def texts(self) -> list[str]:
        return text_columns(self.frame)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.name, self.names, self.named)

    def check_numeric(self, names: Iterable[str]) -> None:
        for name in filter(set(self.texts).__contains__, names):
            raise ValueError(self.strays.get(name, f"Column {quote(name)} of {self.name} holds no numbers."))


def text_columns(frame: pd.DataFrame) -> list[str]:
    is_text = [dtype.kind not in "iuf" for dtype in frame.dtypes.tolist()]
    return list(compress(frame.columns.tolist(), is_text)) if any(is_text) else []


def default_name(position: int) -> str:
    return f"V{position + 1}"


def distinct_names(header: Sequence[str]) -> list[str]:
    """Name blank headers by position, and number the repeats. A name that was typed keeps its column."""
    names = [f"column {at + 1}" if is_blank(cell) else _tidy(cell) for at, cell in enumerate(header)]
    taken, seen = set(names), Counter[str]()
    if len(taken) == len(names):
        return names
    for position in sorted(range(len(names)), key=lambda at: is_blank(header[at])):
        name = names[position]
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[position] = f"{name} ({seen[name]})"
    return names


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


class Finder:
    """Finds columns by name, by a range ``a:b``, or by number from 1 where the file names none.

    A name in another letter case is found too, if only one column can be meant.
    """

    def __init__(self, source: str, names: Iterable[str], named: bool) -> None:
        self._source, self._names, self._named = source, list(names), named

    @cached_property
    def _positions(self) -> dict[str, int]:
        positions = {name: position for position, name in enumerate(self._names)}
        return positions if self._named else positions | {name[1:]: at for name, at in positions.items()}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self._names:
            spellings.setdefault(name.casefold(), []).append(name)
        return spellings

    def present(self, references: Iterable[str | None]) -> list[str]:
        """The columns meant, less those that are not there."""
        found = self._match([reference for reference in references if reference is not None])
        return list(dict.fromkeys(name for names in found.values() for name in names))

    def require(self, references: Sequence[str]) -> list[str]:
        if absent := [reference for reference, names in self._match(references).items() if not names]:
            raise ValueError(self._complaint(absent))
        return self.present(references)

    def _match(self, references: Sequence[str]) -> dict[str, list[str]]:
        exact = set(references)
        return {reference: self._columns(_tidy(reference), exact) for reference in references}

    def _columns(self, reference: str, exact: set[str]) -> list[str]:
        if reference in self._positions:
            return [self._names[self._positions[reference]]]
        first, _, last = reference.partition(":")
        if first in self._positions and last in self._positions:
            return self._names[self._positions[first] : self._positions[last] + 1]
        spellings = self._spellings.get(reference.casefold(), [])
        return spellings if len(spellings) == 1 and spellings[0] not in exact else []

    def _complaint(self, absent: Sequence[str]) -> str:
        lack = f"{self._source} has no column {listing(absent)}."
        if not self._named:
            return f"{lack} It has no header, so its columns go by number, from 1 to {len(self._names):,}."
        close = difflib.get_close_matches(absent[0], self._names[:1000], 1, 0.75)
        guess = f" Did you mean {quote(close[0])}?" if close else ""
        return f"{lack}{guess} Its columns are {listing(self._names)}."


def with_integers(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with each column of whole numbers as int64."""
    whole = {}
    for name, column in frame.items():
        values = column.to_numpy() if column.dtype.kind in "uf" else None
        if values is not None and np.all((np.abs(values) < np.float64(2**53)) & (values == np.rint(values))):
            whole[name] = np.int64
    return frame.astype(whole) if whole else frame
