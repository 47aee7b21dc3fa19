"""What the ``interpret`` methods share: supplementary columns, which took no part in the fit."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from fewdims.base import aligned, column_labels
from fewdims.typing import MatrixLike

Supplementary: TypeAlias = MatrixLike | Sequence[str] | None


def split_supplementary(
    X: MatrixLike, supplementary: Supplementary
) -> tuple[MatrixLike, pd.DataFrame | None]:
    """The active columns, and the supplementary ones in the same order of rows. They may be given by name."""
    if supplementary is None:
        return X, None
    names = [supplementary] if isinstance(supplementary, str) else supplementary
    if isinstance(X, pd.DataFrame) and isinstance(names, list | tuple | pd.Index):
        absent = [name for name in names if not (np.isscalar(name) and name in X.columns)]
        # A list with an item for each row may hold values, and numbers there are never taken for names.
        are_text, may_be_values = all(isinstance(name, str) for name in names), len(names) == len(X)
        if not absent and (are_text or not may_be_values):
            return X.drop(columns=list(names)), X[list(names)].reset_index(drop=True)
        if are_text and not may_be_values:
            raise ValueError(f"X has no column {absent[0]!r} to use as supplementary.")
    table = aligned(supplementary, X, "supplementary")
    if hasattr(table, "to_pandas"):
        table = table.to_pandas()
    elif not isinstance(table, pd.DataFrame) and (labels := column_labels(table)) is not None:
        table = pd.DataFrame(np.asarray(table), columns=labels)
    return X, pd.DataFrame(table).infer_objects().reset_index(drop=True)


def require_same_rows(table: pd.DataFrame, n_rows: int) -> None:
    if len(table) != n_rows:
        raise ValueError(f"supplementary has {len(table):,} rows, and X has {n_rows:,}. Pass the same rows.")


def ratio(top: float | np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)
