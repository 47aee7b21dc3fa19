"""The moments of dense rows that are rounded at random to 16 bits: less work, for a known error."""

from dataclasses import dataclass

import numpy as np

from . import blocks
from .backends import dense_products
from .moments import Moments, centred_moments, sampled_origin, sampled_rows
from .protocol import LARGE_BLOCK_CELLS, Matrix
from .rows import row_numbers


@dataclass(frozen=True)
class RoundedMoments:
    """Each value was moved by less than its column's ``step``, independently and by zero on average."""

    rounded: Moments
    exact: Moments  # only the scatter's diagonal
    step: np.ndarray

    def __add__(self, other: "RoundedMoments") -> "RoundedMoments":
        step = np.maximum(self.step, other.step)
        return RoundedMoments(self.rounded + other.rounded, self.exact + other.exact, step)


@np.errstate(all="ignore")
def rounded_moments(matrix: Matrix, seed: int) -> RoundedMoments:
    """Summarise real NumPy blocks in one pass. NaN or infinity in the data shows in ``exact``."""

    def step(block: np.ndarray, numbers: np.ndarray) -> tuple[None, RoundedMoments]:
        random = np.random.default_rng([seed, numbers[0]])
        found = _about(block, sampled_origin(sampled_rows(block)), random)
        exact = found.exact
        if exact.is_far(exact.offset).any():
            found = _about(block, exact.mean, random)
        return None, found

    return matrix.sweep(step, state=row_numbers(matrix), cells=LARGE_BLOCK_CELLS)[1]


def _about(block: np.ndarray, origin: np.ndarray, random: np.random.Generator) -> RoundedMoments:
    origin = origin.astype(blocks.float_dtype(block.dtype))
    sums = dense_products(block, origin.dtype, block.shape[1]).rounded_gram(block, origin, random)
    count, rounding = float(len(block)), float(np.finfo(origin.dtype).eps)
    wide_origin = origin.astype(np.float64)
    rounded = centred_moments(count, wide_origin, *sums.rounded, rounding)
    return RoundedMoments(rounded, centred_moments(count, wide_origin, *sums.exact, rounding), sums.step)
