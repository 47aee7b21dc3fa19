"""What a file holds, ready for a method."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from fewdims.typing import Block

    from .scanning.scan import Scan

SquareKind: TypeAlias = Literal["correlation", "covariance", "distance"]


def _no_columns() -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame()


@dataclass(frozen=True, eq=False)
class Dataset:
    """The numbers in a file, with their names and an account of how they were found.

    Attributes
    ----------
    values : ndarray or csr_array
        A sample in each row. NaN is a missing value.
    columns : tuple of str or None
        Names of the columns of ``values``. A table with no header gets V1, V2, ...; an array gets None.
    row_names : ndarray of str or None
        As typed in the column ``id_name``.
    labels : ndarray or None
        A number or a string for each row, from the column or file ``label_name``.
    image_shape : tuple of int or None
        Where each row is a flattened image, its shape.
    set_aside : dict
        Why each column is neither in ``values`` nor the row names nor the labels.
    descriptors : tuple of str
        Those of the columns set aside that describe the rows: text, codes, ids and dates.
    extras : DataFrame
        Every column that is not in ``values``, row for row: row names, labels and annotations too.
    layout : tuple of str
        Sentences on how the file was read.
    notes : tuple of str
        Sentences on what was left out or needs a look.
    whole : Scan or None
        Where the rows stay on disk, all of them. The rows here are then a random sample.
    categorical : tuple of str
        The columns of ``extras`` that are categorical variables. Their cells are text, and "" is missing.
    times : ndarray of datetime64 or None
        The date or time of each row, from the column ``time_name``.
    square : {"correlation", "covariance", "distance"} or None
        Set where ``values`` is such a symmetric matrix, and not samples.
    odd_columns : tuple of str
        The few columns of ``values`` that are unlike the many others, such as age among test items.
    omissions : tuple of str
        What `fewdims.read` warns of: the rows and numeric columns left out, and how to keep them.
    doubts : tuple of str
        What a command stops for: signs that the file is misread, each with the options that settle it.
    """

    values: Block
    columns: tuple[str, ...] | None = None
    row_names: np.ndarray | None = None
    id_name: str | None = None
    labels: np.ndarray | None = None
    label_name: str | None = None
    image_shape: tuple[int, ...] | None = None
    set_aside: dict[str, str] = field(default_factory=dict)
    descriptors: tuple[str, ...] = ()
    extras: pd.DataFrame = field(default_factory=_no_columns)
    layout: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    whole: Scan | None = None
    categorical: tuple[str, ...] = ()
    times: np.ndarray | None = None
    time_name: str | None = None
    square: SquareKind | None = None
    odd_columns: tuple[str, ...] = ()
    omissions: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @property
    def n_rows(self) -> int:
        """The number of rows in the file, even where ``values`` is a sample."""
        return self.values.shape[0] if self.whole is None else self.whole.n_rows

    @property
    def is_sample(self) -> bool:
        """Whether ``values`` holds only some of the file's rows."""
        return self.values.shape[0] < self.n_rows

    def take(self, rows: ArrayLike) -> Dataset:
        """A copy of the rows with these numbers, or for which this mask is true."""
        picked = np.asarray(rows)
        picked = np.flatnonzero(picked) if picked.dtype == bool else picked.astype(np.intp)
        arrays = {name: getattr(self, name) for name in ("values", "row_names", "labels", "times")}
        kept = {name: array[picked] for name, array in arrays.items() if array is not None}
        extras = self.extras.iloc[picked].reset_index(drop=True) if len(self.extras) else self.extras
        return replace(self, **kept, extras=extras)
