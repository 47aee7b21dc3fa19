"""Migrations of NMF, the topic models, TextVectorizer and LSI."""

from collections.abc import Callable

from .saved import Saved

MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {}
