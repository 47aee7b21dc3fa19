"""What many cells of text mean. Arrow reads the plain numbers, and `cells` each different one of the rest."""

import unicodedata
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewdims.typing import BoolArray, FloatArray, IntArray

from ..options import ReadOptions
from .cells import MARK_PATTERN, NOTHING, UNITS, detection_limit, is_blank, kind_of, parse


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


_PLAIN = r"^[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?$"
_AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# Whatever does not match is surely a word, which spares a look at each of a million names or dates.
_MAYBE_NO_WORD = (
    rf"(?i)^[^\pL\pN]*(\p{{Nd}}[^\pL:/-]*([ed][-+−]?\p{{Nd}}+)?|inf|infinity|{MARK_PATTERN})?[^\pL\pN]*$"
)
_SHARES_OF_LIMIT = {"half": 0.5, "limit": 1.0, "zero": 0.0}
_UNTIDY = "".join(sign for sign in map(chr, range(128)) if sign.isspace() or sign in NOTHING)


@dataclass(frozen=True)
class Classified:
    """For each cell: its `Cell`, its value under each decimal mark or NaN, and its place in ``UNITS``."""

    kinds: IntArray
    with_point: FloatArray
    with_comma: FloatArray
    units: IntArray


def classify(cells: pa.Array, options: ReadOptions) -> Classified:
    """Read cells of text, heeding the user's words for missing and the rule for detection limits."""
    size, cells = len(cells), pc.ascii_trim(cells, " \t")
    kinds = np.full(size, Cell.WORD, np.uint8)
    found = Classified(kinds, np.full(size, np.nan), np.full(size, np.nan), np.zeros(size, np.uint8))
    rest = np.arange(size)
    for read in (_whole_numbers, _plain_numbers):
        done = read(cells, rest, found)
        cells, rest = cells.filter(~done), rest[~done]
    words = pa.array(options.missing, cells.type)
    unsure = matches(cells, _MAYBE_NO_WORD) | as_mask(pc.is_in(pc.utf8_trim_whitespace(cells), words))
    if unsure.any():
        encoded = cells.filter(unsure).dictionary_encode()
        distinct = np.array([_one_cell(text, options) for text in encoded.dictionary.to_pylist()])
        at, each = rest[unsure], distinct[encoded.indices.to_numpy()]
        kinds[at], found.with_point[at], found.with_comma[at], found.units[at] = each.T
    return found


def _whole_numbers(cells: pa.Array, places: IntArray, found: Classified) -> BoolArray:
    done = as_mask(pc.ascii_is_decimal(cells))
    digits, at = cells.filter(done), places[done]
    lengths = pc.binary_length(digits).to_numpy()
    padded = as_mask(pc.starts_with(digits, "0")) & (lengths > 1)
    found.kinds[at] = np.where(padded, np.where(lengths > 2, Cell.CODE, Cell.PADDED), Cell.WHOLE)
    found.with_point[at] = found.with_comma[at] = digits.cast(pa.float64()).to_numpy()
    return done


def _plain_numbers(cells: pa.Array, places: IntArray, found: Classified) -> BoolArray:
    done = matches(cells, _PLAIN)
    numbers, at = cells.filter(done), places[done]
    point, comma = (as_mask(pc.match_substring(numbers, mark)) for mark in ".,")
    ambiguous = matches(numbers, _AMBIGUOUS)
    values = (
        (pc.replace_substring(numbers, ",", ".") if comma.any() else numbers).cast(pa.float64()).to_numpy()
    )
    as_thousands = np.full(len(values), np.nan)
    as_thousands[ambiguous] = np.rint(1000 * values[ambiguous])
    found.with_point[at] = np.where(comma, as_thousands, values)
    found.with_comma[at] = np.where(point, as_thousands, values)
    found.kinds[at] = np.select(
        [ambiguous & point, ambiguous, point, comma],
        [Cell.AMBIGUOUS_POINT, Cell.AMBIGUOUS_COMMA, Cell.POINT, Cell.COMMA],
        Cell.WHOLE,
    )
    return done


def _one_cell(text: str, options: ReadOptions) -> tuple[Cell, float, float, int]:
    kind, share = kind_of(text), 1.0
    if kind == "blank":
        return Cell.BLANK, np.nan, np.nan, 0
    if kind == "mark" or text.strip() in options.missing:
        return Cell.MARK, np.nan, np.nan, 0
    if limit := detection_limit(text):
        if options.detection_limit is None:
            return Cell.LIMIT, np.nan, np.nan, 0
        text, share = limit, _SHARES_OF_LIMIT[options.detection_limit]
    point, comma = parse(text, "."), parse(text, ",")
    if not (number := point or comma):
        return Cell.WORD, np.nan, np.nan, 0
    if not (point and comma):
        cell = Cell.POINT if point else Cell.COMMA
    elif point == comma:
        cell = Cell.WHOLE
    else:
        cell = Cell.AMBIGUOUS_COMMA if "," in text else Cell.AMBIGUOUS_POINT
    with_point, with_comma = (share * reading.value if reading else np.nan for reading in (point, comma))
    return cell, with_point, with_comma, UNITS.index(number.unit)


def as_typed(cells: pa.Array) -> pa.Array:
    """Text without the blanks round it, and with accents composed, so that what looks equal is equal."""
    cells = cells.cast(pa.large_string()).fill_null("")
    if pc.all(pc.string_is_ascii(cells)).as_py() and pc.ascii_trim(cells, _UNTIDY).equals(cells):
        return cells
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    tidy = ["" if is_blank(text) else unicodedata.normalize("NFC", text.strip()) for text in texts]
    return pa.array(tidy, pa.large_string()).take(encoded.indices)


def matches(cells: pa.Array, pattern: str) -> BoolArray:
    return as_mask(pc.match_substring_regex(cells, pattern)) if len(cells) else np.zeros(0, bool)


def as_mask(truths: pa.Array) -> BoolArray:
    return truths.to_numpy(zero_copy_only=False)
