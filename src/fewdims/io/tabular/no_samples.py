"""The rows of a file that are no samples, and the sentences that say so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewdims.typing import FloatArray, IntArray

from ..options import ReadOptions
from ..wording import advice, count, listing, quote
from .block import Header
from .layout import left_out
from .profile import RowMap
from .table_parts import TablePart
from .totals import MOST_TITLES, SUMMARY, Totals, find_totals

_MOST_NOTES = 5


@dataclass(frozen=True)
class NoSamples:
    """Of one file: its remarks, which are in ``rows``, its empty rows and its totals."""

    source: str
    rows: RowMap
    empty: IntArray
    totals: Totals

    @property
    def numbers(self) -> IntArray:
        return np.union1d(self.empty, np.array(list(self.totals.proven), int))


def totals_in(part: TablePart, rows: RowMap) -> Totals:
    """``part`` is the whole file less its empty rows, which do not count in telling the last rows."""
    titles = {row: title for row, title in rows.foot.items() if not title or SUMMARY.fullmatch(title)}
    titles = titles if rows.foot and max(rows.foot) in titles else {}
    titles |= rows.subtotals if len(rows.subtotals) <= MOST_TITLES else {}
    in_file = {row - int(np.searchsorted(part.left_out, row)): row for row in sorted(titles)}

    def blocks() -> Iterator[tuple[IntArray, FloatArray]]:
        top = 0
        for block in part.rows(4 * part.view.plan.n_bytes, ()):
            values = np.asarray(block.values, np.float64)
            yield np.arange(top, top := top + len(values)), values

    found = find_totals({place: titles[row].strip() for place, row in in_file.items()}, part.n_rows, blocks)
    return Totals(*({in_file[place]: title for place, title in side.items()} for side in found))


def with_account(header: Header, files: Sequence[NoSamples], options: ReadOptions) -> Header:
    """The header, with notes on what is left out, and a doubt about any total that does not add up."""
    lines, rows, doubts = list[str](), list[str](), list[str]()
    for file in files:
        of = f" of {file.source}" if len(files) > 1 else ""
        # Where samples are in columns, the remarks as wide as the table are their labels.
        remarks = [
            row for row in file.rows.remarks if not options.transpose or len(row.cells) != len(header.names)
        ]
        lines += left_out(
            remarks,
            f"among or below the data{of}",
            file.rows.n_remarks - len(file.rows.remarks) + len(remarks),
        )
        lines += file.rows.notes
        if len(file.empty):
            rows.append(f"Left out {count(len(file.empty), 'row')}{of} with no value at all.")
        if titles := [title or "(no name)" for title in file.totals.proven.values()]:
            rows.append(
                f"Left out {count(len(titles), 'row')}{of} with statistics of the others: "
                f"{listing(titles, 3)}."
            )
        for row, title in file.totals.suspect.items():
            sign = (
                f"Row {row + 1} of {file.source}, {quote(title)}, is near the sums or the means of the "
                "rows above, but not equal to them."
            )
            doubts.append(advice(sign, "Remove it, or give $keep_rows if it is a sample.", keep_rows=True))
    notes = [*lines, *rows]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = ["More rows were left out in the same ways."]
    keep = [advice("To keep such rows, give $keep_rows.", keep_rows=True)] if rows else []
    return replace(
        header,
        notes=(*header.notes, *notes),
        omissions=(*header.omissions, *notes, *keep),
        doubts=(*header.doubts, *doubts[:1]),
    )
