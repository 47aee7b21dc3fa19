"""Several tables in one file, one below the other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..options import ReadOptions
from ..wording import advice, count, quote
from .splitting import Row, extent

_MOST_LISTED = 8


@dataclass
class Section:
    """A table that starts on this line, with its title if it has one. ``top`` is its first wide row."""

    line: int
    title: str = ""
    top: Row | None = None
    n_rows: int = 0
    width: int = 0
    n_ample_rows: int = 0


class SecondTable(Exception):
    """The rows just read start another table. Only a reader of the whole file can list them all."""


def sections(rows: Iterable[Row]) -> Iterator[Section]:
    """The tables. A new one has a header, under a title or else unlike the last one and after a gap."""
    section, previous = Section(0), 0
    wordy: list[Row] = []
    for row in rows:
        section.line = section.line or row.line
        n_numbers = row.kinds.count("number")
        is_top = section.top is not None and row.cells == section.top.cells and "number" not in row.kinds[:1]
        if section.top is None and row.n_filled > 1:
            section.top, is_top = row, "number" not in row.kinds[:1]
        if not n_numbers or is_top or (row.n_filled == 1 and len(row.cells) == 1 < section.width):
            wordy.append(row)
            continue
        header = next((line for line in wordy if _is_header(line, row, section)), None)
        above = wordy[: wordy.index(header)] if header else []
        titles = [line for line in above if line.n_filled == 1 and not line.cells[0].startswith("#")]
        if header and _is_table(section, row):
            is_new = wordy[0].line > previous + 1 and section.top and header.cells != section.top.cells
            if titles or is_new:
                yield section
                section = Section((titles or [header])[0].line, top=header)
        if not section.n_rows and titles:
            section.title = titles[0].text
        section.n_rows += 1
        section.n_ample_rows += n_numbers > 1
        section.width, previous, wordy = extent(row.cells), row.line, []
    yield section


def _is_header(row: Row, below: Row, section: Section) -> bool:
    if section.top is not None and row.cells == section.top.cells:
        return True
    pairs = zip(row.cells[::-1], row.kinds[::-1], below.kinds[::-1], strict=False)
    over_numbers = [cell for cell, kind, under in pairs if kind == "word" and under == "number"]
    are_distinct = len(set(over_numbers)) == len(over_numbers)
    return row.n_filled > 1 and are_distinct and 2 * len(over_numbers) > below.kinds.count("number")


def _is_table(section: Section, next_row: Row) -> bool:
    """Lines of a name and a value, above a wider table, are only details about it."""
    return section.n_ample_rows > 1 or (section.n_rows > 2 and section.width == extent(next_row.cells))


def choose(name: str, found: list[Section], options: ReadOptions) -> tuple[int, int | None, tuple[str, ...]]:
    """The first line of the table to read, that of the next, and a note if the user chose none."""
    number = options.table or (1 if options.as_is or len(found) == 1 else 0)
    if 0 < number <= len(found):
        note = f"Left out all but the first of {len(found):,} tables."
        stop = found[number].line if number < len(found) else None
        return found[number - 1].line, stop, (note,) if stop and not options.table else ()
    described = [
        f"{at} on line {table.line}{f', {quote(table.title)}' if table.title else ''} "
        f"({count(table.n_rows, 'row')})"
        for at, table in enumerate(found[:_MOST_LISTED], 1)
    ]
    more = "; ..." if len(found) > _MOST_LISTED else "."
    raise ValueError(
        advice(
            f"{name} holds {count(len(found), 'table')}: {'; '.join(described)}{more}",
            "Choose one, as in $table.",
            table=1,
        )
    )
