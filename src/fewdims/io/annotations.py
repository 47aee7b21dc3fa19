"""Columns that describe the rows but come from elsewhere: a sample sheet, or a single-cell file's own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .columns import as_labels, as_text
from .names import ColumnFinder, tidy_name
from .options import ReadOptions
from .scanning.parts import annotated
from .scanning.scan import Scan
from .tabular.opening import open_table
from .tabular.roles import MOST_CLASSES
from .tabular.table import Table
from .wording import advice, count, listing, quote


def read_sheet(path: str, options: ReadOptions) -> Table:
    own = ReadOptions(
        encoding=options.encoding, label=options.label, categorical=options.categorical, keep_rows=True
    )
    return open_table(path, own)


def with_sheet(scan: Scan, sheet: Table, options: ReadOptions) -> Scan:
    """Join a sample sheet by its column that has the most of the rows' names."""
    typed = {name: as_text(cells) for name, cells in sheet.frame(sheet.names, sheet.names).items()}
    row_names = None if scan.like.id_name is None else scan.gather("row_names")
    key, rows = match_rows(sheet.name, typed, row_names, scan.like.columns or ())
    names = [name for name in sheet.names if name != key]
    gappy_label = [name for name in sheet.finder.present([options.label]) if sheet.has_gaps(name)]
    frame = sheet.frame(names, gappy_label).iloc[rows].reset_index(drop=True) if names else pd.DataFrame()
    unused = (
        f" It has {count(sheet.n_rows - len(set(rows)), 'row')} for other samples."
        if len(set(rows)) < sheet.n_rows
        else ""
    )
    joined = with_columns(scan, frame, options)
    sentence = f"Annotations come from {sheet.name}, matched by {key}.{unused}"
    return replace(joined, like=replace(joined.like, layout=(*joined.like.layout, sentence)))


def match_rows(
    source: str, columns: dict[str, np.ndarray], row_names: np.ndarray | None, variables: Sequence[str]
) -> tuple[str, np.ndarray]:
    """The column of another file that names the data's rows, and its row for each of those."""
    keys = {name: list(map(tidy_name, cells)) for name, cells in columns.items()}
    wanted = [] if row_names is None else list(map(tidy_name, row_names))
    known, header = set(wanted), set(variables)
    key = max(keys, key=lambda name: len(known.intersection(keys[name])))
    counts = Counter(keys[key])
    absent = [name for name in wanted if not counts[name]]
    if (absent or not wanted) and any(
        2 * len(header.intersection(cells)) > len(cells) for cells in keys.values()
    ):
        sign = f"The names in {source} are those of the data's columns, and not of its rows."
        raise ValueError(advice(sign, "If each column is a sample, give $transpose.", transpose=True))
    if not wanted:
        fault = f"The data has no row names to match with those in {source}."
        raise ValueError(advice(fault, "Name their column with $id."))
    if absent:
        raise ValueError(f"{source} has no row for {listing(absent, 3)}.")
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise ValueError(f"{source} repeats the row name {quote(repeated[0])}, so it cannot be matched.")
    rows = {name: row for row, name in enumerate(keys[key])}
    return key, np.array([rows[name] for name in wanted])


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
