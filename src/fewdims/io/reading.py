"""The ways in: a frame for a notebook, a data set for a method, or a typed table."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

import numpy as np

from .dataset import Dataset
from .options import ReadKeywords, ReadOptions
from .wording import advice, sentences

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

    from fewdims.typing import FilePath

_DEFAULTS = ReadOptions()


def read(path: FilePath, **options: Unpack[ReadKeywords]) -> pd.DataFrame | np.ndarray | csr_array:
    """Read a file into something that goes straight into ``fit``.

    Parameters
    ----------
    path : str or path
        A file, a pattern, a folder of Parquet files or from 10x Genomics, ``"-"`` for standard input, or
        ``"sample:NAME"``.
    **options
        Those of :class:`fewdims.io.ReadOptions`.

    Returns
    -------
    DataFrame, ndarray or csr_array
        For a table, a frame of its numeric columns with the row names, labels and text columns in its
        index. For a bare matrix or sparse data, the matrix, with a sample in each row.

    Warns
    -----
    UserWarning
        Once, if rows or numeric columns are left out or the file may be misread. It says what to pass.

    See Also
    --------
    scan : Leave a file on disk, and read it in blocks.

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.read("sample:iris").shape
    (150, 4)
    """
    import pandas as pd

    data = read_dataset(path, ReadOptions.of(options))
    warn_of_reading(data, os.fspath(path))
    if data.columns is None or not isinstance(data.values, np.ndarray):
        return data.values
    return pd.DataFrame(data.values, _index(data), list(data.columns), copy=not data.values.flags.writeable)


def warn_of_reading(data: Dataset, source: str) -> None:
    """One warning, for the caller's caller, of all that was left out or is in doubt."""
    square = [f"It is a {data.square} matrix, and holds no samples."] if data.square else []
    doubts = [*data.doubts, *square]
    if doubts:
        doubts.append(advice("To take it at face value, give $as_is.", as_is=True))
    if doubts or data.omissions:
        warnings.warn(sentences([f"Reading {source}:", *doubts, *data.omissions]), UserWarning, stacklevel=3)


def _index(data: Dataset) -> pd.Index | None:
    import pandas as pd

    roles = ((data.id_name, data.row_names), (data.label_name, data.labels))
    levels = {name: level for name, level in roles if level is not None}
    levels |= {name: data.extras[name] for name in data.descriptors}
    if len(levels) > 1:
        # Sorting a million row names takes longer than reading them.
        coded = [pd.factorize(level, sort=name != data.id_name) for name, level in levels.items()]
        codes, distinct = zip(*coded, strict=True)
        return pd.MultiIndex(distinct, codes, names=list(levels), verify_integrity=False)
    return next((pd.Index(level, name=name) for name, level in levels.items()), None)


def read_dataset(source: FilePath, options: ReadOptions = _DEFAULTS, *, mixed: bool = False) -> Dataset:
    """Read the numbers in a file, with their names, their labels and an account of how they were found.

    Parameters
    ----------
    source : str or path
        As for `fewdims.read`.
    options : ReadOptions
    mixed : bool
        The method takes categorical variables too. Then ``columns`` may name them, and no column need
        be numeric.

    Returns
    -------
    Dataset
        What `fewdims.read` would warn of is in its ``doubts`` and ``omissions``.

    Examples
    --------
    >>> from fewdims.io import read_dataset
    >>> read_dataset("sample:wine").label_name
    'cultivar'
    """
    from .opening import Opening, read_rows

    return read_rows(os.fspath(source), options, Opening(mixed=mixed))


def read_table(
    source: FilePath,
    options: ReadOptions = _DEFAULTS,
    *,
    numeric: Sequence[str] = (),
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read every column of a table, as numbers where all of its cells are numbers, or else as typed.

    Parameters
    ----------
    source : str or path
        As for `fewdims.read`.
    options : ReadOptions
        Those that give roles to columns, such as ``label`` and ``drop``, do nothing here.
    numeric : sequence of str
        Columns that must be there and hold numbers. A word in one is an error that says where.
    text : sequence of str
        Columns that must be there, and are kept as typed even if they hold numbers.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> from fewdims.io import read_table
    >>> read_table("sample:iris")["species"][0]
    'setosa'
    """
    from .tabular.faults import require_numbers
    from .tabular.opening import open_table

    table = open_table(os.fspath(source), options, numeric=numeric, text=text)
    require_numbers(table, table.finder.require(numeric))
    return table.frame(table.names, table.finder.require(text))
