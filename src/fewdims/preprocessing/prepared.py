"""A table on its way from a file to an estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from fewdims.base import Estimator
from fewdims.decomposition import PCA
from fewdims.io import Dataset
from fewdims.io.wording import quote
from fewdims.matrix import as_matrix, n_stored
from fewdims.typing import MatrixLike

from .datasets import all_rows, named
from .observed import observed_moments
from .scaler import Scaler

# A column with more of the variance than this owes it to its units.
_DOMINANT_RATIO = 0.9


@dataclass(frozen=True)
class Prepared:
    """A table that is ready to be fitted.

    Attributes
    ----------
    data : Dataset
        Every row, after ``steps``. Each gets a result.
    used : Dataset
        The rows to fit.
    steps : sequence of (name, transformer)
        What ``--preprocess`` and ``--top-columns`` did to the file's values.
    scale : bool
        Whether the columns are to be standardised.
    reduction : sequence of (name, transformer)
        The scaler or the PCA that comes between ``used`` and the estimator, if there is one.
    """

    data: Dataset
    used: Dataset
    steps: Sequence[tuple[str, Estimator]] = ()
    scale: bool = False
    reduction: Sequence[tuple[str, Estimator]] = ()

    @cached_property
    def sample(self) -> MatrixLike:
        """The used rows that are in memory, as the estimator takes them: all, unless the file is streamed."""
        rows = named(self.used)
        for _, step in self.reduction:
            rows = step.transform(rows)
        return rows

    @property
    def X(self) -> MatrixLike:
        """All the used rows, as the estimator takes them."""
        if self.used.whole is None:
            return self.sample
        rows = all_rows(self.used)
        for _, step in self.reduction:
            rows = as_matrix(rows).map(step.transform)
        return rows

    def scaled_if(self, asked: bool | None) -> "Prepared":
        """Set ``scale``. If the user did not say, mixed units call for it."""
        if asked is not None or (dominant := _dominant_column(self.used)) is None:
            return replace(self, scale=bool(asked))
        name, ratio = dominant
        percent = "over 99.9%" if ratio > 0.999 else f"{ratio:.1%}"
        note = (
            f"Standardised the columns, because {quote(name)} alone holds {percent} of the variance. "
            "--no-scale keeps their units."
        )
        data, used = (replace(part, notes=(*part.notes, note)) for part in (self.data, self.used))
        return replace(self, data=data, used=used, scale=True)

    def reduced(self, n_components: int | float | Literal["auto"] | None, center: bool = True) -> "Prepared":
        """With a step that scales the columns if ``scale`` is set, and keeps these components if any."""
        if n_components is None and not self.scale:
            return self
        step = Scaler(with_mean=center) if n_components is None else PCA(n_components, scale=self.scale)
        return replace(self, reduction=[("reduction", step.fit(all_rows(self.used)))])


def _dominant_column(data: Dataset) -> tuple[str, float] | None:
    """The name and the variance ratio of a column that outweighs all the others, in a table with a header."""
    matrix = as_matrix(data.values)
    n_rows, n_columns = matrix.shape
    has_header = data.columns is not None and not all(name.lstrip("V").isdecimal() for name in data.columns)
    is_table = not (data.image_shape or data.square or n_stored(matrix) < n_rows * n_columns)
    if data.columns is None or not (has_header and is_table) or min(n_rows, n_columns) < 2:
        return None
    variances = observed_moments(matrix).variance
    if not 0 < variances.max() < np.inf or np.count_nonzero(variances) < 2:
        return None
    ratio = float(1 / np.sum(variances / variances.max()))
    return (data.columns[np.argmax(variances)], ratio) if ratio > _DOMINANT_RATIO else None
