"""A table whose columns are typed but have no roles yet, and how users point at its columns."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .wording import listing, quote

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of numbers or of text.

    ``strays`` maps a column that is text only because of a few words to the error for using it. ``index``
    and ``label`` are columns to which the file itself gives those roles.
    """

    name: str
    frame: pd.DataFrame
    named: bool = True
    strays: dict[str, str] = field(default_factory=dict)
    index: str | None = None
    label: str | None = None
    image_shape: tuple[int, ...] | None = None
    layout: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def check_numeric(self, names: Iterable[str]) -> None:
        texts = {name for name, dtype in self.frame.dtypes.items() if dtype.kind not in "iuf"}
        for name in filter(texts.__contains__, names):
            raise ValueError(self.strays.get(name, f"Column {quote(name)} of {self.name} holds no numbers."))


def default_name(position: int) -> str:
    return f"V{position + 1}"


def distinct_names(header: Sequence[str]) -> list[str]:
    """Name blank headers by position, and number the repeats."""
    names = [" ".join(cell.split()) or default_name(position) for position, cell in enumerate(header)]
    taken, seen = set(names), Counter[str]()
    for position, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[position] = f"{name} ({seen[name]})"
    return names


class Finder:
    """Finds columns by name, by a range ``a:b``, or by number from 1 where the file names none."""

    def __init__(self, source: str, names: Iterable[str], named: bool) -> None:
        self._source, self._names, self._named = source, list(names), named
        self._positions = {name: position for position, name in enumerate(self._names)}
        if not named:
            self._positions |= {name[1:]: position for name, position in self._positions.items()}

    def present(self, references: Iterable[str | None]) -> list[str]:
        """The columns meant, less those that are not there."""
        found = (self._match(reference) for reference in references if reference is not None)
        return list(dict.fromkeys(name for names in found for name in names))

    def require(self, references: Sequence[str]) -> list[str]:
        if absent := [reference for reference in references if not self._match(reference)]:
            raise ValueError(self.complaint(absent))
        return self.present(references)

    def complaint(self, absent: Sequence[str]) -> str:
        lack = f"{self._source} has no column {listing(absent)}."
        if not self._named:
            return f"{lack} It has no header, so its columns go by number, from 1 to {len(self._names):,}."
        close = difflib.get_close_matches(absent[0].lower(), self._names[:1000], 1, 0.7)
        guess = f" Did you mean {quote(close[0])}?" if close else ""
        return f"{lack}{guess} Its columns are {listing(self._names)}."

    def _match(self, reference: str) -> list[str]:
        reference = reference if reference in self._positions else " ".join(reference.split())
        first, _, last = (
            (reference, "", reference) if reference in self._positions else reference.partition(":")
        )
        if first in self._positions and last in self._positions:
            return self._names[self._positions[first] : self._positions[last] + 1]
        return []
