"""What an MCA or a FAMD found."""

from functools import partial

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.decomposition import CA, FAMD, MCA
from fewdims.decomposition.categorical.census import factorize
from fewdims.decomposition.categorical.interpretation import FactorTables, dimension_names
from fewdims.io import Dataset
from fewdims.matrix.frames import frame_of
from fewdims.preprocessing.datasets import named
from fewdims.preprocessing.mixed import frame_for

from . import factorial
from .components import flat_names, supplementary_tables
from .dataset import by_row, rows_figure, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .per_row import PerRow
from .words import by_sign, counted, listed

# A category under this share of the rows is rare, and rules a dimension if it makes up this percent of it.
_RARE, _RULING = 0.02, 30


def coordinates_of(model: MCA | FAMD | CA, data: Dataset) -> pd.DataFrame:
    """The table for ``-o``."""
    rows = named(data, like=model) if isinstance(model, CA) else frame_for(model, data)
    return by_row(data, model.transform(rows), dimension_names(model.n_components_))


def describe(model: MCA | FAMD, data: Dataset, supplementary: pd.DataFrame | None, rows: PerRow) -> Findings:
    """Columns of ``data`` that the model lacks are supplementary too."""
    active = frame_for(model, data)
    unused = frame_of(data).drop(columns=active.columns)
    extra = unused if supplementary is None else pd.concat([unused, supplementary], axis=1)
    tables = model.interpret(active, extra if extra.shape[1] else None)
    strength = "The squared correlation of each column with each dimension; η² for a categorical one."
    return Findings(
        "Multiple correspondence analysis" if isinstance(model, MCA) else "Factor analysis of mixed data",
        cautions=_rare_categories(tables, active),
        read=[*what_was_read(data), *_roles(model, data, active, unused)],
        found=[
            factorial.headline(model),
            *_meanings(tables),
            factorial.eigenvalues_table(model),
            *supplementary_tables(tables, "Their correlations with the dimensions."),
        ],
        details=[
            Section("The categories", _category_parts(model, tables)),
            Section(
                "The columns",
                [
                    *_column_figures(model, tables),
                    Table("Columns", tables.column_coordinates, strength, ".3f", shaded=True),
                ],
            ),
            Section("The rows", [_row_figure(model, tables, data), Table("Scores", rows, formats="z.3f")]),
            Section("How many dimensions", [factorial.scree_figure(model)]),
        ],
        appendix=[*_category_sheets(tables), *factorial.workbook_tables(tables, data)],
        accuracy=str(model.diagnostics_),
        facts=shape_facts(data)
        | factorial.factorial_facts(model)
        | {"columns": active.columns, "n_columns": active.shape[1]},
    )


def _roles(model: MCA | FAMD, data: Dataset, active: pd.DataFrame, unused: pd.DataFrame) -> list[str]:
    """What was decided about the numeric columns, and about missing values."""
    lines, coded = [], [name for name in data.columns or () if name in active]
    if isinstance(model, MCA) and coded:
        lines.append(f"Took the few whole numbers of {listed(coded)} as categories.")
    if unused.shape[1]:
        lines.append(
            f"Took {listed(unused.columns)} as numeric, and so supplementary; --categorical overrides that."
        )
    if n_missing := int((active.isna() | (active == "")).to_numpy().sum()):
        how = (
            "its column's mean or proportions"
            if model.missing == "mean"
            else "a category of its own, or its column's mean"
        )
        where = " in the sample" if data.is_sample else ""
        lines.append(f"Each of the {counted(n_missing, 'missing value')}{where} takes {how}.")
    return lines


def _meanings(tables: FactorTables) -> list[str]:
    lines = []
    for name, contributions in tables.column_contributions.iloc[:, : factorial.MOST_DESCRIBED].items():
        leading = contributions.index[contributions >= contributions.max() / 3]
        if tables.correlations is not None and tables.correlations.index.isin(leading).any():
            correlations = tables.correlations[name]
            said = by_sign(correlations[correlations.index.isin(leading)], 0, "rises with", "falls with")
            lines.append(f"{name} {said}.")
        if tables.category_coordinates is not None and tables.category_contributions is not None:
            is_leading = tables.category_coordinates.index.get_level_values("column").isin(leading)
            points, shares = (
                flat_names(table[is_leading])[name]
                for table in (tables.category_coordinates, tables.category_contributions)
            )
            lines += [factorial.contrast(str(name), points, shares)] if is_leading.any() else []
    return lines


def _rare_categories(tables: FactorTables, active: pd.DataFrame) -> list[str]:
    if tables.category_contributions is None:
        return []
    cautions = []
    for name, contributions in tables.category_contributions.iloc[:, :2].items():
        (column, category), percent = contributions.idxmax(), contributions.max()
        codes, names = factorize(active[column])
        n_rows = int(np.count_nonzero((np.array(names) == category)[codes]))
        if percent > _RULING and 0 < n_rows < _RARE * len(active):
            cautions.append(
                f"{name} mostly describes the {counted(n_rows, 'row')} with {column}: {category}. "
                "Merge such rare categories, or make their column --supplementary."
            )
    return cautions


def _category_parts(model: MCA | FAMD, tables: FactorTables) -> list[Part]:
    if tables.category_coordinates is None or tables.category_contributions is None:
        return []
    points, shares = map(flat_names, (tables.category_coordinates, tables.category_contributions))
    groups = {
        "active": factorial.leading_points(model, points, shares),
        "supplementary": None
        if tables.categories is None
        else factorial.outermost_points(flat_names(tables.categories)),
    }
    note = (
        "Categories that lie close together tend to occur in the same rows. Of many, the map shows those "
        "that contribute most, and the outermost supplementary ones."
    )
    parts: list[Part] = [
        Figure.of_plane("map", "Map of the categories", partial(factorial.named_map, model, groups), note)
    ]
    if tables.correlations is None:
        parts.append(factorial.contributions_figure(shares, "categories"))
    return [*parts, Table("Categories", points, "Their coordinates.", "z.3f", shaded=True)]


def _column_figures(model: MCA | FAMD, tables: FactorTables) -> list[Part]:
    note = "How strongly each column is related to each dimension, from 0 to 1."
    groups = {
        "columns": factorial.leading_points(model, tables.column_coordinates, tables.column_contributions)
    }
    figures: list[Part] = [
        Figure.of_plane(
            "columns", "Squared correlation ratios", partial(factorial.named_map, model, groups), note
        )
    ]
    if tables.correlations is None:
        return figures
    figures.append(factorial.contributions_figure(tables.column_contributions, "columns"))
    if model.n_components_ > 1:
        correlations = factorial.with_axis_titles(model, tables.correlations)
        extra = (
            tables.supplementary if tables.supplementary is not None and len(tables.supplementary) else None
        )
        figures.append(Figure("circle", "Correlation circle", lambda: plot.circle(correlations, extra)))
    return figures


def _row_figure(model: MCA | FAMD, tables: FactorTables, data: Dataset) -> Figure:
    points = factorial.with_axis_titles(model, tables.row_coordinates)
    return rows_figure(
        "rows",
        "The rows on the first two dimensions",
        lambda: points,
        data,
        "Rows that lie close together are alike.",
    )


def _category_sheets(tables: FactorTables) -> list[Table]:
    by_title = {
        "Category contributions": tables.category_contributions,
        "Category cos2": tables.category_cos2,
    }
    sheets = [Table(title, flat_names(table)) for title, table in by_title.items() if table is not None]
    return sheets if tables.correlations is None else [*sheets, Table("Correlations", tables.correlations)]
