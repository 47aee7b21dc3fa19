"""`fewdims ratings` and `fewdims recommend`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import fewdims as fd

from .command import Input, command
from .options import Number, seed_option, top_option
from .outputs import Outputs, output_options
from .reading import Source, drop_option, list_option, reading_options, split_names
from .recipe import NewRows, load_made_by, recipe_of

if TYPE_CHECKING:
    import pandas as pd

_names_option = click.option(
    "--names", metavar="FILE", type=Input(), help="A table of item ids and their names."
)


@command()
@click.option("--user", metavar="COLUMN", help="The column of users, if its name or place does not tell.")
@click.option("--item", metavar="COLUMN", help="The column of items.")
@click.option("--value", metavar="COLUMN", help="The column of ratings.")
@click.option("--wide", is_flag=True, help="FILE has a row for each user and a column for each item.")
@drop_option
@click.option(
    "-k", "k", metavar="N", type=click.IntRange(0), default=30, show_default=True, help="The most factors."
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
    help="The weight on the size of the biases and factors; 0 for none.",
)
@seed_option
@_names_option
@output_options("the user × item table with every cell filled", charts=["map", "learning"])
@reading_options(roles=False)
def ratings(
    source: Source,
    outputs: Outputs,
    k: int,
    biases: bool,
    penalty: float | str,
    seed: int,
    names: str | None,
    **layout: Any,
) -> None:
    """Learn to predict ratings, for 'fewdims recommend'.

    FILE has a user, an item and a rating in each row, or a row for each user and a column for each item.
    """
    from fewdims.io.ratings import read_ratings
    from fewdims.report.ratings import describe

    log = read_ratings(source.file, source, **layout)
    titles = _read_names(names, log.pairs.columns[1], source.encoding)
    model = fd.Recommender(k, biases=biases, penalty=penalty, random_state=seed).fit(log.pairs, log.values)
    outputs.deliver(
        describe(model, log.notes, _names_of(model, titles)),
        rows=lambda: model.complete().rename(columns=str).rename_axis(index="user"),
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
@click.option("--like", metavar="ITEM", help="List the items that are most like this one.")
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
    like: str | None,
    top: int,
    names: str | None,
    encoding: str | None,
) -> None:
    """The best unrated items for a user.

    MODEL comes from 'fewdims ratings --model'.
    """
    if sum(map(bool, (users, everyone, rated, like))) != 1:
        raise click.UsageError("Give one of --user, --all, --rated and --like.")
    from fewdims.io.ratings import ids_like
    from fewdims.report.ratings import describe_list

    model = load_made_by("ratings", fd.Recommender, model_file)
    titles = _names_of(model, _read_names(names, _pair_names(model)[1], encoding))
    if like:
        best, subject = model.similar_items(ids_like(model.items_, [like])[0], top), f"Items like {like}"
    elif rated:
        given = dict(zip(ids_like(model.items_, list(rated)), rated.values(), strict=True))
        best, subject = model.recommend_for(given, top), "For the new user"
    elif len(asked := model.users_ if everyone else ids_like(model.users_, users)) == 1:
        best, subject = model.recommend(asked[0], top), f"For user {asked[0]}"
    else:
        best, subject = model.recommend(asked, top), f"For {len(asked):,} users"
    findings, table = describe_list(model, best, subject, titles, similar=bool(like))
    outputs.deliver(findings, rows=lambda: table)


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    """Predict the rating of each row's user for its item."""
    import pandas as pd

    from fewdims.io.ratings import ids_like, read_pairs
    from fewdims.report.ratings import describe_predictions

    pairs = read_pairs(new.source.file, new.source, new.source.columns or _pair_names(model))
    known = {0: ids_like(model.users_, pairs.iloc[:, 0]), 1: ids_like(model.items_, pairs.iloc[:, 1])}
    table = pd.DataFrame(
        {"predicted rating": model.predict(pd.DataFrame(known))}, pd.MultiIndex.from_frame(pairs)
    )
    outputs.deliver(describe_predictions(table), rows=lambda: table)


def _pair_names(model: Any) -> list[str]:
    columns = recipe_of(model).get("columns")
    return columns if columns and len(columns) == 2 else ["user", "item"]


def _read_names(path: str | None, key: str, encoding: str | None) -> pd.Series | None:
    from fewdims.io.ratings import read_names

    return None if path is None else read_names(path, key, encoding)


def _names_of(model: Any, titles: pd.Series | None) -> pd.Series | None:
    """The names, in the order of the model's items."""
    from fewdims.io.ratings import ids_like

    if titles is None:
        return None
    titles = titles.set_axis(ids_like(model.items_, titles.index))
    titles = titles[~titles.index.duplicated(keep="last")].reindex(model.items_)
    if titles.isna().all():
        raise ValueError(
            "None of the ids in the --names file is an item of the model. Put the ids first in it."
        )
    return titles.fillna("")
