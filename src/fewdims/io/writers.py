"""Outputs that appear whole or not at all, never over an input, and in which text stays text."""

from __future__ import annotations

import math
import os
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from numpy.typing import ArrayLike
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet

PathLike = str | os.PathLike[str]

TABLE_SUFFIXES = (".csv", ".tsv", ".npy", ".parquet", ".xlsx")
_FORMULA = r"^(?:\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
# A spreadsheet may part cells at any of these, and so find a formula in the middle of one.
_PARTING = '[,;\t"\r\n]'
_BLOCK_CELLS = 1 << 18
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work, an output that is an input, is named twice, or has no folder to go in."""
    sources = {_identity(path): path for path in inputs if path is not None and os.path.exists(path)}
    seen = set()
    for output in (path for path in outputs if path is not None):
        if (identity := _identity(output)) in sources:
            raise ValueError(f"The output {output} would overwrite the input {sources[identity]}. Rename it.")
        if identity in seen:
            raise ValueError(f"{output} is named for two outputs. Give each its own name.")
        _writable(output)
        seen.add(identity)


def _identity(path: PathLike) -> object:
    path = os.path.realpath(os.path.expanduser(path))
    return ((status := os.stat(path)).st_dev, status.st_ino) if os.path.exists(path) else path


def _writable(output: PathLike) -> tuple[str, os.stat_result | None]:
    """Where the path leads, and what is there if anything is."""
    name = os.path.expanduser(output)
    target = os.path.realpath(name) if ".." in name or os.path.islink(name) else os.path.abspath(name)
    status = os.stat(target) if os.path.exists(target) else None
    folder = os.path.dirname(target)
    if status and stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(f"The output {output} is a folder. Name a file.")
    if not (status or os.path.isdir(folder)):
        raise FileNotFoundError(f"There is no folder {Path(output).parent} to write {output} in.")
    if status and not stat.S_ISREG(status.st_mode):
        raise ValueError(f"The output {output} is a device or a pipe. Name a file.")
    if not os.access(folder, os.W_OK) or (status and not os.access(target, os.W_OK)):
        raise PermissionError(f"There is no permission to write {output}.")
    return target, status


@contextmanager
def writing(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes ``path`` only if the block succeeds."""
    check_outputs([path], inputs)
    with draft_of(path) as draft:
        draft.close()
        yield Path(draft.name)


@contextmanager
def draft_of(path: PathLike) -> Iterator[IO[bytes]]:
    """As `writing`, but the temporary file is open."""
    target, status = _writable(path)
    name = os.path.join(os.path.dirname(target), f".fewdims-{os.urandom(6).hex()}{os.path.splitext(path)[1]}")
    try:
        with open(name, "xb") as draft:
            if status:
                os.chmod(name, stat.S_IMODE(status.st_mode))
            yield draft
        os.replace(name, target)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a frame in the format that the suffix names, one of ``TABLE_SUFFIXES``.

    An index is written first, unless it is unnamed and only counts rows. A .npy file takes the numeric
    columns alone. In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    write_blocks([frame], len(frame), path)


def write_blocks(frames: Iterable[pd.DataFrame], n_rows: int, path: PathLike) -> None:
    """`write_table` for a table of ``n_rows`` rows that comes in blocks. Only a workbook is held whole."""
    import pandas as pd

    if (suffix := Path(path).suffix.lower()) not in TABLE_SUFFIXES:
        raise ValueError(f"A table is written as {', '.join(TABLE_SUFFIXES)}, which {path} is not.")
    if suffix == ".xlsx":
        check_height(n_rows, path)
        return write_workbook({"table": pd.concat(frames)}, path)
    with draft_of(path) as stream:
        if suffix == ".npy":
            _write_npy(frames, n_rows, stream)
        elif suffix == ".parquet":
            _write_parquet(map(_with_index, frames), stream)
        else:
            for number, frame in enumerate(map(_with_index, frames)):
                stream.writelines(_csv_blocks(frame, "," if suffix == ".csv" else "\t", header=not number))
    return None


