"""What a locally linear embedding found, beside what PCA makes of the same rows."""

from typing import Any

import pandas as pd

from fewdims import plot
from fewdims.io import Dataset
from fewdims.manifold.quality import MapQuality, map_quality

from .dataset import labels_of, shape_facts, what_was_read
from .findings import Figure, Findings, Section, Table
from .per_row import for_every_row, losses
from .reduction import for_new_rows, principal_plane, reduction_words, unit_cautions
from .words import counted, numbered


def describe(model: Any, data: Dataset, rows: Any, whole: Dataset) -> Findings:
    """``data`` holds the complete rows of ``whole``, and ``rows`` are those as the model took them."""
    places = pd.DataFrame(model.embedding_, columns=axis_names(model))
    flat = principal_plane(rows, model.n_components)
    scores = {name: map_quality(rows, frame.to_numpy()) for name, frame in [("LLE", places), ("PCA", flat)]}
    # With no labels, the same colours on both charts still show what went where.
    colours = places.iloc[:, 0] if data.labels is None and len(places) > 20 else labels_of(data)

    def chart(points: pd.DataFrame, **look: Any) -> Any:
        return plot.scatter(points, colours, names=data.row_names, **look)

    return Findings(
        "Locally linear embedding",
        cautions=[*unit_cautions(model, data), *losses(whole, data)],
        read=what_was_read(data),
        found=[*reduction_words(model), *_in_words(model, len(places), scores), _scores_table(scores)],
        details=[
            Section(
                "The rows",
                [
                    Figure(
                        "embedding",
                        "Unrolled by LLE",
                        lambda: chart(places),
                        "Neighbours stay together; the axes have no units.",
                    ),
                    Figure(
                        "pca",
                        "Flattened by PCA",
                        lambda: chart(flat),
                        "A straight projection, in the same colours.",
                    ),
                ],
            )
        ],
        appendix=[Table("Places", lambda: fitted_places(model, whole))],
        accuracy=f"Exact neighbours; reconstruction error {model.reconstruction_error_:.3g}.",
        facts=shape_facts(data)
        | {"method": model.method, "n_neighbors": model.n_neighbors, "n_components": model.n_components}
        | {"n_distinct": model.n_distinct_, "n_islands": model.n_islands_}
        | {
            "reconstruction_error": model.reconstruction_error_,
        }
        | {
            name.lower(): {"kept": score.neighbors_kept, "trust": score.trustworthiness}
            for name, score in scores.items()
        },
    )


def axis_names(model: Any) -> list[str]:
    return numbered("LLE", model.n_components)


def fitted_places(model: Any, whole: Dataset) -> pd.DataFrame:
    """Each row's place; blank for a row with a missing cell."""
    return for_every_row(whole, model, lambda _: pd.DataFrame(model.embedding_, columns=axis_names(model)))


def new_places(model: Any, data: Dataset) -> pd.DataFrame:
    return for_new_rows(
        model, data, lambda rows: pd.DataFrame(model.transform(rows), columns=axis_names(model))
    )


def _in_words(model: Any, n_rows: int, scores: dict[str, MapQuality]) -> list[str]:
    lines = [
        f"{model.method.capitalize()} LLE placed the rows in {counted(model.n_components, 'dimension')}, "
        f"from {counted(model.n_neighbors, 'neighbour')} each."
    ]
    if repeats := n_rows - model.n_distinct_:
        lines.append(f"{counted(repeats, 'row repeats', 'rows repeat')} another, and took its place.")
    if scores["PCA"].trustworthiness > scores["LLE"].trustworthiness:
        lines.append("PCA mixes up fewer rows here. Try other --neighbors or another --method, or use PCA.")
    return lines


def _scores_table(scores: dict[str, MapQuality]) -> Table:
    frame = pd.DataFrame(
        [(score.neighbors_kept, score.trustworthiness) for score in scores.values()],
        pd.Index(list(scores), name="method"),
        ["neighbours kept", "trustworthiness"],
    )
    note = (
        "Trustworthiness is 1 if rows that land together were together, and about 0.5 if they land at random."
    )
    return Table("Faithfulness", frame, note, {"neighbours kept": ".1%", "trustworthiness": ".3f"})
