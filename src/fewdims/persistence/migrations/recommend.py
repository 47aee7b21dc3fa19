"""Migrations of Recommender."""

from collections.abc import Callable

from .saved import Saved


def _recommender(saved: Saved) -> None:
    state = saved.state
    for side in ("users", "items"):
        vectors = state["factors"][side]
        vectors["mean_log_count"] = vectors.pop("middle")
    state["settings"] = state.pop("fitted_with")
    state["is_labelled"] = state["from_pairs"] or state["from_frame"]
    state["feedback_"] = "explicit"


MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {"Recommender": {0: _recommender}}
