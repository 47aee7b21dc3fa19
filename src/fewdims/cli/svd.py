"""`fewdims svd`."""

from functools import partial

import click

import fewdims as fd

from .command import command
from .factors import check_factors, factors_option, write_factors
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
@click.option("--left-vectors", is_flag=True, help="Make -o write U, in place of the scores.")
@output_options("the scores, U·s", charts=["scores", "values", "grid", "images"])
@factors_option
@reading_options(streams=True, device=True)
def svd(
    source: Source,
    outputs: Outputs,
    k: int | float | None,
    scale: bool,
    left_vectors: bool,
    factors: str | None,
) -> None:
    """Singular values and vectors of a matrix, without centring.

    FILE may be '-' for standard input, or a bundled sample such as sample:iris.
    """
    from fewdims.plot.view import component_names
    from fewdims.report.dataset import all_rows
    from fewdims.report.per_row import PerRow, scores_of
    from fewdims.report.svd import describe, left_vectors_of

    if left_vectors and not outputs.output:
        raise click.UsageError("--left-vectors picks what -o writes, so it needs -o.")
    data = source.stream()
    check_factors(factors, data)
    if k is None and hasattr(data.values, "nnz"):
        k = min(*data.values.shape, _MOST_BY_DEFAULT)
    model = fd.TruncatedSVD(k, scale=scale).fit(all_rows(data))
    rows = PerRow(data, partial(scores_of, model, component_names(model)))
    outputs.deliver(
        describe(model, data, rows.numbers),
        rows=PerRow(data, partial(left_vectors_of, model)) if left_vectors else rows,
        model=model,
        recipe=recipe_for(source, data, outputs=component_names(model)),
        also={factors: partial(write_factors, model, rows.numbers)},
    )
