"""What the estimators of texts share: their input, and their warning about documents with no known word."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from fewdims.base import Estimator
from fewdims.messages import Message, Row


class TextEstimator(TransformerMixin, Estimator):
    """An estimator whose samples are strings."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in vars(self))


def as_texts(given: object) -> list[str]:
    """A list of strings. A missing value, as pandas gives for a blank cell, is an empty text."""
    if len(shape := getattr(given, "shape", ())) > 1:
        column = np.asarray(given) if shape[1:] == (1,) else None
        if column is None or column.shape != shape:
            raise ValueError(f"Pass one column of texts, not a table of shape {shape}.")
        given = column[:, 0]
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise ValueError(f"Pass a list of texts, such as [text], not one {type(given).__name__}.")
    to_list = getattr(given, "to_pylist", None) or getattr(given, "tolist", None)
    texts = list(given if to_list is None else to_list())
    if set(map(type, texts)) <= {str}:
        return texts
    return [str(text) if isinstance(text, str) else _missing(text, row) for row, text in enumerate(texts)]


def _missing(value: object, row: int) -> str:
    import pandas as pd

    if pd.isna(value) is True:
        return ""
    raise TypeError(
        Message("Each document must be a string, but $row is $kind.", row=Row(row), kind=type(value).__name__)
    )


def warn_of_empty(has_words: ArrayLike) -> None:
    """Count the documents for which this is zero or False in a warning, if there are any."""
    n_documents = np.size(has_words)
    if n_empty := n_documents - np.count_nonzero(has_words):
        has, gets = ("has", "gets a row") if n_empty == 1 else ("have", "get rows")
        message = f"{n_empty:,} of {n_documents:,} documents {has} no word that the model knows"
        warnings.warn(f"{message}, and {gets} of zeros.", stacklevel=3)
