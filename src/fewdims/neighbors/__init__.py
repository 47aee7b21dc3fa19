"""Euclidean distances and nearest neighbours, exact for offset data and near-duplicates.

Prepare the points to measure against once, as `Targets`. `nearest` and `squared_distances` then take one
block of any kind and use one thread, so a sweep's step can call them; `search` is `nearest` on the pool.
"""

from fewdims.matrix.blocks import row_squares as squared_lengths

from .distances import pairwise_distances, spans, squared_distances
from .distinct import Distinct, distinct, in_memory
from .nearest import nearest, search
from .spanning import Edges, shortest_joins
from .targets import Tags, Targets

__all__ = [
    "Distinct",
    "Edges",
    "Tags",
    "Targets",
    "distinct",
    "in_memory",
    "nearest",
    "pairwise_distances",
    "search",
    "shortest_joins",
    "spans",
    "squared_distances",
    "squared_lengths",
]