def check_height(n_rows: int, path: PathLike) -> None:
    """Refuse a table with more rows than its format holds."""
    if Path(path).suffix.lower() == ".xlsx" and n_rows >= _SHEET_ROWS:
        raise ValueError(
            f"The table has {n_rows:,} rows, and a sheet holds at most {_SHEET_ROWS - 1:,}. "
            "Write it as .csv or .parquet."
        )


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
        for rows in np.array_split(block, 1 + block.size // _BLOCK_CELLS):  # A copy of it all is slower.
            # NumPy transposes a row at a time, which is slow for very short rows.
            rows = np.stack(list(rows.T), axis=1) if 0 < rows.shape[1] < 5 else rows
            stream.write(np.ascontiguousarray(rows).reshape(-1).data)


def _write_parquet(frames: Iterable[pd.DataFrame], stream: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    # A column that is blank in the first block has no type there, and only text comes so.
    fields = [
        field.with_type(pa.large_string()) if field.type == pa.null() else field for field in first.schema
    ]
    schema = pa.schema(fields, first.schema.metadata)
    repeating = [field.name for field in fields if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(stream, schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.index.names != [None] or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    names = frame.columns.tolist()
    return frame if set(map(type, names)) == {str} else frame.set_axis(list(map(str, names)), axis=1)


def _csv_blocks(frame: pd.DataFrame, sep: str, header: bool) -> Iterator[bytes]:
    """Arrow prints numbers several times faster than pandas."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if header:
        plain = all(map(str.isidentifier, names := frame.columns.tolist()))
        yield (sep.join(names if plain else _csv_text(pa.array(names)).to_pylist()) + "\n").encode()
    runs, step = list(_runs(frame)), max(1, _BLOCK_CELLS // max(1, frame.shape[1]))

    def joined(texts: pa.Array, width: int, sep: str) -> pa.Array:
        return pc.binary_join(pa.ListArray.from_arrays(np.arange(0, len(texts) + 1, width), texts), sep)

    def parts_of_lines(cells: np.ndarray | pd.DataFrame) -> list[pa.Array]:
        if isinstance(cells, np.ndarray):
            texts = pa.array(cells.ravel(), from_pandas=True).cast(pa.string())
            return [joined(texts.fill_null("") if texts.null_count else texts, cells.shape[1], sep)]
        columns = (pa.table([column.array], [""])[0].combine_chunks() for _, column in cells.items())
        texts = _csv_text(pa.concat_arrays([*columns]).cast(pa.string()))
        return [texts[top : top + len(cells)] for top in range(0, len(texts), len(cells))]

    def block(start: int) -> bytes:
        parts = [part for run in runs for part in parts_of_lines(run[start : start + step])]
        lines = parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, sep)
        if frame.shape[1] == 1:  # Readers pass over a blank line.
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)
        return joined(lines, len(lines), "\n")[0].as_buffer()

    for start in range(0, len(frame), step):
        yield from (block(start), b"\n")


def _runs(frame: pd.DataFrame) -> Iterator[np.ndarray | pd.DataFrame]:
    """Neighbouring columns of one type, as numbers or as text, since each call of Arrow has a price."""
    stop = 0
    for dtype, alike in groupby(frame.dtypes.tolist()):
        start, stop = stop, stop + len(list(alike))
        run = frame if stop - start == frame.shape[1] else frame.iloc[:, start:stop]
        is_number = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
        yield run.to_numpy() if is_number else run.astype(str).where(run.notna(), "")


def _csv_text(cells: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    if not pc.any(pc.match_substring_regex(cells, f"{_FORMULA}|{_PARTING}")).as_py():
        return cells
    runs = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
    cells = pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, _PARTING), quoted, cells)


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: PathLike) -> None:
    """Write each frame to a sheet of an .xlsx file, with its index as in ``write_table``."""
    import xlsxwriter

    frames = {name: _with_index(frame) for name, frame in sheets.items()}
    for name, frame in frames.items():
        if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
            raise ValueError(
                f"The table {name!r} is {len(frame):,} × {frame.shape[1]:,}, and a sheet holds at most "
                f"{_SHEET_ROWS - 1:,} × {_SHEET_COLUMNS:,}. Write it as .csv or .parquet."
            )
    with writing(path) as temporary:
        try:
            with xlsxwriter.Workbook(temporary, {"constant_memory": True, "use_zip64": True}) as book:
                bold = book.add_format({"bold": True})
                for name, frame in frames.items():
                    _fill(book.add_worksheet(re.sub(r"[\[\]:*?/\\]", " ", name)[:31].strip("'")), frame, bold)
        except xlsxwriter.exceptions.XlsxWriterException as error:
            raise OSError(f"The workbook {path} could not be written: {error}") from error


def _fill(sheet: Worksheet, frame: pd.DataFrame, bold: Format) -> None:
    sheet.freeze_panes(1, 0)
    for position, name in enumerate(frame.columns):
        texts = [cell for cell in (name, *frame.iloc[:100, position]) if isinstance(cell, str)]
        sheet.set_column(position, position, min(60, max(10, *map(len, texts)) + 2))
        _write_text(sheet, 0, position, name, bold)
    cells = frame.astype(object).where(frame.notna(), None).to_numpy()
    for row, values in enumerate(cells, 1):
        for position, cell in enumerate(values):
            if _fits_a_number_cell(cell):
                sheet.write_number(row, position, cell)
            elif cell is not None:
                _write_text(sheet, row, position, str(cell))


def _fits_a_number_cell(cell: object) -> bool:
    """A spreadsheet shows 15 digits, so a longer whole number, which is likely an id, goes as text."""
    if isinstance(cell, int | np.integer):
        return type(cell) is not bool and abs(int(cell)) < 10**15
    return isinstance(cell, float | np.floating) and math.isfinite(cell)


def _write_text(sheet: Worksheet, row: int, position: int, text: str, *style: Format) -> None:
    if len(text) > _CELL_CHARACTERS:
        raise ValueError(
            f"A text has {len(text):,} characters, and a cell of a workbook holds at most "
            f"{_CELL_CHARACTERS:,}. Write the table as .csv or .parquet."
        )
    # XlsxWriter takes text between these tags for its own markup, unless it comes in pieces.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, position, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, position, text, *style)


def write_arrays(arrays: Mapping[str, ArrayLike], path: PathLike) -> None:
    """Write arrays by name to an .npz file that ``numpy.load`` opens without pickle."""
    with draft_of(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in zip(arrays, map(np.asarray, arrays.values()), strict=True):
            write_member(archive, f"{name}.npy", array.astype(str) if array.dtype.hasobject else array)


def write_member(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    """NumPy's own writer would copy the array."""
    with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as stream:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
        stream.write(array.ravel("A").view(np.uint8).data)
