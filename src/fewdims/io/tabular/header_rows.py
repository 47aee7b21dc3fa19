"""The rows of words above the data: which of them hold names, and which units, descriptions or labels."""

import re
from collections.abc import Sequence

from .cells import is_blank
from .splitting import Row

_UNIT = re.compile(
    r"[(\[].*|.*[/%°$€£²³].*|[kcmµn]?[mglLsVAW]|min|sec|days?|years?|pp[mb]|[hkM]?Pa|Hz|deg.*|-"
)
_UNITS_TITLE = re.compile(r"(?i)\W*(units?|types?|einheit(en)?|单位)?\W*")
_WORDS_IN_A_SENTENCE = 5


def names_in(row: Row, width: int) -> list[str]:
    """The cells, less an opening such as the ``#`` of ``numpy.savetxt``."""
    first, *rest = row.cells
    if len(rest) == width and (first in ("#", "%") or first.endswith(":")):
        return rest
    return [first.removeprefix("# "), *rest] if len(first) > 2 else row.cells


def has_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell.strip())) for cell in row.cells) >= row.n_filled


def has_descriptions(row: Row) -> bool:
    """Whether most cells are sentences or JSON, as in the second and third rows that Qualtrics writes."""
    wordy = (len(cell.split()) >= _WORDS_IN_A_SENTENCE or cell.startswith('{"') for cell in row.cells)
    return 2 * sum(wordy) > row.n_filled


def describes_columns(row: Row, words: Sequence[str]) -> bool:
    """Whether a row with these words in place of numbers is no data. One word repeated may mean missing."""
    return has_units(row) or len(set(words)) > 1 or bool(_UNITS_TITLE.fullmatch(row.cells[0]))


def labels_columns(row: Row, words: Sequence[str]) -> bool:
    """Whether the words sort the columns into a few classes, which suggests that each is a sample."""
    if _UNITS_TITLE.fullmatch(row.cells[0]) or has_descriptions(row):
        return False
    are_initials = all(len(word) == 1 and word.isupper() for word in words)
    return 1 < len(set(words)) <= len(words) // 2 and (are_initials or not has_units(row))


def spans(upper: Row, lower: Row) -> bool:
    """Whether the lower row repeats its names, and the one above tells them apart, as years do months."""
    if upper.line + 1 != lower.line or upper.n_filled < 2 or len(upper.cells) > len(lower.cells):
        return False
    names = [cell.strip() for cell in lower.cells if not is_blank(cell)]
    joined = [name for name in joined_names([upper, lower], len(lower.cells)) if name]
    return len(set(names)) < len(names) and len(set(joined)) == len(joined)


def joined_names(rows: Sequence[Row], width: int) -> list[str]:
    """A name from each column's cells. Above the last row, a cell reaches over the blanks on its right."""
    levels = []
    for row in rows:
        cells = ["" if is_blank(cell) else cell.strip() for cell in (row.cells + [""] * width)[:width]]
        for at in range(1, width if row is not rows[-1] else 0):
            cells[at] = cells[at] or cells[at - 1]
        levels.append(cells)
    return [" ".join(dict.fromkeys(filter(None, parts))) for parts in zip(*levels, strict=True)]
