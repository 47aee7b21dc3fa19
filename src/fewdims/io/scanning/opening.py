"""From a path or a pattern to a `Scan`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..arrays import array_format
from ..dataset import Dataset
from ..labels import among, require_classes, with_label_file
from ..options import ReadOptions
from ..paths import matching
from ..source import Source, damage_reported, locate, unpacking
from ..wording import count, listing
from .parts import Labelled, Shards
from .scan import Scan, Site

_TEXT = "text file"
_NPY, _PARQUET = "NumPy array", "Parquet file"


def footprint(path: str) -> int | None:
    """About how many bytes the numbers in these files take in memory. None if they cannot be scanned."""
    if not all(map(os.path.isfile, map(os.path.expanduser, matching(path)))):
        return None
    sources = _sources(path)
    kind = _kind(sources[0])
    if kind == _NPY:
        return sum(source.size for source in sources)
    if kind == _PARQUET:
        from .parquet import footprint as of_one
    elif kind == _TEXT:
        from .text import footprint as of_one
    else:
        return None
    return sum(map(of_one, sources))


def open_shards(path: str, options: ReadOptions) -> Shards:
    """Read the head of the first file, and check the header of every other one."""
    sources = _sources(path)
    first, kind = sources[0], _kind(sources[0])
    if kind not in (_NPY, _PARQUET, _TEXT):
        raise ValueError(
            f"{first.name} cannot be read a block at a time, being a {kind}. "
            "That takes a .npy file, a Parquet file, or a table in text, which may be compressed."
        )
    for source in sources[1:]:
        if (other := _kind(source)) != kind:
            raise ValueError(f"{source.name} is a {other}, but {first.name} is a {kind}.")
    if not options.label_file(()):
        return _shards(kind, sources, options)
    shards = _shards(kind, sources, replace(options, label=None))
    in_file = options.label_file([*(shards.head.columns or ()), *shards.head.extras])
    return shards if in_file else _shards(kind, sources, options)


def scan_shards(shards: Shards, options: ReadOptions, site: Site, extras: Sequence[str] = ()) -> Scan:
    """Count the rows, and keep those of the classes that are asked for.

    Of the columns that are not values, only the row names, the labels and these ``extras`` will be read.
    """
    parts = shards.cut(partial(site.report, "counting rows"))
    head = shards.head
    wanted = head.extras.columns.isin([head.id_name, head.label_name, *extras])
    scan = Scan(replace(head, extras=head.extras.loc[:, wanted]).take([]), parts, site)
    if path := options.label_file([head.label_name]):
        scan = _with_label_file(scan, path, options.encoding)
    return _with_classes(scan, options.classes) if options.classes else scan


def _sources(path: str) -> list[Source]:
    if not (names := matching(path)):
        raise FileNotFoundError(f"No file matches {path}.")
    if path == "-" or path.startswith("sample:") or Path(path).expanduser().is_fifo():
        raise ValueError(f"Only a file can be read a block at a time, and {path} is none.")
    sources = [locate(name) for name in names]
    for source in sources:
        if not source.size:
            raise ValueError(f"{source.name} is empty.")
    return [replace(source, content=source.path.absolute()) for source in sources]


def _kind(source: Source) -> str:
    if kind := array_format(source):
        return kind
    from ..tabular.records import record_format
    from ..tabular.workbooks import is_workbook

    with damage_reported(source.name, "compressed file"), source.open() as file:
        stream, suffix = unpacking(source, file)
        start = source if stream is file else Source(source.name, suffix, stream.read(64))
    kind = "workbook" if is_workbook(start) else array_format(start) or record_format(start)
    return _TEXT if kind is None else kind if start is source else f"compressed {kind}"


def _shards(kind: str, sources: list[Source], options: ReadOptions) -> Shards:
    if kind == _NPY:
        from .npy import NpyShards

        return NpyShards(sources, options)
    if kind == _PARQUET:
        from .parquet import ParquetShards

        return ParquetShards(sources, options)
    from .text import TextShards

    return TextShards(sources, options)


def _with_label_file(scan: Scan, path: str, encoding: str | None) -> Scan:
    """A file of labels is read whole, and may be matched by the rows' names."""
    names = None if scan.like.id_name is None else scan.gather("row_names")
    found = with_label_file(Dataset(np.empty((scan.n_rows, 0)), row_names=names), path, encoding)
    name, labels, top, parts = str(found.label_name), np.asarray(found.labels), 0, []
    for part in scan.parts:
        parts.append(Labelled(part.n_rows, part, name, labels[top : (top := top + part.n_rows)]))
    return replace(scan, parts=parts, like=replace(scan.like, label_name=name, labels=labels[:0]))


def _with_classes(scan: Scan, classes: tuple[str, ...]) -> Scan:
    if scan.like.label_name is None:
        raise ValueError("--classes picks rows by their label, so it needs --label.")
    kept = scan.where(lambda block: among(block.labels, classes))
    found = set().union(*kept.each(lambda block, _: set(np.asarray(block.labels)), "choosing rows"))
    require_classes(np.array(list(found)), classes, known=False)
    note = f"Kept the {count(kept.n_rows, 'row')} labelled {listing(classes)}, of {scan.n_rows:,}."
    return replace(kept, like=replace(kept.like, notes=(*kept.like.notes, note)))
