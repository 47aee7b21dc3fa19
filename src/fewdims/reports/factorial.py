"""The parts that the reports of CA, MCA and FAMD share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.decomposition.categorical.base import FactorialAnalysis
from fewdims.decomposition.categorical.interpretation import FactorTables, dimension_names, eigenvalue_table
from fewdims.io import Dataset
from fewdims.plot.view import axis_titles

from .dataset import by_row
from .findings import Figure, Plane, Table
from .words import counted, listed

if TYPE_CHECKING:
    from fewdims.plot.style import Chart

MOST_DESCRIBED = 3
# A map shows at most so many points of each kind, so that it can name them.
_MOST_MAPPED, _MOST_SUPPLEMENTARY = 50, 10


def headline(model: FactorialAnalysis) -> str:
    count, ratios = model.n_components_, model.explained_variance_ratio_
    plane = f", and the first two {ratios[:2].sum():.1%}" if count > 2 else ""
    verb = "holds" if count == 1 else "hold"
    return f"{counted(count, 'dimension')} {verb} {ratios.sum():.1%} of the inertia{plane}."


def contrast(name: str, coordinates: pd.Series, contributions: pd.Series) -> str:
    """As in "Dim1 sets a and b against c": the points that contribute most, by their side."""
    order = np.argsort(-contributions.to_numpy(), stable=True)
    leading = order[contributions.iloc[order] >= contributions.max() / 4]
    sides = [coordinates.index[leading][sign * coordinates.iloc[leading] > 0] for sign in (1, -1)]
    if len(sides[0]) and len(sides[1]):
        return f"{name} sets {listed(sides[0], 5)} (positive) against {listed(sides[1], 5)} (negative)."
    sign = "positive" if len(sides[0]) else "negative"
    return f"{name} sets {listed([*sides[0], *sides[1]], 5)} ({sign}) apart."


def eigenvalues_table(model: FactorialAnalysis) -> Table:
    frame = eigenvalue_table(model.spectrum_, model.total_inertia_).rename_axis("dimension")
    frame[["percent", "cumulative"]] /= 100
    frame = frame.rename(columns={"percent": "inertia"})
    return Table("Eigenvalues", frame, formats={"inertia": ".2%", "cumulative": ".2%"})


def scree_figure(model: FactorialAnalysis) -> Figure:
    ratios = model.spectrum_ / model.total_inertia_
    return Figure("scree", "Scree plot", lambda: plot.spectrum(ratios, model.n_components_, of="inertia"))


def with_axis_titles(model: FactorialAnalysis, points: pd.DataFrame) -> pd.DataFrame:
    """The dimensions, each under its name and its share of the inertia."""
    titles = axis_titles(model, list(dimension_names(model.n_components_)))
    return points.set_axis(titles[: points.shape[1]], axis=1)


def leading_points(
    model: FactorialAnalysis, points: pd.DataFrame, contributions: pd.DataFrame
) -> pd.DataFrame:
    """The points that hold most of the inertia of the first plane, if there are too many to name."""
    inertias = contributions.iloc[:, :2].to_numpy() @ model.eigenvalues_[:2]
    return points.iloc[np.sort(np.argsort(-inertias, stable=True)[:_MOST_MAPPED])]


def outermost_points(points: pd.DataFrame | None) -> pd.DataFrame | None:
    """The supplementary points that lie farthest from the origin of the first plane."""
    if points is None:
        return None
    distances = np.linalg.norm(points.iloc[:, :2].to_numpy(), axis=1)
    return points.iloc[np.sort(np.argsort(-distances, stable=True)[:_MOST_SUPPLEMENTARY])]


def named_map(model: FactorialAnalysis, groups: Mapping[str, pd.DataFrame | None], plane: Plane) -> Chart:
    """Groups of named points in a plane."""
    shown = {name: points for name, points in groups.items() if points is not None and len(points)}
    points = pd.concat(shown)
    kinds = pd.Series(points.index.get_level_values(0), name="kind") if len(shown) > 1 else None
    names = points.index.get_level_values(1).astype(str).to_numpy()
    return plot.scatter(
        with_axis_titles(model, points.reset_index(drop=True)),
        kinds,
        names=names,
        axes=plane.axes,
        ellipses=plane.ellipses,
    )


def contributions_figure(contributions: pd.DataFrame, of: str) -> Figure:
    def draw() -> Chart:
        import altair as alt

        charts = [
            plot.bars(values.rename(f"% of {name}"), top=15, levels={"average": values.mean()}, width=270)
            for name, values in contributions.iloc[:, :2].items()
        ]
        return alt.hconcat(*charts, spacing=40)

    return Figure("contributions", f"Contributions of the {of}", draw)


def workbook_tables(tables: FactorTables, data: Dataset) -> list[Table]:
    def of_rows(frame: pd.DataFrame) -> pd.DataFrame:
        return by_row(data, frame.to_numpy(), frame.columns)

    return [
        Table("Column contributions", tables.column_contributions),
        Table("Column cos2", tables.column_cos2),
        Table("Row contributions", lambda: of_rows(tables.row_contributions)),
        Table("Row cos2", lambda: of_rows(tables.row_cos2)),
    ]


def factorial_facts(model: FactorialAnalysis) -> dict[str, object]:
    return {
        "n_components": model.n_components_,
        "eigenvalues": model.eigenvalues_,
        "explained_variance_ratio": model.explained_variance_ratio_,
        "total_inertia": model.total_inertia_,
        "diagnostics": model.diagnostics_,
    }
