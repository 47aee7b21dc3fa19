"""Lance and Williams's formula for the distances after a merge."""

from typing import TypeVar

import numpy as np

WARD, AVERAGE, WEIGHTED, COMPLETE = range(4)

_Values = TypeVar("_Values", float, np.ndarray)


def lance_williams(
    method: int | np.integer,
    to_a: _Values,
    to_b: _Values,
    size: _Values,
    size_a: float,
    size_b: float,
    between: float,
) -> _Values:
    """The distance from a cluster of ``size`` rows to the union of clusters a and b.

    The kernel compiles this very function, so that both backends round alike and break ties alike.
    """
    if method == WARD:
        return ((size + size_a) * to_a + (size + size_b) * to_b - size * between) / (size + size_a + size_b)
    if method == AVERAGE:
        return (size_a * to_a + size_b * to_b) / (size_a + size_b)
    if method == WEIGHTED:
        return (to_a + to_b) / 2
    return np.maximum(to_a, to_b)
