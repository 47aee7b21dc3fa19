"""The description of a result: sentences, tables and charts. All of its text is plain text, never markup."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from fewdims.plot.style import Chart


@dataclass(frozen=True)
class Table:
    """A table. The terminal and the page show its first rows, and the workbook all of it.

    Parameters
    ----------
    title : str
        Also the name of its sheet.
    source : DataFrame, or a function that returns one
        A function is called only if the table is shown. The index names the rows.
    note : str
        How to read it.
    formats : str or mapping of column to str
        Python format specifications, such as ``".1%"``. Other numbers get about four significant digits.
    shaded : bool
        Whether the page colours each cell by its value.
    units_by_row : bool
        Whether rows differ so much in size that each number needs its own count of decimals.
    """

    title: str
    source: pd.DataFrame | Callable[[], pd.DataFrame]
    note: str = ""
    formats: str | Mapping[str, str] = ""
    shaded: bool = False
    units_by_row: bool = False

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.source() if callable(self.source) else self.source


@dataclass(frozen=True)
class Figure:
    """A chart, which ``draw`` makes only if it is shown. ``name`` is what ``--chart`` calls it."""

    name: str
    title: str
    draw: Callable[[], Chart]
    note: str = ""
    of_all_rows: bool = False  # even where a file is streamed


@dataclass(frozen=True)
class Excerpt:
    """A text that shows its ``opening`` and its ``source``, and opens to its paragraphs."""

    opening: str
    source: str
    paragraphs: Sequence[str]


@dataclass(frozen=True)
class Card:
    """A heading and a line of text, with excerpts beside them."""

    heading: str
    text: str
    excerpts: Sequence[Excerpt]


@dataclass(frozen=True)
class Cards:
    """Texts to read, for the page alone."""

    cards: Sequence[Card]
    note: str = ""


Part = str | Table | Figure | Cards


@dataclass(frozen=True)
class Section:
    """A heading, and under it sentences, tables and charts in order."""

    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Findings:
    """All that a command has to say.

    Parameters
    ----------
    title : str
        The method, as in "Principal components".
    read : sequence of str and Table
        What was read; see `dataset.what_was_read`.
    found : sequence of str and Table
        The answer in brief.
    details : sequence of Section
        For the page and the workbook, not the terminal.
    appendix : sequence of Table
        For the workbook alone, such as a table with a line for each row.
    cautions : sequence of str
        What the reader must know first.
    accuracy : str
        How the answer was computed, and how exact it is.
    facts : mapping
        What ``--json`` prints. It may hold arrays, frames and dataclasses.
    """

    title: str
    read: Sequence[Part]
    found: Sequence[Part]
    details: Sequence[Section] = ()
    appendix: Sequence[Table] = ()
    cautions: Sequence[str] = ()
    accuracy: str = ""
    facts: Mapping[str, object] = field(default_factory=dict)

    def sections(self, *, brief: bool = False) -> list[Section]:
        """Every section that has something in it, in reading order."""
        opening = [Section("What was read", self.read), Section("What was found", self.found)]
        closing = Section("Accuracy", [self.accuracy] if self.accuracy else [])
        return [section for section in (*opening, *(() if brief else self.details), closing) if section.parts]

    def parts(self) -> Iterator[Part]:
        return (part for section in self.sections() for part in section.parts)

    def figure(self, name: str) -> Figure:
        figures = {part.name: part for part in self.parts() if isinstance(part, Figure)}
        if name not in figures:
            raise ValueError(f"There is no chart {name!r} for these data. There are: {', '.join(figures)}.")
        return figures[name]
