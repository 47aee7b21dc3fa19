"""Migrations of the discriminant, regression, anomaly detection and Eigenfaces."""

from collections.abc import Callable

from .saved import Saved

MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {}
