"""Reading tables with categorical columns, for the commands that use them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from .reading import SUPPLEMENTARY, Source, list_option
from .recipe import NewRows

if TYPE_CHECKING:
    import pandas as pd

    from fewdims.io import Dataset
    from fewdims.io.dataset import SquareKind

ANY_SQUARE: tuple[SquareKind, ...] = ("distance", "correlation", "covariance")

supplementary_option = list_option(
    "--supplementary", "A,B,C:F", "Columns to leave out of the fit, but to describe the result by."
)


def read_mixed(
    source: Source,
    supplementary: Sequence[str],
    *,
    label: Literal["never", "if alone", "if outnumbered"],
    streams: bool = True,
    square: Sequence[SquareKind] = (),
) -> Dataset:
    """The table, whose ``categorical`` names the categorical columns that are to be fitted.

    ``label`` says when a column that the reader took for the label stays so, and out of the fit: if it is the
    only categorical column of a numeric table, or if the numeric columns outnumber the categorical ones.
    """
    source = replace(source, mixed=True, drop=(*source.drop, *supplementary))
    data = source.stream(extras=supplementary, square=square) if streams else source.read(square=square)
    n_categorical, n_numeric = len(data.categorical), data.values.shape[1]
    most = {"never": 0, "if alone": min(n_numeric, 1), "if outnumbered": n_numeric}[label]
    kept_out = data.label_name if n_categorical <= most else None
    active = tuple(name for name in data.categorical if name != kept_out)
    reasons = {name: reason for name, reason in data.set_aside.items() if name not in active}
    reasons |= dict.fromkeys(_named(source, data, supplementary), SUPPLEMENTARY)
    if data.label_name in active:
        data = _changed(data, lambda part: replace(part, label_name=None, labels=None))
    return _changed(data, lambda part: replace(part, categorical=active, set_aside=reasons))


def supplementary_of(data: Dataset) -> pd.DataFrame | None:
    """The supplementary columns of a table from `read_mixed`."""
    names = [name for name, reason in data.set_aside.items() if reason == SUPPLEMENTARY]
    return data.extras[names] if names else None


def read_for(model: object, new: NewRows, read: Callable[[NewRows], Dataset] = NewRows.stream) -> Dataset:
    """New rows for a model, with its categorical columns if it is an MCA or a FAMD, or starts with one."""
    from fewdims.persistence.pipeline import categorical_columns

    step = getattr(model, "reduction_", model)
    if not (hasattr(step, "categories_") and hasattr(step, "feature_names_in_")):
        return read(new)
    categorical = tuple(categorical_columns(step))
    numeric = [] if len(categorical) == len(step.categories_) else new.recipe.get("columns") or []
    columns = tuple(dict.fromkeys([*numeric, *categorical]))
    data = read(
        replace(new, source=replace(new.source, mixed=True, columns=columns, categorical=categorical))
    )
    return replace(
        data, set_aside={name: why for name, why in data.set_aside.items() if name not in categorical}
    )


def refuse_mostly_categorical(source: Source, data: Dataset) -> Dataset:
    """For a method of numbers alone, which would otherwise describe a small part of the table."""
    n_categorical, n_numeric = len(set(data.categorical) - {data.label_name}), data.values.shape[1]
    if n_categorical > n_numeric and not (source.columns or source.as_is):
        raise ValueError(
            f"{source.file} has {n_categorical:,} categorical columns, and only {n_numeric:,} numeric. "
            "Use 'fewdims mca' for the categories, or 'fewdims famd' for both kinds. "
            "To use the numbers alone, give --as-is."
        )
    return data


def _named(source: Source, data: Dataset, names: Sequence[str]) -> list[str]:
    """The columns that these names and ranges stand for."""
    known, found = data.extras.columns.tolist(), []
    for name in names:
        first, last = (name, name) if name in known else name.partition(":")[::2]
        if first not in known or last not in known:
            raise ValueError(f"{source.file} has no column named {name!r}.")
        found += known[known.index(first) : known.index(last) + 1]
    return found


def _changed(data: Dataset, change: Callable[[Dataset], Dataset]) -> Dataset:
    """The blocks of a streamed file change too."""
    whole = None if data.whole is None else replace(data.whole, like=change(data.whole.like))
    return replace(change(data), whole=whole)
