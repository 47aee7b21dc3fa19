"""What cells of text mean: nothing, a mark for missing, a number as people write them, or a word."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewdims.typing import BoolArray, FloatArray, IntArray

from ..options import ReadOptions


class Cell(IntEnum):
    """The kinds of cell. Those from WHOLE on are numbers."""

    BLANK = 0
    MARK = 1  # NA
    WORD = 2
    LIMIT = 3  # <0.5
    WHOLE = 4  # 12
    PADDED = 5  # 07
    CODE = 6  # 007
    POINT = 7  # 1.5
    COMMA = 8  # 1,5
    AMBIGUOUS_POINT = 9  # 1.234
    AMBIGUOUS_COMMA = 10  # 1,234
    PARSED = 11  # A number whose text was not kept.


UNITS = ("", "%", *"$€£¥₹₩")
# Stray separators, left by saving a file once in each of two locales, count as nothing.
_BLANK = r"^[\s,;\x1a\x00]*$"
_MARKS = (
    r"[-+]?nan|n[/.]?a\.?|<na>|null|none|missing|\\n|[-–—:=]+|\.+|\*+|\?+|…"
    r"|#(n/a|na|nv|div/0!|value!|num!|null!|ref!|name\?)"
)
# The ranges hold the letters of most scripts. Unicode's own class takes a millisecond to compile.
_NO_LETTER = r"[^a-z:/\x{370}-\x{1fff}\x{3040}-\x{d7ff}]"
# Whatever does not match is surely a word, which spares a look at each of a million names or times.
_MAYBE_NO_WORD = rf"(?i)^({_NO_LETTER}+([ed][-+−]?\d{_NO_LETTER}*)?|[-+]?inf(inity)?|{_MARKS})?$"
_EXPONENT = r"[eE][-+]?\d+"
# By decimal mark. Digits are grouped in threes, or in India in twos and a last three.
_GROUPED = {".": r"(([,' ]\d{3})+|(,\d\d)+,\d{3})", ",": r"([.' ]\d{3})+"}
_CURRENCY = f"[{''.join(UNITS[2:])}]"
# Patterns and their replacements, which take ($1,200.50), < 0,5 or 1.2D+03 to a sign and digits.
_UNDRESSING = {
    r"\p{Cf}|^'|^[<≤]=? ?": "",
    "[−–]": "-",
    "’": "'",
    r"^\((.*)\)$|^(.*)-$": r"-\1\2",
    rf"^([-+]?) ?(?:{_CURRENCY} ?)?(.*?) ?(?:{_CURRENCY}|(%))?$": r"\1\2\3",
    r"[dD]([-+]\d+)$": r"e\1",
}
_SHARES_OF_LIMIT = {None: np.nan, "half": 0.5, "limit": 1.0, "zero": 0.0}
_DEFAULTS = ReadOptions()


class Classified(NamedTuple):
    """For each cell: its `Cell`, its value under each decimal mark or NaN, and its place in ``UNITS``."""

    kinds: IntArray
    with_point: FloatArray
    with_comma: FloatArray
    units: IntArray


def classify(cells: pa.Array, options: ReadOptions) -> Classified:
    """Read trimmed cells, heeding the user's words for missing and the rule for detection limits."""
    kinds, values = np.full(len(cells), Cell.WORD, "u1"), np.full((2, len(cells)), np.nan)
    found = Classified(kinds, values[0], values[1], np.zeros_like(kinds))
    # Running numbers all differ, and need no pattern.
    is_whole = _mask(pc.and_not(pc.ascii_is_decimal(cells), pc.starts_with(cells, "0")))
    kinds[is_whole], values[:, is_whole] = Cell.WHOLE, cells.filter(is_whole).cast(pa.float64()).to_numpy()
    unsure = ~is_whole
    rest = cells.filter(unsure) if is_whole.any() else cells
    unsure[~is_whole] = matches(rest, _MAYBE_NO_WORD) | is_among(rest, options.missing)
    if unsure.any():
        encoded = cells.filter(unsure).dictionary_encode()
        which = encoded.indices.to_numpy().astype(np.intp)
        for field, distinct in zip(found, _classify_each(encoded.dictionary, options), strict=True):
            field[unsure] = distinct.astype(field.dtype)[which]
    return found


