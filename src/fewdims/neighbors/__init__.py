"""Squared Euclidean distances and nearest neighbours, exact for offset data and near-duplicates.

Prepare the points to measure against once, as `Targets`. `nearest` and `squared_distances` then take one
block of any kind and use one thread, so a sweep's step can call them; `search` is `nearest` on the pool.
"""

from .distances import squared_distances
from .nearest import nearest, search
from .targets import Tags, Targets

__all__ = ["Tags", "Targets", "nearest", "search", "squared_distances"]
