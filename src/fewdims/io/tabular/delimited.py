"""Text to rows of cells: finding the separator, and parting lines at it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress

from ..source import Source
from .cells import Kind, forms, is_blank, kind_of

BLANKS, GAPS = " ", "  "
# No text holds this character, so each line is one cell.
WHOLE_LINES = "\x1f"
SEPARATORS = {
    "\t": "tabs",
    "::": "'::'",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    BLANKS: "spaces",
    GAPS: "gaps of two or more spaces",
}
_QUOTED = r'"((?:[^"]|"")*)"(?!\S)|'
_CELL = {BLANKS: re.compile(_QUOTED + r"(\S+)"), GAPS: re.compile(_QUOTED + r"(\S+(?: \S+)*)")}
# These also occur inside cells, so they must do better than the others to win.
_WEAK = (",", BLANKS, GAPS)
# A Markdown fence, or a rule in a table drawn with bars.
_DRAWN = re.compile(r"```\w*|(?=.*---)(?=.*[|+])[-:|+ ]+")
_HEAD_LINES, _HEAD_SIZE, _FEWEST_LINES = 1000, 1 << 16, 7
_SETTLED_LINES, _SETTLED_SIZE = 30, 1 << 14
_NO_NUMBERS = str.maketrans("", "", "0123456789.+-eE")

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # A cell may hold a whole document.


@dataclass
class Row:
    line: int
    cells: list[str]

    @cached_property
    def forms(self) -> Sequence[str]:
        return forms(self.cells)

    @cached_property
    def kinds(self) -> list[Kind]:
        """Kept, since the first rows are asked about many times."""
        return list(map(kind_of, self.forms))


def examined(rows: list[Row]) -> list[Row]:
    """The rows, with the forms and kinds of their cells, which are found soonest for all at once."""
    every, stop = forms(list(chain.from_iterable(row.cells for row in rows))), 0
    kinds = list(map(kind_of, every))
    for row in rows:
        start, stop = stop, stop + len(row.cells)
        row.forms, row.kinds = every[start:stop], kinds[start:stop]
    return rows


def text_lines(source: Source, encoding: str | None = None) -> Iterator[str]:
    """The lines, each with its end, whichever kind that is."""
    with (
        decoding(source.name, encoding),
        io.TextIOWrapper(source.open(), encoding or "utf-8", newline="") as stream,
    ):
        first = stream.readline()
        if "\0" in first.rstrip("\0\r\n")[:2]:
            raise UnicodeError("it holds zero bytes")
        yield first.lstrip("\ufeff")
        yield from stream


@contextmanager
def decoding(name: str, encoding: str | None) -> Iterator[None]:
    """Say what to do if the text read meanwhile is not in this encoding."""
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"There is no text encoding {encoding!r}. {_ENCODINGS}") from None
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{name} is not {encoding or 'UTF-8'} text, nor a known binary format. {_ENCODINGS}"
        ) from error


_ENCODINGS = (
    "Name the file's encoding with --encoding: cp1252 or latin-1 (Western Europe), gbk (Chinese), "
    'shift_jis (Japanese), cp1251 (Cyrillic) or utf-16 (Excel\'s "Unicode text").'
)


def first_lines(lines: Iterable[str]) -> list[str]:
    """Enough lines to judge the layout by."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) == _HEAD_LINES or size > max(_HEAD_SIZE, _FEWEST_LINES * len(line)):
            break
        if size - len(line) <= _SETTLED_SIZE < size and _differ_only_in_numbers(head[-_SETTLED_LINES:]):
            break
    return head


def _differ_only_in_numbers(lines: list[str]) -> bool:
    """Then the data has surely begun, and more lines would tell nothing new."""
    rests = {line.translate(_NO_NUMBERS) for line in lines}
    mostly_digits = 2 * sum(map(str.isdigit, lines[-1][:200])) > len(lines[-1][:200])
    return len(lines) == _SETTLED_LINES and len(rests) == 1 and mostly_digits and lines[-1][0] not in "#%"


def split(lines: Iterable[str], sep: str, first_line: int = 1, *, strict: bool = False) -> Iterator[Row]:
    """Rows, less the blank ones. If ``strict``, a misplaced quote is a ``csv.Error``."""
    if sep in _CELL or len(sep) > 1:
        yield from split_by_line(lines, sep, first_line)
        return
    reader, line = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict), first_line
    for cells in reader:
        if _has_content(cells, sep):
            yield Row(line, cells)
        line = first_line + reader.line_num


def split_by_line(lines: Iterable[str], sep: str, first_line: int = 1) -> Iterator[Row]:
    """A row for each line, so that a quote which is never closed cannot swallow the lines below."""
    for line, text in enumerate(lines, first_line):
        cells = _split_line(text.rstrip("\r\n"), sep)
        if _has_content(cells, sep):
            yield Row(line, cells)


