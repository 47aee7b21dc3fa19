"""Tables with categorical columns, on their way from a file to an estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from fewdims.decomposition import FAMD
from fewdims.io import Dataset
from fewdims.matrix.frames import ScannedTable, frame_of
from fewdims.typing import FloatArray, MatrixLike

from .prepared import Prepared

# Distances use a dimension for each numeric column, within these limits. The last dimensions of categories
# each single out a rare one, which would then become a cluster.
_FEWEST_DIMENSIONS, _MOST_DIMENSIONS = 5, 50
# Unrelated columns then count alike, where they would not count at all.
_LEAST_EIGENVALUE = 1.01


def mixed_rows(data: Dataset, columns: Sequence[str] | None = None) -> pd.DataFrame | ScannedTable:
    """The numeric and categorical columns, or these among them; of a streamed file, for all the rows."""
    return frame_of(data, columns) if data.whole is None else ScannedTable(data.whole, columns)


def frame_for(model: object, data: Dataset) -> pd.DataFrame:
    """The rows that are in memory, with the columns that an MCA or a FAMD was fitted on."""
    return frame_of(data, getattr(model, "feature_names_in_", None))


@dataclass(frozen=True)
class MixedTable(Prepared):
    """A table whose rows reach the estimator as their FAMD coordinates."""

    def reduced(
        self, n_components: int | float | Literal["auto"] | None, center: bool = True
    ) -> "MixedTable":
        """With the FAMD step, which always scales and centres."""
        usual = min(max(self.used.values.shape[1], _FEWEST_DIMENSIONS), _MOST_DIMENSIONS)
        return replace(
            self, reduction=[("reduction", FAMD(n_components or usual).fit(mixed_rows(self.used)))]
        )

    @property
    def famd(self) -> FAMD:
        step = self.reduction[0][1]
        assert isinstance(step, FAMD)
        return step

    @property
    def shared_variance(self) -> FloatArray:
        """The share of each dimension's variance beyond the 1 that a column gives by itself.

        Any combination of categories is a group apart, so only this share is evidence of clusters.
        """
        return 1 - 1 / np.maximum(self.famd.eigenvalues_, _LEAST_EIGENVALUE)

    @cached_property
    def sample(self) -> MatrixLike:
        return self.famd.transform(frame_of(self.used))

    @property
    def X(self) -> MatrixLike:
        return self.sample if self.used.whole is None else self.famd.lazily(mixed_rows(self.used))
