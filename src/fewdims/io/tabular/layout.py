"""Where a table starts and which rows name its columns, judged from the first rows.

Columns that mostly hold numbers tell rows apart: data has numbers in them, a header has words, and a title
fills few of them.
"""

import re
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from statistics import median_low

from fewdims.messages import Parameter

from ..options import ReadOptions
from ..wording import advice, count, listing, quote
from .block import Header
from .cells import is_blank, kind_of
from .header_rows import (
    describes_columns,
    has_descriptions,
    has_units,
    joined_names,
    labels_columns,
    names_in,
    spans,
)
from .numeric_header import is_numeric_header
from .separator import numeric_columns, usual_width
from .splitting import Row, extent

# Under these, numbers would mean that the cells have slipped, and not that the header is short.
_TEXT_HEADER = re.compile(r"(?i)name|country|city|gene")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]|")
_ROW_NAMES = re.compile(r"(?i)(.*[\W_])?(name|id|label|sample|gene|country|region|state|species|item|date)s?")


@dataclass(frozen=True)
class Layout:
    """Data starts on line ``start``. ``numeric`` are the columns that mostly hold numbers there."""

    header: Header
    start: int
    numeric: list[int]
    header_row: Row | None = None
    is_aligned: bool = False

    @property
    def width(self) -> int:
        return len(self.header.names)


class _Shape:
    """What the rows of data look like, for other rows to be held against."""

    def __init__(self, rows: list[Row], is_aligned: bool) -> None:
        self.width, self.is_aligned = usual_width(rows), is_aligned
        self.numeric = numeric_columns(rows, self.width)
        self._is_numeric = list(map(set(self.numeric).__contains__, range(self.width)))
        columns = zip(*(row.kinds for row in rows if len(row.cells) == self.width), strict=True)
        self.n_used = sum(kinds.count("blank") < len(kinds) for kinds in columns)

    def tally(self, row: Row) -> tuple[int, int]:
        """The counts of numbers and of words that a row has in the numeric columns."""
        kinds = list(compress(row.kinds, self._is_numeric))
        return kinds.count("number"), kinds.count("word")

    def words(self, row: Row) -> list[str]:
        """Those in the numeric columns."""
        return [cell.strip() for cell in compress(row.cells, self._is_numeric) if kind_of(cell) == "word"]


def find_layout(name: str, rows: list[Row], options: ReadOptions, is_aligned: bool = False) -> Layout:
    """``is_aligned`` says that blanks separate the fields, so that any sentence falls into several."""
    if not rows:
        raise ValueError(f"{name} holds no rows" + (f" below line {options.skip}." if options.skip else "."))
    seen = rows
    if marks := {mark for mark in options.missing if kind_of(mark) == "word"}:
        seen = [
            Row(row.line, ["NA" if cell.strip() in marks else cell for cell in row.cells]) for row in rows
        ]
    shape = _Shape(seen, is_aligned)
    named, first = _header_and_first_row(name, seen, shape, options)
    start = rows[first].line if first < len(rows) else rows[-1].line + 1
    titles, subheadings = (rows[: named.start], rows[named.stop : first]) if named else (rows[:first], [])
    if named:
        header = _named_header(name, [rows[at] for at in named], seen[first:], shape)
        header = _as_first_read(header, rows[:first], options)
    else:
        sentence = advice(
            "There is no header, so the columns are V1, V2, ...; $header says otherwise.", header=True
        )
        header = replace(Header.of(name, [""] * shape.width, named=False), layout=(sentence,))
    notes = left_out(titles if options.transpose else [*titles, *subheadings], "above the data")
    header = replace(header, notes=notes, subheadings=tuple(row.cells for row in subheadings))
    if any(row.kinds.count("number") > 1 and not row.cells[0].startswith("#") for row in titles):
        fix = advice("If they are data, give $skip and $header.")
        header = replace(header, omissions=(*notes, fix))
    for row in subheadings if not options.transpose else ():
        if labels_columns(row, words := shape.words(row)):
            header = replace(header, doubts=(_samples_in_columns(name, row, words),))
    return Layout(header, start, shape.numeric, rows[named[-1]] if named else None, is_aligned)


def left_out(rows: list[Row], where: str, n_rows: int | None = None) -> tuple[str, ...]:
    """A note on lines that are no data, if there are any."""
    if not rows:
        return ()
    lines = count(n_rows or len(rows), "line")
    return (f"Left out {lines} {where}, starting with line {rows[0].line}: {quote(rows[0].text)}.",)


