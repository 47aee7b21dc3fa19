"""What `fisher` and `pcr` share: reading what is to be predicted, delivering, and applying a saved model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from fewdims import io

from .outputs import Outputs
from .preparation import Preparation
from .reading import Source
from .recipe import NewRows
from .runner import run

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared

MOST_CLASSES = 20


def run_predictor(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    as_target: Callable[[io.Dataset], tuple[io.Dataset, list[str]]],
    estimator: Callable[[Prepared], Any],
    describe: Callable[..., Any],
) -> None:
    """Fit an estimator to the rows that have a label, and predict all the rows.

    ``as_target`` gives the labels the form that the estimator takes, and any cautions about them.
    """
    from fewdims.preprocessing.datasets import complete_rows, labelled_rows
    from fewdims.report.per_row import losses

    cautions: list[str] = []

    def select(data: io.Dataset) -> io.Dataset:
        used, about_labels = as_target(labelled_rows(complete_rows(data), source.missing))
        cautions.extend([*about_labels, *losses(data, used)])
        return used

    run(
        source,
        preparation,
        outputs,
        read=_read_labelled,
        select=select,
        fit=lambda table: estimator(table).fit(table.X, _all_labels(table.used)),
        rows=_predicted,
        describe=lambda result: describe(result.model, result.table.used, result.rows, cautions),
    )


def _read_labelled(source: Source) -> io.Dataset:
    # A range in --columns may pass over the label, which must not predict itself.
    overlap = (source.label,) if source.label and source.columns else ()
    data = replace(source, drop=(*source.drop, *overlap)).stream()
    if data.labels is None:
        raise ValueError(
            "No column was found that gives each row's class. Name one, or a file, with --label."
        )
    return data


def as_classes(data: io.Dataset) -> tuple[io.Dataset, list[str]]:
    """The data with labels that a classifier takes, and cautions if they may be no true classes."""
    import numpy as np

    labels, name = np.asarray(data.labels), data.label_name
    count = len(classes := np.unique(labels))
    if count < 2 or count == len(labels):
        found = "the same in every row" if count < 2 else "different in every row"
        raise ValueError(f"{name} is {found}, so it gives no classes to tell apart.")
    many = labels.dtype.kind in "iuf" and count > max(MOST_CLASSES, len(labels) // 5)
    caution = f"{name} has {count:,} values, each taken as a class. To predict a number, use 'fewdims pcr'."
    cautions = [caution] * many + (_lookalikes(classes) if labels.dtype.kind not in "iuf" else [])
    return replace(data, labels=labels.astype(str) if labels.dtype.kind == "f" else labels), cautions


def _lookalikes(classes: Iterable[Any]) -> list[str]:
    """A caution for the first two labels that may be one, typed in two ways."""
    seen: dict[str, str] = {}
    for label in map(str, classes):
        if (first := seen.setdefault(normalize("NFKC", label).casefold().rstrip(". "), label)) != label:
            return [f"{first!r} and {label!r} are taken as two classes. If they are one, correct the file."]
    return []


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    from fewdims.report.per_row import PerRow
    from fewdims.report.predictions import describe_applied

    data = new.stream()
    rows = PerRow(data, partial(_predicted, model))
    target = data.label_name if new.source.label else new.recipe.get("label")
    outputs.deliver(describe_applied(model, data, rows(), target), rows=rows)


def _predicted(model: Any, data: io.Dataset) -> Any:
    from fewdims.report.per_row import for_every_row
    from fewdims.report.predictions import predictions

    return for_every_row(data, model, partial(predictions, model))


def _all_labels(data: io.Dataset) -> Any:
    """Of a streamed file too, as numbers or as text, whichever the sample's were made."""
    from fewdims.report.predictions import as_numbers

    if data.whole is None or data.labels is None:
        return data.labels
    kind = data.labels.dtype.kind

    def convert(labels: Any) -> Any:
        # Text as objects, since the longest label is not known beforehand.
        return (
            as_numbers(labels)
            if kind == "f"
            else labels.astype(str).astype(object)
            if kind == "U"
            else labels
        )

    return data.whole.site.labels(data.whole, convert)
