"""What a correspondence analysis found."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fewdims.decomposition import CA
from fewdims.io import Dataset
from fewdims.preprocessing.datasets import named

from . import factorial
from .components import supplementary_tables
from .dataset import column_names, row_names, shape_facts, what_was_read
from .findings import Figure, Findings, Plane, Section, Table
from .per_row import PerRow

if TYPE_CHECKING:
    from fewdims.plot.style import Chart


def describe(
    model: CA, used: Dataset, supplementary: pd.DataFrame | None, data: Dataset, rows: PerRow
) -> Findings:
    """``used`` holds the rows of ``data`` that are not supplementary."""
    tables, columns = model.interpret(named(used), supplementary), column_names(data)
    column_points, column_shares = (
        table.set_axis(pd.Index(columns, name="column"))
        for table in (tables.column_coordinates, tables.column_contributions)
    )
    row_points = tables.row_coordinates.set_axis(row_names(used))
    row_shares = tables.row_contributions.set_axis(row_points.index)

    def draw_map(plane: Plane) -> Chart:
        every_row = rows().set_axis(row_names(data))
        groups = {
            "rows": factorial.leading_points(model, row_points, row_shares),
            "columns": factorial.leading_points(model, column_points, column_shares),
            "supplementary rows": factorial.outermost_points(
                every_row[~every_row.index.isin(row_points.index)]
            ),
            "supplementary columns": factorial.outermost_points(tables.supplementary),
        }
        return factorial.named_map(model, groups, plane)

    meanings = [
        factorial.contrast(f"Among the {side}, {name}", points[name], shares[name])
        for name in row_points.columns[: factorial.MOST_DESCRIBED]
        for side, points, shares in (
            ("columns", column_points, column_shares),
            ("rows", row_points, row_shares),
        )
    ]
    note = (
        "Rows that lie close together have like profiles, and so have columns. A row is high in the columns "
        "that lie in its direction from the origin. A large table shows its leading points."
    )
    return Findings(
        "Correspondence analysis",
        read=what_was_read(data),
        found=[
            factorial.headline(model),
            _independence(model, used),
            *meanings,
            factorial.eigenvalues_table(model),
            *supplementary_tables(tables),
        ],
        details=[
            Section(
                "Rows and columns",
                [
                    Figure.of_plane("map", "Symmetric map", draw_map, note),
                    factorial.contributions_figure(column_shares, "columns"),
                    Table("Column coordinates", column_points, formats="z.3f", shaded=True),
                    Table("Scores", rows, "The principal coordinates of the rows.", "z.3f"),
                ],
            ),
            Section("How many dimensions", [factorial.scree_figure(model)]),
        ],
        appendix=factorial.workbook_tables(tables, used),
        accuracy=str(model.diagnostics_),
        facts=shape_facts(data)
        | factorial.factorial_facts(model)
        | {"chi_square": model.chi_square_, "column_coordinates": model.column_coordinates_},
    )


def _independence(model: CA, used: Dataset) -> str:
    n_empty = 0 if used.is_sample else int(np.count_nonzero(used.values.sum(axis=1) == 0))
    freedom = (used.n_rows - n_empty - 1) * (int(np.count_nonzero(model.column_masses_)) - 1)
    p_value = float(chdtrc(freedom, model.chi_square_))
    shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    return f"Test of independence: χ² = {model.chi_square_:,.1f} on {freedom:,} degrees of freedom ({shown})."
