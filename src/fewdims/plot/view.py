"""A fitted PCA or SVD beside its rows: what the charts of it draw, each part computed once and on demand."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

_SPECTRUM_LENGTH = 10


class View:
    """``scores`` may be given as a function, if the caller has ``model.transform(X)`` at hand."""

    def __init__(self, model: Any, X: Any, scores: Callable[[], Any] | None = None) -> None:
        self.model, self.X = model, X
        self._scores = scores or (lambda: model.transform(X))

    @property
    def n_axes(self) -> int:
        return len(self.model.components_)

    @property
    def most_axes(self) -> int:
        return min(np.shape(self.X))

    @cached_property
    def plane(self) -> "View":
        """This view, or one with a second axis if the model kept only one."""
        return self.with_axes(2)

    def with_axes(self, count: int, **changes: Any) -> "View":
        """This view if it has so many axes, or else that of a new fit with as many as can be had."""
        count = min(count, self.most_axes)
        if count <= self.n_axes and not changes:
            return self
        return View(clone(self.model).set_params(n_components=count, **changes).fit(self.X), self.X)

    @cached_property
    def points(self) -> pd.DataFrame:
        """The scores, under the titles of their axes."""
        index = self.X.index if isinstance(self.X, pd.DataFrame) else None
        return pd.DataFrame(np.asarray(self._scores()), index, axis_titles(self.model), copy=False)

    @cached_property
    def interpretation(self) -> Any:
        return self.model.interpret(self.X)

    def titled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A frame with a column for each component, under the titles of the axes."""
        return frame.set_axis(axis_titles(self.model), axis=1)

    def spectrum(self) -> tuple[np.ndarray, float | None]:
        """Shares of the variance, on past the kept components, and the share that noise could reach."""
        return spectrum_of(self.model, self)


def component_names(model: Any) -> list[str]:
    """PC1, PC2, ...; RC1, ... if they are rotated; SV1, ... for an SVD."""
    prefix = "RC" if getattr(model, "rotation", None) else "PC" if hasattr(model, "mean_") else "SV"
    return [f"{prefix}{number + 1}" for number in range(len(model.components_))]


def axis_titles(model: Any) -> list[str]:
    shares = zip(component_names(model), model.explained_variance_ratio_, strict=True)
    return [f"{name} ({share:.1%})" for name, share in shares]


def spectrum_of(model: Any, view: View | None) -> tuple[np.ndarray, float | None]:
    if view is not None:
        model = view.with_axes(_SPECTRUM_LENGTH).model
    return model.explained_variance_ratio_, None
