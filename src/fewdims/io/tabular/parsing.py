"""Arrow's CSV parser on one chunk of text whose rows all have the same fields."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fewdims.typing import BoolArray, FloatArray

from .block import Cells, Numbers, joined_text
from .classify import matches
from .splitting import BLANKS, GAPS, WHOLE_LINES, has_regular_quotes

# Arrow pays a price for each column of each piece that a thread takes, so wide tables want large pieces.
_PIECE_BYTES, _BYTES_A_COLUMN, _MOST_COLUMNS = 1 << 19, 1 << 12, 50_000


def parse_regular(
    text: bytes, sep: str, is_number: BoolArray, decimal: str, marks: Sequence[str]
) -> Cells | None:
    """The rows, with the columns that ``is_number`` as numbers if all of their cells are plain.

    None if a row has another count of fields, or a quote is text. The caller must check that each line
    became a row, as a field may hold a line end.
    """
    if sep == GAPS or len(is_number) > _MOST_COLUMNS:
        return None
    if sep == BLANKS or len(sep.encode()) > 1:
        if b'"' in text and (sep != BLANKS or not _is_single_spaced(text)):
            return None
        text = _single_spaced(text) if sep == BLANKS else text.replace(sep.encode(), WHOLE_LINES.encode())
        sep = sep if sep == BLANKS else WHOLE_LINES
    if not has_regular_quotes(text, sep):
        return None
    cells = _parse(text, sep, is_number, decimal, marks)
    if cells is None and is_number.any():
        return _parse(text, sep, np.zeros_like(is_number), decimal, marks)
    # Parsing loses leading zeros, which tell codes from numbers.
    if cells and cells.numbers and cells.n_rows:
        places, values = cells.numbers[0]
        maybe_codes = places[~(np.abs(np.modf(values[0])[0]) > 0)]  # The first is whole, or missing.
        if len(maybe_codes) and _has_leading_zeros(text, sep):
            is_number = is_number.copy()
            is_number[maybe_codes] = False
            return _parse(text, sep, is_number, decimal, marks)
    return cells


def _parse(text: bytes, sep: str, is_number: BoolArray, decimal: str, marks: Sequence[str]) -> Cells | None:
    types = {str(at): pa.float64() if number else pa.large_string() for at, number in enumerate(is_number)}
    try:
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(
                column_names=list(types), block_size=max(_PIECE_BYTES, _BYTES_A_COLUMN * len(types))
            ),
            csv.ParseOptions(delimiter=sep),
            csv.ConvertOptions(column_types=types, null_values=marks, decimal_point=decimal),
        )
    except pa.ArrowInvalid:
        return None
    numeric, textual = np.flatnonzero(is_number), np.flatnonzero(~is_number)
    numbers = [Numbers(numeric, as_matrix(table.select(numeric.tolist())))] if len(numeric) else []
    return Cells(len(table), numbers, textual, joined_text(table.select(textual.tolist()).columns))


def as_matrix(numbers: pa.Table) -> FloatArray:
    """Numeric columns side by side. A batch at a time, so that each is in the cache when it is copied."""
    batches = [batch.to_tensor(null_to_nan=True).to_numpy() for batch in numbers.to_batches() if len(batch)]
    return np.concatenate(batches) if batches else np.empty(numbers.shape)


def _has_leading_zeros(text: bytes, sep: str) -> bool:
    """Whether any field is a whole number such as 007. NumPy rules most text out sooner than a pattern."""
    content = np.frombuffer(text, np.uint8)
    is_digit = content - np.uint8(ord("0")) < 10
    opens = ~is_digit[:-2] & (content[:-2] != ord(".")) & (content[1:-1] == ord("0")) & is_digit[2:]
    edge = rf'[\x{ord(sep):02x}\s"]'
    may_have = opens.any() or text.startswith(b"0")
    return bool(may_have and matches(pa.array([text], pa.large_binary()), rf"(^|{edge})0[0-9]+($|{edge})")[0])


def _is_single_spaced(text: bytes) -> bool:
    return _single_spaced(text) == text


def _single_spaced(text: bytes) -> bytes:
    """With one space between fields, and none round a line."""
    content = np.frombuffer(b"\n" + text, np.uint8)
    is_blank = (content <= ord(" ")) & (content != ord("\n")) & (content != ord("\r"))
    keep = ~is_blank
    keep[:-1] |= content[1:] > ord(" ")
    content = np.where(is_blank, np.uint8(ord(" ")), content)[keep]
    return content[1:][(content[1:] != ord(" ")) | (content[:-1] > ord(" "))].tobytes()
