"""How few dimensions a vector index needs."""

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.embeddings import EmbeddingReducer
from fewdims.io import Dataset
from fewdims.io.memory import in_units

from .dataset import shape_facts, what_was_read
from .findings import Figure, Findings, Section, Table
from .words import counted

_FEW_QUERIES = 100
_TARGETS = (0.8, 0.9, 0.95, 0.98, 0.99)


def describe(model: EmbeddingReducer, data: Dataset) -> Findings:
    curves, measure = model.recall_curve_, f"Recall@{model.n_neighbors}"
    chart = Figure(
        "recall",
        "Recall against the number of dimensions",
        lambda: plot.lines(
            curves.rename_axis("Dimensions"),
            y_title=f"{measure}, {_search(model)}",
            levels={"target": model.recall} if model.n_components is None else None,
            chosen=model.n_components_,
        ),
        f"The fraction of each query's {counted(model.n_neighbors, 'true neighbour')} that is found.",
    )
    cautions = []
    if model.n_queries_ < _FEW_QUERIES:
        cautions.append(f"The recall is rough: it rests on {counted(model.n_queries_, 'query', 'queries')}.")
    return Findings(
        "Embedding size",
        read=what_was_read(data),
        found=[_headline(model), *_saving(model), _centring(model), *_smallest_sizes(curves)],
        details=[Section("Recall at each size", [chart, Table(measure, curves, formats=".3f")])],
        cautions=cautions,
        accuracy=(
            f"Searched {counted(model.n_samples_, 'row')} exactly, with "
            f"{counted(model.n_queries_, 'query', 'queries')} held out of the fit. ± is a standard error."
        ),
        facts=shape_facts(data)
        | {
            "metric": model.metric,
            "n_neighbors": model.n_neighbors,
            "n_queries": model.n_queries_,
            "n_components": model.n_components_,
            "centered": model.centered_,
            "recall": model.recall_,
            "recall_error": model.recall_error_,
            "recall_curve": curves.reset_index().to_dict("list"),
        },
    )


def _search(model: EmbeddingReducer) -> str:
    return "cosine search" if model.metric == "cosine" else "Euclidean search"


def _headline(model: EmbeddingReducer) -> str:
    headline = (
        f"With {model.n_components_:,} of {counted(model.n_features_in_, 'dimension')}, {_search(model)} "
        f"has a recall@{model.n_neighbors} of {model.recall_:.3f} ± {model.recall_error_:.3f}."
    )
    if model.n_components is not None:
        return headline
    which = "smaller size" if model.recall_ >= model.recall else "size"
    return f"{headline} No {which} that was tried reaches {model.recall:g}."


def _saving(model: EmbeddingReducer) -> list[str]:
    if model.n_components_ == model.n_features_in_:
        return ["That is no reduction: keep the embeddings as they are, or accept a lower recall."]
    after, before = (in_units(4 * model.n_samples_ * size) for size in model.components_.shape)
    return [f"As float32, the vectors then take {after} instead of {before}."]


def _centring(model: EmbeddingReducer) -> str:
    uncentred, centred = model.recall_curve_.loc[model.n_components_]
    kept = "Centred" if model.centered_ else "Uncentred"
    if abs(centred - uncentred) <= model.recall_error_:
        return f"{kept} components were kept, but centring makes little difference at this size."
    other = f"{uncentred:.3f} without centring" if model.centered_ else f"{centred:.3f} with centring"
    return f"{kept} components won: {model.recall_:.3f}, against {other}."


def _smallest_sizes(curves: pd.DataFrame) -> list[Table]:
    """Where each curve first reaches some usual targets."""
    firsts = {
        f"{target:.2f}": (curves >= target).idxmax().where((curves >= target).any(), np.nan)
        for target in _TARGETS
    }
    frame = pd.DataFrame(firsts).T.dropna(how="all").rename_axis("recall")
    return [Table("Fewest dimensions for a recall", frame, formats=".0f")] if len(frame) else []
