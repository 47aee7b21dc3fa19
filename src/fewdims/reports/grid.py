"""A table as cells of text, for the terminal and the page."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewdims.plot.text import abbreviated, shortened

from .findings import Table

_LONGEST_CELL = 300
_LONGEST_HEADING = 40


@dataclass(frozen=True)
class Grid:
    """The first rows and columns of a table. ``cut`` says what is left out, if anything."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    n_names: int  # the leading columns that name the rows
    cut: str


def grid(table: Table, most_rows: int, most_columns: int) -> Grid:
    """The row names come first, unless they are an unnamed count from 0."""
    frame = table.frame.iloc[:most_rows, :most_columns]
    header = abbreviated(map(_text, frame.columns), _LONGEST_HEADING)
    columns = [_cells(column, _format_of(table, name), table.units_by_row) for name, column in frame.items()]
    numeric = [_is_numeric(column) for _, column in frame.items()]
    if has_row_names(frame):
        levels = range(frame.index.nlevels)
        header, numeric = [*map(_text, frame.index.names), *header], [False] * len(levels) + numeric
        columns[:0] = [[_text(name) for name in frame.index.get_level_values(level)] for level in levels]
    counts = zip(frame.shape, table.frame.shape, ("rows", "columns"), strict=True)
    cuts = [f"{shown:,} of {total:,} {what}" for shown, total, what in counts if shown < total]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Grid(
        header,
        rows,
        numeric,
        len(header) - frame.shape[1],
        f"The first {' and '.join(cuts)}." if cuts else "",
    )


def has_row_names(frame: pd.DataFrame) -> bool:
    return not (isinstance(frame.index, pd.RangeIndex) and frame.index.start == 0 and not frame.index.name)


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _text(value: object) -> str:
    return "" if pd.isna(value) is True else shortened(value, _LONGEST_CELL)


def _format_of(table: Table, column: object) -> str:
    return table.formats if isinstance(table.formats, str) else table.formats.get(str(column), "")


def _cells(column: pd.Series, spec: str, apart: bool) -> list[str]:
    if not _is_numeric(column):
        return [_text(value) for value in column]
    if apart and not spec:
        return [_cells(column.iloc[[at]], "", False)[0] for at in range(len(column))]
    spec = spec or _aligned_format(column)
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if is_missing else format(value, spec) for value, is_missing in cells]


def _aligned_format(column: pd.Series) -> str:
    """One count of decimals for the whole column: four digits of its largest value, or two of its median."""
    if column.dtype.kind != "f":
        return ","
    sizes = np.abs(column.to_numpy(dtype=np.float64))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if not sizes.size:
        return "z.0f"
    if not 1e-3 <= sizes.max() < 1e9:
        return "z.3e"
    usual = 3 - int(np.floor(np.log10(max(sizes.max(), 1e-3))))
    least = 1 - int(np.floor(np.log10(np.median(sizes))))
    return f"z,.{min(max(usual, least, 0), 6)}f"
