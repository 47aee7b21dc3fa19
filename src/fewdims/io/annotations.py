"""Columns that describe the rows but come from elsewhere: a sample sheet, or a file of labels."""

import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import filterfalse, islice

import numpy as np
import pandas as pd

from .arrays.matrix import as_vector
from .arrays.readers import read_arrays
from .columns import as_labels, as_text
from .formats import Format, format_of
from .names import CLASS_HEADER, ColumnFinder, tidy_name
from .options import ReadOptions
from .scanning.parts import annotated
from .scanning.scan import Scan
from .source import Source, open_source
from .tabular.cells import as_numbers
from .tabular.chunks import TextFile
from .tabular.opening import open_table
from .tabular.roles import MOST_CLASSES
from .tabular.splitting import BLANKS, WHOLE_LINES
from .tabular.table import Table
from .wording import advice, count, listing, quote

_TRANSPOSE = "If each column is a sample, give $transpose."
_LINES_JUDGED = 1000


def with_other_files(
    scan_with: Callable[[ReadOptions], Scan], own: ColumnFinder, options: ReadOptions, only_head: bool = False
) -> Scan:
    """A file's rows, joined to the sample sheet and the file of labels that the options name.

    A name that is among the file's ``own`` means its column. ``scan_with`` gets the options less the others.
    """
    sheet = None
    if options.annotations:
        roles = ReadOptions(label=options.label, categorical=options.categorical, keep_rows=True)
        sheet = open_table(options.annotations, replace(roles, encoding=options.encoding))

    def is_in_sheet(name: str) -> bool:
        return bool(sheet and sheet.finder.present([name]) and not own.present([name]))

    label = options.label or ""
    is_file = os.path.isfile(label) and not (own.present([label]) or is_in_sheet(label))
    drop = tuple(filterfalse(is_in_sheet, options.drop))
    categorical = tuple(filterfalse(is_in_sheet, options.categorical))
    own_label = None if is_file or is_in_sheet(label) else options.label
    scan = scan_with(replace(options, label=own_label, drop=drop, categorical=categorical))
    scan = _with_sheet(scan, sheet, options) if sheet else scan
    return _with_labels(scan, open_source(label), options.encoding) if is_file and not only_head else scan


