"""Squared Euclidean distances and nearest neighbours, exact for offset data and near-duplicates.

Prepare the points to measure against once, as `Targets`. `nearest` and `squared_distances` then take one
block of any kind and use one thread, so a sweep's step can call them; `search` is `nearest` on the pool.
"""

from .distances import spans, squared_distances
from .distinct import Distinct, distinct, in_memory
from .nearest import nearest, search
from .targets import Tags, Targets, squared_lengths

__all__ = [
    "Distinct",
    "Tags",
    "Targets",
    "distinct",
    "in_memory",
    "nearest",
    "search",
    "spans",
    "squared_distances",
    "squared_lengths",
]
