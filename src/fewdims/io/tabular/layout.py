"""Where a table starts and which row names its columns, judged from the first rows.

Columns that mostly hold numbers tell rows apart: data has numbers in them, a header has words, and a title
fills few of them.
"""

import re
from dataclasses import dataclass
from itertools import compress, pairwise
from statistics import median_low

from ..options import ReadOptions
from ..wording import count
from .cells import is_blank, kind_of, kinds_of
from .delimited import Row, numeric_columns, usual_width
from .runs import is_numeric_header

_UNIT = re.compile(
    r"[(\[].*|.*[/%°$€£²³].*|[kcmµn]?[mglLsVAW]|min|sec|days?|years?|pp[mb]|[hkM]?Pa|Hz|deg.*|-"
)
# Under these, numbers would mean that the cells have slipped, and not that the header is short.
_WORDS = re.compile(r"(?i)name|country|city|gene")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]|")
_ROW_NAMES = re.compile(r"(?i)(.*[\W_])?(name|id|label|sample|gene|country|region|state|species|item|date)s?")


@dataclass(frozen=True)
class Layout:
    """Data starts on line ``start``. ``names`` has a blank for the row names under R's short header."""

    start: int
    width: int
    numeric: list[int]
    header: Row | None = None
    names: list[str] | None = None
    short_header: bool = False
    passed_over: tuple[Row, ...] = ()


class Shape:
    """What the rows of data look like, for other rows to be held against."""

    def __init__(self, rows: list[Row]) -> None:
        self.width = usual_width(rows)
        self.numeric = numeric_columns(rows, self.width)
        self._is_numeric = list(map(set(self.numeric).__contains__, range(self.width)))
        columns = zip(*(row.kinds for row in rows if len(row.cells) == self.width), strict=True)
        self.used = sum(kinds.count("blank") < len(kinds) for kinds in columns)

    def tally(self, row: Row) -> tuple[int, int]:
        """The numbers and the words that a row has in the numeric columns."""
        kinds = list(compress(row.kinds, self._is_numeric))
        return kinds.count("number"), kinds.count("word")


def find_layout(name: str, rows: list[Row], options: ReadOptions, aligned: bool = False) -> Layout:
    """``aligned`` says that blanks part the cells, so that any sentence falls into several."""
    if not rows:
        raise ValueError(f"{name} holds no rows" + (f" below line {options.skip}." if options.skip else "."))
    typed = rows
    if marks := {mark for mark in options.missing if kind_of(mark) == "word"}:
        rows = [
            Row(row.line, ["NA" if cell.strip() in marks else cell for cell in row.cells]) for row in rows
        ]
    shape = Shape(rows)
    header, first = _header_and_first_row(name, rows, shape, options, aligned)
    above = tuple(row for at, row in enumerate(rows[:first]) if at != header)
    start = rows[first].line if first < len(rows) else rows[-1].line + 1
    if header is None:
        return Layout(start, shape.width, shape.numeric, passed_over=above)
    names, data = _names(typed[header], shape.width), rows[first:]
    short = _is_short(names, shape.width, data)
    if short and _WORDS.fullmatch(names[0]) and 1 in shape.numeric and 0 not in shape.numeric:
        raise _mismatch(name, rows[header], shape.width)
    names = ["", *names] if short else names
    if len(names) < shape.width and any(extent(row.cells) > len(names) for row in data):
        raise _mismatch(name, rows[header], shape.width)
    width = max(shape.width, extent(names))
    return Layout(start, width, shape.numeric, typed[header], (names + [""] * width)[:width], short, above)


def _header_and_first_row(
    name: str, rows: list[Row], shape: Shape, options: ReadOptions, aligned: bool
) -> tuple[int | None, int]:
    if options.skip is not None and options.header is not None:
        return (0, 1) if options.header else (None, 0)
    if not shape.numeric:
        top = next((at for at, row in enumerate(rows) if 2 * _filled(row) > shape.used), 0)
        below = rows[top + 1].cells if top + 2 < len(rows) and shape.width > 1 else ["none"]
        units = all(_BRACKETED.fullmatch(cell.strip()) for cell in below)
        return (None, top) if options.header is False else (top, top + 1 + units)

    solid, first = _first_data(rows, shape)
    header = _worded_header(rows[:first], shape, aligned, rows[first:])
    if options.header is False:
        return None, first if header is None else header
    if header is not None:
        return header, _below_units(rows, header, shape)
    for top in dict.fromkeys((first, solid)):
        row, data = rows[top], rows[top + 1 :]
        verdict = is_numeric_header(
            row, data, corner=_has_corner(row, data, shape), worded=shape.tally(row)[1] > 0
        )
        if verdict is None and options.header is None:
            raise ValueError(
                f"Line {row.line} of {name} is ambiguous: its numbers may be column names or "
                "data. Give --header or --no-header."
            )
        if verdict:
            return top, top + 1
    if first and not aligned and _is_lone_header(rows[first - 1], rows[first], shape):
        raise _mismatch(name, rows[first - 1], shape.width)
    return (first, first + 1) if options.header else (None, first)


