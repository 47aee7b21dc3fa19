""".npy files as a stream. A block in C's order is a memory map of its own, whose pages are let go with it."""

import math
from collections.abc import Sequence
from functools import partial
from mmap import PAGESIZE

import numpy as np

from ..dataset import Dataset
from ..formats import Format
from ..scanning import parts
from ..source import Source, changed, damage_reported
from .matrix import Matrix, Span, in_words, require_numbers
from .npy import Header, read_header


def npy_matrix(sources: Sequence[Source]) -> Matrix:
    """The rows of some .npy files, of which only the headers are read here."""
    headers = {source: _header(source) for source in sources}
    first, *sides = headers[sources[0]].shape
    for source, header in headers.items():
        if list(header.shape[1:]) != sides:
            shapes = f"its shape is {header.shape}, and that one's is {(first, *sides)}"
            raise ValueError(f"{source.name} has other columns than {sources[0].name}: {shapes}.")
    shape = sum(header.shape[0] for header in headers.values()), *sides
    common = np.result_type(*{header.dtype.newbyteorder("=") for header in headers.values()})
    require_numbers(sources[0].name, shape, common)
    dtype = np.dtype({"?": "u1", "g": "f8", "G": "c16"}.get(common.char, common))
    pieces = []
    for source, header in headers.items():
        read, row_bytes = partial(_rows, source, header, dtype), math.prod(sides) * dtype.itemsize
        pieces += Span(header.shape[0], 0, row_bytes, read, not header.fortran).split(parts.PART_BYTES)
    example, layout = np.empty((0, math.prod(sides)), dtype), f"A NumPy array: {in_words(shape)}, {common}."
    like = Dataset(example, image_shape=shape[1:] if sides[1:] else None, layout=(layout,))
    return Matrix(sources[0].name, pieces, like)


def _header(source: Source) -> Header:
    with damage_reported(source.name, Format.NPY, ValueError):
        header = read_header(source.start, source.size)
    # A shard may have no rows.
    require_numbers(source.name, header.shape and (1, *header.shape[1:]), header.dtype)
    return header


def _rows(source: Source, header: Header, dtype: np.dtype, rows: slice | np.ndarray) -> np.ndarray:
    (n_rows, *sides), width = header.shape, math.prod(header.shape[1:])
    if isinstance(rows, np.ndarray):
        return _gathered(source, header, (rows * width).tolist(), width).astype(dtype, copy=False)
    if header.fortran:
        columns = _gathered(source, header, range(rows.start, n_rows * width, n_rows), rows.stop - rows.start)
        return columns.reshape(*sides[::-1], -1).T.reshape(-1, width).astype(dtype, copy=False)
    block = np.asarray(np.memmap(source.path, header.dtype, "c", header.offset, (n_rows, width))[rows], dtype)
    block.ravel()[:: PAGESIZE // dtype.itemsize].copy()  # The thread that reads ahead waits for the disk.
    return block


def _gathered(source: Source, header: Header, first_cells: Sequence[int], length: int) -> np.ndarray:
    """Scattered runs are read, since a map would bring in megabytes round each."""
    runs = np.empty((len(first_cells), length), header.dtype)
    with source.path.open("rb") as stream:
        for first, run in zip(first_cells, runs.view(np.uint8), strict=True):
            stream.seek(header.offset + first * runs.itemsize)
            if stream.readinto(run) < len(run):
                raise changed(source.name)
    return runs
