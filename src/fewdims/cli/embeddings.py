"""`fewdims embeddings`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from .command import Input, command
from .options import Count, Number, choice_option, count_option, seed_option
from .outputs import Outputs, output_options
from .preparation import Preparation
from .reading import Source, reading_options, split_names
from .runner import run

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared


def _sizes(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[int] | None:
    return [int(Count().convert(size, param, ctx)) for size in split_names(ctx, param, values)] or None


@command()
@click.option(
    "--recall",
    type=Number(min=0, max=1, min_open=True),
    default="0.95",
    show_default=True,
    help="Keep the fewest dimensions that find this fraction of the true neighbours.",
)
@count_option("Keep this many dimensions, whatever their recall.")
@choice_option("--metric", ["cosine", "euclidean"], "That of the search.")
@click.option("--neighbors", type=Count(), default="10", show_default=True, help="The k of recall@k.")
@click.option("--sizes", metavar="N,N", multiple=True, callback=_sizes, help="The dimensions to try.")
@click.option("--queries", type=Input(), help="A file of real queries.  [default: rows held out of FILE]")
@click.option("--n-queries", type=Count(), default="1000", show_default=True, help="The most queries to use.")
@seed_option
@output_options("the reduced embeddings", charts=["recall"])
@reading_options(streams=True)
def embeddings(
    source: Source,
    outputs: Outputs,
    recall: float,
    k: int | None,
    metric: Literal["cosine", "euclidean"],
    neighbors: int,
    sizes: list[int] | None,
    queries: str | None,
    n_queries: int,
    seed: int,
) -> None:
    """Pick a size for a vector index, by the recall of true neighbours at each number of dimensions.

    FILE has an embedding in each row. Centred and uncentred components are both tried.
    """
    from fewdims.preprocessing.datasets import all_rows
    from fewdims.reports.embeddings import describe
    from fewdims.reports.words import numbered

    if source.workers or source.scheduler:
        raise click.UsageError("This search runs in one process, so it takes no --workers or --scheduler.")
    reducer = fd.EmbeddingReducer(
        k,
        recall=recall,
        metric=metric,
        n_neighbors=neighbors,
        sizes=sizes,
        n_queries=n_queries,
        random_state=seed,
    )

    def fit(table: Prepared) -> fd.EmbeddingReducer:
        if queries is None:
            return reducer.fit(table.X)
        asked, columns = Source(file=queries).stream(), table.data.columns
        if columns and asked.columns and asked.columns != columns:
            asked = Source(file=queries, columns=columns).stream()
        return reducer.fit(table.X, queries=all_rows(asked))

    run(
        source,
        Preparation(),
        outputs,
        fit=fit,
        names=lambda model: numbered("D", model.n_components_),
        describe=lambda result: describe(result.model, result.table.data),
    )
