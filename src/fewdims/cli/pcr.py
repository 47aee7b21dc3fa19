"""`fewdims pcr`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import fewdims as fd

from .command import Input, command
from .options import choice_option, count_option
from .outputs import Outputs, output_options
from .predictors import MOST_CLASSES, as_classes, run_predictor
from .predictors import apply_model as apply_model
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared


@command()
@click.option("--target", metavar="COLUMN|FILE", type=Input(), required=True, help="What to predict.")
@choice_option(
    "--task",
    ["regress", "classify"],
    "By default text, two values, and the codes 0, 1, 2… are classes; other numbers are quantities.",
    optional=True,
)
@count_option("Components to use: a number, or the best on held-out rows (cv).", "cv", default="cv")
@click.option(
    "--max-components", metavar="N", type=click.IntRange(1), help="The largest count for cv to try."
)
@preparation_options(scale=True)
@output_options("the predictions", charts=["errors", "fit", "confusion", "weights"])
@reading_options(streams=True, device=True)
def pcr(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    target: str,
    task: str | None,
    k: int | str,
    max_components: int | None,
) -> None:
    """Predict a number or a class from principal components."""
    if source.label not in (None, target):
        raise click.UsageError("The target labels the rows here. Leave --label out.")
    from fewdims.report.pcr import describe

    def as_target(used: Any) -> tuple[Any, list[str]]:
        nonlocal task
        task, cautions = (task, []) if task else _guess_task(used)
        used, more = as_classes(used) if task == "classify" else (_as_quantity(used), [])
        return used, [*cautions, *more]

    def estimator(table: Prepared) -> fd.PCClassifier | fd.PCRegressor:
        kind = fd.PCClassifier if task == "classify" else fd.PCRegressor
        return kind(k, scale=table.scale, max_components=max_components)

    run_predictor(replace(source, label=target), preparation, outputs, as_target, estimator, describe)


def _guess_task(data: Any) -> tuple[str, list[str]]:
    """The task, and a caution where the other would make sense too."""
    import numpy as np

    from fewdims.report.predictions import as_numbers

    numbers = as_numbers(np.unique(data.labels))
    count, name = len(numbers), data.label_name
    if (
        count == 2
        or np.isnan(numbers).sum() > count / 2
        or (np.isnan(numbers).any() and count <= MOST_CLASSES)
    ):
        return "classify", []
    if count > min(MOST_CLASSES, len(data.labels) // 2) or (numbers != np.rint(numbers)).any():
        return "regress", []
    if set(numbers) == set(range(count)):
        return "classify", [f"{name} is taken as {count} classes. If it is a quantity, add --task regress."]
    return "regress", [
        f"{name} is taken as a quantity. If its {count} values are classes, add --task classify."
    ]


def _as_quantity(data: Any) -> Any:
    import numpy as np

    from fewdims.report.predictions import as_numbers

    numbers = as_numbers(data.labels)
    if len(words := data.labels[~np.isfinite(numbers)]):
        raise ValueError(
            f"{data.label_name} holds {str(words[0])!r}, which is not a number. "
            "If it marks a missing value, give it as --missing; for classes, add --task classify."
        )
    if not np.ptp(numbers):
        raise ValueError(f"{data.label_name} is the same in every row, so there is nothing to predict.")
    return data if data.labels.dtype.kind in "iuf" else replace(data, labels=numbers)
