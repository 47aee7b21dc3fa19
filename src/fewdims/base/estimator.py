"""The base of every estimator: scikit-learn's contract, on any kind of matrix."""

import html
import threading
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from fewdims.matrix import Matrix, as_matrix
from fewdims.messages import Column, Message
from fewdims.typing import FilePath, MatrixLike

from .labels import column_labels
from .saving import export_estimator, write_model
from .state import State

# Locks live outside the models, which must stay picklable.
_BATCH_LOCKS: WeakKeyDictionary[object, threading.Lock] = WeakKeyDictionary()


class Estimator(BaseEstimator):
    """Remembers the columns that it was fitted on, refuses others, and saves itself."""

    n_features_in_: int

    # What a model file holds of the fit; see `fewdims.base.state`.
    _state: ClassVar[State]
    # Parameters that only `fit` reads. One that holds an object, such as a splitter, is saved as its default.
    _fit_only_parameters: ClassVar[tuple[str, ...]] = ()
    _annotations: Mapping[str, object] = MappingProxyType({})
    # scikit-learn ignores column labels that are not all strings, such as years.
    _other_labels: list[str] | None = None

    def save(self, path: FilePath) -> None:
        """Write the fitted model to a file for `fewdims.load`, whole or not at all. It holds no pickle.

        Parameters
        ----------
        path : str or path
            By convention it ends in ``.fdm``.

        Warns
        -----
        TrainingDataWarning
            If the method needs its training rows or text, so that the file holds them.
        """
        self._require_fitted()
        write_model(path, {"model": self._exported()}, [self])

    def __str__(self) -> str:
        return self.summary() if hasattr(self, "summary") and self.__sklearn_is_fitted__() else repr(self)

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        """In a notebook, a fitted model shows its summary table under scikit-learn's diagram."""
        shown = super()._repr_mimebundle_(**options)
        if hasattr(self, "summary") and self.__sklearn_is_fitted__():
            shown["text/plain"] = str(self)
            if "text/html" in shown:
                shown["text/html"] += f"<pre>{html.escape(self.summary())}</pre>"
        return shown

    def _exported(self) -> dict[str, object]:
        return export_estimator(self, self._state)

    def _after_load(self) -> None:
        """Rebuild what the state leaves out. Raise ValueError for faults that kinds and axes miss."""

    def _training_data_kept(self) -> str | None:
        """What the model file holds of the training data, as in "the training rows", or None."""
        return None

    def _annotate(self, **attributes: object) -> None:
        """Attach plain data about this fit. It is saved with the model, and dropped by the next fit."""
        self._annotations = {**self._annotations, **attributes}
        self.__dict__.update(attributes)

    def _forget_last_fit(self) -> None:
        """Drop its annotations, and whatever was cached from it."""
        cached = [name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)]
        for name in (*self.__dict__.pop("_annotations", ()), *cached):
            self.__dict__.pop(name, None)

    @property
    def _batch_lock(self) -> threading.Lock:
        """Hold it in ``partial_fit``, so that batches from several threads are all counted."""
        return _BATCH_LOCKS.setdefault(self, threading.Lock())

    @property
    def _fitted_labels(self) -> list[str] | None:
        """The column labels that `fit` saw, as text."""
        names = getattr(self, "feature_names_in_", None)
        return self._other_labels if names is None else names.tolist()

    def _learn_columns(self, X: MatrixLike) -> None:
        """Call once a fit has succeeded, so that a failed one leaves the estimator as it was."""
        self._forget_last_fit()
        self.__dict__.pop("feature_names_in_", None)
        labels = column_labels(X)
        if labels is not None and all(isinstance(label, str) for label in labels):
            self.feature_names_in_, labels = np.array(labels, dtype=object), None
        self._other_labels = None if labels is None else [str(label) for label in labels]
        self.n_features_in_ = (getattr(X, "shape", None) or as_matrix(X).shape)[1]

    def _matching(self, X: MatrixLike) -> Matrix:
        """New rows as a matrix, if the estimator is fitted and they have its columns."""
        self._require_fitted()
        if (labels := column_labels(X)) is not None:
            self._check_labels(X, labels)
        matrix = as_matrix(X)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return matrix

    def _check_labels(self, X: MatrixLike, labels: list[object]) -> None:
        known, given = self._fitted_labels, [str(label) for label in labels]
        if known is None or given == known:
            return
        if (
            self._other_labels is None
            and all(isinstance(label, str) for label in labels)
            and hasattr(X, "iloc")
        ):
            validate_data(self, X, reset=False, skip_check_array=True)  # It lists the names that differ.
        only_positions = set(given) != set(known) and (_are_positions(given) or _are_positions(known))
        if len(given) != len(known) or only_positions:
            return
        first = next(index for index, name in enumerate(given) if name != known[index])
        raise ValueError(
            Message(
                "The name of $column is $given, but it was $known in fit. "
                "Pass the same columns in the same order.",
                column=Column(first),
                given=repr(given[first]),
                known=repr(known[first]),
            )
        )

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)


def _are_positions(labels: list[str]) -> bool:
    """Whether the labels are 0, 1, 2…, which name nothing."""
    return labels == [str(index) for index in range(len(labels))]
