""".npy shards. They are read, not mapped, since the pages of a map count as the process's memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..dataset import Dataset
from ..formats import Format
from ..matrices import matrix_dataset
from ..npy import fill, read_header
from ..options import ReadOptions
from ..source import Source, changed, damage_reported
from ..wording import advice
from . import parts
from .parts import Part, Rows, rows_of
from .scan import Scan, Site

# A block this small reuses the memory of an earlier one, where fresh pages would cost more than the read.
# But a pass pays for each block by the square of its width, so wide blocks keep their height.
_REUSED_BYTES, _AMPLE_ROWS = 2**22, 2**14


@dataclass(frozen=True)
class _File:
    name: str
    path: Path
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype
    offset: int

    @classmethod
    def of(cls, source: Source) -> "_File":
        with damage_reported(source.name, Format.NPY, ValueError), source.open() as stream:
            file = cls(source.name, source.path, *read_header(stream, source.size), stream.tell())
        if file.dtype.kind not in "biufc":
            raise ValueError(f"{file.name} holds values of type {file.dtype}, not numbers.")
        if not file.shape or not file.width:
            raise ValueError(f"{file.name} holds no rows of numbers: its shape is {file.shape}.")
        return file

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    def height(self, n_bytes: int) -> int:
        return max(1, n_bytes // (self.width * self.dtype.itemsize))

    def read(self, start: int, stop: int) -> np.ndarray:
        block = np.empty((stop - start, *self.shape[1:]), self.dtype, "F" if self.fortran else "C")
        with self.path.open("rb") as stream:
            if not self.fortran:
                self._fill(stream, start * self.width, block.reshape(-1))
            else:
                for at, column in enumerate(block.T.reshape(self.width, -1)):
                    self._fill(stream, at * self.shape[0] + start, column)
        return block

    def pick(self, numbers: np.ndarray) -> np.ndarray:
        block = np.empty((len(numbers), *self.shape[1:]), self.dtype)
        with self.path.open("rb") as stream:
            for number, row in zip(numbers.tolist(), block.reshape(len(numbers), -1), strict=True):
                self._fill(stream, number * self.width, row)
        return block

    def _fill(self, stream: BinaryIO, first_cell: int, cells: np.ndarray) -> None:
        stream.seek(self.offset + first_cell * self.dtype.itemsize)
        if not fill(stream, cells):
            raise changed(self.name)


@dataclass(frozen=True, eq=False)
class _Span(Part):
    file: _File
    start: int
    dtype: np.dtype
    options: ReadOptions

    def dataset(self, block: np.ndarray) -> Dataset:
        return matrix_dataset(
            self.file.name, Format.NPY, {"": block.astype(self.dtype, copy=False)}, self.options
        )

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        height = min(self.file.height(n_bytes), max(self.file.height(_REUSED_BYTES), _AMPLE_ROWS))
        stop = self.start + self.n_rows
        for start in range(self.start, stop, height):
            yield rows_of(self.dataset(self.file.read(start, min(start + height, stop))), extras)


def npy_scan(sources: Sequence[Source], options: ReadOptions, site: Site) -> Scan:
    first, *others = files = [_File.of(source) for source in sources]
    for file in others:
        if file.shape[1:] != first.shape[1:]:
            raise ValueError(
                f"{file.name} has other columns than {first.name}: its shape is {file.shape}, "
                f"and that one's is {first.shape}."
            )
    if options.transpose:
        raise ValueError(advice("$transpose takes one file."))
    common = np.result_type(*{file.dtype.newbyteorder("=") for file in files})
    dtype = np.dtype({"?": "u1", "g": "f8", "G": "c16"}.get(common.char, common))
    spans = [
        _Span(min(height, file.shape[0] - start), file, start, dtype, options)
        for file in files
        for height in [file.height(parts.PART_BYTES)]
        for start in range(0, file.shape[0], height)
    ]
    if not spans:
        raise ValueError(f"{first.name} holds no rows of numbers: its shape is {first.shape}.")
    shape = sum(span.n_rows for span in spans), *first.shape[1:]
    layout = f"A NumPy array: {' × '.join(f'{side:,}' for side in shape)}, {common}."
    like = spans[0].dataset(spans[0].file.read(0, 1)).take([])
    return Scan(replace(like, layout=(layout,)), spans, site)


def take(pieces: Sequence[Part], numbers: np.ndarray) -> np.ndarray | None:
    """Rows by their sorted numbers, without a pass; None unless the parts are bare rows in C's order."""
    spans = [part for part in pieces if isinstance(part, _Span) and not part.file.fortran]
    if len(spans) < len(pieces) or spans[0].options.id or spans[0].options.label:
        return None
    taken, top = [], 0
    for span in spans:
        start, stop = np.searchsorted(numbers, [top, top + span.n_rows])
        if start < stop:
            picked = span.file.pick(numbers[start:stop] - top + span.start)
            taken.append(np.asarray(span.dataset(picked).values))
        top += span.n_rows
    return np.concatenate(taken)
