"""The one message for all the cells that stand in the way of reading some columns as numbers."""

import re
from collections.abc import Iterable

import numpy as np

from fewdims.messages import Parameter

from ..options import ReadOptions
from ..wording import advice, count, listing, quote, sentences
from .block import Cells, Header
from .cells import Cell, classify
from .column_types import ColumnTypes
from .profile import Profile

_MOST_NAMED, _MOST_HEADER_ROWS = 20, 4


def first_fault(
    blocks: Iterable[Cells],
    header: Header,
    places: list[int],
    profile: Profile,
    types: ColumnTypes,
    options: ReadOptions,
) -> str | None:
    """The message, if the file with these blocks and this header has such a cell. It starts at the first."""
    top = 0
    for cells in blocks:
        kinds = np.zeros((cells.n_rows, len(places)), int)
        for at, place in enumerate(places):
            if place in cells.text:
                found = classify(cells.text[place], options)
                values = found.with_comma if types.has_comma[place] else found.with_point
                is_odd = np.isnan(values) | (
                    (found.units != profile.units[:, place].argmax()) & (values != 0)
                )
                is_odd |= types.is_ambiguous[place] & (found.kinds >= Cell.AMBIGUOUS_POINT)
                kinds[:, at] = np.where(is_odd & (found.kinds >= Cell.WORD), found.kinds, 0)
        if kinds.any():
            row, at = np.argwhere(kinds)[0].tolist()
            place, line = places[at], None if cells.lines is None else int(cells.lines[row])
            spot, text = (
                f"Row {top + row + 1}{f' (line {line})' if line else ''}",
                cells.text[place][row].as_py(),
            )
            opening = f"{spot}, column {quote(header.names[place])} of {header.source} holds {quote(text)},"
            if types.is_ambiguous[place] and kinds[row, at] >= Cell.AMBIGUOUS_POINT:
                fault = f"which is ambiguous: every {'comma' if ',' in text else 'point'} has three digits"
                fix = "after it, so it may mark decimals or thousands. Name the mark: $decimal or $point."
                return advice(opening, fault, fix, decimal=",", point=Parameter("decimal", "."))
            faults = {Cell.WORD: "is not a number.", Cell.LIMIT: "is below a detection limit."}
            fault = faults.get(kinds[row, at], "has another decimal mark or unit than expected.")
            is_all_words = len(places) > 1 and bool(np.all(kinds[row] == Cell.WORD))
            other = _if_no_data(top + row, line, is_all_words, header.named) if line else []
            return sentences([opening, "which", fault, *_remedies(header, places, profile), *other])
        top += cells.n_rows
    return None


def _remedies(header: Header, places: list[int], profile: Profile) -> list[str]:
    names, parts = [header.names[place] for place in places], []
    others = sorted({word for place in places for word in profile.words[place]})
    if (n_cells := int(profile.counts[Cell.WORD : Cell.LIMIT + 1, places].sum())) > 1:
        parts.append(
            f"There are {count(n_cells, 'such cell')} in {listing(names, 8)}: {listing(others, _MOST_NAMED)}."
        )
    if has_limits := profile.counts[Cell.LIMIT, places].any():
        parts.append(
            advice("Give $detection_limit to put half the limit for those below it.", detection_limit="half")
        )
    words = [text for text in others if not (has_limits and re.match(r"[<≤]=? ?[\d.,]", text))]
    if 0 < len(words) <= _MOST_NAMED:
        them = "it" if len(words) == 1 else "them"
        parts.append(advice(f"Give $missing to read {them} as missing.", missing=words))
    dropped = names if len(names) <= _MOST_NAMED else None
    return [*parts, advice("Or correct the file, or give $drop.", drop=dropped)]


def _if_no_data(row: int, line: int, is_all_words: bool, is_named: bool) -> list[str]:
    """Advice for the case that the row at fault belongs to the header, or labels the columns."""
    is_high = row < _MOST_HEADER_ROWS
    cases = {
        "If that line holds column names, give $header and $skip.": is_high and not is_named,
        "If the header reaches down to that line, give $header_rows.": is_high and is_all_words,
        "If that line labels a sample in each column, give $transpose.": is_all_words,
    }
    values = {"header": True, "skip": line - 1, "header_rows": row + 1 + is_named, "transpose": True}
    return [advice(text, **values) for text, applies in cases.items() if applies]
