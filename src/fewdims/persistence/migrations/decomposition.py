"""Migrations of PCA, TruncatedSVD, FactorAnalysis and LinearAutoencoder."""

from collections.abc import Callable

from .saved import Saved


def _components_from_attributes(saved: Saved) -> None:
    """A small ``fit`` once left a triangular factor too. Only ``partial_fit``'s can be continued."""
    if saved.state["diagnostics_"]["route"] == "triangle":
        saved.state["saved_triangle"] = saved.state["triangle"]


def _pca_from_attributes(saved: Saved) -> None:
    _components_from_attributes(saved)
    state = saved.state
    state["spread"] = {
        "along": state["deviations"],
        "noise": state["noise_deviation"],
        "residuals": state["misfit"],
        "varying": state["varies"],
        "shrinkage": None,
    }
    if (turn := state["turn"]) is not None:
        state["rotated"] = {"axes": turn["axes"], "weights": turn["weights"], "stds": turn["deviations"]}


def _factor_analysis_from_attributes(saved: Saved) -> None:
    state = saved.state
    state["model"] = {
        "varying": state["live"],
        "projector": state["projector"],
        "gaussian": state["gaussian"],
    }
    state["n_missing_"] = 0


MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {
    "PCA": {0: _pca_from_attributes},
    "TruncatedSVD": {0: _components_from_attributes},
    "FactorAnalysis": {0: _factor_analysis_from_attributes},
}
