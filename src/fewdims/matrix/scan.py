"""Files as a matrix that is read when it is used."""

import os
from typing import Unpack

from fewdims.io.opening import Opening, open_rows
from fewdims.io.options import ReadKeywords, ReadOptions
from fewdims.io.reading import warn_of_reading
from fewdims.typing import FilePath

from .sites import Here, Scanned


def scan(path: FilePath, **options: Unpack[ReadKeywords]) -> Scanned:
    """A matrix over files of any size, which goes straight into ``fit`` and ``transform``.

    The rows stay on disk, and are read a block at a time on each pass. A table is read once here, to type its
    columns exactly as `fewdims.read` does; of the other formats, only the headers are.

    Parameters
    ----------
    path : str or path
        A .npy, Parquet or .h5ad file, a table in text, which may be compressed, or a folder of Parquet files
        or from 10x Genomics; or a pattern such as ``"parts/*.parquet"``, whose files come in natural order.
    **options
        Those of :class:`fewdims.io.ReadOptions`.

    Returns
    -------
    matrix
        It has a ``shape``, a ``dtype`` and, if the file names them, ``columns``.

    See Also
    --------
    read : Load a file into memory.

    Examples
    --------
    >>> import numpy as np
    >>> import fewdims as fd
    >>> np.save("rows.npy", np.eye(5, 3))
    >>> fd.scan("rows.npy").shape
    (5, 3)
    """
    # Categorical columns come along, for the methods that can use them.
    opening = Opening(in_memory=False, mixed=not options.get("columns"), site=Here(), extras=())
    rows = open_rows(os.fspath(path), ReadOptions.of(options), opening)
    warn_of_reading(rows.like, os.fspath(path))
    return Scanned(rows)
