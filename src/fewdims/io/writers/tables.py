"""Frames as CSV, Parquet, .npy or a workbook. The command imports this early, so libraries load on use."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from fewdims.typing import FilePath

from .drafts import writing

if TYPE_CHECKING:
    import pandas as pd
    from xlsxwriter.worksheet import Worksheet

TABLE_SUFFIXES = (".csv", ".tsv", ".npy", ".parquet", ".xlsx")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767


def write_table(frame: pd.DataFrame, path: FilePath) -> None:
    """Write a frame in the format that the suffix names, one of ``TABLE_SUFFIXES``.

    An index is written first, unless it is unnamed and only counts rows. A .npy file takes the numeric
    columns alone. In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    write_blocks([frame], len(frame), path)


def write_blocks(frames: Iterable[pd.DataFrame], n_rows: int, path: FilePath) -> None:
    """`write_table` for a table of ``n_rows`` rows that comes in blocks. Only a workbook is held whole."""
    import pandas as pd

    from .delimited import write_csv

    if (suffix := Path(path).suffix.lower()) not in TABLE_SUFFIXES:
        raise ValueError(f"A table is written as {', '.join(TABLE_SUFFIXES)}, which {path} is not.")
    if suffix == ".xlsx":
        check_height(n_rows, path)
        write_workbook({"table": pd.concat(frames)}, path)
        return
    with writing(path) as draft, draft.open("wb") as stream:
        if suffix == ".npy":
            _write_npy(frames, n_rows, stream)
        elif suffix == ".parquet":
            _write_parquet(map(_with_index, frames), stream)
        else:
            write_csv(map(_with_index, frames), stream, "," if suffix == ".csv" else "\t")


def check_height(n_rows: int, path: FilePath) -> None:
    """Refuse a table with more rows than its format holds."""
    if Path(path).suffix.lower() == ".xlsx":
        _require_at_most(_SHEET_ROWS - 1, n_rows, "rows")


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: FilePath) -> None:
    """Write each frame to a sheet of an .xlsx file, with its index as in `write_table`."""
    import xlsxwriter

    frames = {name: _with_index(frame) for name, frame in sheets.items()}
    for frame in frames.values():
        _require_at_most(_SHEET_ROWS - 1, len(frame), "rows")
        _require_at_most(_SHEET_COLUMNS, frame.shape[1], "columns")
    settings = {"constant_memory": True, "use_zip64": True}
    try:
        with writing(path) as draft, xlsxwriter.Workbook(draft, settings) as book:
            for name, frame in frames.items():
                sheet = book.add_worksheet(re.sub(r"[\[\]:*?/\\]", " ", name)[:31].strip("'"))
                sheet.set_row(0, None, book.add_format({"bold": True}))
                _fill(sheet, frame)
    except xlsxwriter.exceptions.XlsxWriterException as error:
        raise OSError(f"The workbook {path} could not be written: {error}") from error


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.index.names != [None] or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    return frame.set_axis(list(map(str, frame.columns)), axis=1)


def _write_npy(frames: Iterable[pd.DataFrame], n_rows: int, stream: IO[bytes]) -> None:
    dtype = None
    for frame in frames:
        numbers = frame.select_dtypes("number")
        # pandas' integers with blanks have no NumPy type but float.
        plain = all(isinstance(kind, np.dtype) for kind in numbers.dtypes)
        block = numbers.to_numpy(dtype) if plain else numbers.to_numpy(dtype or np.float64, na_value=np.nan)
        if dtype is None:
            dtype = block.dtype
            header = {"descr": dtype.str, "fortran_order": False, "shape": (n_rows, block.shape[1])}
            np.lib.format.write_array_header_1_0(stream, header)
        np.ascontiguousarray(block).tofile(stream)


def _write_parquet(frames: Iterable[pd.DataFrame], stream: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    # A column that is blank in the first block has no type there, and only text comes so.
    fields = [it.with_type(pa.large_string()) if it.type == pa.null() else it for it in first.schema]
    schema = pa.schema(fields, first.schema.metadata)
    repeating = [field.name for field in fields if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(
        stream, schema, use_dictionary=repeating, write_statistics=repeating
    ) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _fill(sheet: Worksheet, frame: pd.DataFrame) -> None:
    sheet.freeze_panes(1, 0)
    for column, (name, cells) in enumerate(frame[:100].items()):
        lengths = [len(cell) for cell in (name, *cells) if isinstance(cell, str)]
        sheet.set_column(column, column, min(60, max(10, *lengths) + 2))
    rows = chain([frame.columns], frame.astype(object).where(frame.notna(), None).to_numpy())
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if _fits_a_number_cell(cell):
                sheet.write_number(row, column, cell)
            elif cell is not None:
                _write_text(sheet, row, column, str(cell))


def _fits_a_number_cell(cell: object) -> bool:
    """A spreadsheet shows 15 digits, so a longer whole number, which is likely an id, goes as text."""
    if isinstance(cell, int | np.integer):
        return type(cell) is not bool and abs(int(cell)) < 10**15
    return isinstance(cell, float | np.floating) and math.isfinite(cell)


def _write_text(sheet: Worksheet, row: int, column: int, text: str) -> None:
    _require_at_most(_CELL_CHARACTERS, len(text), "characters in a cell")
    # XlsxWriter takes text between these tags for its own markup, unless it comes in pieces.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _require_at_most(most: int, found: int, things: str) -> None:
    if found > most:
        raise ValueError(
            f"The table has {found:,} {things}, and a sheet holds at most {most:,}. "
            "Write it as .csv or .parquet."
        )
