"""The base of every estimator: scikit-learn's contract, on any kind of matrix."""

import os
from collections.abc import Collection, Hashable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from fewdims.matrix import Matrix, as_matrix

from .labels import column_labels


class Estimator(BaseEstimator):
    """Remembers the columns that it was fitted on, and refuses others."""

    n_features_in_: int

    # Attributes that a model file leaves out. Cached properties are left out too, and need no mention.
    _unsaved: ClassVar[tuple[str, ...]] = ("_metadata_request",)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file for ``fd.load``, whole or not at all. It holds no pickle."""
        from .model_file import save

        self._require_fitted()
        save(self, path)

    def _learn_columns(self, X: Any) -> None:
        """Call once a fit has succeeded, so that a failed one leaves the estimator as it was."""
        labels = column_labels(X)
        for of_earlier_columns in "feature_names_in_", "recipe_", "reduction_", "rows_":
            self.__dict__.pop(of_earlier_columns, None)
        if labels is not None and all(isinstance(label, str) for label in labels):
            self.feature_names_in_, labels = np.array(labels, dtype=object), None
        # scikit-learn ignores labels that are not all strings, such as years.
        self._other_labels = None if labels is None else [str(label) for label in labels]
        self.n_features_in_ = X.shape[1] if hasattr(X, "shape") else as_matrix(X).shape[1]

    def _matching(self, X: Any) -> Matrix:
        """New rows as a matrix, if the estimator is fitted and they have its columns."""
        self._require_fitted()
        if (step := getattr(self, "reduction_", None)) is not None:
            X = step.transform(X)  # A command scaled or reduced the rows before it fitted this model.
        labels = column_labels(X)
        names = getattr(self, "feature_names_in_", None)
        known = self._other_labels if names is None else list(names)
        if labels is not None and known is not None and (given := [str(label) for label in labels]) != known:
            if names is not None and all(isinstance(label, str) for label in labels):
                validate_data(self, X, reset=False, skip_check_array=True)
            # Labels 0, 1, 2… are only positions.
            if len(given) == len(known) and (set(given) == set(known) or not _positional(given, known)):
                at = next(i for i, pair in enumerate(zip(given, known, strict=True)) if pair[0] != pair[1])
                raise ValueError(
                    f"Column {at} is {given[at]!r}, but it was {known[at]!r} in fit. "
                    "Pass the same columns in the same order."
                )
        matrix = as_matrix(X)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return matrix

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)


def _positional(*labelings: list[str]) -> bool:
    return any(labels == [str(index) for index in range(len(labels))] for labels in labelings)


def as_seed(random_state: Any) -> int:
    """A whole-number seed. None means 0, so that results repeat; a generator is drawn from."""
    if random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0):
        return int(random_state or 0)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int(random_state.random() * 2**31)
    raise ValueError(
        f"random_state must be a whole number from 0 up, a generator or None; got {random_state!r}."
    )


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (isinstance(value, Hashable) and value in tuple(choices)):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)
