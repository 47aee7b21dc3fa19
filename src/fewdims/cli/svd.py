"""`fewdims svd`."""

from functools import partial
from typing import Any

import click

import fewdims as fd

from .command import command
from .factors import check_factors, factors_option, write_factors
from .options import count_option
from .outputs import Outputs, output_options
from .reading import Source, reading_options
from .recipe import read_like, recipe_for, recipe_of

_MOST_BY_DEFAULT = 100


@command()
@count_option(
    "Singular values to find, or a share of the sum of squares.  "
    f"[default: all; at most {_MOST_BY_DEFAULT} of a sparse matrix]",
    share=True,
)
@click.option("--scale", is_flag=True, help="Divide each column by its standard deviation first.")
@click.option("--whiten", is_flag=True, help="Divide the scores by the singular values, which leaves U.")
@output_options("the scores, U·s", charts=["scores", "values", "grid", "images"])
@factors_option
@reading_options(streams=True, device=True)
def svd(
    source: Source, outputs: Outputs, k: int | float | None, scale: bool, whiten: bool, factors: str | None
) -> None:
    """Singular values and vectors of a matrix, without centring.

    FILE may be '-' for standard input, or a bundled sample such as sample:iris.
    """
    from fewdims.plot.view import component_names
    from fewdims.report.dataset import all_rows
    from fewdims.report.per_row import PerRow
    from fewdims.report.svd import describe

    data = source.stream()
    check_factors(factors, data)
    if k is None and hasattr(data.values, "nnz"):
        k = min(*data.values.shape, _MOST_BY_DEFAULT)
    model = fd.TruncatedSVD(k, scale=scale).fit(all_rows(data))
    rows = PerRow(data, partial(_scores, model, whiten))
    outputs.deliver(
        describe(model, data, rows.numbers),
        rows=rows,
        model=model,
        recipe=recipe_for(source, data, outputs=component_names(model), whiten=whiten),
        also={factors: partial(write_factors, model, rows.numbers)},
    )


def apply_model(model: Any, source: Source, outputs: Outputs) -> None:
    from fewdims.report.applied import describe
    from fewdims.report.per_row import PerRow

    data = read_like(model, source, stream=True)
    rows = PerRow(data, partial(_scores, model, bool(recipe_of(model).get("whiten"))))
    outputs.deliver(describe(model, data, rows()), rows=rows)


def _scores(model: Any, whiten: bool, data: Any) -> Any:
    """Whitened, the scores are 0 where a singular value is only rounding."""
    import numpy as np

    from fewdims.plot.view import component_names
    from fewdims.report.per_row import scores_of

    scores, values = scores_of(model, component_names(model), data), model.singular_values_
    least = max(1e-13, 8 * np.finfo(values.dtype).eps) * values[0]
    return scores / np.where(values > least, values, np.inf) if whiten else scores
