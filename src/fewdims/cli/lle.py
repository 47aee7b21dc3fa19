"""`fewdims lle`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import fewdims as fd

from .command import command
from .options import choice_option, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .recipe import NewRows
from .runner import run

if TYPE_CHECKING:
    pass


@command()
@count_option("Dimensions to place the rows in.", default=2)
@click.option(
    "--neighbors",
    "--neighbours",
    type=click.IntRange(min=1),
    metavar="N",
    default=12,
    show_default=True,
    help="Neighbours that rebuild each row.",
)
@choice_option(
    "--method", ["modified", "standard"], "The modified method distorts less; the standard one is quicker."
)
@preparation_options(reduce=True)
@output_options("each row's place", charts=["embedding", "pca"])
@reading_options()
def lle(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int,
    neighbors: int,
    method: str,
) -> None:
    """Unroll a curved sheet of rows, by locally linear embedding.

    A saved model holds the rows, since 'fewdims apply' places a new row among its neighbours.
    """
    from fewdims.preprocessing.datasets import complete_rows
    from fewdims.report.lle import axis_names, describe, fitted_places

    run(
        source,
        preparation,
        outputs,
        read=Source.read,
        select=complete_rows,
        fit=lambda table: fd.LocallyLinearEmbedding(n_neighbors=neighbors, n_components=k, method=method).fit(
            table.X
        ),
        names=axis_names,
        rows=fitted_places,
        describe=lambda result: describe(
            result.model, result.table.used, result.table.sample, result.table.data
        ),
    )


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    """Place each new row among its neighbours."""
    from fewdims.report.applied import describe
    from fewdims.report.lle import new_places

    data = new.read()
    places = new_places(model, data)
    outputs.deliver(describe(model, data, places), rows=lambda: places)
