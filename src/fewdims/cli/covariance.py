"""A correlation or covariance matrix as FILE, which `pca` and `factor` both take."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from .outputs import Outputs
from .preparation import Preparation

if TYPE_CHECKING:
    from fewdims.io import Dataset
    from fewdims.io.dataset import SquareKind

KINDS: tuple[SquareKind, ...] = ("correlation", "covariance")

n_samples_option = click.option(
    "--n-samples",
    metavar="N",
    type=click.IntRange(min=3),
    help="If FILE is a correlation or covariance matrix, the number of rows behind it.",
)


def checked(data: Dataset, n_samples: int | None, preparation: Preparation, outputs: Outputs) -> Dataset:
    """The data, if the options suit its kind."""
    if not data.square and n_samples is not None:
        raise click.UsageError("--n-samples is for a correlation or covariance matrix, and FILE is not one.")
    if data.square and outputs.output:
        raise click.UsageError(
            f"A {data.square} matrix has no rows, so there are no scores for -o. Use --tables or --model."
        )
    if data.square and (preparation.preprocess or preparation.top_columns):
        raise click.UsageError(
            f"--preprocess and --top-columns need rows, and FILE is a {data.square} matrix."
        )
    return data
