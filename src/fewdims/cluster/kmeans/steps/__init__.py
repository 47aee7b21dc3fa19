"""What k-means does to one block, in a module for each kind of block. They offer the same names.

``labeller(centres)``
    A function of a block. It gives the nearest centre of each row, the first in a tie, and a number that is
    not finite if a row is not.
``own_squares(block, centres, labels)``
    The squared distance from each row to the centre that its label names.
``Rounds(matrix, weights)``
    Its ``assign(centres)`` sweeps once, and gives how many rows moved. It sets ``labels``, and a ``tally``
    with a row for each cluster: Σ w·(x − about) over its rows, then Σ w, then how many of them have weight.
    ``about`` lies near the rows, so that a large offset costs no digits, or is None for sparse ones.
    For rows in host memory, ``halve(halves)`` gives a tally and its ``about``, if each row of cluster j
    took the nearer of ``halves[2j]`` and the next.
"""

from functools import cache
from importlib import import_module
from typing import Any

from fewdims.matrix import Matrix

# Cells times clusters, and cells. A smaller job is done before Numba could even be imported.
COMPILED_PRODUCTS, SMALL_TABLE = 2**18, 2**15


def steps_for(matrix: Matrix, k: int) -> Any:
    traits = matrix.traits
    if traits.sparse or not traits.host:
        return _module("sparse" if traits.sparse else "device")
    return _module("compiled" if is_large(matrix, k) else "small")


def is_large(matrix: Matrix, k: int) -> bool:
    stored = matrix.traits.stored
    return stored * k >= COMPILED_PRODUCTS * (8 if stored < SMALL_TABLE else 1)


@cache
def _module(name: str) -> Any:
    return import_module(f".{name}", __name__)
