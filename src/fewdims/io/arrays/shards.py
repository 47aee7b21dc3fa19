""".npy files as a stream. Each block is a memory map of its own, whose pages are let go with it."""

import math
from collections.abc import Sequence
from functools import partial
from mmap import PAGESIZE

import numpy as np

from ..dataset import Dataset
from ..formats import Format
from ..scanning import parts
from ..source import Source, damage_reported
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
        read, row_bytes = partial(_mapped, source, header, dtype), math.prod(sides) * dtype.itemsize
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


def _mapped(source: Source, header: Header, dtype: np.dtype, rows: slice | np.ndarray) -> np.ndarray:
    shape, fortran, stored_as, offset = header
    stored = np.memmap(source.path, stored_as, "c", offset, shape, "F" if fortran else "C")[rows]
    block = np.ascontiguousarray(stored, dtype).reshape(len(stored), math.prod(shape[1:]))
    block.ravel()[:: PAGESIZE // dtype.itemsize].copy()  # The thread that reads ahead waits for the disk.
    return block
