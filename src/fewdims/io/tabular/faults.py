"""The one message for all the cells that stand in the way of reading some columns as numbers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fewdims.messages import Parameter

from ..options import ReadOptions
from ..wording import advice, count, listing, quote, sentences
from .block import Cells, Header
from .cells import detection_limit
from .classify import Cell, classify
from .column_types import ColumnTypes
from .profile import Profile

_MOST_NAMED, _MOST_HEADER_ROWS = 20, 4


class Spot(NamedTuple):
    """A cell. ``is_all_words`` says that its row has words in all the faulty columns."""

    row: int
    line: int | None
    place: int
    text: str
    is_all_words: bool


def first_fault(
    blocks: Iterable[Cells], places: list[int], profile: Profile, types: ColumnTypes, options: ReadOptions
) -> Spot | None:
    """The first cell of these columns that is at fault, in one file."""
    top = 0
    for cells in blocks:
        faults, n_words = np.zeros((cells.n_rows, len(places)), bool), np.zeros(cells.n_rows, int)
        for at, place in enumerate(places):
            if cells.has_text(place):
                found = classify(cells.column(place), options)
                values = found.with_comma if types.has_comma[place] else found.with_point
                other_unit = (found.units != profile.units[:, place].argmax()) & (values != 0)
                faults[:, at] = (found.kinds >= Cell.WORD) & (np.isnan(values) | other_unit)
                faults[:, at] |= types.is_ambiguous[place] & (found.kinds >= Cell.AMBIGUOUS_POINT)
                n_words += found.kinds == Cell.WORD
        if faults.any():
            row, at = divmod(int(faults.argmax()), len(places))
            line = None if cells.lines is None else int(cells.lines[row])
            text = cells.column(places[at])[row].as_py()
            return Spot(top + row, line, places[at], text, n_words[row] == len(places) > 1)
        top += cells.n_rows
    return None


def fault_message(
    spot: Spot, source: str, header: Header, places: list[int], profile: Profile, types: ColumnTypes
) -> str:
    line = "" if spot.line is None else f" (line {spot.line})"
    opening = (
        f"Row {spot.row + 1}{line}, column {quote(header.names[spot.place])} of {source} holds "
        f"{quote(spot.text)}"
    )
    if types.is_ambiguous[spot.place] and spot.text.strip() not in profile.words[spot.place]:
        mark = "comma" if "," in spot.text else "point"
        fault = (
            f"{opening}, which is ambiguous: every {mark} has three digits after it, so it may mark "
            "decimals or thousands."
        )
        return advice(
            fault, "Name the decimal mark: $decimal or $point.", decimal=",", point=Parameter("decimal", ".")
        )

    names = [header.names[place] for place in places]
    others = sorted(set().union(*(profile.words[place] for place in places)))
    limits = [text for text in others if detection_limit(text)]
    words = [text for text in others if text not in limits]
    if spot.text.strip() in limits:
        parts = [f"{opening}, which is below a detection limit."]
    elif spot.text.strip() in words or profile.counts[Cell.WORD, spot.place]:
        parts = [f"{opening}, which is not a number."]
    else:
        parts = [f"{opening}, which has another decimal mark or unit than expected."]
    if (n_cells := int(profile.counts[Cell.WORD : Cell.LIMIT + 1, places].sum())) > 1:
        parts.append(
            f"There are {count(n_cells, 'such cell')} in {listing(names, 8)}: {listing(others, _MOST_NAMED)}."
        )
    if limits:
        parts.append(
            advice("Give $detection_limit to put half the limit for those below it.", detection_limit="half")
        )
    if 0 < len(words) <= _MOST_NAMED:
        parts.append(
            advice(f"Give $missing to read {'it' if len(words) == 1 else 'them'} as missing.", missing=words)
        )
    dropped = names if len(names) <= _MOST_NAMED else None
    parts.append(advice("Or correct the file, or give $drop.", drop=dropped))
    return sentences([*parts, *_if_no_data(spot, header)])


def _if_no_data(spot: Spot, header: Header) -> list[str]:
    """Advice for the case that the row at fault belongs to the header, or labels the columns."""
    if spot.line is None:
        return []
    parts: list[str] = []
    if spot.row < _MOST_HEADER_ROWS and not header.named:
        parts.append(
            advice(
                "If that line holds column names, give $header and $skip.", header=True, skip=spot.line - 1
            )
        )
    if spot.is_all_words and spot.row < _MOST_HEADER_ROWS:
        n_rows = spot.row + 1 + header.named
        parts.append(
            advice("If the header reaches down to that line, give $header_rows.", header_rows=n_rows)
        )
    if spot.is_all_words:
        parts.append(advice("If that line labels a sample in each column, give $transpose.", transpose=True))
    return parts
