"""Hierarchical clustering: building the linkage matrix, and cutting it."""

from .build import linkage
from .cut import count_below, cut, widest_gap

__all__ = ["count_below", "cut", "linkage", "widest_gap"]
