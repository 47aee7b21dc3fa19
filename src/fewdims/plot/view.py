"""A fitted PCA or SVD beside its rows: what the charts of it draw, each part computed once and on demand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewdims.base import aligned, row_labels
from fewdims.matrix import as_matrix

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

    from fewdims.decomposition import PCA, TruncatedSVD
    from fewdims.decomposition.pca.interpretation import Interpretation
    from fewdims.typing import FloatArray, MatrixLike

Components: TypeAlias = "PCA | TruncatedSVD"

# A scree chart runs on past the kept components, unless those alone fill it.
_SHORTEST_SCREE, _SCREE_TAIL, _FULL_SCREE = 20, 5, 40


class HasAxes(Protocol):
    explained_variance_ratio_: FloatArray


@dataclass(frozen=True)
class View:
    """``scores`` gives ``model.transform(X)``, if the caller has that at hand."""

    model: Components
    X: MatrixLike
    scores: Callable[[], FloatArray] | None = None
    supplementary: pd.DataFrame | None = None
    n_dropped: int = 0  # leading rows that the steps of a pipeline took, as differencing does

    @classmethod
    def of(cls, model: Components | Pipeline, X: MatrixLike) -> View:
        """A pipeline, as ``fewdims pca --preprocess`` saves, is seen through its last step."""
        from fewdims.persistence.pipeline import split_steps, through_steps

        rows, n_dropped = through_steps(model, X)
        return cls(cast(Components, split_steps(model)[1]), rows, n_dropped=n_dropped)

    @property
    def n_axes(self) -> int:
        return len(self.model.components_)

    @property
    def most_axes(self) -> int:
        return min(as_matrix(self.X).shape)

    @cached_property
    def plane(self) -> View:
        """This view, or one with a second axis if the model kept only one."""
        return self.with_axes(2)

    def on_axes(self, numbers: Sequence[int]) -> tuple[View, list[int]]:
        """A view that has these components, and their places in it. One column gives only the first."""
        if min(numbers) < 1 or max(numbers) > max(self.most_axes, len(numbers)):
            raise ValueError(f"Components are numbered from 1 to {self.most_axes}; got {tuple(numbers)}.")
        view = self.plane if max(numbers) == 2 else self.with_axes(max(numbers))
        return view, [number - 1 for number in numbers if number <= self.most_axes]

    def with_axes(self, count: int) -> View:
        """This view if it has so many axes, or else that of an unrotated fit with as many as can be had."""
        if min(count, self.most_axes) <= self.n_axes:
            return self
        return replace(self, model=self._refitted(count, self.X), scores=None)

    @cached_property
    def points(self) -> pd.DataFrame:
        """The scores, under the titles of their axes."""
        scores = self.scores() if self.scores else self.model.transform(self.X)
        return pd.DataFrame(np.asarray(scores), row_labels(self.X), axis_titles(self.model), copy=False)

    def by_row(self, values: ArrayLike | None, name: str) -> ArrayLike | None:
        """Labels or names in the order of X. A Series gets the index of `points`."""
        if self.n_dropped and values is not None:
            values = (
                values.iloc[self.n_dropped :]
                if isinstance(values, pd.Series)
                else np.asarray(values)[self.n_dropped :]
            )
        values = aligned(values, self.X, name)
        fits = isinstance(values, pd.Series) and len(values) == len(self.points)
        return pd.Series(values).set_axis(self.points.index) if fits else values

    @cached_property
    def pca(self) -> PCA:
        """The model, for a chart that only a PCA has."""
        from fewdims.decomposition import PCA

        if not isinstance(self.model, PCA):
            raise TypeError(f"This chart needs a PCA; got a {type(self.model).__name__}.")
        return self.model

    @cached_property
    def interpretation(self) -> Interpretation:
        return self.pca.interpret(self.X, self.supplementary)

    def titled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A frame with a column for each component, under the titles of the axes."""
        return frame.set_axis(axis_titles(self.model), axis=1)

    def shares(self) -> np.ndarray:
        """Explained variance ratios before any rotation, for the kept components and a few more."""
        kept = self.model.explained_variance_ratio_
        if getattr(self.model, "rotation", None):  # A rotation shares the variance out anew.
            squares = (self.model.singular_values_ / (self.model.singular_values_[0] or 1)) ** 2
            kept = squares * kept.sum() / (squares.sum() or 1)
        if self.n_axes >= min(self.most_axes, _FULL_SCREE):
            return kept
        complete = self.pca.impute(self.X) if getattr(self.model, "n_missing_", 0) else self.X
        wider = self._refitted(max(_SHORTEST_SCREE, self.n_axes + _SCREE_TAIL), complete)
        return np.concatenate([kept, wider.explained_variance_ratio_[self.n_axes :]])

    def _refitted(self, count: int, X: MatrixLike) -> Components:
        from sklearn.base import clone

        unrotated = {"rotation": None} if hasattr(self.model, "rotation") else {}
        return clone(self.model).set_params(n_components=min(count, self.most_axes), **unrotated).fit(X)


def component_names(model: HasAxes) -> list[str]:
    """PC1, PC2, ...; RC1, ... if they are rotated; SV1, ... for an SVD."""
    prefix = "RC" if getattr(model, "rotation", None) else "PC" if hasattr(model, "mean_") else "SV"
    return [f"{prefix}{number + 1}" for number in range(len(model.explained_variance_ratio_))]


def axis_titles(model: HasAxes, names: list[str] | None = None) -> list[str]:
    """The names of the axes with their explained variance ratios, as in "PC1 (72.8%)"."""
    shares = zip(names or component_names(model), model.explained_variance_ratio_, strict=True)
    return [f"{name} ({share:.1%})" for name, share in shares]
