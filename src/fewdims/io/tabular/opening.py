"""The table in some files, whatever their format, or in Arrow's columns."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..options import ReadOptions
from ..source import Source, open_sources
from ..wording import advice
from . import samples
from .block import Leading, Reader
from .readers import hive_readers, shard_readers
from .records import ArrowReader
from .table import Table
from .transposed import TransposedReader


def open_table(
    files: str | Sequence[Source],
    options: ReadOptions,
    *,
    numeric: Sequence[str] = (),
    text: Sequence[str] = (),
    in_memory: bool = True,
    only_head: bool = False,
    report: Callable[[float], None] = lambda share: None,
) -> Table:
    """The table in a file, a pattern, a folder of Parquet files or a sample. The keywords are `Table`'s."""
    readers = _readers(files, options)
    if only_head:
        readers = [Leading(reader) for reader in readers[:2]]
    if options.transpose:
        if len(readers) > 1:
            raise ValueError(advice("$transpose takes one file."))
        turned = TransposedReader(readers[0], options)
        readers, options = [turned], turned.options
    return Table(
        readers, options, numeric=numeric, text=text, in_memory=in_memory or only_head, report=report
    )


def arrow_table(
    source: str, columns: pa.Table, origin: str, *, label: str | None = None, notes: tuple[str, ...] = ()
) -> Table:
    """All the rows of these columns, of which the first names them."""
    reader = ArrowReader(source, columns, origin)
    reader.header = replace(reader.header, index=(reader.header.names[0],), label=label, notes=notes)
    return Table([reader], ReadOptions(keep_rows=True))


def _readers(files: str | Sequence[Source], options: ReadOptions) -> list[Reader]:
    if not isinstance(files, str):
        return shard_readers(files, options)
    if files.startswith(samples.PREFIX):
        return [samples.sample_reader(files)]
    if os.path.isdir(folder := Path(files).expanduser()):
        return hive_readers(folder)
    return shard_readers(open_sources(files), options)
