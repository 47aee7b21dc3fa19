"""Where a table starts and which rows name its columns, judged from the first rows.

Columns that mostly hold numbers tell rows apart: data has numbers in them, a header has words, and a title
fills few of them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from statistics import median_low
from typing import NamedTuple

import numpy as np

from fewdims.messages import Parameter

from ..names import distinct_names
from ..options import ReadOptions
from ..wording import advice, count, listing, quote
from .block import Header
from .cells import as_numbers
from .separator import Shape
from .splitting import BLANK, MARK, NUMBER, WORD, Row

# Under these, numbers would mean that the cells have slipped, and not that the header is short.
_TEXT_HEADER = re.compile(r"(?i)name|country|city|gene")
_CORNER = re.compile(r"(?i)(.*[\W_])?(name|id|label|sample|gene|country|region|state|species|item|date)s?")
_UNIT = re.compile(
    r"[(\[].*|.*[/%°$€£²³].*|[kcmµn]?[mglLsVAW]|min|sec|days?|years?|pp[mb]|[hkM]?Pa|Hz|deg.*|-"
)
_UNITS_TITLE = re.compile(r"(?i)\W*(units?|types?|einheit(en)?|单位)?\W*")
# A sentence, or JSON, as in the second and third rows that Qualtrics writes.
_DESCRIPTION = re.compile(r'(?s)\{".*|(\S+\s+){4}.*')
_NO_TEXT = re.compile(r'\(.*\)|\[.*\]|\{"ImportId.*|')


class Layout(NamedTuple):
    """Data starts on line ``start``, under ``header_row`` if there is one."""

    header: Header
    start: int
    shape: Shape
    header_row: Row | None


def find_layout(name: str, rows: list[Row], sep: str, options: ReadOptions) -> Layout:
    if not rows:
        raise ValueError(f"{name} holds no rows" + (f" below line {options.skip}." if options.skip else "."))
    shape = Shape(rows, sep)
    named, first = _header_and_first_row(name, rows, shape, options)
    titles, subheadings = (rows[: named.start], rows[named.stop : first]) if named else (rows[:first], [])
    if named:
        header = _named_header(name, rows[named.start : named.stop], rows[first:], shape)
        # A saved model may know the columns by the names in another of the header's rows.
        wanted = set(options.columns)
        for row in rows[:first] if len(header.finder.present(wanted)) < len(wanted) else ():
            if len(row.cells) == shape.width and wanted <= set(distinct_names(row.filled)):
                header = _named_header(name, [row], rows[first:], shape)
    else:
        sentence = "There is no header, so the columns are V1, V2, ...; $header says otherwise."
        header = replace(Header.of(name, [""] * shape.width, False), layout=(advice(sentence, header=True),))
    notes = left_out(above := titles if options.transpose else [*titles, *subheadings], "above the data")
    header = replace(header, notes=notes, subheadings=subheadings, points_may_group=sep == ";")
    if any(_is_like_data(row, shape) for row in above):
        header = replace(header, omissions=(*notes, advice("If they are data, give $skip and $header.")))
    for row in subheadings if not options.transpose else ():
        if classes := _classes_of_columns(row, shape):
            sign = f"Line {row.line} of {name} labels the columns {listing(classes, 4)}."
            doubt = advice(sign, "If each column is a sample, give $transpose.", transpose=True)
            header = replace(header, doubts=(doubt,))
    start = rows[first].line if first < len(rows) else rows[-1].line + 1
    return Layout(header, start, shape, rows[named[-1]] if named else None)


def left_out(rows: Sequence[Row], where: str, n_rows: int | None = None) -> tuple[str, ...]:
    """A note on lines that are no data, if there are any."""
    opening = f"Left out {count(n_rows or len(rows), 'line')} {where}, starting with line"
    return (f"{opening} {rows[0].line}: {quote(rows[0].text)}.",) if rows else ()


def _header_and_first_row(
    name: str, rows: list[Row], shape: Shape, options: ReadOptions
) -> tuple[range, int]:
    """The rows that name the columns, and the first row of data."""
    if options.header_rows or (options.skip is not None and options.header is not None):
        wide = (at for at, row in enumerate(rows) if row.n_filled > 1 or options.skip is not None)
        first = (top := next(wide, 0)) + (options.header_rows or bool(options.header))
        return range(top, min(first, len(rows))), first
    if not shape.numeric:  # With no numbers to go by, the first wide row is the header.
        top = next((at for at, row in enumerate(rows) if 2 * row.n_filled > shape.n_used), 0)
        first = top + 1
        for at, row in enumerate(rows[first : min(first + 2, len(rows) - 1)], first + 1):
            first = at if shape.width > 1 and all(map(_NO_TEXT.fullmatch, row.cells)) else first
        return (range(0), top) if options.header is False else (range(top, top + 1), first)
    solid, first = _first_data(rows, shape)
    header = _worded_header(rows[:first], shape, rows[first:])
    if options.header is False:
        return range(0), first if header is None else header
    if header is not None:
        if _may_be_data(rows[header], rows[first:], shape):
            _require_choice(name, rows[header], options)
        top = header - 1 if header and _spans(rows[header - 1], rows[header]) else header
        return range(top, header + 1), _below_subheadings(rows, header, shape, options)
    # Whoever asks for V1, V2, ... has seen the file with no header.
    is_by_number = options.columns and all(re.fullmatch(r"V\d+", name) for name in options.columns)
    for top in () if is_by_number and not options.header else dict.fromkeys((first, solid)):
        verdict = _is_numeric_header(rows[top], rows[top + 1 :], shape)
        if verdict is None:
            _require_choice(name, rows[top], options)
        if verdict:
            return range(top, top + 1), _below_subheadings(rows, top, shape, options)
    above = rows[first - 1]
    is_lone = first and not (shape.is_aligned or rows[first].after_gap or above.cells[0].startswith("#"))
    if is_lone and 1 < above.n_filled == len(above.cells) < shape.width:
        raise _mismatch(name, above, shape.width)
    return (range(first, first + 1), first + 1) if options.header else (range(0), first)


def _require_choice(name: str, row: Row, options: ReadOptions) -> None:
    if options.header is None and not options.as_is:
        fault = f"Line {row.line} of {name} is ambiguous: it may hold column names or data."
        raise ValueError(
            advice(fault, "Give $header or $data.", header=True, data=Parameter("header", False))
        )


def _may_be_data(row: Row, data: list[Row], shape: Shape) -> bool:
    """Whether a row of words names no numeric column, or just one while its other words recur below."""
    if len(row.cells) != shape.width or (kinds := shape.kinds(row)).count(WORD) > 1:
        return False
    if WORD not in kinds:  # An index has no name.
        return not (NUMBER in kinds or shape.is_numeric[0])
    below = {pair for other in data if other.cells != row.cells for pair in enumerate(other.cells)}
    words = {(at, cell) for at, cell in enumerate(row.filled) if cell and not shape.is_numeric[at]}
    return bool(words) and words <= below


def _first_data(rows: list[Row], shape: Shape) -> tuple[int, int]:
    """The first row that is surely data, and the first of the sparser rows of data just above it."""
    numbers, words = ([kinds.count(kind) for kinds in map(shape.kinds, rows)] for kind in (NUMBER, WORD))
    wide = [at for at, row in enumerate(rows) if len(row.cells) >= shape.width and numbers[at]]
    usual = median_low(numbers[at] for at in wide)
    full = [at for at in wide if 2 * numbers[at] > usual]
    solid = first = next((at for at in full if numbers[at] > words[at]), full[-1])
    for at in reversed(range(solid)):
        if (words[at] and numbers[at] <= words[at]) or len(rows[at].cells) == 1 < shape.width - 1:
            break
        if numbers[at] or MARK in rows[at].kinds:
            first = at
    return solid, first


def _worded_header(above: list[Row], shape: Shape, data: list[Row]) -> int | None:
    """In the nearest paragraph of wide rows, the last with the most different names."""
    best, most = None, 0
    for at, row in reversed(list(enumerate(above))):
        if best is not None and above[at + 1].after_gap:
            break
        names = _names_in(row, shape.width)
        is_wide = 2 * row.n_filled > shape.n_used or (not names[0] and row.n_filled == shape.n_used - 1)
        if (is_wide and (len(names) == shape.width or not shape.is_aligned)) or _is_short(names, shape, data):
            n_words = len(set(compress(names[::-1], (kind == WORD for kind in row.kinds[::-1]))))
            # The row below may be a subheading or, with one numeric column, data with a slip in it.
            wins_ties = best is not None and (len(shape.numeric) == 1 or _describes_columns(above[best]))
            if n_words + wins_ties > most:
                best, most = at, n_words
    return best


def _is_numeric_header(row: Row, data: list[Row], shape: Shape) -> bool | None:
    """Such a header runs in order, and is long or unlike the rows below. None if it cannot be told."""
    has_corner = _has_corner(row, data, shape)
    seen = [list(compress(r.cells[:300], (kind == NUMBER for kind in r.kinds))) for r in [row, *data[:20]]]
    numbers = as_numbers([cell for cells in seen for cell in cells])
    run, *below = np.split(numbers, np.cumsum(list(map(len, seen)))[:-1])
    if len(run) < 2 or not len(cells := numbers[len(run) :]) or not np.isfinite(run).all():
        return has_corner
    whole = not re.search("[.,]", "".join(seen[0])) and len(set(run)) == len(run)
    fractions = np.mean(cells != np.floor(cells))
    years = _are_years(run) and not _are_years(cells)
    if (has_corner and (whole or _order(run))) or (years and np.mean(np.abs(cells - 2000) < 500) < 0.25):
        return True
    if order := _order(run):
        are_positions = whole and fractions > 0 and np.array_equal(run, range(len(run)))
        unlike = len(run) > 2 and (WORD in shape.kinds(row) or run.min() / 10 > np.abs(cells).max())
        is_long = len(run) >= (5 if order == 2 else 12) and all(_order(other) < order for other in below[:3])
        if are_positions or unlike or is_long:
            return True
    if (n_foreign := _n_foreign_words(row, data) if whole else 0) > 2:
        return True
    unlike_data = whole and len(run) > 2 and len(below) > 4 and (fractions > 0.8 or n_foreign)
    return None if unlike_data or (years and np.all(np.diff(run) == 1)) else False


def _has_corner(row: Row, data: list[Row], shape: Shape) -> bool:
    """Whether a row starts as a header does above row names: with nothing, or with a word such as "name"."""
    if len(row.cells) < shape.width:
        return _is_short(row.cells, shape, data) and all(len(below.cells) == shape.width for below in data)
    if row.kinds[0] == BLANK:
        return row.n_filled == shape.n_used - 1 and _names_rows(data, in_order=True)
    return bool(_CORNER.fullmatch(row.cells[0])) and not any(_CORNER.fullmatch(r.cells[0]) for r in data)


def _order(run: np.ndarray) -> int:
    """2 if the numbers rise or fall in even steps, 1 if in any steps, or else 0."""
    with np.errstate(all="ignore"):
        steps = np.diff(run)
        is_ordered = bool(np.all(steps > 0) or np.all(steps < 0))
        return is_ordered + bool(is_ordered and len(steps) > 1 and np.ptp(steps) < 0.01 * abs(steps[0]))


def _are_years(run: np.ndarray) -> bool:
    return bool(np.isin(run, range(1700, 2201)).all())


def _n_foreign_words(row: Row, data: list[Row]) -> int:
    """In how many columns of a few repeated words the row has another, as "flag" over P and A; or 0."""
    levels = map(set, zip(*(below.cells for below in data), strict=False))
    columns = zip(row.cells, row.kinds, levels, strict=False)
    foreign = [top not in seen for top, kind, seen in columns if kind == WORD and 3 * len(seen) <= len(data)]
    return len(foreign) * all(foreign)


def _below_subheadings(rows: list[Row], header: int, shape: Shape, options: ReadOptions) -> int:
    """Pass over units and the like, unless there is one numeric column, where a word may be a slip."""
    first = header + 1
    while first < len(rows) - 1 and len(shape.numeric) > 1:
        row, kinds = rows[first], shape.kinds(rows[first])
        are_several = len(set(_words(row, shape))) > 1  # One word repeated may mean missing.
        describes = are_several or _mostly(_UNIT, row) or _UNITS_TITLE.fullmatch(row.cells[0])
        if NUMBER in kinds or WORD not in kinds or not (options.transpose or describes):
            break
        first += 1
    return first


def _words(row: Row, shape: Shape) -> list[str]:
    """Those in the numeric columns."""
    return list(compress(compress(row.cells, shape.is_numeric), (kind == WORD for kind in shape.kinds(row))))


def _mostly(pattern: re.Pattern[str], row: Row) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in row.cells) >= row.n_filled


def _describes_columns(row: Row) -> bool:
    return _mostly(_UNIT, row) or _mostly(_DESCRIPTION, row)


def _is_like_data(row: Row, shape: Shape) -> bool:
    """Whether a line has several numbers, or else fills every column and does not describe them."""
    is_full = row.n_filled >= shape.n_used > 1 and not _UNITS_TITLE.fullmatch(row.cells[0])
    is_like = row.kinds.count(NUMBER) > 1 or (is_full and not _describes_columns(row))
    return is_like and not row.cells[0].startswith("#")


def _classes_of_columns(row: Row, shape: Shape) -> list[str]:
    """The words, if they sort the columns into a few classes, which suggests that each is a sample."""
    classes = list(dict.fromkeys(words := _words(row, shape)))
    are_initials = all(len(word) == 1 and word.isupper() for word in classes)
    describes = _UNITS_TITLE.fullmatch(row.cells[0]) or (_describes_columns(row) and not are_initials)
    return classes if 1 < len(classes) <= len(words) // 2 and not describes else []


def _named_header(name: str, rows: list[Row], data: list[Row], shape: Shape) -> Header:
    last = rows[-1]
    names = _names_in(last, shape.width) if len(rows) == 1 else _joined_names(rows)
    is_short = _is_short(names, shape, data)
    has_slipped = is_short and _TEXT_HEADER.fullmatch(names[0]) and shape.is_numeric[:2] == [False, True]
    names = ["", *names] if is_short else names
    if has_slipped or (len(names) < shape.width and any(row.extent > len(names) for row in data)):
        raise _mismatch(name, last, shape.width)
    while len(names) > shape.width and not names[-1]:
        names.pop()
    header = Header.of(name, names + [""] * (shape.width - len(names)))
    lines = f"Line {last.line} holds" if len(rows) == 1 else f"Lines {rows[0].line} to {last.line} hold"
    sentence = f"{lines} the column names{', with none for the row names' if is_short else ''}."
    # Under no spanning name, the first column is the stub of a two-way table.
    has_stub = len(rows) > 1 and not rows[0].filled[0] and len({row.cells[0] for row in data}) == len(data)
    return replace(header, index=(header.names[0],) if is_short or has_stub else (), layout=(sentence,))


def _names_in(row: Row, width: int) -> list[str]:
    """The cells, less an opening such as the ``#`` of ``numpy.savetxt``."""
    first, *rest = row.filled
    if len(rest) == width and (first in ("#", "%") or first.endswith(":")):
        return rest
    return [first.removeprefix("# "), *rest]


