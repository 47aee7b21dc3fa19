"""The description of a result: sentences, tables and charts. All of its text is plain text, never markup."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from fewdims.plot.style import Chart


# The titles of the tables that have a line for each row, in the order of the file.
ROW_TABLES = ("Scores", "Rows", "Predictions", "Coordinates", "Documents")


@dataclass(frozen=True)
class Table:
    """A table. The terminal shows its first rows, the page up to 10,000, and the workbook all of it.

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
class Plane:
    """What a user may ask of a chart of rows: its two axes, from 1, and the level of confidence ellipses."""

    axes: tuple[int, int] = (1, 2)
    ellipses: float | None = None


@dataclass(frozen=True)
class Figure:
    """A chart, which ``draw`` makes only if it is shown. ``name`` is what ``--chart`` calls it."""

    name: str
    title: str
    draw: Callable[[], Chart]
    note: str = ""
    of_all_rows: bool = False  # even where a file is streamed
    draw_plane: Callable[[Plane], Chart] | None = None
    axes: tuple[int, int] = (1, 2)  # those of ``draw``

    @classmethod
    def of_plane(
        cls,
        name: str,
        title: str,
        draw: Callable[[Plane], Chart],
        note: str = "",
        axes: tuple[int, int] = (1, 2),
    ) -> Figure:
        """A figure that ``--axes`` and ``--ellipses`` can change."""
        return cls(name, title, partial(draw, Plane(axes)), note, draw_plane=draw, axes=axes)


class Aside(str):
    """A sentence on what was obvious, for ``--verbose`` and the foot of the page."""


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
        For the workbook. The page also shows the one with a line for each row; see ``ROW_TABLES``.
    cautions : sequence of str
        What the reader must know first.
    accuracy : str
        How the answer was computed, and how exact it is. For ``--verbose`` and the foot of the page.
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

    def sections(self, *, brief: bool = False, verbose: bool = True) -> list[Section]:
        """Every section that has something in it, in reading order: the finding comes first."""
        found = Section("What was found", self.found)
        read = Section("What was read", [part for part in self.read if not isinstance(part, Aside)])
        # Bare tables, as from peek, need the sentences on reading to introduce them.
        has_headline = any(isinstance(part, str) for part in self.found)
        sections = [
            *((found, read) if has_headline else (read, found)),
            *(() if brief else self.details),
            *([self.foot()] if verbose else []),
        ]
        return [section for section in sections if section.parts]

    def foot(self) -> Section:
        asides = [part for part in self.read if isinstance(part, Aside)]
        return Section("How it was read and computed", [*asides, self.accuracy] if self.accuracy else asides)

    def parts(self) -> Iterator[Part]:
        return (part for section in self.sections() for part in section.parts)

    def figure(self, name: str) -> Figure:
        figures = {part.name: part for part in self.parts() if isinstance(part, Figure)}
        if name not in figures:
            raise ValueError(f"There is no chart {name!r} for these data. There are: {', '.join(figures)}.")
        return figures[name]
