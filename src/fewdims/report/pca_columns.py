"""The part of a PCA's report that says what the components mean, from ``PCA.interpret``."""

from functools import partial
from typing import Any

import pandas as pd

from fewdims.io import Dataset
from fewdims.plot.view import View

from .dataset import by_column, by_row, labels_of
from .findings import Figure, Part, Table

_MOST_BAR_CHARTS = 2


def column_figures(view: View, data: Dataset) -> list[Part]:
    """The circle, the biplot and the contributions. They need two columns or more."""
    if view.most_axes < 2:
        return []
    return [
        Figure(
            "circle",
            "The circle of correlations",
            partial(_circle, view),
            "Columns that point the same way rise together. This plane shows those near the rim best.",
        ),
        Figure(
            "biplot",
            "Rows and columns together",
            partial(_biplot, view, data),
            "A row that lies along an arrow is high in that column. The axes are in standard deviations.",
        ),
        Figure("contributions", "What makes up the first components", partial(_contributions, view)),
    ]


def loadings_table(view: View, data: Dataset) -> Table:
    note = "How much each column changes with one standard deviation of each component."
    return Table(
        "Loadings",
        partial(_by_column, view, data, "loadings"),
        note,
        "z.3f" if view.model.scale else "",
        shaded=True,
        units_by_row=True,
    )


def supplementary_tables(view: View) -> list[Table]:
    """Correlations for the numeric supplementary columns, and mean scores for the others."""
    if view.supplementary is None:
        return []
    found, tables = view.interpretation, []
    if len(found.supplementary):
        note = "Their correlations with the components."
        tables.append(
            Table(
                "Supplementary columns", found.supplementary.rename_axis("column"), note, "z.3f", shaded=True
            )
        )
    if found.categories is not None:
        means = found.categories.set_axis([f"{column}: {value}" for column, value in found.categories.index])
        tables.append(
            Table("Supplementary categories", means.rename_axis("category"), "The mean scores of their rows.")
        )
    return tables


def interpretation_tables(view: View, data: Dataset) -> list[Table]:
    """The rest of the interpretation, for the workbook."""
    return [
        Table("Correlations", partial(_by_column, view, data, "correlations")),
        Table("Column contributions", partial(_by_column, view, data, "column_contributions")),
        Table("Column cos2", partial(_by_column, view, data, "column_cos2")),
        Table("Row contributions", partial(_by_row, view, data, "row_contributions")),
        Table("Row cos2", partial(_by_row, view, data, "row_cos2")),
    ]


def _by_column(view: View, data: Dataset, name: str) -> pd.DataFrame:
    frame = getattr(view.interpretation, name)
    return by_column(data, frame.to_numpy(), frame.columns)


def _by_row(view: View, data: Dataset, name: str) -> pd.DataFrame:
    frame = getattr(view.interpretation, name)
    return by_row(data, frame.to_numpy(), frame.columns)


def _circle(view: View) -> Any:
    from fewdims.plot.components import circle_of

    return circle_of(view.plane)


def _biplot(view: View, data: Dataset) -> Any:
    from fewdims.plot.components import biplot_of

    return biplot_of(view.plane, labels_of(data), data.row_names)


def _contributions(view: View) -> Any:
    import altair as alt

    from fewdims.plot.components import contributions_of

    places = range(min(view.n_axes, _MOST_BAR_CHARTS))
    return alt.hconcat(*(contributions_of(view, place, width=270) for place in places), spacing=40)
