"""The jit decorator and vector intrinsics. Importing this imports Numba, so only kernel files do."""

from fewdims.kernels.compiler import REGISTER_BYTES, inline, jit, subroutine

from .lowering import Lanes
from .masks import bits_at_most, lowest_bit, where_less
from .tiles import tile
from .vectors import (
    converted,
    fma,
    lanes,
    load,
    lowest,
    maximum,
    minimum,
    prefetch,
    splat,
    sqrt,
    store,
    total,
)

__all__ = [
    "REGISTER_BYTES",
    "Lanes",
    "bits_at_most",
    "converted",
    "fma",
    "inline",
    "jit",
    "lanes",
    "load",
    "lowest",
    "lowest_bit",
    "maximum",
    "minimum",
    "prefetch",
    "splat",
    "sqrt",
    "store",
    "subroutine",
    "tile",
    "total",
    "where_less",
]