def _first_data(rows: list[Row], shape: Shape) -> tuple[int, int]:
    """The first row that is surely data, and the first of the sparser rows of data just above it."""
    tallies = [shape.tally(row) for row in rows]
    alike = compress(tallies, (len(row.cells) == shape.width for row in rows))
    usual = median_low(numbers for numbers, _ in alike if numbers)
    full = [at for at, row in enumerate(rows) if len(row.cells) >= shape.width and 2 * tallies[at][0] > usual]
    solid = first = next((at for at in full if tallies[at][0] > tallies[at][1]), full[-1])
    for at in reversed(range(solid)):
        numbers, words = tallies[at]
        if words and numbers <= words:
            break
        if numbers or (not words and "mark" in rows[at].kinds):
            first = at
    return solid, first


def _worded_header(above: list[Row], shape: Shape, aligned: bool, data: list[Row]) -> int | None:
    """In the nearest paragraph that has rows wide enough, the last row with the most names."""
    best, most = None, 0
    for at, row in reversed(list(enumerate(above))):
        if best is not None and above[at + 1].line > row.line + 1:
            break
        names = _names(row, shape.width)
        wide = 2 * _filled(row) > shape.used or (is_blank(names[0]) and _filled(row) == shape.used - 1)
        fits = (wide and (len(names) == shape.width or not aligned)) or _is_short(names, shape.width, data)
        words = len({name for name, kind in zip(names, kinds_of(names), strict=True) if kind == "word"})
        # The row below may hold units or, with one numeric column, be data with a slip in it.
        doubtful = best is not None and (len(shape.numeric) == 1 or _has_units(above[best]))
        if fits and words + doubtful > most:
            best, most = at, words
    return best


def _has_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell.strip())) for cell in row.cells) >= _filled(row)


def _below_units(rows: list[Row], header: int, shape: Shape) -> int:
    """Pass over rows of units, unless there is one numeric column, where a word may be a slip in the data."""
    first = header + 1
    while first < len(rows) - 1 and len(shape.numeric) > 1:
        numbers, words = shape.tally(rows[first])
        if numbers or not words:
            break
        first += 1
    return first


def _has_corner(row: Row, data: list[Row], shape: Shape) -> bool:
    """Whether a row starts as a header does above row names: with nothing, or with a word such as "name"."""
    if len(row.cells) < shape.width:
        return _is_short(row.cells, shape.width, data) and all(
            len(below.cells) == shape.width for below in data
        )
    if _ROW_NAMES.fullmatch(row.cells[0]) and not any(_ROW_NAMES.fullmatch(below.cells[0]) for below in data):
        return True
    return is_blank(row.cells[0]) and _filled(row) == shape.used - 1 and _names_rows(data, strictly=True)


def _names(row: Row, width: int) -> list[str]:
    """The cells, less an opening such as the ``#`` of ``numpy.savetxt``."""
    first, *rest = row.cells
    if len(rest) == width and (first in ("#", "%") or first.endswith(":")):
        return rest
    return [first.removeprefix("# "), *rest] if len(first) > 2 else row.cells


def _is_short(names: list[str], width: int, data: list[Row]) -> bool:
    """R's ``write.table`` gives the column of row names no name."""
    one_more = 1 < len(names) == width - 1 and any(extent(row.cells) == width for row in data)
    return one_more and _names_rows(data)


def _names_rows(data: list[Row], strictly: bool = False) -> bool:
    """Whether the first column holds words or whole numbers, each once; ``strictly``, numbers in order."""
    cells = [row.cells[0].strip() for row in data]
    if not cells or len(set(cells)) < len(cells) * 0.9:
        return False
    if all(cell.isdecimal() for cell in cells):
        return not strictly or all(int(b) == int(a) + 1 for a, b in pairwise(cells))
    return 2 * sum(kind_of(cell) == "word" for cell in cells) > len(cells)


def _is_lone_header(row: Row, below: Row, shape: Shape) -> bool:
    """Several names just above the data, but too few for it."""
    names = 1 < _filled(row) == len(row.cells) < shape.width and not row.cells[0].startswith("#")
    return names and below.line == row.line + 1


def _mismatch(name: str, header: Row, width: int) -> ValueError:
    return ValueError(
        f"Line {header.line} of {name} has {count(extent(header.cells), 'name')}, but the rows below have "
        f"{width:,} cells. If that line is a title, give --skip {header.line}. If the numbers hold "
        "commas, save the file with semicolons between its cells."
    )


def _filled(row: Row) -> int:
    return row.kinds.count("word") + row.kinds.count("number")


def extent(cells: list[str]) -> int:
    """The count of cells up to the last that is not blank."""
    return next((at for at in range(len(cells), 0, -1) if not is_blank(cells[at - 1])), 0)
