"""A table of labels: one column of them in the order of the rows, or row names and labels in any order."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa

from .dataset import Dataset
from .options import ReadOptions
from .roles import as_labels, as_text
from .source import Source
from .tabular.cells import kind_of
from .tabular.columns import Typist
from .tabular.delimited import BLANKS, WHOLE_LINES, first_lines, text_lines
from .tabular.load import load_table
from .tabular.records import record_format
from .tabular.workbooks import is_workbook
from .wording import listing, quote

_HEADER = re.compile(r"(?i)labels?|class(es)?|targets?|groups?|category|species")


def table_labels(source: Source, dataset: Dataset, encoding: str | None) -> np.ndarray:
    """The labels in the order of the data's rows. The caller checks their count."""
    named = record_format(source) is not None
    in_text = not (named or is_workbook(source))
    sep = _separator(source, encoding) if in_text else None
    options = ReadOptions(sep=sep, header=False, skip=0, encoding=encoding, columns=("1",))
    frame = load_table(source, options, text=[str(number) for number in range(1, 10)]).frame
    columns = [cells for _, column in frame.items() if (cells := as_text(column))[not named :].any()]
    if len(columns) > 2:
        raise ValueError(f"{source.name} has {len(columns)} columns, but a file of labels has one or two.")
    if len(columns) == 2 and dataset.row_names is not None:
        return _typed(_by_name(source.name, columns, dataset.row_names))
    if len(columns) == 2 and len(set(columns[0][1:])) < len(frame) - 1:
        raise ValueError(
            f"{source.name} has two columns, but the first does not name rows. Keep the labels alone."
        )
    labels, n_rows = columns[-1] if columns else as_text(frame.iloc[:, 0]), dataset.values.shape[0]
    if in_text and frame.shape[1] == 1:
        _check_blank_lines(source, encoding, labels, n_rows)
    return _typed(labels if named else labels[_has_header(labels, n_rows) :])


def _separator(source: Source, encoding: str | None) -> str:
    """Blanks part cells only after a row's name, since a label such as "group 1" may hold one."""
    lines = [line for line in first_lines(text_lines(source, encoding)) if line.strip()]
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
    if not _could_be_header(labels):
        return False
    return len(labels) != n_rows or bool(_HEADER.fullmatch(labels[0]))


def _could_be_header(labels: np.ndarray) -> bool:
    return kind_of(labels[0]) != "number" and not np.any(labels[1:] == labels[0])


def _check_blank_lines(source: Source, encoding: str | None, labels: np.ndarray, n_rows: int) -> None:
    """Passing over a blank label would move all those below it to other rows."""
    if len(labels) > n_rows or (len(labels) == n_rows and not _could_be_header(labels)):
        return
    filled = np.flatnonzero([bool(line.strip('" \t\r\n')) for line in text_lines(source, encoding)])
    if len(gaps := np.flatnonzero(np.diff(filled) > 1)):
        raise ValueError(
            f"Line {filled[gaps[0]] + 2} of {source.name} is blank, so the labels may not line up with the "
            "rows. Write NA there if that row has no label, or else remove the line."
        )


def _by_name(name: str, columns: list[np.ndarray], row_names: np.ndarray) -> np.ndarray:
    keys, labels = sorted(columns, key=lambda cells: -len(set(cells).intersection(row_names)))
    if np.array_equal(keys[-len(row_names) :], row_names):
        return labels[-len(row_names) :]
    counts = Counter(keys)
    if absent := [row for row in row_names if not counts[row]]:
        raise ValueError(f"{name} has no label for {listing(absent, 3)}.")
    for row in (row for row in row_names if counts[row] > 1):
        raise ValueError(f"{name} repeats the row name {quote(row)}, so its labels cannot be matched.")
    positions = {key: position for position, key in enumerate(keys)}
    return labels[[positions[row] for row in row_names]]


def _typed(labels: np.ndarray) -> np.ndarray:
    """Numbers if every label is one. "None" may be a class."""
    if not len(labels):
        return labels
    typed = Typist("").type("", pa.chunked_array([labels], pa.large_string()))
    return labels if typed.null_count else as_labels(pd.Series(typed.to_pandas()))
