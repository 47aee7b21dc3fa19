"""`fewdims kmeans`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import click

import fewdims as fd

from .command import command
from .options import check_count, choice_option, count_option, seed_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .recipe import NewRows
from .runner import Result, run

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.report.findings import Findings


@command()
@count_option(
    "Clusters to find: a number, or the one with the best silhouette (auto).", "auto", default="auto"
)
@choice_option(
    "--metric",
    ["euclidean", "cosine"],
    "Cosine compares directions only, which suits documents and embeddings.",
)
@click.option(
    "--starts", metavar="N", type=click.IntRange(1), default=1, help="Keep the best of this many starts."
)
@seed_option
@preparation_options(reduce=True)
@output_options("each row's cluster and distance", charts=["clusters", "profile", "evidence"])
@reading_options(streams=True, device=True)
def kmeans(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | str,
    metric: str,
    starts: int,
    seed: int,
) -> None:
    """Groups of similar rows, by k-means.

    FILE has a sample in each row. It may be '-' for standard input, or a bundled sample such as sample:iris.
    """
    from fewdims.preprocessing.datasets import complete_rows
    from fewdims.report.kmeans import describe, placed

    def fit(table: Prepared) -> fd.KMeans:
        check_count("-k", k, table.used, by_columns=False)
        return fd.KMeans(k, metric=metric, n_init=starts, random_state=seed).fit(table.X)

    def findings(result: Result[fd.KMeans]) -> Findings:
        from fewdims.persistence.pipeline import split_steps

        table = result.table
        found = describe(result.model, table.used, table.sample, table.data)
        if table.used.is_sample:
            del split_steps(result.model)[1].labels_  # They would go to every worker.
        return found

    run(source, preparation, outputs, select=complete_rows, fit=fit, rows=placed, describe=findings)


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    """Give each new row its nearest centre."""
    from fewdims.report.clusters import describe_new
    from fewdims.report.kmeans import placed
    from fewdims.report.per_row import PerRow

    rows = PerRow(new.stream(), partial(placed, model))
    outputs.deliver(describe_new(model, rows.data, rows(), "the nearest of the saved centres"), rows=rows)
