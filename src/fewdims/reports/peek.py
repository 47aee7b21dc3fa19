"""How a file is read, and what a model holds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims.io import Dataset

from .dataset import by_row, column_names, shape_facts, what_was_read
from .findings import Aside, Findings, Table
from .words import counted, listed

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_FIRST_ROWS = 5


def describe_data(data: Dataset, only_head: bool = False) -> Findings:
    """The role of each column, and the first rows as a method will get them."""
    head = data.values[:_FIRST_ROWS, :100]
    first = pd.DataFrame(
        head if isinstance(head, np.ndarray) else head.toarray(), columns=column_names(data)[:100]
    )
    first.index = by_row(data, {}).index[:_FIRST_ROWS] if data.row_names is not None else first.index
    tables = [Table("First rows", first, formats=".6g")]
    if data.columns and isinstance(data.values, np.ndarray):
        tables.insert(0, Table("Columns used", lambda: _column_summary(data), formats=".6g"))
    lines, cautions = what_was_read(data), [f"Commands will stop here. {doubt}" for doubt in data.doubts]
    lines = [str(line) if isinstance(line, Aside) else line for line in lines]  # Here they are the answer.
    if data.time_name is not None:
        lines.append(f"Times come from {data.time_name}.")
    if only_head:
        cautions.append("Only the first rows were read, and the counts below are of those.")
    roles = {"id": data.id_name, "label": data.label_name, "time": data.time_name, "square": data.square}
    return Findings("The file", lines, tables, cautions=cautions, facts=shape_facts(data) | roles)


def describe_model(model: BaseEstimator, recipe: Mapping[str, object], reading: str) -> Findings:
    """Its kind and settings, what it expects of new rows, and the size of each fitted array."""
    from fewdims.persistence.pipeline import split_steps

    origin = f"by 'fewdims {recipe['command']}'" if "command" in recipe else "from Python"
    lines = [f"A model saved {origin}: {' '.join(repr(model).split())}."]
    if isinstance(columns := recipe.get("columns"), list | tuple) and columns:
        lines.append(f"It needs {counted(len(columns), 'column')}, by name: {listed(columns, 30)}.")
    elif hasattr(model, "n_features_in_"):
        lines.append(f"It needs {counted(model.n_features_in_, 'column')}, in their first order.")
    if reading:
        lines.append(f"It reads files with {reading}.")
    estimator = split_steps(model)[1]
    fitted = {
        name: value for name, value in vars(estimator).items() if name.endswith("_") and name != "recipe_"
    }
    contents = pd.DataFrame(
        {"holds": list(map(_outline, fitted.values()))}, pd.Index(fitted, name="attribute")
    )
    facts = {
        "model": type(estimator).__name__,
        "parameters": estimator.get_params(deep=False),
        "recipe": recipe,
    }
    return Findings("The model", lines, [Table("Fitted", contents)], facts=facts)


def _column_summary(data: Dataset) -> pd.DataFrame:
    frame = pd.DataFrame(data.values, columns=pd.Index(column_names(data), name="column"), copy=False)
    return pd.DataFrame(
        {"missing": frame.isna().sum(), "least": frame.min(), "mean": frame.mean(), "greatest": frame.max()}
    )


def _outline(value: object) -> str:
    shape = getattr(value, "shape", ())
    if len(shape) > 1:
        return f"{' × '.join(f'{side:,}' for side in shape)} values"
    if isinstance(value, list | tuple | dict):
        return counted(len(value), "value")
    if shape:
        return counted(shape[0], "value")
    return f"{value:.6g}" if isinstance(value, float) else str(value)
