"""Euclidean distances and nearest neighbours, exact for offset data and near-duplicates.

Prepare the points to measure against once, as `Targets`. `nearest` and `squared_distances` then take one
block of any kind and use one thread, so a sweep's step can call them; `search` is `nearest` on the pool.
"""

from .distances import pairwise_distances, spans, squared_distances, symmetric_matrix
from .distinct import Distinct, distinct, in_memory
from .graph import Neighbors, own_neighbors, query_neighbors
from .metrics import Metric, MetricName, precomputed_neighbors
from .nearest import nearest, search
from .spanning import Edges, shortest_joins
from .targets import Tags, Targets

__all__ = [
    "Distinct",
    "Edges",
    "Metric",
    "MetricName",
    "Neighbors",
    "Tags",
    "Targets",
    "distinct",
    "in_memory",
    "nearest",
    "own_neighbors",
    "pairwise_distances",
    "precomputed_neighbors",
    "query_neighbors",
    "search",
    "shortest_joins",
    "spans",
    "squared_distances",
    "symmetric_matrix",
]
