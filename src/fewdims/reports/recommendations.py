"""The lists and the predictions of a recommender."""

from typing import Literal

import pandas as pd

from fewdims.recommend.recommender import Recommender

from .findings import Findings, Part, Table
from .ratings import count_heading
from .words import counted

_SCORE_NOTES = {
    "similarity": "The score is a cosine similarity, shrunk towards 0 for items with few users.",
    "rating": "The score is the predicted rating, less a margin that is wider for items with few ratings.",
    "explicit": "The score grows with how likely the user is to pick the item and to like it.",
    "implicit": "The score grows with how likely the user is to pick the item.",
}


def describe_list(
    model: Recommender,
    best: pd.DataFrame,
    subject: str,
    names: pd.Series | None,
    ranked_by: Literal["relevance", "rating", "similarity"],
) -> tuple[Findings, pd.DataFrame]:
    """The findings, and the list as a table with names and counts."""
    at, counts = model.items_.get_indexer(best["item"]), count_heading(model)
    table = best.assign(**{counts: model.item_counts_[at]})
    if names is not None:
        table.insert(table.columns.get_loc("score"), "name", names.to_numpy()[at])
    shown = table.set_index([name for name in ("user", "item") if name in table])
    note = _SCORE_NOTES[model.feedback_ if ranked_by == "relevance" else ranked_by]
    found: list[Part] = [Table(subject, shown, formats={counts: ",d"}), note]
    if table.empty:
        found = [f"{subject}: no item is left."]
    return Findings("Recommendations", [], found, facts={"items": table}), shown


def describe_predictions(table: pd.DataFrame) -> Findings:
    users, items = table.index.names
    return Findings(
        "Predicted ratings" if "predicted rating" in table else "Predicted scores",
        read=[f"{counted(len(table), 'pair')}. Users come from {users} and items from {items}."],
        found=[Table("Predictions", table)],
        facts={"n_rows": len(table), "predictions": table.iloc[:, 0]},
    )
