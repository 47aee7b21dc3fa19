"""Migrations of PCA, TruncatedSVD, FactorAnalysis and LinearAutoencoder."""

from collections.abc import Callable

from .saved import Saved

MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {}
