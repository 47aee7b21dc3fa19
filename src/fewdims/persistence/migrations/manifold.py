"""Migrations of LocallyLinearEmbedding."""

from collections.abc import Callable

from .saved import Saved


def _lle(saved: Saved) -> None:
    saved.state["n_neighbors"], saved.state["reg"] = saved.state["blend"]


MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {"LocallyLinearEmbedding": {0: _lle}}
