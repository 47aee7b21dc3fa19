"""`fewdims ratings` and `fewdims recommend`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from .command import Input, command
from .options import Number, choice_option, seed_option, top_option
from .outputs import Outputs, output_options
from .reading import Source, drop_option, list_option, reading_options, split_names
from .recipe import NewRows, load_made_by, recipe_of

if TYPE_CHECKING:
    import pandas as pd

    from fewdims.recommend.feedback import Feedback
    from fewdims.recommend.model import RankBy

_names_option = click.option(
    "--names", metavar="FILE", type=Input(), help="A table of item ids and their names."
)


@command()
@click.option("--user", metavar="COLUMN", help="The column of users, if its name or place does not tell.")
@click.option("--item", metavar="COLUMN", help="The column of items.")
@click.option("--value", metavar="COLUMN", help="The column of ratings or counts.")
@click.option("--time", metavar="COLUMN", help="The column of times, by which the model is tested.")
@click.option("--wide", is_flag=True, help="FILE has a row for each user and a column for each item.")
@drop_option
@choice_option(
    "--feedback",
    ["auto", "explicit", "implicit"],
    "Whether the values are ratings (explicit), or clicks or counts (implicit).",
)
@click.option(
    "-k",
    "k",
    metavar="N",
    type=click.IntRange(0),
    help="The most factors: by default 30 for ratings, and 128 for implicit feedback.",
)
@click.option(
    "--biases/--no-biases", default=True, help="Whether to fit a mean, and a bias for each user and item."
)
@click.option(
    "--penalty",
    metavar="X|auto",
    default="auto",
    show_default=True,
    type=Number("auto", min=0),
    help="The L2 regularisation of the biases and factors; 0 for none.",
)
@seed_option
@_names_option
@output_options("the user × item table with every cell filled", charts=["map", "learning"])
@reading_options(roles=False)
def ratings(
    source: Source,
    outputs: Outputs,
    user: str | None,
    item: str | None,
    value: str | None,
    time: str | None,
    wide: bool,
    feedback: Feedback | Literal["auto"],
    k: int | None,
    biases: bool,
    penalty: float | Literal["auto"],
    seed: int,
    names: str | None,
) -> None:
    """Fit a recommender to ratings, clicks or counts.

    FILE has a user and an item in each row, with or without a rating or a count and a time; or a row for each
    user and a column for each item. 'fewdims recommend' lists items from the saved model.
    """
    import pandas as pd

    from fewdims.io.ratings.reading import read_ratings
    from fewdims.recommend.evaluation import MIN_ENTRIES
    from fewdims.recommend.interactions import is_mostly_zero
    from fewdims.reports.ratings import describe

    log = read_ratings(source.file, source, user=user, item=item, value=value, time=time, wide=wide)
    titles = _read_names(names, log.pairs.columns[1], source.encoding)
    is_full = len(log.values) == log.pairs.nunique().prod()
    if feedback == "auto" and (log.kind != "ratings" or (is_full and is_mostly_zero(log.values))):
        feedback = "implicit"
    model = fd.Recommender(k, feedback=feedback, biases=biases, penalty=penalty, random_state=seed)
    model.fit(log.pairs, log.values, times=log.times)
    evaluation = model.evaluate() if model.ratings_.nnz >= MIN_ENTRIES else None
    outputs.deliver(
        describe(model, evaluation, log.notes, _names_of(model, titles)),
        rows=lambda: pd.DataFrame(model.complete()).rename(columns=str).rename_axis(index="user"),
        model=model,
        recipe={"columns": list(log.pairs.columns)},
    )


def _item_ratings(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    rated = {}
    for value in split_names(ctx, param, values):
        item, _, rating = value.rpartition("=")
        if not item:
            raise click.BadParameter(f"{value!r} is not ITEM=RATING, as in 318=4.5.")
        rated[item.strip()] = click.FLOAT(rating, param, ctx)
    return rated


@command()
@click.argument("model_file", metavar="MODEL", type=Input())
@list_option("--user", "A,B", "Recommend to these users.", "users")
@click.option("--all", "everyone", is_flag=True, help="Recommend to every user.")
@click.option(
    "--rated",
    metavar="ITEM=RATING",
    multiple=True,
    callback=_item_ratings,
    help="Recommend to a new user who gave these ratings.",
)
@list_option("--picked", "A,B", "Recommend to a new user who clicked or bought these items.", "picked")
@click.option("--like", metavar="ITEM", help="List the items that are most like this one.")
@choice_option(
    "--rank-by",
    ["relevance", "rating"],
    "How likely the user is to pick an item and like it, or the predicted rating alone.",
)
@top_option
@_names_option
@click.option("--encoding", metavar="NAME", help="If the names are not UTF-8: cp1252, gbk, ...")
@output_options("the lists", model=False)
def recommend(
    model_file: str,
    outputs: Outputs,
    users: tuple[str, ...],
    everyone: bool,
    rated: dict[str, float],
    picked: tuple[str, ...],
    like: str | None,
    rank_by: RankBy,
    top: int,
    names: str | None,
    encoding: str | None,
) -> None:
    """Recommend items to users, or list similar items.

    MODEL comes from 'fewdims ratings --model'.
    """
    if sum(map(bool, (users, everyone, rated, picked, like))) != 1:
        raise click.UsageError("Give one of --user, --all, --rated, --picked and --like.")
    from fewdims.io.ratings.reading import ids_like
    from fewdims.reports.recommendations import describe_list

    model = load_made_by("ratings", fd.Recommender, model_file)
    titles = _names_of(model, _read_names(names, _pair_names(model)[1], encoding))
    if like:
        best = model.similar_items(ids_like(model.items_, [like])[0], top, rank_by=rank_by)
        subject = f"Items like {like}"
    elif picked:
        if model.feedback_ == "explicit":
            raise click.UsageError("This model was fitted to ratings. Give them, as in --rated 318=4.5.")
        best = model.recommend_for(ids_like(model.items_, picked), top, rank_by=rank_by)
        subject = "For the new user"
    elif rated:
        given = dict(zip(ids_like(model.items_, list(rated)), rated.values(), strict=True))
        best, subject = model.recommend_for(given, top, rank_by=rank_by), "For the new user"
    else:
        asked = model.users_ if everyone else ids_like(model.users_, users)
        best = model.recommend(asked[0] if len(asked) == 1 else asked, top, rank_by=rank_by)
        subject = f"For user {asked[0]}" if len(asked) == 1 else f"For {len(asked):,} users"
    findings, table = describe_list(model, best, subject, titles, "similarity" if like else rank_by)
    outputs.deliver(findings, rows=lambda: table)


def apply_model(model: fd.Recommender, new: NewRows, outputs: Outputs) -> None:
    """Predict the rating, or the score, of each row's user for its item."""
    import pandas as pd

    from fewdims.io.ratings.reading import ids_like, read_pairs
    from fewdims.reports.recommendations import describe_predictions

    pairs = read_pairs(new.source.file, new.source, new.source.columns or _pair_names(model))
    known = {0: ids_like(model.users_, pairs.iloc[:, 0]), 1: ids_like(model.items_, pairs.iloc[:, 1])}
    name = "predicted rating" if model.feedback_ == "explicit" else "score"
    table = pd.DataFrame({name: model.predict(pd.DataFrame(known))}, pd.MultiIndex.from_frame(pairs))
    outputs.deliver(describe_predictions(table), rows=lambda: table)


def _pair_names(model: fd.Recommender) -> list[str]:
    columns = recipe_of(model).get("columns")
    return columns if columns and len(columns) == 2 else ["user", "item"]


def _read_names(path: str | None, key: str, encoding: str | None) -> pd.Series | None:
    from fewdims.io.ratings.reading import read_names

    return None if path is None else read_names(path, key, encoding)


def _names_of(model: fd.Recommender, titles: pd.Series | None) -> pd.Series | None:
    """The names, in the order of the model's items."""
    from fewdims.io.ratings.reading import ids_like

    if titles is None:
        return None
    titles = titles.set_axis(ids_like(model.items_, titles.index))
    titles = titles[~titles.index.duplicated(keep="last")].reindex(model.items_)
    if titles.isna().all():
        raise ValueError(
            "None of the ids in the --names file is an item of the model. Put the ids first in it."
        )
    return titles.fillna("")
