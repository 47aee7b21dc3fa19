"""What `fisher` and `pcr` share: reading what is to be predicted, delivering, and applying a saved model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

from fewdims import io

from .outputs import Outputs
from .reading import Source
from .recipe import read_like, recipe_for, recipe_of

MOST_CLASSES = 20


def read_labelled(source: Source) -> tuple[io.Dataset, io.Dataset]:
    """All the rows, and those that can be fitted."""
    from fewdims.report.usable import unlabelled, usable

    # A range in --columns may pass over the label, which must not predict itself.
    overlap = (source.label,) if source.label and source.columns else ()
    data = replace(source, drop=(*source.drop, *overlap)).read()
    if data.labels is None:
        raise ValueError(
            "No column was found that gives each row's class. Name one, or a file, with --label."
        )
    return data, usable(data, unlabelled(data.labels, source.missing))


def as_classes(data: io.Dataset) -> tuple[io.Dataset, list[str]]:
    """The data with labels that a classifier takes, and a caution if they look like a measurement."""
    import numpy as np

    labels, name = np.asarray(data.labels), data.label_name
    count = len(np.unique(labels))
    if count < 2 or count == len(labels):
        found = "the same in every row" if count < 2 else "different in every row"
        raise ValueError(f"{name} is {found}, so it gives no classes to tell apart.")
    many = labels.dtype.kind in "iuf" and count > max(MOST_CLASSES, len(labels) // 5)
    caution = f"{name} has {count:,} values, each taken as a class. To predict a number, use 'fewdims pcr'."
    return replace(data, labels=labels.astype(str) if labels.dtype.kind == "f" else labels), [caution] * many


def deliver(
    model: Any,
    describe: Callable[..., Any],
    source: Source,
    outputs: Outputs,
    data: io.Dataset,
    used: io.Dataset,
    cautions: list[str],
) -> None:
    """Fit the model to the rows that can be used, and predict all of them."""
    from fewdims.report.dataset import named
    from fewdims.report.predictions import predictions
    from fewdims.report.usable import for_every_row, losses

    model.fit(named(used), used.labels)
    rows = cache(lambda: for_every_row(data, model, partial(predictions, model)))
    findings = describe(model, used, rows, [*cautions, *losses(data, used)])
    outputs.deliver(findings, rows=rows, model=model, recipe=recipe_for(source, data))


def apply_model(model: Any, source: Source, outputs: Outputs) -> None:
    from fewdims.report.predictions import describe_applied, predictions
    from fewdims.report.usable import for_every_row

    data = read_like(model, source)
    rows = for_every_row(data, model, partial(predictions, model))
    target = data.label_name if source.label else recipe_of(model).get("label")
    outputs.deliver(describe_applied(model, data, rows, target), rows=lambda: rows)
