"""`fewdims nmf`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from .command import command
from .options import Number, check_count, choice_option, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .runner import run

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared

_PARTS_BY_DEFAULT = 10
_LOSSES: dict[str, Literal["frobenius", "kullback-leibler"]] = {
    "squares": "frobenius",
    "counts": "kullback-leibler",
}


@command()
@count_option(f"Parts to find.  [default: {_PARTS_BY_DEFAULT}, or half the columns or rows if that is less]")
@choice_option(
    "--loss", _LOSSES, "Squared error (Frobenius), or the Kullback-Leibler divergence, which suits counts."
)
@click.option(
    "--alpha",
    metavar="X",
    type=Number(min=0),
    default=0.0,
    help="Regularisation of both factors, as scikit-learn's alpha_W.",
)
@click.option(
    "--l1-ratio",
    metavar="SHARE",
    type=Number(min=0, max=1),
    default=0.0,
    help="The share of the regularisation that is L1, and so favours zeros.",
)
@preparation_options(non_negative=True)
@output_options("each row's weights", charts=["parts", "rows", "pca"])
@reading_options(streams=True, device=True)
def nmf(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | None,
    loss: str,
    alpha: float,
    l1_ratio: float,
) -> None:
    """Non-negative matrix factorisation: parts that add up to each row.

    FILE is a table, a matrix or a folder of images, with no negative cell. It may be '-' for standard input,
    or a bundled sample such as sample:digits. For the topics of texts, use 'fewdims topics'.
    """
    from fewdims.reports.nmf import describe, part_names

    if l1_ratio and not alpha:
        raise click.UsageError("--l1-ratio divides the penalty, so it needs --alpha.")
    if loss == "counts" and preparation.scale is None:  # Counts are all in one unit.
        preparation = replace(preparation, scale=False)

    def fit(table: Prepared) -> fd.NMF:
        data = table.data
        check_count("-k", k, data)
        count = k or max(1, min(_PARTS_BY_DEFAULT, data.n_rows // 2, data.values.shape[1] // 2))
        return fd.NMF(count, beta_loss=_LOSSES[loss], alpha_W=alpha, l1_ratio=l1_ratio).fit(table.X)

    run(
        source,
        preparation,
        outputs,
        fit=fit,
        names=part_names,
        describe=lambda result: describe(
            result.model,
            result.table.data,
            result.rows.numbers(),
            lambda count: fd.PCA(count).fit(result.table.sample),
        ),
    )
