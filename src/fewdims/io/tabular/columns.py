"""Giving each column its type: numbers if all of its cells are numbers or missing, or else text as typed."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..table import ID_HEADER
from ..wording import count, quote
from .cells import COMMON_MARKS, NOTHING, Number, decimal_votes, forms, is_blank, kind_of, kinds_of, parse

_MOST_TITLES, _MOST_STRAY_WORDS, _SAMPLED = 5, 20, 200
_UNTIDY = "".join(sign for sign in map(chr, range(128)) if sign.isspace() or sign in NOTHING)
_ZERO_PADDED = r"^\s*0[0-9]+\s*$"


@dataclass(frozen=True, eq=False)
class Grid:
    """Columns of text or of numbers, and the line that each row came from. None is a column of ``matrix``."""

    columns: list[pa.ChunkedArray | None]
    lines: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    matrix: np.ndarray | None = None


@dataclass
class Typist:
    """Types the columns of one file, and keeps in ``strays`` the error for each that fell just short.

    ``decimal`` is the user's mark, and ``usual_decimal`` the one that the first rows agree on.
    """

    name: str
    lines: np.ndarray | None = None
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    usual_decimal: str | None = None
    points_may_group: bool = False
    named: bool = True
    rows_above: int = 0
    strays: dict[str, str] = field(default_factory=dict)

    @property
    def mark(self) -> str:
        """The decimal mark, or nothing if each column must show its own."""
        return self.decimal or self.usual_decimal or ("" if self.points_may_group else ".")

    @cached_property
    def marked_numbers(self) -> list[float]:
        parsed = (parse(mark, ".") or parse(mark, ",") for mark in self.missing)
        return [number.value for number in parsed if number]

    def type(self, column: str, cells: pa.ChunkedArray, insist: bool = False) -> pa.ChunkedArray:
        """If ``insist``, anything but numbers counts as a stray, and ``007`` is 7."""
        numbers = cells
        if is_text(cells):
            numbers = self._numbers(column, cells := pa.chunked_array([_whole(cells)]), insist)
        if numbers is None:
            return as_typed(cells)
        if marks := self.marked_numbers:
            exact = numbers.type if pa.types.is_floating(numbers.type) else pa.float64()
            marked = pc.is_in(numbers.cast(exact, safe=False), pa.array(marks).cast(exact))
            return pc.if_else(marked, None, numbers)
        return numbers

    def _numbers(self, column: str, cells: pa.ChunkedArray, insist: bool) -> pa.ChunkedArray | None:
        if not insist and self._is_wordy(cells):
            return None
        pointed = _with_points(cells) if self.mark == "," else cells
        numbers = _cast(pointed, (*COMMON_MARKS, *self.missing)) if self.mark else None
        numbers = self._parse(column, cells, insist) if numbers is None else numbers
        values = np.empty(0) if numbers is None else numbers.to_numpy()
        if (np.modf(values)[0] > 0).any():
            return numbers
        if not insist and _are_codes(column, cells):
            self.strays.pop(column, None)
            return None
        if np.any(np.abs(values) >= 2.0**53):  # A float would run long ids together.
            whole = _cast(cells, (), pa.int64())
            return whole if whole is not None or (ID_HEADER.fullmatch(column) and not insist) else numbers
        return numbers

    def _is_wordy(self, cells: pa.ChunkedArray) -> bool:
        """Whether a sample is so far from `_mostly_numbers` that the rest need not be looked at."""
        if len(cells) < 10 * _SAMPLED:
            return False
        sample = cells.take(np.random.default_rng(0).integers(len(cells), size=_SAMPLED)).drop_null()
        texts = [text for text in sample.to_pylist() if text.strip() not in self.missing]
        words = [text for text, kind in zip(texts, kinds_of(texts), strict=True) if kind == "word"]
        return 2 * len(words) > _SAMPLED and len(set(words)) > _MOST_STRAY_WORDS

    def _parse(self, column: str, cells: pa.ChunkedArray, insist: bool) -> pa.ChunkedArray | None:
        """Parse each different cell once."""
        encoded = _whole(cells).fill_null("").dictionary_encode()
        texts, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        kinds = np.where([text.strip() in self.missing for text in texts], "mark", kinds_of(texts))
        counts = np.bincount(codes)
        if not insist and not _mostly_numbers(counts[kinds == "number"], counts[kinds == "word"]):
            return None
        numeric = [text for text, kind in zip(texts, kinds, strict=True) if kind == "number"]
        decimal = self.decimal or self._decimal(numeric)
        if decimal is None:
            unclear = next(text for text in numeric if parse(text, ".") != parse(text, ","))
            self.strays[column] = self._ambiguity(column, unclear, codes == texts.index(unclear))
            return None
        parsed = [
            parse(text, decimal) if kind == "number" else None
            for text, kind in zip(texts, kinds, strict=True)
        ]
        bad = np.isin(kinds, ("number", "word")) & ~_agree(parsed, counts)
        if bad.any():
            self.strays[column] = self._stray(column, texts[codes[bad[codes].argmax()]], bad[codes])
            return None
        values = np.array([number.value if number else np.nan for number in parsed])
        return pa.chunked_array([pa.array(values[codes], from_pandas=True)])

    def _decimal(self, numbers: list[str]) -> str | None:
        """The column's own mark, or else the file's. None if 1,234 could be either."""
        votes = decimal_votes(forms(numbers))
        if any(votes.values()):
            return max(votes, key=lambda mark: (votes[mark], mark == self.usual_decimal))
        if self.usual_decimal:
            return self.usual_decimal
        if any("," in text for text in numbers):
            return None
        some_points = 0 < sum("." in text for text in numbers) < len(numbers)
        return None if some_points and self.points_may_group else "."

    def _place(self, column: str, found: np.ndarray) -> str:
        row = int(found.argmax())
        line = "" if self.lines is None else f" (line {self.lines[row]})"
        return f"Row {self.rows_above + row + 1}{line}, column {quote(column)} of {self.name}"

    def _stray(self, column: str, text: str, found: np.ndarray) -> str:
        others = f" The column has {count(int(found.sum()), 'such cell')}." if found.sum() > 1 else ""
        fault = (
            "is not a number" if kind_of(text) == "word" else "has another decimal mark or unit than expected"
        )
        if not self.named and self.lines is not None and self.rows_above + found.argmax() < _MOST_TITLES:
            others += (
                f" If that line holds column names, give --header --skip {self.lines[found.argmax()] - 1}."
            )
        return (
            f"{self._place(column, found)} holds {quote(text)}, which {fault}.{others} Correct it, or give "
            f"--missing {quote(text.strip())} to read it as missing, or --drop {quote(column)}."
        )

    def _ambiguity(self, column: str, text: str, found: np.ndarray) -> str:
        mark = "comma" if "," in text else "point"
        return (
            f"{self._place(column, found)} holds {quote(text)}, which is ambiguous: every {mark} has three "
            "digits after it, so it may mark decimals or thousands. Name the decimal mark with "
            "--decimal ',' or --decimal '.'"
        )


def is_text(cells: pa.ChunkedArray) -> bool:
    return not (pa.types.is_floating(kind := cells.type) or pa.types.is_integer(kind))


def as_typed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without the blanks round it, and with accents composed, so that what looks equal is equal."""
    whole = _whole(cells.cast(pa.large_string())).fill_null("")
    if pc.all(pc.string_is_ascii(whole)).as_py() and pc.ascii_trim(whole, _UNTIDY).equals(whole):
        return pa.chunked_array([whole])
    encoded = whole.dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    tidy = ["" if is_blank(text) else unicodedata.normalize("NFC", text.strip()) for text in texts]
    return pa.chunked_array([pa.array(tidy, pa.large_string()).take(encoded.indices)])


