"""Migrations of LocallyLinearEmbedding."""

from collections.abc import Callable

import numpy as np

from .saved import Saved


def _lle(saved: Saved) -> None:
    saved.state["n_neighbors"], saved.state["reg"] = saved.state["blend"]
    points = saved.state["points"]
    saved.state["mean"] = np.asarray(points["rows"][points["inverse"]].mean(axis=0)) / points["unit"]


MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {"LocallyLinearEmbedding": {0: _lle}}
