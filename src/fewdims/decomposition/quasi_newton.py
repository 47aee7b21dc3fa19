"""L-BFGS (Nocedal, 1980) from a guess of the curvature at each point, which SciPy's cannot take."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy, ddot

_MEMORY, _MOST_HALVINGS = 5, 30


class Slope(NamedTuple):
    """A function near one point. ``divide`` applies a rough inverse of its curvature."""

    value: float
    gradient: np.ndarray
    divide: Callable[[np.ndarray], np.ndarray]


def descend(
    assess: Callable[[np.ndarray], Slope],
    point: np.ndarray,
    move: Callable[[np.ndarray, np.ndarray], np.ndarray] = np.add,
    longest: float = np.inf,
    rounding: float = 0,
) -> Iterator[tuple[np.ndarray, float, float]]:
    """Each point on the way down, its value, and the largest entry of the next step.

    It ends where no step gains. ``rounding`` lets it go on where the gain is too small to show in the value.
    """
    here, history = assess(point), []  # type: ignore[var-annotated]
    while True:
        step = _direction(here, history)
        yield point, here.value, (size := float(np.abs(step).max()))
        if size > longest:
            step *= longest / size
        for _ in range(_MOST_HALVINGS):
            there = assess(trial := move(point, step))
            if there.value < here.value + rounding:
                break
            step /= 2
        else:
            return
        overlap = ddot(step := step.ravel(), change := (there.gradient - here.gradient).ravel())
        history = [*history[1 - _MEMORY :], (step, change, overlap)] if overlap > 0 else []
        point, here = trial, there


def _direction(here: Slope, history: list[tuple[np.ndarray, np.ndarray, float]]) -> np.ndarray:
    direction, shares, shape = -here.gradient.ravel(), [], here.gradient.shape
    for step, change, overlap in reversed(history):
        shares.append(ddot(step, direction) / overlap)
        direction = daxpy(change, direction, len(step), -shares[-1])
    direction = here.divide(direction.reshape(shape)).ravel()
    if history:
        _, change, overlap = history[-1]
        direction *= overlap / np.vdot(change, here.divide(change.reshape(shape)))
    for step, change, overlap in history:
        direction = daxpy(step, direction, len(step), shares.pop() - ddot(change, direction) / overlap)
    return direction.reshape(shape)