def with_columns(scan: Scan, frame: pd.DataFrame, options: ReadOptions) -> Scan:
    """Add columns that have a row for each row. The options may name them as labels or as categories."""
    like = scan.like
    taken = {*(like.columns or ()), *like.extras, like.id_name}
    frame = frame.rename(columns=lambda name: f"{name} (annotation)" if name in taken else name)
    finder = ColumnFinder("", frame.columns)
    categorical = finder.present(options.categorical)
    frame = frame.assign(**{name: pd.Series(as_text(frame[name]), dtype=str) for name in categorical})
    label = like.label_name or next(iter(finder.present([options.label])), None)
    if label is None and options.label is None:
        texts = (name for name in frame if frame[name].dtype.kind not in "iuf" and name not in options.drop)
        most = min(MOST_CLASSES, len(frame) // 2)
        label = next((name for name in texts if 2 <= frame[name][frame[name] != ""].nunique() <= most), None)
    others = [name for name in frame if name != label]
    like = replace(
        like,
        label_name=label,
        labels=as_labels(frame[label])[:0] if label in frame else like.labels,
        extras=pd.concat([like.extras, frame.iloc[:0]], axis=1),
        set_aside=like.set_aside | dict.fromkeys(others, "it is an annotation"),
        descriptors=(*like.descriptors, *(name for name in others if name not in options.drop)),
        categorical=(*like.categorical, *categorical),
    )
    return replace(scan, like=like, parts=annotated(scan.parts, frame))


def _with_sheet(scan: Scan, sheet: Table, options: ReadOptions) -> Scan:
    key, rows = _match_rows(sheet.name, _as_typed(sheet), scan)
    gappy_label = [name for name in sheet.finder.present([options.label]) if sheet.has_gaps(name)]
    frame = sheet.frame(sheet.names, gappy_label).drop(columns=key).iloc[rows].reset_index(drop=True)
    sentence = f"Annotations come from {sheet.name}, matched by {key}."
    if n_unused := sheet.n_rows - len(set(rows)):
        sentence += f" It has {count(n_unused, 'row')} for other samples."
    like = replace(scan.like, layout=(*scan.like.layout, sentence))
    return with_columns(replace(scan, like=like), frame, options)


def _as_typed(table: Table) -> dict[str, np.ndarray]:
    return {name: as_text(cells) for name, cells in table.frame(table.names, table.names).items()}


def _match_rows(source: str, columns: dict[str, np.ndarray], scan: Scan) -> tuple[str, np.ndarray]:
    """The column of another file that names the data's rows, and its row for each of those."""
    keys = {name: list(map(tidy_name, cells)) for name, cells in columns.items()}
    wanted = list(map(tidy_name, scan.gather("row_names"))) if scan.like.id_name else []
    known, header = set(wanted), set(scan.like.columns or ())
    key = max(keys, key=lambda name: len(known.intersection(keys[name])))
    counts = Counter(keys[key])
    absent = [name for name in wanted if not counts[name]]
    names_columns = any(2 * len(header.intersection(cells)) > len(cells) for cells in keys.values())
    if names_columns and (absent or not wanted):
        sign = f"The names in {source} are those of the data's columns, and not of its rows."
        raise ValueError(advice(sign, _TRANSPOSE, transpose=True))
    if not wanted:
        fault = f"The data has no row names to match with those in {source}."
        raise ValueError(advice(fault, "Name their column with $id."))
    if absent:
        raise ValueError(f"{source} has no row for {listing(absent, 3)}.")
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise ValueError(f"{source} repeats the row name {quote(repeated[0])}, so it cannot be matched.")
    rows = {name: row for row, name in enumerate(keys[key])}
    return key, np.array([rows[name] for name in wanted])


def _with_labels(scan: Scan, source: Source, encoding: str | None) -> Scan:
    """The file has a label for each row in order, or else row names and labels in any order."""
    if (kind := format_of(source)).holds_arrays:
        if len(arrays := read_arrays(source, kind)) != 1:
            raise ValueError(f"{source.name} holds {listing(arrays)}, but a file of labels holds one array.")
        labels = next(iter(arrays.values()))
    else:
        labels = _typed(_table_labels(TextFile(source, encoding), kind, scan))
    width = scan.like.values.shape[1]
    if labels.shape in ((width,), (width + 1,)) and labels.shape[0] != scan.n_rows:
        sign = f"{source.name} holds {labels.size:,} values: one for each column, and not for each row."
        raise ValueError(advice(sign, _TRANSPOSE, transpose=True))
    labels, name = as_vector(labels, scan.n_rows, source.name), os.path.basename(source.name)
    like = replace(scan.like, label_name=name, labels=labels[:0])
    return replace(scan, like=like, parts=annotated(scan.parts, pd.DataFrame({name: labels})))


def _table_labels(file: TextFile, kind: Format, scan: Scan) -> np.ndarray:
    """The labels in the order of the data's rows. The caller checks their count."""
    name, sep = file.source.name, _separator(file) if kind is Format.TEXT else None
    options = ReadOptions(sep=sep, header=False, skip=0, encoding=file.encoding, keep_rows=True)
    table = open_table([file.source], options)
    typed = _as_typed(table)
    columns = {name: cells for name, cells in typed.items() if cells[1:].any()} or typed
    if len(columns) > 2:
        fault = f"{name} has {len(columns)} columns, but a file of labels has one or two."
        remedy = "For a sample sheet, give $annotations, and name its column with $label."
        raise ValueError(advice(fault, remedy, annotations=name))
    *keys, labels = columns.values()
    if keys and scan.like.id_name and np.array_equal(keys[0][-scan.n_rows :], scan.gather("row_names")):
        return labels[-scan.n_rows :]  # In the same order, names may repeat.
    if keys and (scan.like.id_name or set(keys[0][1:]) <= set(scan.like.columns or ())):
        key, rows = _match_rows(name, columns, scan)
        return next(cells for name, cells in columns.items() if name != key)[rows]
    if keys and len(set(keys[0][1:])) < table.n_rows - 1:
        raise ValueError(f"{name} has two columns, but the first does not name rows. Keep the labels alone.")
    may_be_header = (
        not table.header.typed and np.isnan(as_numbers(labels[:1])[0]) and labels[0] not in labels[1:]
    )
    if sep == WHOLE_LINES and len(labels) < scan.n_rows + may_be_header:
        _refuse_blank_lines(file)
    if len(labels) == scan.n_rows:
        return labels[1:] if may_be_header and CLASS_HEADER.fullmatch(labels[0]) else labels
    # pandas heads a nameless column with 0, and R with x.
    is_nameless = len(labels) == scan.n_rows + 1 and labels[0] in ("0", "x") and not table.header.typed
    return labels[1:] if may_be_header or is_nameless else labels


def _separator(file: TextFile) -> str:
    """Blanks separate fields only after a row's name, since a label such as "group 1" may hold one."""
    lines = [line for line in islice(file.lines(), _LINES_JUDGED) if line.strip()]
    words = [line.split() for line in lines]
    are_pairs = set(map(len, words)) == {2} and len({pair[0] for pair in words}) == len(words)
    common = (sep for sep in "\t;|," if 2 * sum(sep in line for line in lines) > len(lines))
    return next(common, BLANKS if are_pairs else WHOLE_LINES)


def _refuse_blank_lines(file: TextFile) -> None:
    """Passing over a blank label would move all those below it to other rows."""
    filled = np.flatnonzero([bool(line.strip('" \t\r\n')) for line in file.lines()])
    if len(gaps := np.flatnonzero(np.diff(filled) > 1)):
        raise ValueError(
            f"Line {filled[gaps[0]] + 2} of {file.source.name} is blank, so the labels may not line up with "
            "the rows. Write NA there if that row has no label, or else remove the line."
        )


def _typed(labels: np.ndarray) -> np.ndarray:
    """Numbers if every label is one, and none is a code such as 007. "None" may be a class."""
    numbers = as_numbers(labels)
    if np.isnan(numbers).any() or any(re.fullmatch(r"0\d+", label) for label in set(labels)):
        return labels
    return as_labels(pd.Series(numbers))
