"""The names that a table gives its columns."""

from typing import Any


def column_labels(X: Any) -> list[Any] | None:
    """The column labels of a frame, or None for other data."""
    columns = getattr(X, "columns", None)
    return None if columns is None else columns.tolist() if hasattr(columns, "tolist") else list(columns)
