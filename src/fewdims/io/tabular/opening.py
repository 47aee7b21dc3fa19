"""The table in some files, whatever their format."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa

from ..formats import Format, format_of
from ..memory import free_bytes
from ..options import ReadOptions
from ..source import Source, damage_reported, open_source, open_sources
from ..wording import advice
from . import libraries
from .block import Held, Plan, Reader
from .delimited import TextReader
from .records import ParquetReader, arrow_reader
from .table import Table
from .transposed import transposed
from .workbooks import sheet_reader

_HEAD_BYTES, _HEADS_IN_MEMORY = 1 << 22, 16


def open_table(
    files: str | Sequence[Source],
    options: ReadOptions,
    *,
    numeric: Sequence[str] = (),
    text: Sequence[str] = (),
    in_memory: bool = True,
    only_head: bool = False,
    report: Callable[[float], None] = lambda share: None,
    names_rows: bool = True,
) -> Table:
    """The table in some files, a pattern, a folder of Parquet files or a sample, or only its first rows."""
    readers = _readers(files, options)
    if only_head:
        n_bytes = int(min(_HEAD_BYTES, free_bytes() / _HEADS_IN_MEMORY))
        plans = ((reader, Plan(frozenset(reader.header.names), None, n_bytes)) for reader in readers[:2])
        readers = [Held(reader.header, list(islice(reader.blocks(plan), 2))) for reader, plan in plans]
    if options.transpose:
        if len(readers) > 1:
            raise ValueError(advice("$transpose takes one file."))
        readers[0], options = transposed(readers[0], options)
    return Table(readers, options, numeric, text, in_memory or only_head, report, names_rows)


def _readers(files: str | Sequence[Source], options: ReadOptions) -> list[Reader]:
    if isinstance(files, str) and files.startswith("sample:"):
        return [libraries.sample_reader(files)]
    if isinstance(files, str) and (folder := Path(files).expanduser()).is_dir():
        from pyarrow import dataset

        with damage_reported(files, "folder of Parquet files", pa.ArrowException):
            found = list(dataset.dataset(folder, format="parquet", partitioning="hive").get_fragments())
        keys = (dataset.get_partition_keys(file.partition_expression).items() for file in found)
        texts = ({key: "" if value is None else str(value) for key, value in own} for own in keys)
        return [ParquetReader(open_source(file.path), own) for file, own in zip(found, texts, strict=True)]
    source, *others = open_sources(files) if isinstance(files, str) else files
    first = _reader(source, options)
    if isinstance(first, TextReader):  # Later shards are split as the first is.
        options = replace(options, sep=first.sep, header=first.header.named)
    return [first, *(_reader(source, options) for source in others)]


def _reader(source: Source, options: ReadOptions) -> Reader:
    kind = format_of(source, options.skip)
    if kind.holds_arrays or kind is Format.H5AD:
        raise ValueError(f"{source.name} holds arrays ({kind}), but a table with columns is needed here.")
    if kind is Format.PARQUET:
        return ParquetReader(source)
    if kind is Format.FEATHER:
        with damage_reported(source.name, kind, pa.ArrowException):
            return arrow_reader(source.name, pa.ipc.open_file(source.read()).read_all(), kind.sentence)
    readers: dict[Format, Callable[[Source, ReadOptions], Reader]] = {
        Format.TEXT: TextReader,
        Format.WORKBOOK: sheet_reader,
        Format.JSON: libraries.json_reader,
        Format.ARFF: libraries.arff_reader,
    }
    return readers.get(kind, libraries.statistical_reader)(source, options)