def _named_header(name: str, rows: list[Row], data: list[Row], shape: _Shape) -> Header:
    last = rows[-1]
    names = names_in(last, shape.width) if len(rows) == 1 else joined_names(rows, len(last.cells))
    is_short = _is_short(names, shape.width, data)
    if is_short and _TEXT_HEADER.fullmatch(names[0]) and 1 in shape.numeric and 0 not in shape.numeric:
        raise _mismatch(name, last, shape.width)
    names = ["", *names] if is_short else names
    if len(names) < shape.width and any(extent(row.cells) > len(names) for row in data):
        raise _mismatch(name, last, shape.width)
    width = max(shape.width, extent(names))
    header = Header.of(name, (names + [""] * width)[:width])
    if len(rows) == 1:
        sentence = (
            f"Line {last.line} holds the column names{', with none for the row names' if is_short else ''}."
        )
    else:
        sentence = f"Lines {rows[0].line} to {last.line} hold the column names."
    # Under no spanning name, the first column is the stub of a two-way table.
    has_stub = (
        len(rows) > 1 and is_blank(rows[0].cells[0]) and len({row.cells[0] for row in data}) == len(data)
    )
    return replace(header, index=(header.names[0],) if is_short or has_stub else (), layout=(sentence,))


def _as_first_read(header: Header, above: list[Row], options: ReadOptions) -> Header:
    """Where ``columns`` are the names in another one of the header rows, that row names the columns."""
    wanted, width = set(options.columns), len(header.names)
    if len(header.finder.present(options.columns)) < len(wanted):
        for row in above:
            if len(row.cells) == width and wanted <= set(
                (other := Header.of(header.source, row.cells)).names
            ):
                return replace(other, layout=(f"Line {row.line} holds the column names.",))
    return header


def _header_and_first_row(
    name: str, rows: list[Row], shape: _Shape, options: ReadOptions
) -> tuple[range, int]:
    """The rows that name the columns, and the first row of data."""
    if n_rows := options.header_rows:
        top = (
            0
            if options.skip is not None
            else next((at for at, row in enumerate(rows) if row.n_filled > 1), 0)
        )
        return range(top, min(top + n_rows, len(rows))), top + n_rows
    if options.skip is not None and options.header is not None:
        return range(int(options.header)), int(options.header)
    if not shape.numeric:
        return _above_text(rows, shape, options)
    solid, first = _first_data(rows, shape)
    header = _worded_header(rows[:first], shape, rows[first:])
    if options.header is False:
        return range(0), first if header is None else header
    if header is not None:
        top = header - 1 if header and spans(rows[header - 1], rows[header]) else header
        return range(top, header + 1), _below_subheadings(rows, header, shape, options)
    # Whoever asks for V1, V2, ... has seen the file with no header.
    is_by_number = options.columns and all(re.fullmatch(r"V\d+", name) for name in options.columns)
    for top in () if is_by_number and not options.header else dict.fromkeys((first, solid)):
        row, data = rows[top], rows[top + 1 :]
        is_worded = shape.tally(row)[1] > 0
        verdict = is_numeric_header(row, data, corner=_has_corner(row, data, shape), worded=is_worded)
        if verdict is None and options.header is None and not options.as_is:
            question = f"Line {row.line} of {name} is ambiguous: its numbers may be column names or data."
            raise ValueError(
                advice(question, "Give $header or $data.", header=True, data=Parameter("header", False))
            )
        if verdict:
            return range(top, top + 1), _below_subheadings(rows, top, shape, options)
    if first and not shape.is_aligned and _is_lone_header(rows[first - 1], rows[first], shape):
        raise _mismatch(name, rows[first - 1], shape.width)
    return (range(first, first + 1), first + 1) if options.header else (range(0), first)


def _above_text(rows: list[Row], shape: _Shape, options: ReadOptions) -> tuple[range, int]:
    """With no numbers to go by, the first wide row is the header."""
    top = next((at for at, row in enumerate(rows) if 2 * row.n_filled > shape.n_used), 0)
    if options.header is False:
        return range(0), top
    below = rows[top + 1 : top + 3] if top + 2 < len(rows) and shape.width > 1 else []
    if below and all(cell.startswith('{"ImportId"') for cell in below[1].cells):
        return range(top, top + 1), top + 3
    are_units = below and all(_BRACKETED.fullmatch(cell.strip()) for cell in below[0].cells)
    return range(top, top + 1), top + (2 if are_units else 1)


