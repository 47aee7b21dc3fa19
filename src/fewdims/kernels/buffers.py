"""Sizes and arrays that suit vector loads."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE_BYTES = 64
CACHED_CELLS = 2**20


def ceil_div(count: int, divisor: int) -> int:
    return (count + divisor - 1) // divisor


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def spans(count: int, width: int, cells: int = CACHED_CELLS) -> Iterator[slice]:
    """Slices that cover ``count`` items of ``width`` cells each, with about ``cells`` cells in a slice."""
    return runs_of(slice(0, count), max(cells // width, 1))


def runs_of(whole: slice, length: int) -> Iterator[slice]:
    """Slices of at most ``length`` items that cover ``whole``."""
    return (slice(start, min(start + length, whole.stop)) for start in range(whole.start, whole.stop, length))


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written to. Numba compiles apart for writable arrays, so inputs pass as this."""
    view = array.view()
    view.flags.writeable = False
    return view
