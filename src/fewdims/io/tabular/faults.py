"""The one message for all the cells that stand in the way of reading some columns as numbers."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from fewdims.messages import Parameter
from fewdims.typing import IntArray

from ..wording import advice, count, listing, quote, sentences
from .block import Cells
from .cells import Cell, classify
from .table import Table
from .totals import SUMMARY

_MOST_NAMED, _MOST_HEADER_ROWS = 20, 4
_FAULTS = {Cell.WORD: "which is not a number.", Cell.LIMIT: "which is below a detection limit."}


def require_numbers(table: Table, names: Sequence[str]) -> None:
    if fault := fault_in(table, names):
        raise ValueError(fault)


def fault_in(table: Table, names: Sequence[str]) -> str | None:
    """The message, if any of these columns is not numeric. It starts from the first cell at fault."""
    if not (names := [name for name in names if not table.is_numeric(name)]):
        return None
    places = table.places(names)
    for shard in table.shards:
        top = 0
        for cells in shard.blocks(shard.plan):
            kinds = np.column_stack([_faulty_kinds(table, cells, place) for place in places])
            for row, at in np.argwhere(kinds)[:1].tolist():
                text, line = str(cells.text[places[at]][row]), 0 if cells.lines is None else cells.lines[row]
                spot = f"Row {top + row + 1}{f' (line {line})' if line else ''}, column {quote(names[at])}"
                opening = f"{spot} of {shard.reader.header.source} holds {quote(text)},"
                if table.types.is_ambiguous[places[at]] and kinds[row, at] >= Cell.AMBIGUOUS_POINT:
                    return _ambiguity(opening, "comma" if "," in text else "point")
                fault = _FAULTS.get(kinds[row, at], "which has another decimal mark or unit than expected.")
                if SUMMARY.fullmatch(text):
                    fault = (
                        "but its figures are not that statistic of the rows above. Remove it if it is one."
                    )
                other = _if_no_data(top + row, int(line), kinds[row], table.header.named) if line else ()
                return sentences([opening, fault, *_remedies(table, names), *other])
            top += cells.n_rows
    return f"Column {quote(names[0])} of {table.name} holds no numbers."


def _faulty_kinds(table: Table, cells: Cells, place: int) -> IntArray:
    """The kind of each cell of a column that is at fault, and 0 for the others."""
    if place not in cells.text:
        return np.zeros(cells.n_rows, int)
    found, usual_unit = classify(cells.text[place], table.options), table.profile.units[:, place].argmax()
    values = found.with_comma if table.types.has_comma[place] else found.with_point
    is_odd = np.isnan(values) | ((found.units != usual_unit) & (values != 0))
    is_odd |= table.types.is_ambiguous[place] & (found.kinds >= Cell.AMBIGUOUS_POINT)
    return np.where(is_odd & (found.kinds >= Cell.WORD), found.kinds, 0)


def _ambiguity(opening: str, mark: str) -> str:
    fault = f"which is ambiguous: every {mark} has three digits after it,"
    fix = "so it may mark decimals or thousands. Name the decimal mark: $decimal or $point."
    return advice(opening, fault, fix, decimal=",", point=Parameter("decimal", "."))


def _remedies(table: Table, names: Sequence[str]) -> Iterator[str]:
    places = table.places(names)
    n_words, n_limits = table.profile.counts[Cell.WORD : Cell.LIMIT + 1, places].sum(axis=1)
    words = sorted({word for place in places for word in table.profile.words[place]})
    if n_words + n_limits > 1:
        cells = count(n_words + n_limits, "such cell")
        yield f"There are {cells} in {listing(names, 8)}: {listing(words, _MOST_NAMED)}."
    if n_limits:
        yield advice("Give $detection_limit to put half the limit for each.", detection_limit="half")
        words = [word for word in words if not re.match(r"[<≤]=? ?[\d.,]", word)]
    if 0 < len(words) <= _MOST_NAMED:
        yield advice(f"Give $missing to read {'them' if words[1:] else 'it'} as missing.", missing=words)
    yield advice("Or correct the file, or give $drop.", drop=names if len(names) <= _MOST_NAMED else None)


def _if_no_data(row: int, line: int, kinds: IntArray, is_named: bool) -> Iterator[str]:
    """Advice for the case that the row at fault belongs to the header, or labels the columns."""
    if row < _MOST_HEADER_ROWS and not is_named:
        yield advice("If that line holds column names, give $header and $skip.", header=True, skip=line - 1)
    if len(kinds) > 1 and np.all(kinds == Cell.WORD):
        if row < _MOST_HEADER_ROWS:
            yield advice("If that line ends the header, give $header_rows.", header_rows=row + 1 + is_named)
        yield advice("If that line labels a sample in each column, give $transpose.", transpose=True)
