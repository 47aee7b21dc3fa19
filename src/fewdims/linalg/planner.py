"""Picks a route by the shape and kind of a matrix, and in close cases a sample.

Costs count float64 multiply-adds at the CPU's peak. ``benchmarks/crossovers.py`` checks them.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fewdims.matrix import Traits, as_matrix

from .forecast import Forecast
from .lanczos import BLOCK_WIDTH, capacity, has_room
from .promise import Promise

_SMALL_WORK = 200_000
# Above this side, a Gram matrix and its solver would take over 10 GB.
_LARGEST_GRAM = 16_000
# Lanczos must promise this much gain, since a flat spectrum takes it more steps.
_MARGIN = 2
_FEWEST_STEPS = 10
# A forecast costs a twentieth of this.
_WORTH_A_LOOK = 1.5e9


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

    route: str
    reason: str
    transposed: bool = False
    n_bytes: int = 0
    patience: int | None = None
    width: int = BLOCK_WIDTH


def plan(X: Any, k: int | None = None) -> Plan:
    """Ask how ``fd.svd(X, k)`` would be computed, without computing it.

    So is ``fd.PCA(k).fit(X)``, except that it needs no left vectors, and goes direct only when small.
    """
    matrix = as_matrix(X, allow_complex=True)
    k = checked_rank(k, matrix.shape)
    forecast = Forecast(matrix, Promise.of(matrix.dtype).residual)
    direct = direct_plan(matrix.shape, matrix.traits, None, k)
    return direct or choose_route(matrix.shape, matrix.dtype, matrix.traits, k, None, forecast)


def checked_rank(k: Any, shape: tuple[int, int], name: str = "k") -> int:
    if k is None:
        return min(shape)
    if not isinstance(k, Integral) or isinstance(k, bool):
        raise TypeError(f"{name} must be a whole number or None, not {k!r}.")
    if not 1 <= int(k) <= min(shape):
        raise ValueError(
            f"{name}={k} is out of range: data with {shape[0]} sample(s) and {shape[1]} feature(s) "
            f"has at most {min(shape)} components. Ask for 1 to {min(shape)}."
        )
    return int(k)


def direct_plan(shape: tuple[int, int], traits: Traits, wish: str | None, n_left: int = 0) -> Plan | None:
    """LAPACK's SVD, where that is the route. ``n_left`` is how many left vectors are wanted."""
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


def choose_route(
    shape: tuple[int, int],
    dtype: np.dtype,
    traits: Traits,
    k: int,
    wish: str | None = None,
    forecast: Forecast | None = None,
) -> Plan:
    """A pure function of its arguments. ``wish`` names a route to take wherever it can work."""
    if direct := direct_plan(shape, traits, wish):
        return direct
    n_rows, n_columns = shape
    wide = n_rows < n_columns and traits.resident
    side, length = (n_rows, n_columns) if wide else (n_columns, n_rows)
    gram = Plan(
        "gram",
        f"one pass gives the {side:,} × {side:,} Gram matrix",
        wide,
        8 * (5 * side**2 + 3 * k * n_columns),
    )
    if wish == "gram" or not has_room(side, k):
        return gram
    # Dense rows are read fastest as they lie, and their basis is cheap on either side.
    basis_side = side if traits.sparse else n_columns
    crossover, steps = _race(side, length, basis_side, dtype, traits, k, forecast, look=wish is None)
    possible = side <= _LARGEST_GRAM
    # Reading rows again costs more than the Gram matrix of any that are tall.
    if wish != "lanczos" and possible and (crossover < steps or (not traits.resident and side <= length)):
        return gram
    width = BLOCK_WIDTH if traits.resident and traits.host else _wide_block(side, k)
    return Plan(
        "lanczos",
        "as asked" if wish == "lanczos" else f"{k} of {min(shape):,} components are wanted",
        wide and traits.sparse,
        8 * ((capacity(basis_side, k, width) + 4 * width) * basis_side + 4 * k * n_columns),
        int(max(crossover, 4 * _steps(k) if wish == "lanczos" else 1.5 * steps)) if possible else None,
        width,
    )


def _race(
    side: int,
    length: int,
    basis_side: int,
    dtype: np.dtype,
    traits: Traits,
    k: int,
    forecast: Forecast | None,
    look: bool,
) -> tuple[float, float]:
    """The Lanczos steps that cost as much as the Gram route, and those that it is likely to need."""
    step_cost = _pass_cost(dtype, traits) + _orthogonalising_cost(basis_side, k)
    forming = _gram_cost(side, length, dtype, traits)
    steps = _MARGIN * _steps(k) * (forecast.effort if forecast else 1)
    sample = forecast if look and forming > _WORTH_A_LOOK and forecast and forecast.can_tell(k) else None
    if sample and (share := sample.whole_work):
        forming = share * _gram_cost(side, length, np.dtype(np.uint8), traits)
    # The Gram matrix is solved by LAPACK, or by the same steps on itself.
    saving = max(step_cost - _eigen_step_cost(side, k), 1)
    crossover = min((forming + _lapack_cost(side, k)) / step_cost, forming / saving)
    return crossover, sample.steps(k) + 1 if sample and _FEWEST_STEPS < crossover < steps else steps


def _wide_block(side: int, k: int) -> int:
    """Where a pass is dear and arithmetic cheap, a block wider than ``k`` needs the fewest passes."""
    return max(min(k + k // 2 + 24, (side - 2 * k) // 5) // BLOCK_WIDTH, 1) * BLOCK_WIDTH


def eigen_patience(side: int, k: int) -> int:
    """The Lanczos steps worth trying on a dense symmetric matrix before LAPACK; zero for none."""
    crossover = int(_lapack_cost(side, k) / _eigen_step_cost(side, k))
    return crossover if crossover > _steps(k) and has_room(side, k) else 0


def _lapack_cost(side: int, k: int) -> float:
    return side**2 * (2 * side + 12 * k + 1600)


def _eigen_step_cost(side: int, k: int) -> float:
    return 6 * side**2 + _orthogonalising_cost(side, k)


def _steps(k: int) -> int:
    """Block steps on a slowly falling spectrum."""
    return 24 + 3 * k // BLOCK_WIDTH


def _pass_cost(dtype: np.dtype, traits: Traits) -> float:
    reading = 1 if traits.resident else 8
    return reading * traits.stored * (50 if traits.sparse else 12 if dtype.itemsize <= 4 else 15)


def _orthogonalising_cost(side: int, k: int) -> float:
    interpreter = 1e7
    return 16 * side * (2 * k + 40) + interpreter


def _gram_cost(side: int, length: int, dtype: np.dtype, traits: Traits) -> float:
    dense, merging = length * side**2 / 2, 600 * side**2
    if traits.sparse:
        # Real rows differ in length, which about triples the pairs of entries.
        return min(dense, 45 * traits.stored**2 / length) + merging
    return dense / (3 if dtype.itemsize == 1 else 2 if dtype == np.float32 else 1) + merging
