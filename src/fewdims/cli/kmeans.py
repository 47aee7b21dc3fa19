"""`fewdims kmeans`."""

from functools import partial
from typing import Any

import click

import fewdims as fd

from .command import command
from .options import check_count, choice_option, count_option, scale_option, seed_option
from .outputs import Outputs, output_options
from .reading import Source, reading_options
from .recipe import read_like, recipe_for
from .reduce import reduce_option, reduced


@command()
@count_option(
    "Clusters to find: a number, or the one with the best silhouette (auto).", "auto", default="auto"
)
@scale_option
@reduce_option
@choice_option(
    "--metric",
    ["euclidean", "cosine"],
    "Cosine compares directions only, which suits documents and embeddings.",
)
@click.option(
    "--starts", metavar="N", type=click.IntRange(1), default=1, help="Keep the best of this many starts."
)
@seed_option
@output_options("each row's cluster and distance", charts=["clusters", "profile", "evidence"])
@reading_options(streams=True, device=True)
def kmeans(
    source: Source,
    outputs: Outputs,
    k: int | str,
    scale: bool,
    reduce: int | float | str | None,
    metric: str,
    starts: int,
    seed: int,
) -> None:
    """Groups of similar rows, by k-means.

    FILE has a sample in each row. It may be '-' for standard input, or a bundled sample such as sample:iris.
    """
    from fewdims.report.kmeans import describe, placed
    from fewdims.report.per_row import PerRow
    from fewdims.report.usable import usable

    whole = source.stream()
    data = usable(whole)
    check_count("-k", k, data, by_columns=False)
    ready = reduced(data, reduce, scale)
    model = fd.KMeans(k, metric=metric, n_init=starts, random_state=seed).fit(ready.all_rows(data))
    estimator, model = model, ready.keep(model)
    findings = describe(model, data, ready.rows, whole)
    if data.is_sample:
        del estimator.labels_  # They would go into the model file, and to every worker.
    outputs.deliver(
        findings,
        rows=PerRow(whole, partial(placed, model)),
        model=model,
        recipe=recipe_for(source, data),
    )


def apply_model(model: Any, source: Source, outputs: Outputs) -> None:
    """Give each new row its nearest centre."""
    from fewdims.report.clusters import describe_new
    from fewdims.report.kmeans import placed
    from fewdims.report.per_row import PerRow

    rows = PerRow(read_like(model, source, stream=True), partial(placed, model))
    outputs.deliver(describe_new(model, rows.data, rows(), "the nearest of the saved centres"), rows=rows)
