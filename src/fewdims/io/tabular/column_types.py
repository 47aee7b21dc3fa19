"""Each column's type, from its counts: numbers if all its cells are numbers or missing, or else text."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fewdims.typing import BoolArray

from ..names import ID_HEADER
from ..options import ReadOptions
from .block import Header
from .cells import Cell
from .profile import Profile

_MOST_STRAY_WORDS = 20


class ColumnTypes(NamedTuple):
    """A flag for each column, and the decimal mark that the whole file shows, if it shows one.

    A column ``is_faulty`` if it is meant to hold numbers, but some cells stand in the way; using it is an
    error. It ``is_ambiguous`` if the fault is that 1,234 may be read in two ways. It ``needs_text`` if it
    cannot be judged or shown without its cells as typed.
    """

    is_numeric: BoolArray
    is_faulty: BoolArray
    is_ambiguous: BoolArray
    has_comma: BoolArray
    needs_text: BoolArray
    decimal: str | None


def column_types(
    profile: Profile, header: Header, options: ReadOptions, numeric: Collection[str], text: Collection[str]
) -> ColumnTypes:
    """Columns in ``numeric`` and in ``text`` are meant to have those types, whatever they hold."""
    counts = profile.counts
    n_numbers, n_others = counts[Cell.WHOLE :].sum(axis=0), counts[Cell.WORD] + counts[Cell.LIMIT]
    n_padded = counts[Cell.PADDED] + counts[Cell.CODE]
    is_meant = np.array([name not in text and name not in header.text for name in header.names])
    for place in np.flatnonzero(is_meant & (counts[Cell.WORD] + n_padded > 0)).tolist():
        # Leading zeros are meant, as in 007 or a postcode, unless they are one typist's slip.
        are_many = 20 * (n_padded[place] - 1) > n_numbers[place] or ID_HEADER.fullmatch(header.names[place])
        has_zeros = counts[Cell.CODE, place] or (n_padded[place] and are_many)
        are_codes = has_zeros and not counts[Cell.POINT : Cell.PARSED, place].any()
        is_meant[place] = _mostly_numbers(profile, place) and not are_codes
    is_meant |= [name in numeric for name in header.names]

    points, commas = counts[Cell.POINT], counts[Cell.COMMA]
    shown = [mark for mark, votes in ((".", points), (",", commas)) if votes[is_meant].any()]
    usual = options.decimal or (shown[0] if len(shown) == 1 else None)
    has_comma = np.where((points == commas) | bool(options.decimal), usual == ",", commas > points) & is_meant
    # Beside semicolons, a point may mark thousands, if some numbers have none.
    some_points = (counts[Cell.AMBIGUOUS_POINT] > 0) & (counts[Cell.AMBIGUOUS_POINT] < n_numbers)
    may_group = (counts[Cell.AMBIGUOUS_COMMA] > 0) | (header.points_may_group & some_points)
    is_ambiguous = is_meant & may_group & (points + commas == 0) & (usual is None and not options.as_is)
    is_mixed = (np.where(has_comma, points, commas) > 0) | (np.count_nonzero(profile.units, axis=0) > 1)
    is_faulty = is_meant & ((n_others > 0) | is_mixed | is_ambiguous)

    has_no_commas = not (commas + counts[Cell.AMBIGUOUS_COMMA])[is_meant].any()
    decimal = usual or ("." if has_no_commas and not header.points_may_group else None)
    is_numeric = is_meant & ~is_faulty
    needs_text = ~is_numeric | (n_padded > 0) | profile.units[1:].any(axis=0)
    return ColumnTypes(is_numeric, is_faulty, is_ambiguous, has_comma, needs_text, decimal)


def _mostly_numbers(profile: Profile, place: int) -> bool:
    """Many different words make a column of text, as do a few that outnumber its different numbers."""
    counts = profile.counts[:, place]
    n_numbers, n_words = counts[Cell.LIMIT :].sum(), counts[Cell.WORD]
    n_different = len(profile.words[place])
    if counts[Cell.WHOLE :].sum() == 0 or (n_different > _MOST_STRAY_WORDS and 10 * n_words > n_numbers):
        return False
    return bool(n_numbers >= n_words or len(profile.numerals[place]) > 2 * n_different)
