"""What a file holds, ready for a method."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

    from .scanning.scan import Scan


def _no_columns() -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame()


@dataclass(frozen=True, eq=False)
class Dataset:
    """The numbers in a file, with their names and an account of how they were found.

    Attributes
    ----------
    values : ndarray or csr_array
        A sample a row, in the file's own dtype. NaN is a missing cell.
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
        Those of the columns set aside that tell of the rows: text, codes, ids and dates.
    extras : DataFrame
        Every column that is not in ``values``, row names and labels included, row for row.
    layout : tuple of str
        Sentences on how the file was read.
    notes : tuple of str
        Sentences on what was left out or needs a look.
    whole : Scan or None
        Where the rows stay on disk, all of them. The rows here are then a random sample.
    """

    values: Any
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

    @property
    def n_rows(self) -> int:
        """Of the file, even where ``values`` is a sample."""
        return self.values.shape[0] if self.whole is None else self.whole.n_rows

    @property
    def is_sample(self) -> bool:
        return self.values.shape[0] < self.n_rows

    def take(self, rows: Any) -> Dataset:
        """A copy of the rows with these numbers, or for which this mask is true."""
        arrays = {name: getattr(self, name) for name in ("values", "row_names", "labels")}
        kept = {name: array[rows] for name, array in arrays.items() if array is not None}
        extras = self.extras.iloc[rows].reset_index(drop=True) if len(self.extras) else self.extras
        return replace(self, **kept, extras=extras)
