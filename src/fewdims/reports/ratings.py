"""What a recommender learnt, and how it does on held-out interactions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.recommend.evaluation import POPULARITY, Evaluation
from fewdims.recommend.recommender import RATING_FACTORS, Recommender

from .dataset import aside_if_usual
from .findings import Figure, Findings, Part, Section, Table
from .words import counted

_ON_THE_MAP, _AT_EACH_END, _FACTORS_DESCRIBED = 100, 5, 3


def describe(
    model: Recommender, evaluation: Evaluation | None, notes: Sequence[str], names: pd.Series | None
) -> Findings:
    """``evaluation`` is None if the log is too small for one. ``names`` has one for each item."""
    items, noun = _item_table(model, names), _noun(model)
    accuracy = f"The model was fitted to all the {noun}s, in {counted(model.n_iter_, 'pass', 'passes')}."
    if evaluation is None:
        tested: list[Part] = [f"There are too few {noun}s to test it."]
    else:
        tested = [*_list_quality(evaluation, noun), *_rating_errors(evaluation)]
        accuracy += " The held-out figures come from a second one."
    return Findings(
        "Ratings" if model.feedback_ == "explicit" else "Implicit feedback",
        read=[_what_was_read(model), *map(aside_if_usual, notes)],
        found=[*tested, _what_was_fitted(model)],
        details=[
            Section("Learning", _learning_curve(evaluation) if evaluation else []),
            Section("The items", [*_item_parts(model, items), Table("Items", items)]),
        ],
        appendix=[Table("Users", lambda: _user_table(model))],
        cautions=evaluation.shortfalls if evaluation else [],
        accuracy=accuracy,
        facts=_facts(model, evaluation),
    )


def count_heading(model: Recommender) -> str:
    """The heading of a column that counts the entries of each user or item."""
    return f"{_noun(model)}s"


def _noun(model: Recommender) -> str:
    return "rating" if model.feedback_ == "explicit" else "interaction"


def _facts(model: Recommender, evaluation: Evaluation | None) -> dict[str, object]:
    facts: dict[str, object] = {"feedback": model.feedback_}
    if evaluation is not None:
        facts |= {
            "ndcg_at_10": evaluation.ndcg.to_dict(),
            "recall_at_10": evaluation.recall.to_dict(),
            "coverage": evaluation.coverage.to_dict(),
            "split": evaluation.split,
            "n_held_out": evaluation.n_held_out,
        }
        if evaluation.errors is not None:
            facts["errors"] = evaluation.errors.to_dict("index")
    if model.feedback_ == "explicit":
        facts["noise"] = model.noise_
    return facts | {
        "n_ratings": model.ratings_.nnz,
        "n_users": len(model.users_),
        "n_items": len(model.items_),
        "n_repeats": model.n_repeats_,
        "n_components": model.n_components_,
        "n_iter": model.n_iter_,
    }


def _what_was_read(model: Recommender) -> str:
    values, (n_users, n_items) = model.ratings_.data, model.ratings_.shape
    span = f"from {values.min():g} to {values.max():g}"
    size = (
        f"by {counted(n_users, 'user')} {'of' if model.feedback_ == 'explicit' else 'with'} "
        f"{counted(n_items, 'item')}: {100 * len(values) / (n_users * n_items):.3g}% of the cells."
    )
    if model.feedback_ == "explicit":
        return f"{counted(len(values), 'rating')} {span}, {size}"
    sentences = [f"{counted(len(values), 'interaction')} {size}", "They were taken as implicit feedback."]
    if values.min() < values.max():
        sentences.append(f"Their counts run {span}.")
    if model.n_repeats_:
        sentences.append(f"Added up {counted(model.n_repeats_, 'row')} that repeated a pair.")
    return " ".join(sentences)


def _what_was_fitted(model: Recommender) -> str:
    factors = counted(model.n_components_, "factor")
    if model.feedback_ == "implicit":
        return f"The model has {factors} from ALS, blended with item-to-item weights (EASE) if those help."
    biases = "a bias for each user and item, and " if model.biases else ""
    sentence = f"The model of the ratings has {biases}{factors}."
    limit = RATING_FACTORS if model.n_components is None else model.n_components
    if model.penalty == "auto" and 0 < model.n_components_ == limit:
        sentence += " That is all that -k allows; more may help."
    return sentence


def _list_quality(evaluation: Evaluation, noun: str) -> list[Part]:
    how = "each user's latest" if evaluation.split == "time" else "at random"
    held_out = f"{counted(evaluation.n_held_out, noun)} were held out, {how}."
    if not evaluation.n_ranked:
        return [held_out]
    ndcg, top = evaluation.ndcg, evaluation.top
    relevant = "items" if evaluation.liked is None else f"items rated {evaluation.liked:g} or more"
    note = (
        f"Over {counted(evaluation.n_ranked, 'user')}. Recall is the share of a user's held-out {relevant} "
        "that are in their list, and NDCG also rewards a high place. Coverage is the share of all items that "
        "are in some list."
    )
    ratings = evaluation.listed_rating
    if ratings is not None and ratings.notna().all():
        note += (
            f" Held-out ratings of listed items average {ratings['model']:#.3g}, beside "
            f"{ratings[POPULARITY]:#.3g} for popularity."
        )
    table = evaluation.lists.rename(index={POPULARITY: "popularity"}).rename_axis("ranked by")
    formats = dict(zip(table.columns, (".3f", ".1%", ".1%"), strict=True))
    return [
        f"Its lists have an NDCG@{top} of {ndcg['model']:.3f}, beside {ndcg[POPULARITY]:.3f} for the most "
        f"popular items. {held_out}",
        Table(f"Top-{top} lists", table, note, formats),
    ]


def _rating_errors(evaluation: Evaluation) -> list[Part]:
    if evaluation.errors is None:
        return []
    rmse = evaluation.errors["RMSE"]
    return [
        f"On the held-out ratings, its RMSE is {rmse['model']:#.4g}, "
        f"beside {rmse['biases alone']:#.4g} for biases alone and {rmse['mean']:#.4g} for the mean.",
        Table("Held-out errors", evaluation.errors.rename_axis("predicted by"), formats="#.4g"),
    ]


def _learning_curve(evaluation: Evaluation) -> list[Part]:
    if evaluation.errors is None or evaluation.curve is None:
        return []
    curve, levels = (
        evaluation.curve.rename_axis("Pass"),
        evaluation.errors["RMSE"][["biases alone"]].to_dict(),
    )
    note = "The first passes overfit on purpose, so that weak factors can grow before they are regularised."
    return [
        Figure(
            "learning",
            "The error after each pass",
            lambda: plot.lines(curve, y_title="RMSE", levels=levels),
            note,
        )
    ]


def _item_table(model: Recommender, names: pd.Series | None) -> pd.DataFrame:
    index = model.items_.rename("item")
    table = _factor_table(model, model.item_counts_, model.item_bias_, model.item_factors_, index)
    if names is not None:
        table.insert(0, "name", names.to_numpy())
    return table


def _user_table(model: Recommender) -> pd.DataFrame:
    counts = np.diff(model.ratings_.indptr)
    return _factor_table(model, counts, model.user_bias_, model.user_factors_, model.users_.rename("user"))


def _factor_table(
    model: Recommender, counts: np.ndarray, bias: np.ndarray, factors: np.ndarray, index: pd.Index
) -> pd.DataFrame:
    columns = {count_heading(model): counts}
    if model.feedback_ == "explicit":
        columns["bias"] = bias
    return pd.DataFrame(columns | {f"factor {n}": factor for n, factor in enumerate(factors.T, 1)}, index)


def _item_parts(model: Recommender, items: pd.DataFrame) -> list[Part]:
    counts = count_heading(model)
    popular = items.nlargest(_ON_THE_MAP, counts)
    names = popular.get("name", [""] * len(popular))
    labels = [name or str(id_) for id_, name in zip(popular.index, names, strict=True)]
    popular = popular.set_axis(labels)
    factors = list(popular.filter(like="factor ").columns)
    # With under two factors, the map falls back on what else sets items apart.
    if model.feedback_ == "explicit":
        axes, colour = [*factors, "bias", counts][:2], "bias"
        note = (
            "The same users like items that lie close. The bias is how far above the mean an item is rated."
        )
    else:
        axes, colour = [*factors[1:], *factors[:1], counts][:2], counts
        factors = factors[1:]
        note = "The same users pick items that lie close. The first factor is mostly popularity."
    points = popular[axes].rename(columns=str.capitalize)
    title = f"A map of the {counted(len(popular), 'most popular item')}"
    parts: list[Part] = [
        Figure("map", title, lambda: plot.scatter(points, popular[colour], names=labels), note)
    ]
    count = min(_AT_EACH_END, len(popular) // 2)
    for factor in factors[:_FACTORS_DESCRIBED] if count else []:
        ends = {"high": popular[factor].nlargest(count).index, "low": popular[factor].nsmallest(count).index}
        parts.append(Table(f"The ends of {factor}", pd.DataFrame(ends, pd.RangeIndex(1, count + 1))))
    return parts
