"""Runs the compiled parsers over a large body of text, a piece on each thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ..memory import require_memory
from . import number_kernels as kernels
from .columns import Grid

_PIECE, _FEW_PIECES = 1 << 19, 32


def parse_body(body: np.ndarray, sep: str, decimal: str, numeric: list[bool], in_bytes: bool) -> Grid | None:
    """None if any line is not plain. With ``in_bytes``, first try for uint8, which is an eighth the size."""
    pieces = _pieces(body)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        each = pool.map if len(pieces) > _FEW_PIECES else map
        tops = np.cumsum([0, *each(kernels.count_lines, pieces)]).tolist()
    n_rows, is_number = tops[-1], np.array(numeric)
    if n_rows * len(numeric) > len(body) + 1:
        return None
    parts = [(piece, slice(*rows)) for piece, rows in zip(pieces, pairwise(tops), strict=True)]
    if in_bytes:
        small = np.empty((n_rows, len(numeric)), np.uint8)
        if _all(lambda piece, rows: kernels.parse_bytes(piece, ord(sep), small[rows]), parts):
            return Grid([None] * len(numeric), matrix=small)

    require_memory(8 * n_rows * len(numeric), "Reading the table")
    matrix, spans = np.empty((n_rows, sum(numeric))), np.empty((n_rows, numeric.count(False), 2), np.int64)

    def parse(piece: np.ndarray, rows: slice) -> bool:
        return kernels.parse_floats(piece, ord(sep), ord(decimal), is_number, matrix[rows], spans[rows])

    if not _all(parse, parts) or np.isnan(matrix[-1]).all():  # The last row may be a footnote.
        return None
    try:
        texts = iter(
            [[_texts(piece, spans[rows, at]) for piece, rows in parts] for at in range(spans.shape[1])]
        )
    except pa.ArrowInvalid:
        return None
    return Grid([None if number else pa.chunked_array(next(texts)) for number in numeric], matrix=matrix)


def _pieces(body: np.ndarray) -> list[np.ndarray]:
    """Runs of whole lines. Each ends with a line feed, as the kernels need."""
    cuts = sorted({0, len(body), *(kernels.next_line(body, at) for at in range(_PIECE, len(body), _PIECE))})
    *pieces, last = (body[start:stop] for start, stop in pairwise(cuts))
    return [*pieces, np.frombuffer(last.tobytes().rstrip(b"\r\n") + b"\n", np.uint8)]


def _all(parse: Callable[[np.ndarray, slice], bool], parts: list[tuple[np.ndarray, slice]]) -> bool:
    pool = ThreadPoolExecutor(pa.cpu_count())
    try:
        parse(parts[0][0][:0], slice(0, 0))  # Loads the kernel here, so that only one thread ever imports.
        verdicts = pool.map(lambda part: parse(*part), parts)
        return all(verdicts)
    finally:
        pool.shutdown(cancel_futures=True)


def _texts(piece: np.ndarray, spans: np.ndarray) -> pa.Array:
    """The spans, and the stretches between them, are an Arrow array over the piece. Keep every other one."""
    buffers = [None, pa.py_buffer(spans.ravel()), pa.py_buffer(piece)]
    stretches = pa.Array.from_buffers(pa.large_binary(), spans.size - 1, buffers)
    return stretches.take(np.arange(0, spans.size, 2)).cast(pa.large_string())
