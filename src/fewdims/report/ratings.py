"""What a recommender learnt, how well it predicts, and its lists."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.recommend.evaluation import LEAST_RATINGS, Evaluation

from .findings import Figure, Findings, Part, Section, Table
from .words import counted

_ON_THE_MAP, _AT_EACH_END, _FACTORS_DESCRIBED = 100, 5, 3


def describe(model: Any, notes: Sequence[str], names: pd.Series | None) -> Findings:
    """``names`` has one for each of the model's items."""
    n_ratings, (n_users, n_items) = model.ratings_.nnz, model.ratings_.shape
    trial = model.evaluate() if n_ratings >= LEAST_RATINGS else None
    items = _item_table(model, names)
    facts = {"n_ratings": n_ratings, "n_users": n_users, "n_items": n_items, "n_repeats": model.n_repeats_}
    facts |= {"n_components": model.n_components_, "n_iter": model.n_iter_, "noise": model.noise_}
    if trial:
        facts |= {"n_held_out": trial.n_held_out, "errors": trial.errors.to_dict("index")}
        facts |= {"recall_at_10": trial.recall.to_dict()}
    return Findings(
        "Ratings",
        read=[*_what_was_read(model), *notes],
        found=[
            _what_was_fitted(model),
            *(_scores(trial) if trial else ["There are too few ratings to test it."]),
        ],
        details=[
            Section("Learning", [_learning_curve(trial)] if trial else []),
            Section("The items", _item_parts(model, items)),
        ],
        appendix=[Table("Items", items), Table("Users", lambda: _user_table(model))],
        accuracy=f"The model was fitted to all the ratings, in {counted(model.n_iter_, 'pass', 'passes')}."
        + " The held-out figures come from a second one." * bool(trial),
        facts=facts,
    )


def describe_list(
    model: Any, best: pd.DataFrame, subject: str, names: pd.Series | None, *, similar: bool
) -> tuple[Findings, pd.DataFrame]:
    """The findings, and the list as a table with names and counts."""
    at = model.items_.get_indexer(best["item"])
    table = best.assign(ratings=model.item_counts_[at])
    if names is not None:
        table.insert(table.columns.get_loc("score"), "name", names.to_numpy()[at])
    note = (
        "The score is a cosine between the items' factors, drawn towards 0 where they have few ratings."
        if similar
        else "The score is the predicted rating, less a margin that is wider for items with few ratings."
    )
    shown = table.set_index([name for name in ("user", "item") if name in table])
    found: list[Part] = [Table(subject, shown, formats={"ratings": ",d"}), note]
    empty = [f"{subject}: no item is left."]
    return Findings("Recommendations", [], found if len(table) else empty, facts={"items": table}), shown


def describe_predictions(table: pd.DataFrame) -> Findings:
    users, items = table.index.names
    return Findings(
        "Predicted ratings",
        read=[f"{counted(len(table), 'pair')}. Users come from {users} and items from {items}."],
        found=[Table("Predictions", table)],
        facts={"n_rows": len(table), "predictions": table.iloc[:, 0]},
    )


def _what_was_read(model: Any) -> list[str]:
    values, (n_users, n_items) = model.ratings_.data, model.ratings_.shape
    lines = [
        f"{counted(len(values), 'rating')} from {values.min():g} to {values.max():g}, "
        f"by {counted(n_users, 'user')} of {counted(n_items, 'item')}: "
        f"{100 * len(values) / (n_users * n_items):.3g}% of the cells."
    ]
    if model.n_repeats_:
        lines.append(
            f"Left out {counted(model.n_repeats_, 'repeated rating')}: where a user rated an item more than "
            "once, the last row counts."
        )
    return lines


def _what_was_fitted(model: Any) -> str:
    parts = ["a bias for each user and item"] * model.biases + [counted(model.n_components_, "factor")]
    full = model.penalty == "auto" and 0 < model.n_components_ == model.n_components
    return f"The model has {', and '.join(parts)}." + " That is all that -k allows; more may help." * full


def _scores(trial: Evaluation) -> list[Part]:
    rmse, recall = trial.errors["RMSE"], trial.recall
    return [
        f"On {counted(trial.n_held_out, 'rating')} held out at random, its RMSE is {rmse['model']:#.4g}, "
        f"beside {rmse['biases alone']:#.4g} for biases alone and {rmse['mean']:#.4g} for the mean.",
        Table("Held-out errors", trial.errors.rename_axis("predicted by"), formats="#.4g"),
        *[
            Table(
                f"Recall at {trial.top}",
                recall.rename_axis("ranked by").rename("recall").to_frame(),
                f"The share of a user's held-out ratings of {trial.liked:g} or more whose items are in their "
                f"list, averaged over {counted(trial.n_ranked, 'user')}. It favours the most rated items, "
                "since an item that a user would like but has not rated counts for nothing."
                + _listed_ratings(trial),
                formats=".1%",
            )
        ]
        * bool(recall.notna().all()),
    ]


def _listed_ratings(trial: Evaluation) -> str:
    ours, popular = trial.listed_rating["model"], trial.listed_rating["most rated"]
    said = f" Held-out ratings of listed items average {ours:#.3g}, beside {popular:#.3g} for the most rated."
    return said * bool(trial.listed_rating.notna().all())


def _learning_curve(trial: Evaluation) -> Figure:
    levels = {"biases alone": trial.errors["RMSE"]["biases alone"]}
    return Figure(
        "learning",
        "The error after each pass",
        lambda: plot.lines(trial.curve.rename_axis("Pass"), y_title="RMSE", levels=levels),
        "The first passes overfit on purpose, so that weak factors can grow before the penalty judges them.",
    )


def _item_table(model: Any, names: pd.Series | None) -> pd.DataFrame:
    table = _factor_table(
        model.item_counts_, model.item_bias_, model.item_factors_, model.items_.rename("item")
    )
    if names is not None:
        table.insert(0, "name", names.to_numpy())
    return table


def _user_table(model: Any) -> pd.DataFrame:
    counts = np.diff(model.ratings_.indptr)
    return _factor_table(counts, model.user_bias_, model.user_factors_, model.users_.rename("user"))


def _factor_table(counts: np.ndarray, bias: np.ndarray, factors: np.ndarray, index: pd.Index) -> pd.DataFrame:
    columns = {f"factor {number + 1}": factor for number, factor in enumerate(factors.T)}
    return pd.DataFrame({"ratings": counts, "bias": bias, **columns}, index)


def _item_parts(model: Any, items: pd.DataFrame) -> list[Part]:
    known = items.nlargest(_ON_THE_MAP, "ratings")
    labels = [
        name or str(id_) for id_, name in zip(known.index, known.get("name", [""] * len(known)), strict=True)
    ]
    known = known.set_axis(labels)
    # With under two factors, the map falls back on what else sets items apart.
    axes = [*known.filter(like="factor ").columns, "bias", "ratings"][:2]
    parts: list[Part] = [
        Figure(
            "map",
            f"A map of the {counted(len(known), 'most rated item')}",
            lambda: plot.scatter(known[axes].rename(columns=str.capitalize), known["bias"], names=labels),
            "The same users like items that lie close together. "
            "The bias is how far above the mean an item is rated.",
        )
    ]
    count = min(_AT_EACH_END, len(known) // 2)
    for factor in known.filter(like="factor ").columns[:_FACTORS_DESCRIBED] if count else []:
        ends = {"high": known[factor].nlargest(count).index, "low": known[factor].nsmallest(count).index}
        parts.append(Table(f"The ends of {factor}", pd.DataFrame(ends, pd.RangeIndex(1, count + 1))))
    return parts