def _first_data(rows: list[Row], shape: _Shape) -> tuple[int, int]:
    """The first row that is surely data, and the first of the sparser rows of data just above it."""
    tallies = [shape.tally(row) for row in rows]
    alike = compress(tallies, (len(row.cells) == shape.width for row in rows))
    usual = median_low(numbers for numbers, _ in alike if numbers)
    full = [at for at, row in enumerate(rows) if len(row.cells) >= shape.width and 2 * tallies[at][0] > usual]
    solid = first = next((at for at in full if tallies[at][0] > tallies[at][1]), full[-1])
    for at in reversed(range(solid)):
        numbers, words = tallies[at]
        if (words and numbers <= words) or len(rows[at].cells) == 1 < shape.width - 1:
            break
        if numbers or (not words and "mark" in rows[at].kinds):
            first = at
    return solid, first


def _worded_header(above: list[Row], shape: _Shape, data: list[Row]) -> int | None:
    """In the nearest paragraph that has rows wide enough, the last row with the most different names."""
    best, most = None, 0
    for at, row in reversed(list(enumerate(above))):
        if best is not None and above[at + 1].line > row.line + 1 + "".join(row.cells).count("\n"):
            break
        names = names_in(row, shape.width)
        is_wide = 2 * row.n_filled > shape.n_used or (is_blank(names[0]) and row.n_filled == shape.n_used - 1)
        fits = is_wide and (len(names) == shape.width or not shape.is_aligned)
        n_words = len({name for name in names if kind_of(name) == "word"})
        # The row below may be a subheading or, with one numeric column, data with a slip in it.
        wins_ties = best is not None and (
            len(shape.numeric) == 1 or has_units(above[best]) or has_descriptions(above[best])
        )
        if (fits or _is_short(names, shape.width, data)) and n_words + wins_ties > most:
            best, most = at, n_words
    return best


def _below_subheadings(rows: list[Row], header: int, shape: _Shape, options: ReadOptions) -> int:
    """Pass over units and the like, unless there is one numeric column, where a word may be a slip."""
    first = header + 1
    while first < len(rows) - 1 and len(shape.numeric) > 1:
        row, words = rows[first], shape.words(rows[first])
        if shape.tally(row)[0] or not words or not (options.transpose or describes_columns(row, words)):
            break
        first += 1
    return first


def _has_corner(row: Row, data: list[Row], shape: _Shape) -> bool:
    """Whether a row starts as a header does above row names: with nothing, or with a word such as "name"."""
    if len(row.cells) < shape.width:
        return _is_short(row.cells, shape.width, data) and all(
            len(below.cells) == shape.width for below in data
        )
    if _ROW_NAMES.fullmatch(row.cells[0]) and not any(_ROW_NAMES.fullmatch(below.cells[0]) for below in data):
        return True
    return is_blank(row.cells[0]) and row.n_filled == shape.n_used - 1 and _names_rows(data, in_order=True)


def _is_short(names: list[str], width: int, data: list[Row]) -> bool:
    """R's ``write.table`` gives the column of row names no name."""
    lacks_one = 1 < len(names) == width - 1 and any(extent(row.cells) == width for row in data)
    return lacks_one and _names_rows(data)


def _names_rows(data: list[Row], in_order: bool = False) -> bool:
    """Whether the first column holds words or whole numbers, each once. ``in_order``: numbers must rise."""
    cells = [row.cells[0].strip() for row in data]
    if not cells or len(set(cells)) < len(cells) * 0.9:
        return False
    if all(cell.isdecimal() for cell in cells):
        return not in_order or all(float(b) == float(a) + 1 for a, b in pairwise(cells))
    return 2 * sum(kind_of(cell) == "word" for cell in cells) > len(cells)


def _is_lone_header(row: Row, below: Row, shape: _Shape) -> bool:
    """Several names just above the data, but too few for it."""
    are_names = 1 < row.n_filled == len(row.cells) < shape.width and not row.cells[0].startswith("#")
    return are_names and below.line == row.line + 1


def _mismatch(name: str, header: Row, width: int) -> ValueError:
    fault = (
        f"Line {header.line} of {name} has {count(extent(header.cells), 'name')}, but the rows below have "
    )
    return ValueError(
        advice(
            f"{fault}{width:,} cells.",
            "If that line is a title, give $skip. If the numbers hold commas, save the file with semicolons.",
            skip=header.line,
        )
    )


def _samples_in_columns(name: str, row: Row, words: list[str]) -> str:
    sign = f"Line {row.line} of {name} labels the columns {listing(dict.fromkeys(words), 4)}."
    return advice(sign, "If each column is a sample, give $transpose.", transpose=True)
