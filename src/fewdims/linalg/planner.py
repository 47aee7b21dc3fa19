"""Picks a route by the shape and kind of a matrix, and in close cases a sample.

Costs count float64 multiply-adds at the CPU's peak. They depend on where the rows live, so this is the one
file outside `fewdims.matrix` and `fewdims.io` that reads a matrix's traits.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, TypeAlias

import numpy as np

from fewdims.kernels.buffers import round_up
from fewdims.matrix import Matrix, Traits, as_matrix, runs_on_kernels
from fewdims.matrix.checks import fits_in_memory
from fewdims.messages import Message, Parameter
from fewdims.typing import MatrixLike

from .forecast import Forecast
from .lanczos import BLOCK_WIDTH, DOUBLE_WIDTH, capacity, has_room
from .promise import Promise

Route: TypeAlias = Literal["direct", "gram", "lanczos"]

_SMALL_WORK = 200_000
# Above this side, a Gram matrix and its solver would take over 10 GB.
_LARGEST_GRAM = 16_000
# Above this side, a few more passes over wide rows on disk or on a cluster beat their columns' Gram matrix.
_LARGEST_WIDE_GRAM = 2_500
# Up to this side, the scattered sums of a sparse Gram matrix stay in cache.
_CACHED_SIDE = 1_000
# The share of the passes that are left with blocks of double width.
_DOUBLE_WIDTH_PASSES = 0.7
# Lanczos must promise this much gain, since a flat spectrum takes it more steps.
_MARGIN = 2
_FEWEST_STEPS = 10
# A forecast costs a twentieth of this.
_WORTH_A_SAMPLE = 1.5e9
# Portable code reads dense rows twice for each step, and BLAS is slow with a thin operand.
_PORTABLE_SLOWDOWN = 2
# Reading a dense cell from memory.
_CELL_COST = 15
# Rounding to 16 bits must promise this much gain, since its check may fail.
_ROUNDING_MARGIN = 1.2
_TIGHTEST_ROUNDED = 1e-9
# Its errors average out over the rows: with this many for each column, float32 mostly needs no correction.
_AMPLE_ROWS_A_COLUMN = 16
# Vectors past the wanted ones keep those apart from what a correction does not cover. A register holds 8.
_FEWEST_GUARDS, _REGISTER = 4, 8


@dataclass(frozen=True)
class Plan:
    """The route that would run, and why.

    Attributes
    ----------
    route : str
        "direct", "gram" or "lanczos".
    reason : str
    transposed : bool
        Whether it works on the rows' side, because that is the smaller.
    n_bytes : int
        Working memory, beyond the input.
    patience : int or None
        The Lanczos steps after which the Gram matrix would have been cheaper, and takes over.
    width : int
        The vectors in a Lanczos block.
    """

    route: Route
    reason: str
    transposed: bool = False
    n_bytes: int = 0
    patience: int | None = None
    width: int = BLOCK_WIDTH


def plan(X: MatrixLike, k: int | None = None) -> Plan:
    """Ask how ``fd.svd(X, k)`` would be computed, without computing it.

    So is ``fd.PCA(k).fit(X)``, except that it needs no left vectors, and goes direct only when small.

    Parameters
    ----------
    X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)
    k : int, optional
        The number of components. By default all.

    Returns
    -------
    Plan

    See Also
    --------
    fewdims.svd : Its result's ``diagnostics`` say what did run.

    Examples
    --------
    >>> import numpy as np
    >>> import fewdims as fd
    >>> fd.linalg.plan(np.ones((10_000, 30)), k=3).route
    'gram'
    """
    matrix = as_matrix(X, allow_complex=True)
    k = checked_rank(k, matrix.shape)
    forecast = Forecast(matrix, Promise.of(matrix.dtype))
    return direct_plan(matrix, None, k) or choose_route(matrix, k, None, forecast)


def checked_rank(k: object, shape: tuple[int, int], name: str = "k") -> int:
    """A number of components that data of this shape can have. None means all."""
    if k is None:
        return min(shape)
    if not isinstance(k, Integral) or isinstance(k, bool):
        raise TypeError(Message(f"$k must be an integer or None, not {k!r}.", k=Parameter(name)))
    if not 1 <= int(k) <= min(shape):
        problem = (
            f"$k is out of range: data with {shape[0]} sample(s) and {shape[1]} feature(s) "
            f"has at most {min(shape)} components. Ask for 1 to {min(shape)}."
        )
        raise ValueError(Message(problem, k=Parameter(name, int(k))))
    return int(k)


def direct_plan(matrix: Matrix, wish: str | None, n_left: int = 0) -> Plan | None:
    """LAPACK's SVD, where that is the route. ``n_left`` is how many left vectors are wanted."""
    shape, traits = matrix.shape, matrix.traits
    cells, side = shape[0] * shape[1], min(shape)
    n_bytes = 24 * cells + 40 * side**2
    if not (traits.resident and traits.host):
        return None
    if cells * side <= _SMALL_WORK and (wish in (None, "direct") or traits.sparse):
        return Plan("direct", "small enough for LAPACK", n_bytes=n_bytes)
    if wish == "direct" and not traits.sparse:
        return Plan("direct", "as asked", n_bytes=n_bytes)
    # The small values of a square matrix would drown in its Gram matrix, and take as long again.
    if wish is None and not traits.sparse and 4 * n_left > 3 * max(shape):
        return Plan("direct", "nearly all of a nearly square matrix is wanted", n_bytes=n_bytes)
    return None


