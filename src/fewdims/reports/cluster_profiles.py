"""What distinguishes each cluster: sentences, tables and a chart. Reports number the clusters from 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.cluster.profile import Profile, category_profile, profile
from fewdims.io import Dataset
from fewdims.matrix import select_backend
from fewdims.preprocessing.datasets import all_rows
from fewdims.typing import IntArray

from .dataset import column_names, has_few_columns, has_telling_names, picture_shape
from .findings import Figure, Part, Table
from .words import by_sign, counted, listed, numbered

_MOST_DESCRIBED, _MOST_COLUMNS, _MOST_PICTURES, _MOST_CATEGORIES = 12, 25, 60, 3
# In standard deviations. Most cells of a sparse column are zero, so its means move less.
_NOTABLE, _NOTABLE_IF_SPARSE = 0.3, 0.1
_SIGNIFICANT_V = 2


@dataclass(frozen=True)
class Profiles:
    """``labels`` and ``sizes`` are of all the rows, and ``clusters`` of those in memory, from 1."""

    data: Dataset
    supplementary: pd.DataFrame | None
    labels: IntArray
    clusters: IntArray
    sizes: np.ndarray

    @cached_property
    def numeric(self) -> Profile:
        if not self.data.values.shape[1]:
            return Profile(*np.empty((2, len(self.sizes), 0)))
        return profile(all_rows(self.data, on_host=True), self.labels, len(self.sizes))

    def sentences(self) -> list[str]:
        """One for each cluster, if they are few and the columns have names."""
        is_named = has_telling_names(self.data) or self.data.categorical
        if not is_named or not 1 < len(self.sizes) <= _MOST_DESCRIBED:
            return []
        return [
            f"Cluster {number} ({counted(int(size), 'row')}) {self._marks(number)}."
            for number, size in enumerate(self.sizes, 1)
            if size
        ]

    def brief_tables(self) -> list[Table]:
        return self._means_tables() if self._is_brief else []

    def long_tables(self) -> list[Table]:
        return [] if self._is_brief else self._means_tables()

    def details(self) -> list[Part]:
        """The means as pictures if each row was one, and else as a chart; then the categories."""
        parts: list[Part] = []
        if (shape := picture_shape(self.data)) is not None:
            parts.append(self._pictures(shape))
        elif self.data.values.shape[1] or self._extra is not None:
            parts.append(self._heatmap())
        if len(self._categories):
            note = "Categories that are commoner in a cluster than overall, with a v-test of 2 or more."
            formats = {"in cluster": ".0%", "overall": ".0%", "v-test": ".1f"}
            parts.append(Table("Cluster categories", self._categories, note, formats))
        return parts

    @property
    def _is_brief(self) -> bool:
        return has_few_columns(self.data) and len(self.sizes) <= _MOST_DESCRIBED

    @cached_property
    def _extra(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """The means and z-scores of the numeric supplementary columns."""
        if self.supplementary is None or (numbers := self.supplementary.select_dtypes("number")).empty:
            return None
        found = profile(numbers.astype(float), self.clusters - 1, len(self.sizes))
        names = [f"{name} (supplementary)" for name in numbers]
        return self._by_cluster(found.means, names), self._by_cluster(found.z_scores, names)

    @cached_property
    def _z_scores(self) -> pd.DataFrame:
        own = self._by_cluster(self.numeric.z_scores, column_names(self.data))
        return own if self._extra is None else pd.concat([own, self._extra[1]])

    @cached_property
    def _categories(self) -> pd.DataFrame:
        table = self.data.extras[list(self.data.categorical)]
        if self.supplementary is not None:
            table = pd.concat([table, self.supplementary.select_dtypes(exclude="number")], axis=1)
        if not table.shape[1]:
            return pd.DataFrame(columns=["category", "in cluster"])
        found = category_profile(table, self.clusters)
        return found[found["v-test"] >= _SIGNIFICANT_V]

    def _marks(self, number: int) -> str:
        """The columns that stand out at least half as far as the farthest, and the commonest categories."""
        z_scores = self._z_scores.iloc[:, number - 1].dropna()
        least = select_backend(self.data.values, dense=_NOTABLE, csr=_NOTABLE_IF_SPARSE)
        numbers = by_sign(z_scores, max(least, z_scores.abs().max() / 2), "high in", "low in")
        top = self._categories[self._categories.index == number][:_MOST_CATEGORIES]
        shares = [
            f"{name} ({share:.0%})" for name, share in zip(top["category"], top["in cluster"], strict=True)
        ]
        clauses = [f"is {numbers}"] if numbers else []
        if shares:
            clauses.append(f"has more of {listed(shares)}")
        return "; it ".join(clauses) or "is near the overall mean in every column"

    def _means_tables(self) -> list[Table]:
        def means() -> pd.DataFrame:
            own = self._by_cluster(self.numeric.means, column_names(self.data))
            return own if self._extra is None else pd.concat([own, self._extra[0]])

        if not self.data.values.shape[1] and self._extra is None:
            return []
        return [Table("Means", means, "Of each cluster, in the file's own units.", units_by_row=True)]

    def _pictures(self, shape: tuple[int, ...]) -> Figure:
        shown = np.flatnonzero(self.sizes)[:_MOST_PICTURES]
        captions = [f"{number + 1}: {self.sizes[number]:,}" for number in shown]
        return Figure(
            "profile",
            "The mean image of each cluster",
            lambda: plot.images(self.numeric.means[shown].reshape(-1, *shape), captions, side=68),
            "Under each is the cluster's number and size.",
        )

    def _heatmap(self) -> Figure:
        def telling_columns() -> pd.DataFrame:
            between = self._z_scores.fillna(0).to_numpy() ** 2 @ self.sizes
            return self._z_scores.iloc[np.argsort(-between, stable=True)[:_MOST_COLUMNS]]

        note = (
            "Each cluster's mean less the overall mean, in standard deviations. "
            "The columns that separate the clusters most come first."
        )
        return Figure(
            "profile", "Cluster profiles", lambda: plot.heatmap(telling_columns(), format=".1f"), note
        )

    def _by_cluster(self, values: np.ndarray, names: list[str]) -> pd.DataFrame:
        clusters = pd.Index(numbered("", len(self.sizes)), name="cluster")
        return pd.DataFrame(values.T, pd.Index(names, name="column"), clusters)
