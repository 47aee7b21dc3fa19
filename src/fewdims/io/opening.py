"""From a path to a `Scan` of its rows. `fewdims.read`, `fewdims.scan` and every command come this way."""

import glob
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from .annotations import with_columns, with_other_files
from .arrays.matrix import Matrix, load_matrix, matrix_scan
from .arrays.shards import npy_matrix
from .arrays.single_cell import h5ad_bytes, h5ad_matrix, tenx_bytes, tenx_matrix
from .dataset import Dataset
from .formats import Format, format_of
from .options import ReadOptions
from .paths import folder_kind, matching
from .scanning.classes import with_classes
from .scanning.scan import Scan, Site
from .scanning.survey import every_row
from .source import Source, open_source, open_sources
from .square import square_kind, with_square
from .tabular.datasets import table_scan
from .tabular.opening import open_table
from .tabular.records import parquet_bytes
from .tabular.roles import Use
from .tabular.table import Table
from .wording import advice

_CORNER = 50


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
    if isinstance(content := open_content(path, options, opening), Table):
        use = Use(opening.mixed, preview=opening.preview)
        scan_with = partial(table_scan, content, site=opening.site, use=use)
    else:
        scan_with = partial(_annotated_matrix, content, options, opening.site)
    scan = with_other_files(scan_with, content.finder, options, opening.only_head)
    like = opening.roles(scan.like) if opening.roles else scan.like
    if opening.extras is not None:
        categories = like.categorical if opening.mixed else ()
        wanted = [like.id_name, like.label_name, like.time_name, *categories, *opening.extras]
        like = replace(like, extras=like.extras.loc[:, like.extras.columns.isin(wanted)])
    scan = replace(scan, like=like)
    return with_classes(scan, options.classes) if options.classes and not opening.only_head else scan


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


def open_content(
    path: str, options: ReadOptions, opening: Opening, names_rows: bool = True
) -> Table | Matrix:
    """What a path holds, before its columns have roles."""
    if (folder := folder_kind(path)) == "other":
        raise IsADirectoryError(f"{path} is a folder, but not of Parquet files or 10x's. Name a file in it.")
    if not opening.in_memory and (path == "-" or path.startswith("sample:") or Path(path).is_fifo()):
        raise ValueError(f"Only a file can be read a block at a time, and {path} is none.")
    sources = [] if folder or path.startswith("sample:") else open_sources(path)
    kind = _common_format(sources, options, opening.in_memory)
    if options.transpose and (folder == "10x" or kind is Format.H5AD):
        raise ValueError(advice("Single-cell files are read with a cell in each row: leave out $transpose."))
    if options.transpose and (len(sources) > 1 or not opening.in_memory):
        raise ValueError(advice("$transpose takes one file, and needs all of it in memory."))
    if folder == "10x":
        return tenx_matrix(Path(path).expanduser(), opening.in_memory)
    if kind is Format.NPY and (len(sources) > 1 or not opening.in_memory):
        return npy_matrix(sources)
    if kind is Format.H5AD:
        return h5ad_matrix(sources[0], options.variable or "X", opening.in_memory)
    if kind and kind.holds_arrays:
        return load_matrix(sources[0], kind, options)
    return open_table(
        sources or path,
        options,
        numeric=() if opening.mixed else options.columns,
        in_memory=opening.in_memory,
        only_head=opening.only_head,
        report=lambda share: opening.site.report("counting rows", round(1000 * share), 1000),
        names_rows=names_rows,
    )


def _common_format(sources: list[Source], options: ReadOptions, in_memory: bool) -> Format | None:
    """The format of some files, if they can be read together and in the way that is asked for."""
    kinds = [format_of(source, options.skip) for source in sources]
    for source, kind in zip(sources, kinds, strict=True):
        fault = f"{source.name} is {kind.with_article}"
        if kind is not kinds[0]:
            raise ValueError(f"{fault}, but {sources[0].name} is {kinds[0].with_article}.")
        is_shard = not (kind.holds_arrays or kind is Format.H5AD) or (
            kind is Format.NPY and not source.is_packed
        )
        if len(sources) > 1 and not is_shard:
            raise ValueError(f"{fault}, and those are read one at a time.")
        if not (in_memory or _can_stream(source, kind)):
            raise ValueError(
                f"{source.name} cannot be read a block at a time, being {kind.with_article}. That takes "
                "a table in text, a 10x folder, or a .npy, Parquet or .h5ad file that is not compressed."
            )
    return kinds[0] if kinds else None


def _can_stream(source: Source, kind: Format) -> bool:
    return kind is Format.TEXT or (kind in (Format.PARQUET, Format.NPY, Format.H5AD) and not source.is_packed)


def _annotated_matrix(matrix: Matrix, given: ReadOptions, site: Site, options: ReadOptions) -> Scan:
    """The variables of a file that names its cells are annotations."""
    scan = matrix_scan(matrix, options, site)
    obs = {name: cells for name, cells in matrix.variables.items() if name != scan.like.id_name}
    return with_columns(scan, pd.DataFrame(obs), given) if obs and matrix.like.id_name else scan


def footprint(path: str) -> int:
    """About how many bytes the numbers in these files take in memory. 0 if they cannot be streamed."""
    if (folder := folder_kind(path)) == "10x":
        return tenx_bytes(Path(path).expanduser())
    names = matching(f"{glob.escape(path)}/**/[!_]*.parq*" if folder == "Parquet" else path)
    return sum(_footprint(open_source(name)) for name in names if os.path.isfile(os.path.expanduser(name)))


def _footprint(source: Source) -> int:
    if not _can_stream(source, kind := format_of(source, skip=1)):
        return 0
    if kind is Format.TEXT:
        n_fields = max(sum(map(source.start.count, b",;\t|\n")), source.start.count(b" "))
        return source.unpacked_size() * max(len(source.start), 8 * n_fields) // len(source.start)
    if kind is Format.NPY:
        return source.size
    return parquet_bytes(source) if kind is Format.PARQUET else h5ad_bytes(source)
