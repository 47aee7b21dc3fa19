"""Thick-restart block Lanczos with partial reorthogonalisation (Wu and Simon, 2000; Zhou and Saad, 2008)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewdims.kernels.buffers import ceil_div, round_up
from fewdims.matrix import pool, progress

from .basis import KrylovBasis

BLOCK_WIDTH = 4
DOUBLE_WIDTH = 2 * BLOCK_WIDTH
MAX_STEPS = 5_000
# The share of the allowed residual that may go on a basis that is not quite orthogonal.
_DRIFT_SHARE = 1 / 30
_MOST_DRIFT = 1e-9

Operator = Callable[[np.ndarray], np.ndarray]
Allowance = Callable[[np.ndarray], np.ndarray]
Noise = Callable[[np.ndarray], float]


@dataclass(frozen=True)
class Eigenpairs:
    """Descending values, vectors as columns, and ‖Av − λv‖ for each."""

    values: np.ndarray
    vectors: np.ndarray
    residuals: np.ndarray
    steps: int
    converged: bool


def has_room(size: int, k: int) -> bool:
    """Whether the space is large enough for a Krylov basis, even one whose block had to widen to k."""
    return 4 * k + 12 * BLOCK_WIDTH <= size


def capacity(size: int, k: int, width: int = BLOCK_WIDTH) -> int:
    """The vectors that a basis holds before it restarts."""
    return min(2 * k + max(24 * BLOCK_WIDTH, 10 * width), size)


def lanczos(
    apply: Operator,
    size: int,
    k: int,
    allowed: Allowance,
    *,
    dtype: np.dtype,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    width: int = BLOCK_WIDTH,
    locked: np.ndarray | None = None,
    noise: Noise | None = None,
    semidefinite: bool = False,
) -> Eigenpairs:
    """The ``k`` largest eigenpairs of a Hermitian operator, orthogonal to the columns of ``locked``.

    ``allowed(values)`` gives the residual at which each pair is done. ``apply`` takes a block of columns.
    ``noise(values)`` is how far the operator's rounding may move a value, if that is not double precision's.
    An operator that is known to be positive ``semidefinite`` needs fewer reorthogonalisations.
    """
    locked = np.empty((size, 0), dtype) if locked is None else locked
    random, steps = np.random.default_rng(seed), 0
    width = round_up(width, BLOCK_WIDTH)
    noise = noise or _double_noise
    drift_noise = noise if semidefinite and not locked.shape[1] else None

    def required(values: np.ndarray) -> tuple[np.ndarray, bool]:
        return _residuals_for_ties(values, allowed(values), noise(values), width)

    with pool.serial_blas():
        while True:
            basis = KrylovBasis(locked, capacity(size - locked.shape[1], k, width), width, random)
            pairs = _iterate(
                apply, basis, k, lambda values: required(values)[0], drift_noise, max_steps - steps
            )
            steps += pairs.steps
            if not (pairs.converged and required(pairs.values)[1]):
                return replace(pairs, steps=steps)
            width = min(3 * width, round_up(k, BLOCK_WIDTH))


def _iterate(
    apply: Operator, basis: KrylovBasis, k: int, allowed: Allowance, noise: Noise | None, max_steps: int
) -> Eigenpairs:
    """With ``noise``, the largest Ritz value bounds the operator, and the basis may drift."""
    drift_share = _DRIFT_SHARE
    step, next_check, last_check = 0, ceil_div(k, basis.width) + 2, None
    while True:
        basis.extend(apply(basis.frontier))
        step += 1
        progress.report("Lanczos steps", step)
        out_of_steps = step >= max_steps and basis.size >= k
        if step < next_check and not basis.is_full() and not out_of_steps:
            continue
        n_kept = k + (basis.size - k) // 3 if basis.is_full() else k
        values, coordinates, residuals = basis.ritz_pairs(n_kept)
        limits = np.maximum(allowed(values[:k]), np.finfo(float).tiny)
        excess = float((residuals[:k] / limits).max())
        if excess <= 1 or out_of_steps:
            return Eigenpairs(values[:k], basis.combine(coordinates[:, :k]), residuals[:k], step, excess <= 1)
        if basis.is_full():
            basis.restart(values, coordinates)
            drift_share /= 2  # What drift the kept vectors have, they keep.
        if noise is not None and values[0] > 0:
            basis.drift.allowed = min(drift_share * limits.min() / values[0], _MOST_DRIFT)
            basis.drift.spread, basis.drift.rounding = values[0], noise(values) / 32
        # A wide block is for passes that cost far more than a check.
        wait = _steps_to_wait(step, excess, last_check) if basis.width < k else 1
        next_check, last_check = step + wait, (step, excess)


def _steps_to_wait(step: int, excess: float, last_check: tuple[int, float] | None) -> int:
    """A check costs as much as a few steps, so look again when the trend says that it may be over."""
    longest = max(3, step // 2)
    if last_check is None or excess >= last_check[1]:
        return longest
    rate = np.log(last_check[1] / excess) / (step - last_check[0])
    return int(np.clip(0.75 * np.log(excess) / rate, 1, longest))


def _residuals_for_ties(
    values: np.ndarray, allowed: np.ndarray, noise: float, width: int
) -> tuple[np.ndarray, bool]:
    """The residuals that tell close values apart, and whether some are too close for that.

    A block sees at most ``width`` copies of a value, and smaller values would take the places of the rest.
    """
    count = max(len(values) - width, 0)
    spans = values[:count] - values[width - 1 :][:count]
    matters = values[:count] - values[-1] > allowed[:count]
    resolution = np.maximum(noise, allowed[:count] / 100)
    separating = np.where(matters, np.maximum(spans, resolution) / 10, np.inf)
    needed = allowed.copy()
    for place in range(width if count else 0):
        needed[place : place + count] = np.minimum(needed[place : place + count], separating)
    return needed, bool((matters & (spans <= resolution)).any())


def _double_noise(values: np.ndarray) -> float:
    return 64 * float(np.finfo(float).eps * np.abs(values).max())