def _whole(cells: pa.ChunkedArray) -> pa.Array:
    """Arrow would copy even a single chunk, and joins several anew for each ``take``."""
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def _with_points(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimal commas as points. A number that had a point becomes text that no cast reads."""
    return pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")


def _cast(
    cells: pa.ChunkedArray, marks: tuple[str, ...], dtype: pa.DataType | None = None
) -> pa.ChunkedArray | None:
    try:
        if (marked := pc.is_in(cells, pa.array(marks, cells.type)).to_numpy()).any():
            # Not if_else: in some Arrow releases it garbles text that is a slice of a longer array.
            cells = cells.take(pa.array(np.arange(len(cells)), mask=marked))
        if len(cells) > _SAMPLED:  # Arrow is slow to fail on a long column of words.
            cells.slice(0, 50).cast(dtype or pa.float64())
        return cells.cast(dtype or pa.float64())
    except pa.ArrowInvalid:
        return None


def _mostly_numbers(numbers: np.ndarray, words: np.ndarray) -> bool:
    """From how often each different number and word occurs. Many different words make a column of codes."""
    if len(words) > _MOST_STRAY_WORDS and 10 * words.sum() > numbers.sum():
        return False
    return bool(numbers.sum() >= words.sum() or len(numbers) > 2 * len(words))


def _agree(parsed: list[Number | None], counts: np.ndarray) -> np.ndarray:
    """Which cells are numbers in the column's most common unit. Zero is the same in any."""
    units: dict[str, int] = {}
    for number, times in zip(parsed, counts, strict=True):
        if number and number.value:
            units[number.unit] = units.get(number.unit, 0) + times
    unit = max(units, key=units.__getitem__, default="")
    return np.array([bool(number and (number.unit == unit or not number.value)) for number in parsed])


def _are_codes(column: str, cells: pa.ChunkedArray) -> bool:
    """Whether leading zeros are meant, as in 007 or a postcode, and not one typist's slip."""
    longer = pc.filter(cells, pc.and_(pc.starts_with(cells, "0"), pc.not_equal(cells, "0")))
    padded = [text for text in longer.to_pylist() if re.match(_ZERO_PADDED, text)]
    if not padded:
        return False
    return (
        20 * (len(padded) - 1) > len(cells) or min(map(len, padded)) > 2 or bool(ID_HEADER.fullmatch(column))
    )
