"""Random numbers that depend on a key alone, and so are the same on any storage and in any order."""

import numpy as np

from fewdims.typing import FloatArray, IntArray


def hashed_uniform(keys: IntArray, seed: int = 0) -> FloatArray:
    """A number between 0 and 1 for each key, by SplitMix64's mixing. A Dask array stays lazy."""
    mixed = keys.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed >> np.uint64(12)).astype(np.float64) + 0.5) / 2**52
