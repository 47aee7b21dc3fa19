"""Findings as one HTML page that holds its own data, styles and scripts."""

import jinja2
import numpy as np
import pandas as pd

from fewdims import __version__, plot
from fewdims.plot.text import visible

from . import vega
from .findings import Cards, Figure, Findings, Table
from .grid import grid

_MOST_ROWS, _MOST_COLUMNS = 100, 10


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
    pages.filters |= {"visible": visible, "shades": _shades, "specification": plot.specification}
    pages.filters["grid"] = lambda table: grid(table, _MOST_ROWS, _MOST_COLUMNS)
    return pages.get_template("page.html").render(
        findings=findings, subject=subject, vega=vega.script, version=__version__
    )


def _shades(table: Table) -> list[list[float]]:
    """Each cell's value as a share of the largest, from -1 to 1."""
    shown = table.frame.iloc[:_MOST_ROWS, :_MOST_COLUMNS]
    values = shown.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=np.float64, na_value=0)
    values = np.nan_to_num(values, posinf=0, neginf=0)
    return (values / (np.abs(values).max(initial=0) or 1)).round(2).tolist()
