"""`fewdims factor`."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from . import covariance
from .command import command
from .options import Number, check_count, choice_option, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .recipe import NewRows
from .runner import run

if TYPE_CHECKING:
    from fewdims.decomposition.factor.extraction import Method
    from fewdims.decomposition.rotation import RotationName
    from fewdims.io import Dataset
    from fewdims.preprocessing.prepared import Prepared


@command()
@count_option("Factors to find: a number, or the choice of parallel analysis (auto).", "auto", default="auto")
@choice_option(
    "--method",
    ["ml", "minres", "principal"],
    "Extract by maximum likelihood, minimum residual or principal axis factoring.",
)
@choice_option(
    "--correlation", ["pearson", "polychoric"], "Polychoric suits ordinal answers, such as 1 to 5."
)
@choice_option(
    "--rotation",
    ["varimax", "quartimax", "promax", "oblimin", "none"],
    "Rotate towards simple structure. Promax and oblimin let the factors correlate.",
)
@click.option(
    "--min-uniqueness",
    metavar="FLOOR",
    type=Number(min=1e-8, max=1, max_open=True),
    default=1e-6,
    show_default=True,
    help="The floor under each uniqueness; R has 0.005.",
)
@covariance.n_samples_option
@preparation_options()
@output_options("the factor scores", charts=["loadings", "scores", "scree"])
@reading_options(streams=True, device=True)
def factor(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | Literal["auto"],
    method: Method,
    correlation: Literal["pearson", "polychoric"],
    rotation: RotationName | Literal["none"],
    min_uniqueness: float,
    n_samples: int | None,
) -> None:
    """Exploratory factor analysis: the common factors behind correlated columns.

    FILE has a sample in each row, and may have missing values. Or it is a correlation or covariance matrix.
    """
    from fewdims.reports.factor import describe, factor_names

    def read(source: Source) -> Dataset:
        return covariance.checked(source.stream(square=covariance.KINDS), n_samples, preparation, outputs)

    def fit(table: Prepared) -> fd.FactorAnalysis:
        from fewdims.decomposition import HeywoodWarning

        check_count("-k", k, table.data)
        model = fd.FactorAnalysis(
            k,
            method=method,
            correlation=correlation,
            rotation=None if rotation == "none" else rotation,
            min_uniqueness=min_uniqueness,
        )
        with warnings.catch_warnings(action="ignore", category=HeywoodWarning):  # The findings tell of it.
            return model.fit_covariance(table.X, n_samples) if table.data.square else model.fit(table.X)

    run(
        source,
        preparation,
        outputs,
        read=read,
        fit=fit,
        names=factor_names,
        describe=lambda result: describe(result.model, result.table.data, result.rows),
    )


def apply_model(model: fd.FactorAnalysis, new: NewRows, outputs: Outputs) -> None:
    """As for any transformer, but a model that was saved from Python also names its scores F1, F2..."""
    from fewdims.reports.factor import factor_names

    from . import apply

    apply.apply_model(model, replace(new, recipe={**new.recipe, "outputs": factor_names(model)}), outputs)
