"""What k-means does to one block, in a module for each kind of block. Each offers the same four names.

``nearest(block, centres)``
    The nearest centre of each row, the first in a tie, and the squared distance to it.
``own_squares(block, centres, labels)``
    The squared distance from each row to the centre that its label names.
``tally(block, weights, centres, labels)``
    A row for each cluster: Σ w·(x − centre) over its rows, then Σ w, then how many of them have weight.
    Summing differences from the centre keeps a large offset from costing digits.
``Rounds(matrix, weights)``
    Its ``assign(centres)`` sweeps once, sets ``labels``, and gives the tally and how many rows moved.
"""

from functools import cache
from importlib import import_module
from typing import Any

from fewdims.matrix import Matrix

# Cells times clusters, and cells. A smaller job is done before Numba could even be imported.
COMPILED_PRODUCTS, _SMALL_TABLE = 2**18, 2**15


def steps_for(matrix: Matrix, k: int) -> Any:
    traits = matrix.traits
    if traits.sparse or not traits.host:
        return _module("sparse" if traits.sparse else "device")
    small = traits.stored * k < COMPILED_PRODUCTS * (8 if traits.stored < _SMALL_TABLE else 1)
    return _module("small" if small else "compiled")


@cache
def _module(name: str) -> Any:
    return import_module(f".{name}", __name__)
