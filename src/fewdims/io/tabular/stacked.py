"""Several tables in one file, one below the other."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..wording import advice, count, quote
from .splitting import NUMBER, WORD, Row

_MOST_LISTED = 8


@dataclass
class Section:
    """A table that starts on this line. ``top`` is its first wide row. Ample rows have several numbers."""

    line: int
    top: Row | None = None
    title: str = ""
    width: int = 0
    n_rows: int = 0
    n_ample_rows: int = 0


def sections(rows: Iterable[Row]) -> list[Section]:
    """The tables. A new one has a header, under a title or else unlike the last one and after a gap."""
    found, wordy = [last := Section(1)], list[Row]()
    for row in rows:
        last.top = last.top or (row if row.n_filled > 1 else None)
        top = last.top.cells if last.top and last.top.kinds[0] != NUMBER else None
        if NUMBER not in row.kinds or row.cells == top or len(row.cells) == 1 < last.width:
            wordy.append(row)
            continue
        if header := next((line for line in wordy if line.cells == top or _heads(line, row)), None):
            above = wordy[: wordy.index(header)]
            titles = [line for line in above if line.n_filled == 1 and not line.cells[0].startswith("#")]
            # Lines of a name and a value, above a wider table, are only details about it.
            is_table = last.n_ample_rows > 1 or (last.n_rows > 2 and last.width == row.extent)
            if is_table and (titles or (wordy[0].after_gap and header.cells != top)):
                found.append(last := Section((titles or [header])[0].line, header))
            if titles and not last.n_rows:
                last.title = f", {quote(titles[0].text)}"
        last.width, last.n_rows, wordy = row.extent, last.n_rows + 1, []
        last.n_ample_rows += row.kinds.count(NUMBER) > 1
    return found


def _heads(row: Row, below: Row) -> bool:
    """Whether a row has different words over most of the numbers in another."""
    pairs = zip(row.cells[::-1], row.kinds[::-1], below.kinds[::-1], strict=False)
    words = [cell for cell, kind, under in pairs if kind == WORD and under == NUMBER]
    return row.n_filled > 1 and len(set(words)) == len(words) > below.kinds.count(NUMBER) / 2


def choice_among(name: str, found: list[Section]) -> ValueError:
    described = [
        f"{number} on line {table.line}{table.title} ({count(table.n_rows, 'row')})"
        for number, table in enumerate(found[:_MOST_LISTED], 1)
    ]
    more = "; ..." if len(found) > _MOST_LISTED else "."
    fault = f"{name} holds {count(len(found), 'table')}: {'; '.join(described)}{more}"
    return ValueError(advice(fault, "Choose one, as in $table.", table=1))
