"""`fewdims svd`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import click

import fewdims as fd

from .command import command
from .mixed import ANY_SQUARE
from .options import count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .runner import Result, run
from .svd_factors import check_factors, factors_option, write_factors

if TYPE_CHECKING:
    import numpy as np

    from fewdims.preprocessing.prepared import Prepared

_MOST_BY_DEFAULT = 100


@command()
@count_option(
    "Singular values to find, or a fraction of the sum of squares.  "
    f"[default: all; at most {_MOST_BY_DEFAULT} of a sparse matrix]",
    share=True,
)
@click.option("--scale", is_flag=True, help="Divide each column by its standard deviation first.")
@click.option("--left-vectors", is_flag=True, help="Make -o write U, in place of the scores.")
@preparation_options()
@output_options("the scores, U·s", charts=["scores", "values", "grid", "images"])
@factors_option
@reading_options(streams=True, device=True)
def svd(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | float | None,
    left_vectors: bool,
    factors: str | None,
) -> None:
    """Singular values and vectors of a matrix, without centring.

    FILE may be '-' for standard input, or a bundled sample such as sample:iris.
    """
    from fewdims.plot.view import component_names
    from fewdims.reports.per_row import scores_of
    from fewdims.reports.svd import describe, left_vectors_of

    if left_vectors and not outputs.output:
        raise click.UsageError("--left-vectors picks what -o writes, so it needs -o.")

    def fit(table: Prepared) -> fd.TruncatedSVD:
        check_factors(factors, table.data)
        values, count = table.data.values, k
        if k is None and hasattr(values, "nnz"):
            count = min(*values.shape, _MOST_BY_DEFAULT)
        return fd.TruncatedSVD(count, scale=table.scale).fit(table.X)

    def scores(result: Result[fd.TruncatedSVD]) -> np.ndarray:
        if not left_vectors:
            return result.rows.numbers()
        return scores_of(result.model, None, result.table.data).to_numpy()

    run(
        source,
        preparation,
        outputs,
        read=partial(Source.stream, square=ANY_SQUARE),
        fit=fit,
        names=component_names,
        rows=left_vectors_of if left_vectors else None,
        describe=lambda result: describe(result.model, result.table.data, partial(scores, result)),
        also=lambda result: {factors: partial(write_factors, result.model, partial(scores, result))},
    )
