"""From a path to a `Scan` of its rows. `fewdims.read`, `fewdims.scan` and every command come this way."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from .arrays import read_arrays
from .dataset import Dataset
from .formats import Format, format_of
from .matrices import matrix_dataset
from .names import ColumnFinder
from .options import ReadOptions
from .paths import folder_kind, matching
from .scanning.classes import with_classes
from .scanning.npy import npy_scan
from .scanning.parts import Loaded
from .scanning.scan import Scan, Site
from .scanning.survey import every_row
from .source import Source, open_source, open_sources
from .square import square_kind, with_square
from .wording import advice

# Rows, and the annotations that a single-cell file has for them.
Opened: TypeAlias = tuple[Scan, pd.DataFrame | None]
# Gives the options that concern a file with these columns.
OwnOptions: TypeAlias = Callable[[ColumnFinder], ReadOptions]

_CORNER = 50
_STREAMED = (Format.TEXT, Format.PARQUET, Format.NPY, Format.H5AD)


@dataclass(frozen=True)
class Opening:
    """How to open rows.

    They are kept ``in_memory``, or else read from the file on each pass; of a table, ``only_head`` reads just
    the first. ``mixed`` and ``preview`` are as in `roles.Use`. ``roles`` may change which other
    columns give the names and the labels. If ``extras`` are given, the rows come with no other such columns.
    """

    in_memory: bool = True
    only_head: bool = False
    mixed: bool = False
    preview: bool = False
    site: Site = field(default_factory=Site)
    roles: Callable[[Dataset], Dataset] | None = None
    extras: Sequence[str] | None = None


def open_rows(path: str, options: ReadOptions, opening: Opening) -> Scan:
    """The rows of a file, a pattern, a folder or a sample, with their annotations and labels."""
    return with_other_files(partial(_open, path, options, opening), options, opening)


def read_rows(path: str, options: ReadOptions, opening: Opening) -> Dataset:
    """All those rows, in memory."""
    data = every_row(open_rows(path, options, opening))
    return data if options.as_is else with_square(data)


def square_in(scan: Scan) -> Dataset | None:
    """The rows in memory if they are a correlation, covariance or distance matrix, which is used whole."""
    n_rows, width = scan.n_rows, scan.like.values.shape[1]
    if n_rows != width or scan.n_stored is not None:
        return None
    corner = np.asarray(next(scan.parts[0].blocks(8 * _CORNER * width)))[:_CORNER]
    if len(corner) >= 3 and not square_kind(corner[:, : len(corner)]):
        return None
    data = with_square(every_row(scan))
    return data if data.square else None


def with_other_files(
    open_data: Callable[[OwnOptions], Opened], options: ReadOptions, opening: Opening
) -> Scan:
    """Open rows, join their annotations and their file of labels, and keep the classes asked for."""
    sheet = None
    if options.annotations:
        from .annotations import read_sheet

        sheet = read_sheet(options.annotations, options)
    scan, obs = open_data(partial(_own, options, sheet.names if sheet else []))
    if obs is not None:
        from .annotations import with_columns

        scan = with_columns(
            scan, obs.reset_index(drop=True).drop(columns=[scan.like.id_name], errors="ignore"), options
        )
    if sheet is not None:
        from .annotations import with_sheet

        scan = with_sheet(scan, sheet, options)
    if (file := options.label_file([scan.like.label_name])) and not opening.only_head:
        from .label_files import with_label_file

        scan = with_label_file(scan, file, options.encoding)
    like = opening.roles(scan.like) if opening.roles else scan.like
    if opening.extras is not None:
        categories = like.categorical if opening.mixed else ()
        wanted = like.extras.columns.isin(
            [like.id_name, like.label_name, like.time_name, *categories, *opening.extras]
        )
        like = replace(like, extras=like.extras.loc[:, wanted])
    scan = replace(scan, like=like)
    return with_classes(scan, options.classes) if options.classes and not opening.only_head else scan


def _open(path: str, options: ReadOptions, opening: Opening, own: OwnOptions) -> Opened:
    folder = folder_kind(path)
    if folder == "other":
        raise IsADirectoryError(
            f"{path} is a folder, but not of Parquet files nor from 10x Genomics. Name a file in it."
        )
    if not opening.in_memory and (path == "-" or path.startswith("sample:") or Path(path).is_fifo()):
        raise ValueError(f"Only a file can be read a block at a time, and {path} is none.")
    sources = [] if folder or path.startswith("sample:") else open_sources(path)
    kind = format_of(sources[0], options.skip) if sources else None
    for source in sources[1:]:
        if (other := format_of(source, options.skip)) is not kind and kind is not None:
            raise ValueError(
                f"{source.name} is {other.with_article}, but {sources[0].name} is {kind.with_article}."
            )
    if not opening.in_memory:
        _require_streamable(path, sources, kind, options)
    if len(sources) > 1 and kind and (kind.holds_arrays or kind is Format.H5AD) and kind is not Format.NPY:
        raise ValueError(f"{path} matches several files, and those of this format are read one at a time.")

    if folder == "10x" or kind is Format.H5AD:
        from .single_cell import cell_scan, read_h5ad, read_tenx

        if folder:
            cells = read_tenx(Path(path).expanduser(), opening.in_memory)
        else:
            cells = read_h5ad(sources[0], options.variable, opening.in_memory)
        chosen = own(ColumnFinder(path, [*cells.genes, *cells.obs]))
        return cell_scan(path, cells, chosen, opening.site), cells.obs
    if kind is Format.NPY and not (opening.in_memory and len(sources) == 1):
        return npy_scan(sources, own(ColumnFinder(path, [])), opening.site), None
    if kind and kind.holds_arrays:
        arrays = read_arrays(sources[0], kind)
        data = matrix_dataset(sources[0].name, kind, arrays, own(ColumnFinder(path, arrays)))
        return Scan(data.take([]), [Loaded(data.n_rows, data)], opening.site), None
    return _open_table(sources or path, options, opening, own), None


def _open_table(files: str | list[Source], options: ReadOptions, opening: Opening, own: OwnOptions) -> Scan:
    from .tabular.datasets import table_scan
    from .tabular.opening import open_table
    from .tabular.roles import Use

    table = open_table(
        files,
        options,
        numeric=() if opening.mixed else options.columns,
        in_memory=opening.in_memory,
        only_head=opening.only_head,
        report=lambda share: opening.site.report("counting rows", round(1000 * share), 1000),
    )
    return table_scan(table, own(table.finder), opening.site, Use(opening.mixed, preview=opening.preview))


def _own(options: ReadOptions, elsewhere: list[str], finder: ColumnFinder) -> ReadOptions:
    """The options, less any names that the file lacks and that are annotations or a file of labels."""
    others = ColumnFinder("", elsewhere)

    def is_own(name: str) -> bool:
        return bool(finder.present([name]) or not others.present([name]))

    label = options.label
    if label and not finder.present([label]) and (not is_own(label) or os.path.isfile(label)):
        label = None
    drop, categorical = (tuple(filter(is_own, names)) for names in (options.drop, options.categorical))
    return replace(options, label=label, drop=drop, categorical=categorical)


def _can_stream(source: Source, kind: Format) -> bool:
    return kind is Format.TEXT or (kind in _STREAMED and not source.is_packed)


def _require_streamable(path: str, sources: list[Source], kind: Format | None, options: ReadOptions) -> None:
    if kind and not _can_stream(sources[0], kind):
        being = f"a compressed {kind}" if kind in _STREAMED else kind.with_article
        raise ValueError(
            f"{sources[0].name} cannot be read a block at a time, being {being}. That takes .npy, Parquet, "
            ".h5ad, a 10x folder, or a table in text, which may be compressed."
        )
    if options.transpose:
        fault = f"{path} cannot be read a block at a time with its samples in columns."
        raise ValueError(advice(fault, "$transpose needs all of it in memory."))


def footprint(path: str) -> int | None:
    """About how many bytes the numbers in these files take in memory. None if they cannot be streamed."""
    folder = folder_kind(path)
    if folder == "10x":
        from .single_cell import tenx_bytes

        return tenx_bytes(Path(path).expanduser())
    names = (
        list(map(str, Path(path).expanduser().rglob("[!._]*.parq*")))
        if folder == "Parquet"
        else matching(path)
    )
    sizes = [_footprint(open_source(name)) for name in names if os.path.isfile(os.path.expanduser(name))]
    return None if not sizes or None in sizes else sum(filter(None, sizes))


def _footprint(source: Source) -> int | None:
    kind = format_of(source, skip=1)
    if not _can_stream(source, kind):
        return None
    if kind is Format.PARQUET:
        from .tabular.records import parquet_bytes

        return parquet_bytes(source)
    if kind is Format.H5AD:
        from .single_cell import h5ad_bytes

        return h5ad_bytes(source)
    if kind is Format.NPY:
        return source.size
    n_fields = max(sum(map(source.start.count, b",;\t|\n")), source.start.count(b" "))
    return source.unpacked_size() * max(len(source.start), 8 * n_fields) // len(source.start)
