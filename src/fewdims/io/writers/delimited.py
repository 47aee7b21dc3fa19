"""CSV. orjson prints the numbers, as exactly as Arrow and several times faster. Arrow joins the lines."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import IO

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|inf)$"
# A spreadsheet may split cells at any of these, and so find a formula in the middle of one.
_SPLITTING = ',;\t"\r\n'
_BLOCK_CELLS = 2**16


def write_csv(frames: Iterable[pd.DataFrame], stream: IO[bytes], sep: str) -> None:
    for number, frame in enumerate(frames):
        if not number:
            stream.write(sep.join(_escaped(frame.columns).to_pylist()).encode())
        runs, height = list(_runs(frame)), max(1, _BLOCK_CELLS // max(1, frame.shape[1]))
        for top in range(0, len(frame), height):
            stream.write(_lines([run[top : top + height] for run in runs], sep, frame.shape[1]))
    stream.write(b"\n")


def _lines(runs: list[np.ndarray | pa.Array], sep: str, width: int) -> pa.Buffer:
    """Each field starts with the separator before it, or with the end of the line above."""
    fields: list[pa.Array | str] = []
    for at, run in enumerate(runs):
        lead = sep if at else "\n"
        fields += [_printed(run, lead, sep)] if isinstance(run, np.ndarray) else [lead, run]
    lines: pa.Array = fields[0] if len(fields) == 1 else pc.binary_join_element_wise(*fields, "")
    if width == 1:  # Readers pass over a blank line.
        lines = pc.if_else(pc.equal(lines, "\n"), '\n""', lines)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _runs(frame: pd.DataFrame) -> Iterator[np.ndarray | pa.Array]:
    """Neighbouring columns of one numeric type as a matrix, and each other column as text."""
    for dtype, places in groupby(range(frame.shape[1]), frame.dtypes.tolist().__getitem__):
        run = frame.iloc[:, list(places)]
        is_number = isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype.itemsize <= 8
        if is_number and not np.isinf(values := run.to_numpy(dtype.type)).any():  # JSON has no infinity.
            yield values
        else:
            yield from (_escaped(cells.astype(str).where(cells.notna(), "")) for _, cells in run.items())


def _printed(run: np.ndarray, lead: str, sep: str) -> pa.Array:
    """A string for each row, in which NaN is a blank and a whole number has no decimals."""
    listed = bytearray(orjson.dumps(run.ravel(), option=orjson.OPT_SERIALIZE_NUMPY))
    listed[0] = listed[-1] = ord(",")
    if b"n" in listed:
        listed = listed.replace(b"null", b"")
    if run.dtype.kind == "f" and (run == np.rint(run)).any():
        listed = listed.replace(b".0,", b",")
    text = np.frombuffer(listed, np.uint8)
    commas = np.flatnonzero(text == ord(","))
    starts = commas[:: run.shape[1]].astype(np.int32)
    if sep != ",":
        text[commas] = ord(sep)
    text[starts] = ord(lead)
    return pa.StringArray.from_buffers(len(run), pa.py_buffer(starts), pa.py_buffer(text))


def _escaped(texts: pd.Series | pd.Index) -> pa.Array:
    """With an apostrophe before a formula, and in quotes where a spreadsheet needs them."""
    cells = pa.table({"": texts.array})[0].combine_chunks().cast(pa.string())
    content = bytes(cells.buffers()[2] or b"")  # Far quicker to search than each cell is.
    if any(mark in content for mark in b"=+-@\t\r"):
        runs = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
        cells = pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)
    if any(mark in content for mark in _SPLITTING.encode()):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(pc.match_substring_regex(cells, f"[{_SPLITTING}]"), quoted, cells)
    return cells
