"""Lance and Williams's formula for the distances after a merge."""

from typing import TypeVar

import numpy as np

WARD, AVERAGE, WEIGHTED, COMPLETE = range(4)

_Values = TypeVar("_Values", float, np.ndarray)


def merge_weights(method: int, size_a: float, size_b: float) -> tuple[float, float]:
    """What two clusters count for in `lance_williams`, which is then spared a division for each distance."""
    if method == AVERAGE:
        return size_a / (size_a + size_b), size_b / (size_a + size_b)
    return (0.5, 0.5) if method == WEIGHTED else (size_a, size_b)


def lance_williams(
    method: int | np.integer,
    to_a: _Values,
    to_b: _Values,
    size: _Values,
    weight_a: float,
    weight_b: float,
    between: float,
) -> _Values:
    """The distance from a cluster of ``size`` rows to the union of clusters a and b.

    The kernel compiles this very function, so that both backends round alike and break ties alike.
    """
    if method == WARD:
        return ((size + weight_a) * to_a + (size + weight_b) * to_b - size * between) / (
            size + weight_a + weight_b
        )
    if method != COMPLETE:
        return weight_a * to_a + weight_b * to_b
    return np.maximum(to_a, to_b)
