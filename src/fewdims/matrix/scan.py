"""Files as a matrix that is read when it is used."""

import os
from typing import Any

from fewdims.io import ReadOptions
from fewdims.io.scanning.opening import open_shards, scan_shards

from .sites import Here
from .streamed import Streamed


def scan(path: str | os.PathLike[str], **options: Any) -> Streamed:
    """A matrix over files of any size, which goes straight into ``fit`` and ``transform``.

    The rows stay on disk, and are read a block at a time on each pass. Text is read once here, to count its
    rows; of the other formats, only the headers and the first rows are.

    Parameters
    ----------
    path : str or path
        A .npy file, a Parquet file or a table in text, which may be compressed; or a pattern such as
        ``"parts/*.parquet"``, whose files are taken in natural order.
    **options
        Those of :class:`fewdims.io.ReadOptions`.

    Returns
    -------
    matrix
        It has a ``shape``, a ``dtype`` and, for a table, ``columns``.
    """
    settings, site = ReadOptions(**options), Here()
    return site.matrix(scan_shards(open_shards(os.fspath(path), settings), settings, site))
