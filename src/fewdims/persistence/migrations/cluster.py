"""Migrations of KMeans and AgglomerativeClustering."""

from collections.abc import Callable

from .saved import Saved


def _kmeans(saved: Saved) -> None:
    state = saved.state
    state["n_revealing"] = int((state["cluster_inertias_"] == 0).sum())
    state["mean"] = state["cluster_sizes_"] @ state["cluster_centers_"] / state["cluster_sizes_"].sum()
    if state.get("choice_") is not None:
        state["choice_"]["best"] = state["n_clusters_"]


MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {"KMeans": {0: _kmeans}}