def _has_content(cells: list[str], sep: str) -> bool:
    drawn = (sep == "|" or len(cells) == 1) and _DRAWN.fullmatch("|".join(cells))
    return not (drawn or all(map(is_blank, cells)))


def _split_line(text: str, sep: str) -> list[str]:
    if sep == BLANKS and '"' not in text:
        return text.split()
    if sep in _CELL:
        return [bare or quoted.replace('""', '"') for quoted, bare in _CELL[sep].findall(text)]
    try:
        return next(csv.reader([text], delimiter=sep, skipinitialspace=True, strict=True), [])
    except (csv.Error, TypeError):  # The quotes are part of the text, or the separator is a long one.
        return [re.sub(r'^\s*"([^"]*)"\s*$', r"\1", cell) for cell in text.split(sep)]


def split_head(head: Sequence[str], sep: str, first_line: int = 1) -> list[Row]:
    rows: list[Row] = []
    try:
        rows.extend(split(head, sep, first_line, strict=True))
    except csv.Error as error:
        # The first lines of a long file may well end inside a quoted cell.
        cut = len(head) == _HEAD_LINES or sum(map(len, head)) > _HEAD_SIZE
        if not (cut and rows and "end of data" in str(error)):
            rows = list(split_by_line(head, sep, first_line))
    return examined(rows)


def usual_width(rows: Iterable[Row]) -> int:
    """The count of cells in a row of data. Rows with many numbers have the most say."""
    votes: dict[int, int] = defaultdict(int)
    for row in rows:
        votes[len(row.cells)] += 1 + row.kinds.count("number")
    return max(votes, key=lambda width: (votes[width], width), default=0)


def numeric_columns(rows: Iterable[Row], width: int) -> list[int]:
    """Where rows of this width hold numbers at least as often as words."""
    columns = zip(*(row.kinds for row in rows if len(row.cells) == width), strict=True)
    return [at for at, kinds in enumerate(columns) if kinds.count("number") >= (kinds.count("word") or 1)]


def find_separator(head: Sequence[str], first_line: int) -> tuple[str, list[Row]]:
    """The separator that parts the most lines alike, above all into numbers, and the rows that it gives.

    It is a tab for one column.
    """
    text = "".join(head)
    if ", " in text and _has_two_kinds_of_comma(head):
        raise ValueError(
            "Some commas have a space after them and some do not, so they may also be decimal marks. "
            "If they are, give --sep ', ' --decimal ','. If they all part cells, give --sep ','."
        )
    has_blanks = any(len(line.split(None, 1)) > 1 for line in head)
    rows, best, most = {}, "\t", (0, False, 0)
    for sep in (sep for sep in SEPARATORS if (has_blanks if sep == BLANKS else sep in text)):
        if most[:2] <= (3 * len(head), sep not in _WEAK):  # Otherwise it cannot win.
            rows[sep] = split_head(head, sep, first_line)
            best, most = (sep, score) if (score := _score(rows[sep], sep)) > most else (best, most)
    return best, rows.get(best) or split_head(head, best, first_line)


def _has_two_kinds_of_comma(head: Sequence[str]) -> bool:
    """As in ``1,5, 2,5``, on most lines."""
    lines = [line.strip() for line in head if line.strip()]
    parted = (line.split(", ") for line in lines if ", " in line and re.search(r"\d,\d", line))
    return 2 * sum(
        all(re.fullmatch(r"\s*[-+]?\d+(,\d+)?", cell) for cell in cells) for cells in parted
    ) > len(lines)


def _score(rows: list[Row], sep: str) -> tuple[int, bool, int]:
    width = usual_width(rows)
    alike = [row.cells for row in rows if len(row.cells) == width]
    numeric = numeric_columns(rows, width) if width > 1 else []
    if not numeric and (width < 2 or sep in _CELL or 2 * len(alike) <= len(rows)):
        return 0, False, 0
    if sep == "," and width == 2 and len(rows[0].cells) == 1 and _one_column_with_commas(rows):
        return 0, False, 0
    if sep == GAPS and 2 * sum(any(map(_are_numbers, cells)) for cells in alike) > len(alike):
        return 0, False, 0
    is_numeric = list(map(set(numeric).__contains__, range(width)))
    characters = sum(len("".join(map(str.strip, compress(cells, is_numeric)))) for cells in alike)
    return len(alike) * (3 if numeric else 1), sep not in _WEAK, characters


def _are_numbers(cell: str) -> bool:
    """Whether a cell is several numbers, as where wide ones leave a single blank between aligned columns."""
    return kind_of(cell) == "word" and all(kind_of(word) == "number" for word in cell.split())


def _one_column_with_commas(rows: list[Row]) -> bool:
    return all(kind_of(",".join(row.cells)) != "word" for row in rows[1:])
