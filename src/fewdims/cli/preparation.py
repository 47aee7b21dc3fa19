"""The options that prepare a table for a method: --preprocess, --top-columns, --scale and --reduce."""

from dataclasses import dataclass
from typing import Literal

import click

from .command import Decorator, option_group
from .options import Count
from .reading import split_names

STEP_NAMES = ("log", "counts", "clr", "snv", "derivative", "diff", "returns")


@dataclass(frozen=True)
class Preparation:
    """What the user asked for. A ``scale`` of None leaves it to the data."""

    preprocess: tuple[str, ...] = ()
    top_columns: int | None = None
    scale: bool | None = False
    reduce: int | float | Literal["auto"] | None = None
    # Whether scaling is a step of the pipeline. Otherwise the estimator takes `Prepared.scale`.
    scale_is_step: bool = False
    # Whether a table with categorical columns reaches the estimator through FAMD.
    mixed: bool = False
    # Whether that step also centres the columns.
    center: bool = True


def preparation_options(
    *, scale: bool = False, reduce: bool = False, non_negative: bool = False
) -> Decorator:
    """Give a table command the options that prepare its input, as its argument ``preparation``.

    Parameters
    ----------
    scale : bool
        Add ``--scale/--no-scale``, for an estimator that takes ``scale=table.scale``.
    reduce : bool
        Add that and ``--reduce``, for a method that rests on distances. Both are then steps before it.
    non_negative : bool
        Add ``--scale/--no-scale`` as a step that does not centre, for a method that takes no negative value.
    """
    options = [
        click.option(
            "--preprocess",
            metavar="STEP,STEP",
            multiple=True,
            callback=_step_names,
            help="Transform the values first, in this order: log; counts (equal row totals, then log1p); "
            "clr (centred log-ratio); snv (standard normal variate); derivative (Savitzky-Golay); "
            "diff or returns (from each row to the next).",
        ),
        click.option("--top-columns", type=Count(), help="Then keep only the N most variable columns."),
    ]
    if scale or reduce or non_negative:
        help = "Standardise each column.  [default: only if one named column holds over 90% of the variance]"
        options.append(click.option("--scale/--no-scale", default=None, help=help))
    if reduce:
        help = (
            "Work on principal components: a number, an explained variance ratio, or those above the noise."
        )
        options.append(click.option("--reduce", type=Count("auto", share=True), help=help))
    return option_group(
        "preparation",
        Preparation,
        "Preparing the table",
        options,
        scale_is_step=reduce or non_negative,
        center=not non_negative,
    )


def _step_names(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    choice = click.Choice(STEP_NAMES, case_sensitive=False)
    return tuple(choice.convert(name, param, ctx) for name in split_names(ctx, param, values))