def _spans(upper: Row, lower: Row) -> bool:
    """Whether the lower row repeats its names, and the one above tells them apart, as years do months."""
    if lower.after_gap or upper.n_filled < 2 or len(upper.cells) > len(lower.cells):
        return False
    names, joined = (list(filter(None, cells)) for cells in (lower.filled, _joined_names([upper, lower])))
    return len(set(names)) < len(names) and len(set(joined)) == len(joined)


def _joined_names(rows: list[Row]) -> list[str]:
    """A name from each column's cells. Above the last row, a cell reaches over the blanks on its right."""
    names = [list[str]() for _ in rows[-1].cells]
    for row in rows:
        name = ""
        for parts, cell in zip(names, row.filled + [""] * len(names), strict=False):
            name = cell or ("" if row is rows[-1] else name)
            parts += [name] if name and name not in parts else []
    return list(map(" ".join, names))


def _is_short(names: list[str], shape: Shape, data: list[Row]) -> bool:
    """R's ``write.table`` gives the column of row names no name."""
    lacks_one = 1 < len(names) == shape.width - 1 and any(row.extent == shape.width for row in data)
    return lacks_one and _names_rows(data)


def _names_rows(data: list[Row], in_order: bool = False) -> bool:
    """Whether the first column holds words or whole numbers, each once. ``in_order``: numbers must rise."""
    cells = [row.cells[0] for row in data]
    if not cells or len(set(cells)) < len(cells) * 0.9:
        return False
    if all(cell.isdecimal() for cell in cells):
        return not in_order or bool(np.all(np.diff(list(map(float, cells))) == 1))
    return 2 * sum(row.kinds[0] == WORD for row in data) > len(cells)


def _mismatch(name: str, header: Row, width: int) -> ValueError:
    fault = f"Line {header.line} of {name} has {count(header.extent, 'name')}, but the rows below have"
    fix = "If that line is a title, give $skip. If the numbers hold commas, save the file with semicolons."
    return ValueError(advice(f"{fault} {width:,} cells.", fix, skip=header.line))
