"""The names of columns: how they are made distinct, what they suggest, and how users point at them."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from .wording import listing, quote

_SUBJECT = "sample|subject|patient|participant|respondent|case|record|serial|specimen"
ID_HEADER = re.compile(
    rf"(?i:(.*[\W_])?id|id[\W_].*|unnamed: \d+|row[\W_]?names?|({_SUBJECT})[\W_]?(n[or]|num(ber)?|code|#)"
    rf"|({_SUBJECT}|user|item|movie|customer|product|student|person|order|gene|cell|row)id"
    r"|isbn(1[03])?|asin|sku|ean|upc|barcode|(zip|post|postal)[\W_]?code)"
    r"[.:]?|.*[a-z]I[Dd]"
)
# These may mean a running number, or a measurement (NO is a gas).
COUNTER_HEADER = re.compile(
    rf"(?i)(.*[\W_])?(#|№|n[or°º]?|num|number|index|idx|row|obs|observation|{_SUBJECT}|序号|编号)[.:]?|\.\.\.1"
)
CLASS_HEADER = re.compile(
    r"(?i)(class(es)?|labels?|targets?|groups?|category|cluster|species|类别)([\W_]?(code|label|n[or]|number))?:?"
)
DATE_HEADER = re.compile(r"(?i)(.*[\W_])?(date|datetime|timestamp|datum|日期)")


def default_name(position: int) -> str:
    return f"V{position + 1}"


def distinct_names(header: Sequence[str]) -> list[str]:
    """Name blank headers by position, and number the repeats. A name that was typed keeps its column."""
    typed = list(map(tidy_name, header))
    names = [name or f"column {at + 1}" for at, name in enumerate(typed)]
    taken, seen = set(names), Counter[str]()
    if len(taken) == len(names):
        return names
    for position in sorted(range(len(names)), key=lambda at: not typed[at]):
        name = names[position]
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[position] = f"{name} ({seen[name]})"
    return names


def tidy_name(name: str) -> str:
    """With accents composed and single plain spaces, so that names which look equal are equal."""
    return " ".join(unicodedata.normalize("NFC", name).split())


class ColumnFinder:
    """Finds columns by name, by a range ``a:b``, or by number from 1 where the file names none.

    A name in another letter case is found too, if only one column can be meant.
    """

    def __init__(self, source: str, names: Iterable[str], named: bool = True) -> None:
        self.source, self.names, self._named = source, list(names), named

    @cached_property
    def _positions(self) -> dict[str, int]:
        positions = {name: position for position, name in enumerate(self.names)}
        return positions if self._named else positions | {name[1:]: at for name, at in positions.items()}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.names:
            spellings.setdefault(name.casefold(), []).append(name)
        return spellings

    def present(self, references: Iterable[str | None]) -> list[str]:
        """The columns meant, less those that are not there."""
        found = self._match([reference for reference in references if reference is not None])
        return list(dict.fromkeys(name for names in found.values() for name in names))

    def require(self, references: Sequence[str]) -> list[str]:
        """The columns meant, all of which must be there."""
        if absent := [reference for reference, names in self._match(references).items() if not names]:
            raise ValueError(self._complaint(absent))
        return self.present(references)

    def places(self, references: Sequence[str]) -> list[int]:
        """As `require`, by position."""
        return [self._positions[name] for name in self.require(references)]

    def one(self, reference: str | None) -> str | None:
        """The column meant, if any is."""
        return self.require([reference])[0] if reference else None

    def _match(self, references: Sequence[str]) -> dict[str, list[str]]:
        exact = set(references)
        return {reference: self._columns(tidy_name(reference), exact) for reference in references}

    def _columns(self, reference: str, exact: set[str]) -> list[str]:
        if reference in self._positions:
            return [self.names[self._positions[reference]]]
        first, _, last = reference.partition(":")
        if first in self._positions and last in self._positions:
            return self.names[self._positions[first] : self._positions[last] + 1]
        spellings = self._spellings.get(reference.casefold(), [])
        return spellings if len(spellings) == 1 and spellings[0] not in exact else []

    def _complaint(self, absent: Sequence[str]) -> str:
        lack = f"{self.source} has no column {listing(absent)}."
        if not self._named:
            return f"{lack} It has no header, so its columns go by number, from 1 to {len(self.names):,}."
        close = difflib.get_close_matches(absent[0], self.names[:1000], 1, 0.75)
        guess = f" Did you mean {quote(close[0])}?" if close else ""
        return f"{lack}{guess} Its columns are {listing(self.names)}."