def choose_route(matrix: Matrix, k: int, wish: str | None = None, forecast: Forecast | None = None) -> Plan:
    """The cheapest route to ``k`` components. ``wish`` names one to take wherever it can work."""
    if direct := direct_plan(matrix, wish):
        return direct
    (n_rows, n_columns), traits = matrix.shape, matrix.traits
    transposed = n_rows < n_columns and traits.resident
    side = n_rows if transposed else n_columns
    gram_bytes = 8 * (5 * side**2 + 3 * k * n_columns)
    gram = Plan("gram", f"one pass gives the {side:,} × {side:,} Gram matrix", transposed, gram_bytes)
    if wish == "gram" or not has_room(side, k):
        return gram
    # Dense rows are read fastest as they lie, and their basis is cheap on either side.
    basis_side = side if traits.sparse else n_columns
    break_even, steps = _compare_costs(matrix, side, basis_side, k, forecast, may_sample=wish is None)
    if traits.resident:
        gram_wins = break_even < steps
    else:  # Reading the rows again costs more than the Gram matrix of any that are tall.
        gram_wins = side <= max(n_rows, _LARGEST_WIDE_GRAM)
    if wish != "lanczos" and side <= _LARGEST_GRAM and gram_wins:
        return gram
    width = _block_width(traits, side, k)
    patience = int(max(break_even, 4 * _steps(k) if wish == "lanczos" else 1.5 * steps))
    if width == DOUBLE_WIDTH:
        patience = int(patience * _DOUBLE_WIDTH_PASSES)
    return Plan(
        "lanczos",
        "as asked" if wish == "lanczos" else f"{k} of {min(matrix.shape):,} components are wanted",
        transposed and traits.sparse,
        8 * ((capacity(basis_side, k, width) + 4 * width) * basis_side + 4 * k * n_columns),
        patience if side <= _LARGEST_GRAM else None,
        width,
    )


def is_cheaper_loaded(matrix: Matrix, k: int, wish: str | None) -> bool:
    """Whether wide rows on disk take less memory than any route that leaves them there."""
    traits = matrix.traits
    if traits.resident or traits.distributed or not traits.host or matrix.shape[0] >= matrix.shape[1]:
        return False
    n_bytes = traits.stored * (matrix.dtype.itemsize + (4 if traits.sparse else 0))
    return fits_in_memory(3 * n_bytes) and n_bytes < choose_route(matrix, k, wish).n_bytes


def multiplies_in_single(matrix: Matrix, promise: Promise) -> bool:
    """Whether products may be taken in float32. Those of sparse rows never are."""
    return matrix.dtype == np.float32 and promise.allows_single and not matrix.traits.sparse


def gains_by_rounding(matrix: Matrix, k: int, forecast: Forecast) -> bool:
    """Whether the Gram matrix is likely to come sooner from rows that are rounded to 16 bits."""
    n_rows, side = matrix.shape
    if matrix.traits.sparse or matrix.dtype.char not in "fd" or not forecast.can_sample:
        return False
    # The smallest values of a spectrum would often drown, and one correction gains only so many digits.
    if n_rows < side or 2 * k > side or forecast.promise.residual < _TIGHTEST_ROUNDED:
        return False
    dtype = np.dtype(
        np.float32 if multiplies_in_single(matrix, forecast.promise) and 4 * k <= side else np.float64
    )
    exact = _gram_cost(side, n_rows, dtype, matrix.traits)
    rounded = _rounded_gram_cost(matrix, k, forecast)
    if exact < max(_WORTH_A_SAMPLE, _ROUNDING_MARGIN * rounded):
        return False
    # On a flat spectrum even one correction leaves too much, and integers need no rounding.
    if forecast.integer_work or forecast.is_flat:
        return False
    passes_saved = int((exact - rounded) / (_CELL_COST * n_rows * side))
    return runs_on_kernels(matrix, passes_saved, matrix.dtype)