def _classify_each(cells: pa.Array, options: ReadOptions) -> Classified:
    bare, units, is_limit = cells, np.zeros(len(cells), int), np.zeros(len(cells), bool)
    is_dressed = ~matches(cells, rf"^[-+]?[\d.,]+({_EXPONENT})?$") & matches(cells, "[0-9０-９]")
    if is_dressed.any():
        is_dressed &= ~matches(cells, r"\p{No}")  # 10² is not 102.
        dressed = pc.utf8_normalize(cells.filter(is_dressed), "NFKC")
        is_limit[is_dressed] = matches(dressed, "^[<≤]")
        units[is_dressed] = np.argmax([matches(dressed, rf"\Q{unit}\E") & bool(unit) for unit in UNITS], 0)
        for pattern, replacement in _UNDRESSING.items():
            dressed = pc.replace_substring_regex(dressed, pattern, replacement)
        bare = pc.replace_with_mask(cells, pa.array(is_dressed), dressed)
    point, comma = _values(bare, "."), _values(bare, ",")
    no_point, no_comma = np.isnan(point), np.isnan(comma)
    is_mark = matches(cells, f"(?i)^({_MARKS})$") & ~is_among(cells, ["Na"])  # Sodium.
    first_to_hold = {
        Cell.BLANK: matches(cells, _BLANK),
        Cell.MARK: is_mark | (is_among(cells, options.missing) & (is_limit | (no_point & no_comma))),
        Cell.WORD: no_point & no_comma,
        Cell.LIMIT: is_limit & (options.detection_limit is None),
        Cell.POINT: no_comma,
        Cell.COMMA: no_point,
        Cell.AMBIGUOUS_POINT: np.abs(point) < np.abs(comma),
        Cell.AMBIGUOUS_COMMA: point != comma,
        Cell.CODE: matches(cells, r"^0\d\d+$"),
        Cell.PADDED: matches(cells, r"^0\d$"),
    }
    kinds = np.select(list(first_to_hold.values()), list(first_to_hold), Cell.WHOLE)
    share = np.select([kinds < Cell.WHOLE, is_limit], [np.nan, _SHARES_OF_LIMIT[options.detection_limit]], 1)
    return Classified(kinds, share * point, share * comma, units)


def _values(cells: pa.Array, decimal: str) -> FloatArray:
    """NaN where a cell is no number under this decimal mark."""
    plain = rf"(\d+\{decimal}?\d*|\{decimal}\d+)({_EXPONENT}|%)?"
    grouped = rf"[1-9]\d{{0,2}}{_GROUPED[decimal]}(\{decimal}\d*)?%?"
    is_number = matches(cells, rf"^[-+]?({plain}|{grouped}|(?i:inf|infinity))$")
    numbers, values = cells.filter(is_number), np.full(len(cells), np.nan)
    for old, new in (("," if decimal == "." else ".", ""), ("'", ""), (" ", ""), (",", "."), ("%", "e-2")):
        numbers = pc.replace_substring(numbers, old, new)
    values[is_number] = numbers.cast(pa.float64()).to_numpy()
    return values


def as_numbers(texts: Iterable[str]) -> FloatArray:
    """The values of cells whose decimal mark is not known, taking a point where both would do; or NaN."""
    found = classify(trimmed(pa.array(texts, pa.large_string())), _DEFAULTS)
    return np.where(np.isnan(found.with_point), found.with_comma, found.with_point)


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(cells)


def matches(cells: pa.Array, pattern: str) -> BoolArray:
    return _mask(pc.match_substring_regex(cells, pattern))


def is_among(cells: pa.Array, words: Sequence[str]) -> BoolArray:
    return _mask(pc.is_in(cells, pa.array(words, cells.type))) if words else np.zeros(len(cells), bool)


def _mask(flags: pa.BooleanArray) -> BoolArray:
    return flags.to_numpy(zero_copy_only=False)
