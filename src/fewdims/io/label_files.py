"""A file of labels: one column of them in the order of the rows, or row names and labels in any order."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from .annotations import match_rows
from .arrays import read_arrays
from .columns import as_labels, as_text
from .formats import Format, format_of
from .matrices import as_vector
from .options import ReadOptions
from .scanning.parts import annotated
from .scanning.scan import Scan
from .source import Source, open_source
from .tabular.cells import as_number, kind_of
from .tabular.chunks import TextFile
from .tabular.opening import open_table
from .tabular.splitting import BLANKS, WHOLE_LINES
from .wording import advice, listing

_HEADER = re.compile(r"(?i)labels?|class(es)?|targets?|groups?|category|species")
_LINES_JUDGED = 1000


def with_label_file(scan: Scan, path: str, encoding: str | None) -> Scan:
    """The rows with the labels in this file, which is read whole."""
    source = open_source(path)
    if (kind := format_of(source)).holds_arrays:
        arrays = read_arrays(source, kind)
        if len(arrays) != 1:
            raise ValueError(f"{path} holds {listing(arrays)}, but a file of labels holds one array.")
        labels = next(iter(arrays.values()))
    else:
        labels = _table_labels(source, kind, scan, encoding)
    width = scan.like.values.shape[1]
    if labels.shape[0] != scan.n_rows and labels.shape[0] in (width, width + 1) and labels.ndim == 1:
        sign = (
            f"{path} holds {len(labels):,} values: one for each column, and not for each of "
            f"{scan.n_rows:,} rows."
        )
        raise ValueError(advice(sign, "If each column is a sample, give $transpose.", transpose=True))
    labels, name = as_vector(labels, scan.n_rows, path), Path(path).name
    like = replace(scan.like, label_name=name, labels=labels[:0])
    return replace(scan, like=like, parts=annotated(scan.parts, pd.DataFrame({name: labels})))


def _table_labels(source: Source, kind: Format, scan: Scan, encoding: str | None) -> np.ndarray:
    """The labels in the order of the data's rows. The caller checks their count."""
    file = TextFile(source, encoding)
    sep = _separator(file) if kind is Format.TEXT else None
    options = ReadOptions(sep=sep, header=False, skip=0, encoding=encoding, keep_rows=True)
    table = open_table([source], options)
    first = 0 if table.header.typed else 1
    typed = {name: as_text(cells) for name, cells in table.frame(table.names, table.names).items()}
    columns = {name: cells for name, cells in typed.items() if cells[first:].any()} or typed
    if len(columns) > 2:
        fault = f"{source.name} has {len(columns)} columns, but a file of labels has one or two."
        raise ValueError(
            advice(
                fault,
                "For a sample sheet, give $annotations, and name its column with $label.",
                annotations=source.name,
            )
        )
    *keys, labels = columns.values()
    names_columns = keys and set(keys[0][1:]) <= set(scan.like.columns or ())
    if keys and (scan.like.id_name is not None or names_columns):
        row_names = None if scan.like.id_name is None else scan.gather("row_names")
        if row_names is not None and np.array_equal(keys[0][-len(row_names) :], row_names):
            return _typed(labels[-len(row_names) :])
        key, rows = match_rows(source.name, columns, row_names, scan.like.columns or ())
        return _typed(next(cells for name, cells in columns.items() if name != key)[rows])
    if keys and len(set(keys[0][1:])) < table.n_rows - 1:
        raise ValueError(
            f"{source.name} has two columns, but the first does not name rows. Keep the labels alone."
        )
    if kind is Format.TEXT and len(table.names) == 1:
        _check_blank_lines(file, labels, scan.n_rows)
    return _typed(labels[1:] if first and _has_header(labels, scan.n_rows) else labels)


def _separator(file: TextFile) -> str:
    """Blanks separate fields only after a row's name, since a label such as "group 1" may hold one."""
    lines = [line for line in islice(file.lines(), _LINES_JUDGED) if line.strip()]
    for sep in "\t;|,":
        if 2 * sum(sep in line for line in lines) > len(lines):
            return sep
    words = [line.split() for line in lines]
    are_pairs = {len(pair) for pair in words[1:]} == {2} and len({pair[0] for pair in words}) == len(words)
    return BLANKS if are_pairs and len(words[0]) == 2 else WHOLE_LINES


def _has_header(labels: np.ndarray, n_rows: int) -> bool:
    """The count tells, unless the first cell says otherwise. pandas heads a nameless column with 0."""
    if len(labels) == n_rows + 1 and labels[0] in ("0", "x"):  # R heads it with x.
        return True
    return _could_be_header(labels) and (len(labels) != n_rows or bool(_HEADER.fullmatch(labels[0])))


def _could_be_header(labels: np.ndarray) -> bool:
    return kind_of(labels[0]) != "number" and not np.any(labels[1:] == labels[0])


def _check_blank_lines(file: TextFile, labels: np.ndarray, n_rows: int) -> None:
    """Passing over a blank label would move all those below it to other rows."""
    if len(labels) > n_rows or (len(labels) == n_rows and not _could_be_header(labels)):
        return
    filled = np.flatnonzero([bool(line.strip('" \t\r\n')) for line in file.lines()])
    if len(gaps := np.flatnonzero(np.diff(filled) > 1)):
        raise ValueError(
            f"Line {filled[gaps[0]] + 2} of {file.source.name} is blank, so the labels may not line up with "
            "the rows. Write NA there if that row has no label, or else remove the line."
        )


def _typed(labels: np.ndarray) -> np.ndarray:
    """Numbers if every label is one, and none is a code such as 007. "None" may be a class."""
    numbers = {label: as_number(label) for label in set(labels)}
    if None in numbers.values() or any(re.fullmatch(r"0\d+", label) for label in numbers):
        return labels
    return as_labels(pd.Series(labels).map(numbers).astype(float))
