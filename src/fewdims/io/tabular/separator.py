"""Finding the field separator from the first lines of a text file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress

from fewdims.messages import Parameter

from ..wording import advice
from .cells import kind_of
from .splitting import BLANKS, GAPS, Row, is_aligned, split

MAX_COLUMNS = 500_000
SEPARATORS = {
    "\t": "tabs",
    "::": "'::'",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    BLANKS: "spaces",
    GAPS: "gaps of two or more spaces",
}
# These also occur inside fields, so they must do better than the others to win.
_WEAK = (",", BLANKS, GAPS)


def usual_width(rows: Iterable[Row]) -> int:
    """The number of fields in a row of data. Rows with many numbers have the most say."""
    votes: dict[int, int] = defaultdict(int)
    for row in rows:
        votes[len(row.cells)] += 1 + row.kinds.count("number")
    return max(votes, key=lambda width: (votes[width], width), default=0)


def numeric_columns(rows: Iterable[Row], width: int) -> list[int]:
    """Where rows of this width hold numbers at least as often as words."""
    columns = zip(*(row.kinds for row in rows if len(row.cells) == width), strict=True)
    return [at for at, kinds in enumerate(columns) if kinds.count("number") >= (kinds.count("word") or 1)]


def find_separator(name: str, lines: Sequence[str]) -> str:
    """The separator that splits the most lines alike, above all into numbers. For one column, a tab."""
    text = "".join(lines)
    if ", " in text and _has_two_kinds_of_comma(lines):
        raise ValueError(
            advice(
                f"Some commas in {name} have a space after them and some do not, so they may be decimal "
                "marks.",
                "If they are, give $sep and $decimal. If they all separate fields, give $plain.",
                sep=", ",
                decimal=",",
                plain=Parameter("sep", ","),
            )
        )
    best, best_score, is_even = "\t", (0, False, 0), False
    for sep in SEPARATORS:
        occurs = sep in text or (sep == BLANKS and "\t" in text)
        if is_aligned(sep) and max(line.count(" ") for line in lines or [""]) >= MAX_COLUMNS:
            continue
        if not occurs or best_score[:2] > (3 * len(lines), sep not in _WEAK):  # It cannot win.
            continue
        rows = list(split(text, sep))
        width = usual_width(rows)
        # Sentences that each have a number at the same place are still no table.
        if is_aligned(sep) and is_even and 2 * len(numeric_columns(rows, width)) < width:
            continue
        if (score := _score(rows, sep)) > best_score:
            best, best_score = sep, score
            is_even = not is_aligned(sep) and 3 * sum(len(row.cells) == width for row in rows) > 2 * len(rows)
    return best


def _has_two_kinds_of_comma(lines: Sequence[str]) -> bool:
    """As in ``1,5, 2,5``, on most lines."""
    filled = [line.strip() for line in lines if line.strip()]
    mixed = (line for line in filled if ", " in line and re.search(r"\d,\d", line))
    n_numeric = sum(
        all(re.fullmatch(r"\s*[-+]?\d+(,\d+)?", cell) for cell in line.split(", ")) for line in mixed
    )
    return 2 * n_numeric > len(filled)


def _score(rows: list[Row], sep: str) -> tuple[int, bool, int]:
    """The rows of one width, whether the separator is a strong one, and the characters read as numbers."""
    width = usual_width(rows)
    alike = [row.cells for row in rows if len(row.cells) == width]
    numeric = numeric_columns(rows, width) if width > 1 else []
    if not numeric and (width < 2 or is_aligned(sep) or 2 * len(alike) <= len(rows)):
        return 0, False, 0
    if sep == "," and width == 2 and len(rows[0].cells) == 1 and _is_one_column_with_commas(rows):
        return 0, False, 0
    if sep == GAPS and 2 * sum(any(map(_are_numbers, cells)) for cells in alike) > len(alike):
        return 0, False, 0
    is_numeric = list(map(set(numeric).__contains__, range(width)))
    characters = sum(len("".join(map(str.strip, compress(cells, is_numeric)))) for cells in alike)
    return len(alike) * (3 if numeric else 1), sep not in _WEAK, characters


def _are_numbers(cell: str) -> bool:
    """Whether a cell is several numbers, as where wide ones leave a single blank between aligned columns."""
    return kind_of(cell) == "word" and all(kind_of(word) == "number" for word in cell.split())


def _is_one_column_with_commas(rows: list[Row]) -> bool:
    return all(kind_of(",".join(row.cells)) != "word" for row in rows[1:])
