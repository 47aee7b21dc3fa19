"""`fewdims svd`."""

from functools import cache, partial

import click

import fewdims as fd

from .command import command
from .factors import factors_option, write_factors
from .options import count_option
from .outputs import Outputs, output_options
from .reading import Source, reading_options
from .recipe import recipe_for

_MOST_BY_DEFAULT = 100


@command()
@count_option(
    "Singular values to find, or a share of the sum of squares.  "
    f"[default: all; at most {_MOST_BY_DEFAULT} of a sparse matrix]",
    share=True,
)
@click.option("--scale", is_flag=True, help="Divide each column by its standard deviation first.")
@output_options("the scores, U·s", charts=["scores", "values", "grid", "images"])
@factors_option
@reading_options()
def svd(source: Source, outputs: Outputs, k: int | float | None, scale: bool, factors: str | None) -> None:
    """Singular values and vectors of a matrix, without centring.

    FILE may be '-' for standard input, or a bundled sample such as sample:iris.
    """
    from fewdims.plot.view import component_names
    from fewdims.report.dataset import by_row, named
    from fewdims.report.svd import describe

    data = source.read()
    if k is None and hasattr(data.values, "nnz"):
        k = min(*data.values.shape, _MOST_BY_DEFAULT)
    model = fd.TruncatedSVD(k, scale=scale).fit(named(data))
    scores = cache(lambda: model.transform(named(data)))
    outputs.deliver(
        describe(model, data, scores),
        rows=lambda: by_row(data, scores(), component_names(model)),
        model=model,
        recipe=recipe_for(source, data, outputs=component_names(model)),
        also={factors: partial(write_factors, model, scores)},
    )
