"""The jit decorator and vector intrinsics. Importing this imports Numba, so only kernel files do."""

from .compiler import REGISTER_BYTES, aligned, jit, round_up
from .tiles import tile
from .vectors import fma, lanes, load, maximum, minimum, splat, store, total

__all__ = [
    "REGISTER_BYTES",
    "aligned",
    "fma",
    "jit",
    "lanes",
    "load",
    "maximum",
    "minimum",
    "round_up",
    "splat",
    "store",
    "tile",
    "total",
]
