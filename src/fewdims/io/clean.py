"""The fast way through a large file whose rows are all like the first few. Any surprise gives None."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
from pyarrow import csv

from .cells import COMMON_MARKS, is_plain
from .columns import Grid
from .delimited import Row
from .layout import Layout
from .source import Source, check_fits

SMALLEST = 1 << 19
# Above this size a compiled loop repays loading Numba.
SMALLEST_COMPILED = 1 << 25
_PIECE = 1 << 21


def read_clean(
    source: Source, sep: str, decimal: str, layout: Layout, head: list[Row], text: Collection[int]
) -> Grid | None:
    """``source`` is UTF-8, ``head`` its first rows of data, and ``text`` the columns to keep as typed."""
    if source.size < SMALLEST or not head or any(len(row.cells) != layout.width for row in head):
        return None
    columns = [
        set(cells).difference(COMMON_MARKS) for cells in zip(*(row.cells for row in head), strict=True)
    ]
    plain = [
        at not in text and all(is_plain(cell, decimal) for cell in cells) for at, cells in enumerate(columns)
    ]
    content = source.view()
    ends = islice(re.finditer(rb"\r\n?|\n", content), layout.start - 1)
    body = memoryview(content)[
        max((end.end() for end in ends), default=3 * (content[:3] == b"\xef\xbb\xbf")) :
    ]
    if len(sep.encode()) > 1:
        body, sep = memoryview(bytes(body).replace(sep.encode(), b"\x1f")), "\x1f"
    if all(plain) and len(body) >= SMALLEST_COMPILED:
        in_bytes = all(cell.isdecimal() and int(cell) < 256 for cells in columns for cell in cells)
        for dtype in [np.uint8] * in_bytes + [np.float64]:
            if (
                matrix := _compiled(np.frombuffer(body, np.uint8), sep, decimal, layout.width, dtype)
            ) is not None:
                return Grid(matrix)
    typed = [is_number and bool(cells) for is_number, cells in zip(plain, columns, strict=True)]
    return _by_arrow(body, sep, decimal, typed)


def _compiled(body: np.ndarray, sep: str, decimal: str, width: int, dtype: type) -> np.ndarray | None:
    from . import number_kernels as kernels

    cuts = sorted({0, len(body), *(kernels.next_line(body, at) for at in range(_PIECE, len(body), _PIECE))})
    pieces = [body[start:stop] for start, stop in pairwise(cuts)]
    pieces[-1] = np.frombuffer(pieces[-1].tobytes().rstrip(b"\r\n") + b"\n", np.uint8)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        tops = np.cumsum([0, *pool.map(kernels.count_lines, pieces)])
        if tops[-1] * width > len(body) + 1:
            return None
        check_fits(int(tops[-1]) * width * np.dtype(dtype).itemsize, "Reading the table")
        matrix: np.ndarray = np.empty((tops[-1], width), dtype)

        def parse(at: int) -> bool:
            out = matrix[tops[at] : tops[at + 1]]
            if dtype is np.uint8:
                return kernels.parse_bytes(pieces[at], ord(sep), out)
            return kernels.parse_floats(pieces[at], ord(sep), ord(decimal), out)

        parsed = all(pool.map(parse, range(len(pieces))))
        pool.shutdown(cancel_futures=True)
    return matrix if parsed else None


def _by_arrow(body: memoryview, sep: str, decimal: str, numeric: list[bool]) -> Grid | None:
    types = {str(at): pa.float64() if number else pa.large_string() for at, number in enumerate(numeric)}
    # Arrow pays a price for each column of each block, so wide tables want large blocks.
    block_size = min(max(1 << 20, len(numeric) << 13), 1 << 28)
    try:
        table = csv.read_csv(
            pa.py_buffer(body),
            csv.ReadOptions(column_names=list(types), block_size=block_size),
            csv.ParseOptions(delimiter=sep),
            csv.ConvertOptions(column_types=types, null_values=COMMON_MARKS, decimal_point=decimal),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.columns
    numbers = [column for column, number in zip(columns, numeric, strict=True) if number]
    if not any(column[-1].is_valid for column in numbers):  # The last row may be a footnote.
        return None
    return Grid(columns) if len(numbers) == len(columns) or _quotes_are_simple(body) else None


def _quotes_are_simple(body: memoryview) -> bool:
    """Whether each line closes the quotes that it opens, and none follows a blank, where Arrow would keep it."""
    content = np.frombuffer(body, np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    if not len(quotes):
        return True
    line_ends = np.flatnonzero(content == ord("\n"))
    closed = len(quotes) % 2 == 0 and not np.any(np.searchsorted(quotes, line_ends) % 2)
    return bool(closed and not np.any(content[quotes[::2] - 1] == ord(" ")))
