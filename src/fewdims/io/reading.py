"""The ways in: a data set for a method, a typed table, or a frame for a notebook."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import samples
from .arrays import array_format, read_arrays
from .dataset import Dataset
from .labels import keep_classes, with_label_file
from .matrices import matrix_dataset
from .options import ReadOptions
from .roles import assign_roles
from .source import Source, open_source
from .square import with_square
from .table import Table, text_columns, with_integers

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]
_DEFAULTS = ReadOptions()
# Sorting the names of so many rows repays starting threads.
_MANY_ROWS = 10_000


def read(path: PathLike, **options: Any) -> Any:
    """Read a file into something that goes straight into ``fit``.

    Parameters
    ----------
    path : str or path
        A file, ``"-"`` for standard input, or ``"sample:NAME"``.
    **options
        Those of :class:`fewdims.io.ReadOptions`.

    Returns
    -------
    DataFrame, ndarray or csr_array
        For a table, a frame of its numeric columns with the row names, labels and text columns in its
        index. For IDX, NumPy, Matrix Market and MATLAB files, a matrix with a sample in each row.
    """
    import pandas as pd

    settings = ReadOptions(**options)
    dataset = read_dataset(path, settings)
    if dataset.columns is None:
        return dataset.values
    # Bytes would wrap round in the user's own arithmetic.
    values = dataset.values.astype(np.float64) if dataset.values.dtype == np.uint8 else dataset.values
    return pd.DataFrame(values, _index(dataset), list(dataset.columns), copy=not values.flags.writeable)


def _index(dataset: Dataset) -> pd.Index | None:
    import pandas as pd

    roles = ((dataset.id_name, dataset.row_names), (dataset.label_name, dataset.labels))
    levels = {name: level for name, level in roles if level is not None}
    if not (levels or dataset.descriptors):
        return None
    # The extras hold the same text in Arrow's form, of which an index is made much sooner.
    texts = [name for name in text_columns(dataset.extras) if name in levels]
    levels |= {name: dataset.extras[name] for name in (*texts, *dataset.descriptors)}
    if len(levels) > 1:
        # As from_arrays, without its check that what it has just made distinct is distinct.
        with ThreadPoolExecutor() as pool:
            each = pool.map if dataset.n_rows > _MANY_ROWS else map
            codes, values = zip(*each(partial(pd.factorize, sort=True), levels.values()), strict=True)
        return pd.MultiIndex(values, codes, names=list(levels), verify_integrity=False)
    return next(pd.Index(level, name=name) for name, level in levels.items())


def read_dataset(source: PathLike, options: ReadOptions = _DEFAULTS, *, mixed: bool = False) -> Dataset:
    """Read the numbers in a file, with their names, their labels and an account of how they were found.

    Parameters
    ----------
    source : str or path
        A file, ``"-"`` for standard input, or ``"sample:NAME"``.
    options : ReadOptions
    """

    def own(names: Any) -> ReadOptions:
        return replace(options, label=None) if options.label_file(names) else options

    if isinstance(opened := _open(source), Source) and (kind := array_format(opened)):
        arrays = read_arrays(opened, kind)
        dataset = matrix_dataset(opened.name, kind, arrays, own(arrays))
    else:
        table = _table(opened, options, numeric=() if mixed else options.columns, text=options.categorical)
        dataset = assign_roles(table, own(table.names), mixed)
    if path := options.label_file([dataset.label_name]):
        dataset = with_label_file(dataset, path, options.encoding)
    dataset = keep_classes(dataset, options.classes) if options.classes else dataset
    return dataset if options.as_is else with_square(dataset)


def read_table(
    source: PathLike,
    options: ReadOptions = _DEFAULTS,
    *,
    numeric: Sequence[str] = (),
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read every column of a table, as numbers where all of its cells are numbers, or else as typed.

    Parameters
    ----------
    source : str or path
        A file, ``"-"`` for standard input, or ``"sample:NAME"``.
    options : ReadOptions
        ``label``, ``classes``, ``columns`` and ``drop`` give roles to columns, so they do nothing here.
    numeric : sequence of str
        Columns that must be there and hold numbers. A word in one is an error that says where.
    text : sequence of str
        Columns that must be there, and are kept as typed even if they hold numbers.
    """
    opened = _open(source)
    if isinstance(opened, Source) and (kind := array_format(opened)):
        raise ValueError(f"{opened.name} holds arrays ({kind}), but a table with columns is needed here.")
    table = _table(opened, options, numeric=numeric, text=text)
    table.finder.require(text)
    table.check_numeric(table.finder.require(numeric))
    return with_integers(table.frame)


def _open(source: PathLike) -> Source | Table:
    if isinstance(source, str) and source.startswith(samples.PREFIX):
        return samples.load_sample(source)
    return open_source(source)


def _table(opened: Source | Table, options: ReadOptions, **types: Sequence[str]) -> Table:
    from .tabular.load import load_table

    return opened if isinstance(opened, Table) else load_table(opened, options, **types)
