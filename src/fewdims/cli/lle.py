"""`fewdims lle`."""

from typing import Any

import click

import fewdims as fd

from .command import command
from .options import choice_option, count_option, scale_option
from .outputs import Outputs, output_options
from .reading import Source, reading_options
from .recipe import read_like, recipe_for
from .reduce import reduce_option, reduced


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
@scale_option
@reduce_option
@output_options("each row's place", charts=["embedding", "pca"])
@reading_options()
def lle(
    source: Source,
    outputs: Outputs,
    k: int,
    neighbors: int,
    method: str,
    scale: bool,
    reduce: int | float | str | None,
) -> None:
    """Unroll a curved sheet of rows, by locally linear embedding.

    A saved model holds the rows, since 'fewdims apply' places a new row among its neighbours.
    """
    from fewdims.report.lle import axis_names, describe, fitted_places
    from fewdims.report.usable import usable

    whole = source.read()
    data = usable(whole)
    fitted = reduced(data, reduce, scale)
    model = fd.LocallyLinearEmbedding(n_neighbors=neighbors, n_components=k, method=method)
    model = fitted.keep(model.fit(fitted.rows))
    outputs.deliver(
        describe(model, data, fitted.rows, whole),
        rows=lambda: fitted_places(model, whole),
        model=model,
        recipe=recipe_for(source, data, outputs=axis_names(model)),
    )


def apply_model(model: Any, source: Source, outputs: Outputs) -> None:
    """Place each new row among its neighbours."""
    from fewdims.report.applied import describe
    from fewdims.report.lle import new_places

    data = read_like(model, source)
    places = new_places(model, data)
    outputs.deliver(describe(model, data, places), rows=lambda: places)