def correction_width(k: int) -> int:
    """The vectors that a pass multiplies to correct ``k`` components of a rounded Gram matrix."""
    return round_up(k + _FEWEST_GUARDS, _REGISTER)


def _rounded_gram_cost(matrix: Matrix, k: int, forecast: Forecast) -> float:
    (n_rows, side), width = matrix.shape, correction_width(k)
    cost = _gram_cost(side, n_rows, np.dtype(np.uint8), matrix.traits)
    if multiplies_in_single(matrix, forecast.promise) and n_rows >= _AMPLE_ROWS_A_COLUMN * side:
        return cost
    product = n_rows * side * (width * matrix.dtype.itemsize / 4 + _CELL_COST)
    return cost + product + min(_steps(k) * _eigen_step_cost(side, k), _lapack_cost(side, k))


def _compare_costs(
    matrix: Matrix, side: int, basis_side: int, k: int, forecast: Forecast | None, may_sample: bool
) -> tuple[float, float]:
    """The Lanczos steps that cost as much as the Gram route, and those that Lanczos is likely to need."""
    dtype, traits = matrix.dtype, matrix.traits
    length = matrix.shape[0] * matrix.shape[1] // side
    pass_cost = _pass_cost(dtype, traits)
    if _block_width(traits, side, k) == DOUBLE_WIDTH:
        pass_cost *= _DOUBLE_WIDTH_PASSES
    forming = _gram_cost(side, length, dtype, traits)
    steps = _MARGIN * _steps(k) * (forecast.effort if forecast else 1)
    may_sample = may_sample and forming > _WORTH_A_SAMPLE and not traits.sparse
    sample = forecast if may_sample and forecast and forecast.can_tell(k) else None
    if sample and not runs_on_kernels(matrix, _FEWEST_STEPS):
        pass_cost *= _PORTABLE_SLOWDOWN
    elif sample and (share := sample.integer_work):
        forming = share * _gram_cost(side, length, np.dtype(np.uint8), traits)
    elif sample and gains_by_rounding(matrix, k, sample):
        forming = _rounded_gram_cost(matrix, k, sample)
    step_cost = pass_cost + _orthogonalising_cost(basis_side, k)
    # The Gram matrix is solved by LAPACK, or by the same steps on itself.
    saving = max(step_cost - _eigen_step_cost(side, k), 1)
    break_even = min((forming + _lapack_cost(side, k)) / step_cost, forming / saving)
    if sample and _FEWEST_STEPS < break_even < steps:
        steps = sample.steps(k) + 1
    return break_even, steps


def _block_width(traits: Traits, side: int, k: int) -> int:
    """The vectors in a Lanczos block. A wider one takes fewer passes, but more vectors in all."""
    if not (traits.resident and traits.host):
        # Where a pass is dear and arithmetic cheap, a block wider than k needs the fewest passes.
        return max(min(k + k // 2 + 24, (side - 2 * k) // 5) // BLOCK_WIDTH, 1) * BLOCK_WIDTH
    # A pass is bound by reading the entries, so twice the vectors take it only a fifth longer.
    is_pass_bound = traits.stored > 50 * side and k >= (24 if traits.sparse else 8)
    return DOUBLE_WIDTH if is_pass_bound else BLOCK_WIDTH


def eigen_patience(side: int, k: int) -> int:
    """The Lanczos steps worth trying on a dense symmetric matrix before LAPACK; zero for none."""
    break_even = int(_lapack_cost(side, k) / _eigen_step_cost(side, k))
    return break_even if break_even > _steps(k) and has_room(side, k) else 0


def _lapack_cost(side: int, k: int) -> float:
    return side**2 * (2 * side + 12 * k + 1600)


def _eigen_step_cost(side: int, k: int) -> float:
    return 6 * side**2 + _orthogonalising_cost(side, k)


def _steps(k: int) -> int:
    """Block steps on a slowly falling spectrum."""
    return 24 + 3 * k // BLOCK_WIDTH


def _pass_cost(dtype: np.dtype, traits: Traits) -> float:
    reading = 1 if traits.resident else 8
    return reading * traits.stored * (50 if traits.sparse else 12 if dtype.itemsize <= 4 else _CELL_COST)


def _orthogonalising_cost(side: int, k: int) -> float:
    interpreter = 1e7
    return 16 * side * (2 * k + 40) + interpreter


def _gram_cost(side: int, length: int, dtype: np.dtype, traits: Traits) -> float:
    dense, merging = length * side**2 / 2, 600 * side**2
    if traits.sparse:
        # Real rows differ in length, which about triples the pairs of entries.
        return min(dense, (45 if side <= _CACHED_SIDE else 120) * traits.stored**2 / length) + merging
    return dense / (3.3 if dtype.itemsize == 1 else 2 if dtype == np.float32 else 1) + merging
