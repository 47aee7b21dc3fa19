"""The separator of a text file and the shape of its table, judged from the first lines."""

import re
from collections import Counter
from itertools import compress

from fewdims.messages import Parameter

from ..options import ReadOptions
from ..wording import advice
from .splitting import ALIGNED, BLANK, BLANKS, GAPS, MAX_COLUMNS, NUMBER, WORD, Row, a_line_a_row, split

SEPARATORS = {"\t": "tabs", "::": "'::'", ";": "semicolons", "|": "bars"}
# These also occur inside fields, so they must do better than the others to win.
_WEAK = {",": "commas", BLANKS: "spaces", GAPS: "gaps of two or more spaces"}
SEPARATORS |= _WEAK
_TWO_KINDS_OF_COMMA = re.compile(rb"(?m)^(?=.*\d,\d) *[-+]?\d+(,\d+)?(, +[-+]?\d+(,\d+)?)++\s*?$")
# Such as 1.5 2, but not 1 200.
_SEVERAL_NUMBERS = re.compile(r"(?!\d{1,3}( \d{3})+(\.\d*)?$)[-+]?[\d.]+( [-+]?[\d.]+)+")


class Shape:
    """What the rows of data look like: their ``width``, and which columns are mostly ``numeric``."""

    def __init__(self, rows: list[Row], sep: str) -> None:
        votes = Counter[int]()
        for row in rows:  # Rows with many numbers have the most say.
            votes[len(row.cells)] += 1 + row.kinds.count(NUMBER)
        self.width = max(votes, key=lambda width: (votes[width], width), default=0)
        columns = list(zip(*(row.kinds for row in rows if len(row.cells) == self.width), strict=True))
        self.is_numeric = [kinds.count(NUMBER) >= (kinds.count(WORD) or 1) for kinds in columns]
        self.numeric = list(compress(range(self.width), self.is_numeric))
        self.n_used = sum(kinds.count(BLANK) < len(kinds) for kinds in columns)
        self.is_aligned = sep in ALIGNED

    def kinds(self, row: Row) -> str:
        """Those of a row's cells in the numeric columns."""
        return "".join(compress(row.kinds, self.is_numeric))


def find_separator(name: str, text: bytes, options: ReadOptions) -> str:
    """The separator that splits the most lines alike, above all into numbers. For one column, a tab."""
    text = a_line_a_row(text)
    n_lines = len(lines := text.strip().splitlines() or [text])
    if b", " in text and 2 * len(_TWO_KINDS_OF_COMMA.findall(text)) > n_lines:
        fault = f"Only some commas in {name} have a space after them, so the others may be decimal marks."
        fix = "If they are, give $sep and $decimal. If they all separate fields, give $plain."
        raise ValueError(advice(fault, fix, sep=", ", decimal=",", plain=Parameter("sep", ",")))
    best, best_score, is_even = "\t", (0, False, 0), False
    for sep in SEPARATORS:
        occurs = sep.encode() in text or (sep == BLANKS and b"\t" in text)
        occurs = occurs and not (sep in ALIGNED and max(line.count(b" ") for line in lines) >= MAX_COLUMNS)
        if not occurs or best_score[:2] > (3 * n_lines, sep not in _WEAK):  # It cannot win.
            continue
        shape = Shape(rows := split(text, sep, options), sep)
        alike = [row.cells for row in rows if len(row.cells) == shape.width]
        if _is_table(rows, alike, shape, sep, is_even):
            numbers = "".join("".join(compress(cells, shape.is_numeric)) for cells in alike)
            n_digits = len(numbers) - numbers.count(",")
            if (score := (len(alike) * (3 if shape.numeric else 1), sep not in _WEAK, n_digits)) > best_score:
                best, best_score, is_even = sep, score, sep not in ALIGNED and 3 * len(alike) > 2 * len(rows)
    return best


def _is_table(rows: list[Row], alike: list[list[str]], shape: Shape, sep: str, has_rival: bool) -> bool:
    if shape.width < 2 or not (shape.numeric or (not shape.is_aligned and 2 * len(alike) > len(rows))):
        return False
    if sep == ",":  # One name above numbers such as 1,5 heads one column.
        return shape.width > 2 or len(rows[0].cells) > 1 or any(WORD in row.kinds for row in rows[1:])
    # Wide numbers may leave a single blank between aligned columns.
    if sep == GAPS and any(_SEVERAL_NUMBERS.fullmatch(cell) for cells in alike for cell in cells):
        return False
    # Sentences that each have a number at the same place are still no table.
    return not (shape.is_aligned and has_rival and 2 * len(shape.numeric) < shape.width)
