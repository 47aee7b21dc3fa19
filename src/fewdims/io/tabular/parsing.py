"""Arrow's CSV parser, on a chunk of text whose rows all have the same fields."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fewdims.typing import BoolArray

from .block import Cells, Numbers
from .cells import trimmed
from .chunks import PIECE_BYTES
from .splitting import BLANKS, GAPS, WHOLE_LINES, has_regular_quotes

# The marks that the parser is told of. The others are read too, more slowly.
_COMMON_MARKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "?", "-", ".", "***")
_MOST_COLUMNS, _LEAST_PIECE = 50_000, 1 << 18


def parse(text: bytes, sep: str, is_number: BoolArray, decimal: str, marks: Sequence[str]) -> Cells | None:
    """The rows, with the columns that ``is_number`` as numbers if all of their cells are plain.

    None if a row has another count of fields, or a quote is text; and if large text has a cell that is not
    plain, since in pieces most of it will do.
    """
    if sep == GAPS or len(is_number) > _MOST_COLUMNS:
        return None
    plain = b"\n".join(b" ".join(line.split()) for line in text.splitlines()) if sep == BLANKS else text
    if len(sep.encode()) > 1:
        plain, sep = text.replace(sep.encode(), WHOLE_LINES.encode()), WHOLE_LINES
    has_quotes = b'"' in text
    is_unchanged = plain is text or plain.strip() == text.strip()
    if has_quotes and not (is_unchanged and has_regular_quotes(text, sep)):
        return None
    types = {str(at): pa.float64() if number else pa.large_string() for at, number in enumerate(is_number)}
    # Small pieces stay in the cache, but Arrow pays a price for each column of each.
    share = min(len(plain) // (2 * pa.cpu_count()) + 1, 2**14 * len(types))
    piece_bytes = max(share, PIECE_BYTES, 512 * len(types))
    nulls = [*_COMMON_MARKS, *marks]
    reading = csv.ReadOptions(column_names=list(types), block_size=piece_bytes)
    converting = csv.ConvertOptions(column_types=types, null_values=nulls, decimal_point=decimal)
    splitting = csv.ParseOptions(delimiter=sep, quote_char=has_quotes and '"', newlines_in_values=has_quotes)
    try:
        table = csv.read_csv(pa.py_buffer(plain), reading, splitting, converting)
    except pa.ArrowInvalid:
        may_be_text = is_number.any() and len(text) < 2 * PIECE_BYTES
        return parse(plain, sep, np.zeros_like(is_number), decimal, marks) if may_be_text else None
    if not len(table):
        return None
    places, columns = np.flatnonzero(is_number).tolist(), table.columns
    numbers = [Numbers.of(places, [columns[place] for place in places])] if places else []
    # Parsing loses leading zeros, which tell codes from numbers. A column of codes has no fractions.
    for _, values in numbers:
        may_be_codes = ~(np.abs(np.modf(values[0])[0]) > 0)
        if may_be_codes.any() and _has_leading_zeros(plain, sep):
            is_number = is_number.copy()
            is_number[places] = ~may_be_codes
            return parse(plain, sep, is_number, decimal, marks)
    texts = {place: trimmed(columns[place].combine_chunks()) for place in np.flatnonzero(~is_number).tolist()}
    return Cells(len(table), numbers, texts)


def _has_leading_zeros(text: bytes, sep: str) -> bool:
    """Whether any field or word starts with a zero and another digit."""
    for start in range(0, len(text), _LEAST_PIECE):  # Such pieces stay in the cache.
        content = np.frombuffer(text[max(start - 2, 0) : start + _LEAST_PIECE], np.uint8)
        opens = (content[:-2] == ord(sep)) | (content[:-2] <= ord('"'))
        if np.any(opens & (content[1:-1] == ord("0")) & (content[2:] - np.uint8(ord("0")) < 10)):
            return True
    return text[:1] == b"0" and text[1:2].isdigit()
