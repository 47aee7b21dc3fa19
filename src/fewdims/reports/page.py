"""Findings as one HTML page that holds its own data, styles and scripts."""

from collections.abc import Sequence
from dataclasses import replace
from html import escape

import jinja2
import numpy as np
import pandas as pd

from fewdims import __version__
from fewdims.plot.export import specification, take_caption
from fewdims.plot.text import visible

from . import vega
from .findings import ROW_TABLES, Cards, Figure, Findings, Section, Table
from .grid import Grid, grid, has_row_names

_MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 10_000, 60, 100_000
_LONGEST_UNWRAPPED = 24


def page(findings: Findings, subject: str = "") -> str:
    """The page's HTML. ``subject`` names what was analysed, such as the file."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    pages.tests["table"] = lambda part: isinstance(part, Table)
    pages.tests["cards"] = lambda part: isinstance(part, Cards)
    pages.tests["figure"] = lambda part: isinstance(part, Figure)
    pages.filters |= {"visible": visible, "cells": _cells, "marked_up": _marked_up, "drawn": _drawn}
    rows = [table for table in findings.appendix if table.title.removesuffix(" (sample)") in ROW_TABLES]
    sections = [*findings.sections(verbose=False), *([Section("Every row", rows)] if rows else [])]
    return pages.get_template("page.html").render(
        findings=findings, sections=sections, subject=subject, vega=vega.script, version=__version__
    )


def _drawn(figure: Figure) -> tuple[dict, str]:
    """The chart's specification, and its whole caption."""
    spec = specification(figure.draw())
    return spec, f"{figure.note} {take_caption(spec)}".strip()


def _cells(table: Table) -> Grid:
    """A long table gives up columns before it gives up rows. Rows of the file show their numbers."""
    frame = table.frame
    n_columns = min(_MOST_COLUMNS, _MOST_CELLS // max(min(len(frame), _MOST_ROWS), 1))
    if table.title in ROW_TABLES and not {"row", "line", "document"} & {*frame.index.names, *frame.columns}:
        levels = map(frame.index.get_level_values, range(frame.index.nlevels if has_row_names(frame) else 0))
        index = pd.MultiIndex.from_arrays([pd.RangeIndex(1, len(frame) + 1, name="row"), *levels])
        table = replace(table, source=frame.set_axis(index))
    return grid(table, _MOST_ROWS, n_columns)


def _marked_up(table: Table, cells: Grid) -> list[str]:
    """The escaped cells of each row. The template's own loop would take most of the time of a large page."""
    shades: Sequence[Sequence[float | None]] = [[None] * len(cells.header)] * len(cells.rows)
    if table.shaded:
        shades = _shades(table, cells)
    rows = zip(cells.rows, shades, strict=True)
    return ["".join(map(_cell, row, cells.numeric, shade)) for row, shade in rows]


def _cell(text: str, is_numeric: bool, shade: float | None) -> str:
    if not is_numeric:
        return f'<td class="text{" wraps" if len(text) > _LONGEST_UNWRAPPED else ""}">{escape(text)}'
    if shade is None:
        return f"<td>{text}"
    return f'<td class="shaded{" negative" if shade < 0 else ""}" style="--size:{abs(shade)}">{text}'


def _shades(table: Table, cells: Grid) -> list[list[float]]:
    """Each cell's value as a share of the largest, from -1 to 1. Row names count as 0."""
    shown = table.frame.iloc[: len(cells.rows), : len(cells.header) - cells.n_names]
    values = shown.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=np.float64, na_value=0)
    values = np.pad(np.nan_to_num(values, posinf=0, neginf=0), ((0, 0), (cells.n_names, 0)))
    return (values / (np.abs(values).max(initial=0) or 1)).round(2).tolist()
