"""What denoising did to a table or to images."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.images.shrinkage import Denoiser
from fewdims.io import Dataset
from fewdims.matrix import blocks

from .dataset import by_column, by_row, column_names, row_names, shape_facts, what_was_read
from .findings import Figure, Findings, Section, Table
from .image import as_bytes
from .words import counted

if TYPE_CHECKING:
    from fewdims.plot.style import Chart

_EXAMPLES = 7
_AMPLE = 20
_FEW_COLUMNS = 25
_ROWS_DRAWN = 150  # With more, one curve hides the other.


def describe(found: Denoiser, data: Dataset, cleaned: np.ndarray, read: list[str] | None = None) -> Findings:
    """``cleaned`` has the shape of ``data.values``. ``read`` replaces the sentences on what was read."""
    k, noisy = len(found.axes), found.noise[found.noise > 0]
    noise = Table(
        "Noise", lambda: _noise_by_column(found, data, cleaned), _NOTE, {"removed": ".1%"}, units_by_row=True
    )
    tables = [] if data.image_shape else [noise]
    in_brief, in_details = (tables, []) if len(found.noise) <= _FEW_COLUMNS else ([], tables)
    figures = [Figure("comparison", "Before and after", lambda: _comparison(data, cleaned))]
    if len(noisy):
        low, high = f"{noisy.min():.3g}", f"{noisy.max():.3g}"
        level = low if low == high else f"{low} to {high}, by column"
        lines = [
            f"The noise has a standard deviation of {level}. "
            f"Above it: {counted(k, 'component')}, kept and shrunk."
        ]
        figures.append(Figure("spectrum", "The singular values", lambda: _spectrum(found), _UNITS))
    else:
        lines = ["No noise was found, so nothing was changed."]
    return Findings(
        "Denoising",
        read or what_was_read(data),
        [*lines, *in_brief],
        [Section("What changed", [*figures, *in_details])],
        cautions=_cautions(found),
        facts=({"image_shape": data.image_shape} if data.image_shape else shape_facts(data))
        | {"n_components": k, "noise": found.noise if np.ptp(found.noise) else found.noise[0]},
    )


def _cautions(found: Denoiser) -> list[str]:
    if found.noise.any() and not len(found.axes):
        return ["Nothing stands above the noise, so every row became the mean row. Try a lower --noise."]
    few = (
        "With so few rows or columns, much that is real may pass for noise: whatever a row or a column does "
        "not share with the others is removed."
    )
    return [few] if 0 < len(found.values) < _AMPLE else []


def cleaned_table(data: Dataset, cleaned: np.ndarray) -> pd.DataFrame:
    """The cleaned columns, with the others of the file."""
    table = by_row(data, cleaned, column_names(data))
    if data.columns is None:
        return table
    others = data.extras.drop(columns=[data.id_name, data.label_name], errors="ignore")
    return pd.concat([table, others.set_axis(table.index)], axis=1) if others.size else table


_NOTE = "The deviation of each column's noise, and the share of its variance that was removed."
_UNITS = "In units of the noise. Pure noise would reach the dashed line."


def _noise_by_column(found: Denoiser, data: Dataset, cleaned: np.ndarray) -> pd.DataFrame:
    given = blocks.to_dense(data.values).astype(np.float64)
    unit = np.where(np.ptp(given, axis=0) > 0, np.ptp(given, axis=0), np.inf)  # so that no square overflows
    removed = np.var((given - cleaned) / unit, axis=0) / np.maximum(np.var(given / unit, axis=0), 1e-300)
    return by_column(data, {"noise": found.noise, "removed": removed})


def _spectrum(found: Denoiser) -> Chart:
    shown = slice(max(30, 3 * len(found.axes)))
    curves = pd.DataFrame({"as given": found.values[shown], "shrunk": found.shrunk[shown]})
    curves.index = pd.RangeIndex(1, len(curves) + 1, name="component")
    return plot.lines(curves, y_title="singular value", levels={"noise": found.edge}, log=True)


def _comparison(data: Dataset, cleaned: np.ndarray) -> Chart:
    if not data.image_shape:
        return _one_column(data, cleaned)
    count = cleaned.size // int(np.prod(data.image_shape))
    picks = np.unique(np.linspace(0, count - 1, _EXAMPLES).astype(int))
    before, after = (rows.reshape(count, *data.image_shape)[picks] for rows in (data.values, cleaned))
    if count == 1:
        return plot.images(
            [as_bytes(each[0], before) for each in (before, after)], ["before", "after"], side=380
        )
    names = row_names(data)[picks]
    top, bottom = (
        plot.images(as_bytes(row, before), list(names), side=100, title=title)
        for title, row in (("Before", before), ("After", after))
    )
    return top & bottom


def _one_column(data: Dataset, cleaned: np.ndarray) -> Chart:
    """The first row of a wide table, such as a spectrum, or else the top of the first column."""
    wide = cleaned.shape[1] > max(cleaned.shape[0], _FEW_COLUMNS)
    part = np.s_[:1, :] if wide else np.s_[:_ROWS_DRAWN, :1]
    along, title = ("column", "the first row") if wide else ("row", column_names(data)[0])
    curves = pd.DataFrame(
        {"before": blocks.to_dense(data.values[part]).ravel(), "after": cleaned[part].ravel()}
    )
    if not wide and len(cleaned) > _ROWS_DRAWN:
        along += f" (the first {_ROWS_DRAWN} of {len(cleaned):,})"
    return plot.lines(curves.set_axis(pd.RangeIndex(1, len(curves) + 1, name=along)), y_title=title)
