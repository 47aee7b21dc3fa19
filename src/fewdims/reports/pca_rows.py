"""The part of a PCA's report that names single rows: the unusual ones, and those left out as outliers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims.io import Dataset
from fewdims.matrix import blocks

from .dataset import column_names, is_sparse, row_names
from .findings import Part, Table
from .words import counted, listed

if TYPE_CHECKING:
    from fewdims.decomposition import PCA

_N_UNUSUAL, _MAX_UNUSUAL = 5, 25


def outlier_names(model: PCA, data: Dataset) -> list[object]:
    """The rows that a robust fit left out, by name or else by number from 1."""
    numbers = np.empty(0, int) if model.outliers_ is None else model.outliers_
    return (numbers + 1 if data.is_sample else row_names(data)[numbers]).tolist()


def outlier_lines(model: PCA, data: Dataset) -> list[str]:
    if model.outliers_ is None:
        return []
    if not len(model.outliers_):
        return ["The robust fit found no outlying row."]
    names = listed(outlier_names(model, data), 12)
    return [f"The robust fit left out {counted(len(model.outliers_), 'outlying row')}: {names}."]


def unusual_rows(model: PCA, data: Dataset) -> list[Part]:
    """The table of the least likely rows. Sparse rows have none, and nor do unnamed ones in a sample."""
    if (
        is_sparse(data)
        or data.values.shape[0] <= 2 * _N_UNUSUAL
        or (data.is_sample and data.row_names is None)
    ):
        return []
    count = int(np.clip(len(outlier_names(model, data)), _N_UNUSUAL, _MAX_UNUSUAL))
    note = (
        "By Mahalanobis distance, which counts both the scores and what the components miss. The columns are "
        "those furthest above and below what the rest of the row predicts."
    )
    return [Table("Unusual rows", lambda: _unusual_frame(model, data, count), note, ".1f")]


def _unusual_frame(model: PCA, data: Dataset, count: int) -> pd.DataFrame:
    found, names = model.unusual_rows(data.values, count), column_names(data)
    numbers = found.index.to_numpy()
    rows = blocks.to_dense(blocks.take(data.values, numbers))
    for side in "high", "low":
        found[side] = [
            ", ".join(
                f"{names[column]} ({row[column]:.6g})" for column in columns if not np.isnan(row[column])
            )
            for row, columns in zip(rows, found[side], strict=True)
        ]
    return found.set_axis(pd.Index(row_names(data)[numbers], name=data.id_name or "row"))
