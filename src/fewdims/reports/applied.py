"""What a saved model gave for new rows."""

import pandas as pd
from sklearn.pipeline import Pipeline

from fewdims.base import Estimator
from fewdims.io import Dataset
from fewdims.persistence.pipeline import estimator_name

from .dataset import among_shown, rows_figure, shape_facts, what_was_read
from .findings import Findings, Section, Table
from .words import counted


def describe(model: Estimator | Pipeline, data: Dataset, rows: pd.DataFrame) -> Findings:
    """``rows`` holds the scores, and comes from `dataset.by_row`."""
    chart = rows_figure("rows", "The first two scores", lambda: rows, data)
    lines = [
        f"Applied the saved {estimator_name(model)} to {counted(data.n_rows, 'row')}; -o writes the scores."
    ]
    if empty := int(rows.isna().all(axis=1).sum()):
        lines.append(f"The scores are blank for {among_shown(empty, data)} with no values.")
    return Findings(
        "New rows",
        read=what_was_read(data),
        found=[*lines, Table("Scores", rows)],
        details=[Section("The rows", [chart])],
        facts=shape_facts(data)
        | {"components": rows.columns, "row_names": data.row_names, "scores": rows.to_numpy()},
    )
