"""From a mixed table to the sparse matrix whose PCA is FAMD.

A numeric column is standardised. A categorical one becomes an indicator for each category, over the root of
that category's proportion. Each then has a variance of at most 1 along any direction.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array, vstack

from fewdims.base.checks import empty_column_error
from fewdims.matrix import Matrix, blocks
from fewdims.matrix.frames import Frames
from fewdims.typing import Block, BoolArray, FloatArray, IntArray

from .census import MISSING, Census, factorize, is_number, numbers_in

_UNKNOWN = -1


@dataclass(frozen=True)
class Encoding:
    """Each column of the table has a run of features: one if it is numeric, or one for each category."""

    is_categorical: BoolArray  # for each column
    mean: FloatArray  # for each column; 0 for a categorical one
    scale: FloatArray  # the standard deviation; 1 for a categorical or constant column
    column_of: IntArray  # for each feature, ascending
    categories: np.ndarray  # for each feature, its name
    proportions: FloatArray  # for each feature; 1 for a numeric one

    @classmethod
    def of(
        cls, census: Census, is_categorical: BoolArray, names: Sequence[object], missing_is_category: bool
    ) -> "Encoding":
        categories, proportions, widths = [], [], []
        for place, counts in enumerate(census.categories):
            observed = sorted(counts.keys() - {MISSING}, key=_natural_order)
            if not (observed or census.n_observed[place]):
                raise empty_column_error(place, names)
            if missing_is_category and counts[MISSING]:
                observed.append(MISSING)
            sizes = np.array([counts[name] for name in observed] or [1])
            categories += observed or [MISSING]
            proportions.append(sizes / sizes.sum())
            widths.append(len(sizes))
        stds = census.norm / np.sqrt(census.n_rows)
        varies = stds > np.finfo(np.float64).eps * np.abs(census.mean)
        column_of = np.repeat(np.arange(len(widths)), widths)
        scale, names_array = np.where(varies, stds, 1), np.array(categories, dtype=object)
        return cls(is_categorical, census.mean, scale, column_of, names_array, np.concatenate(proportions))

    @cached_property
    def starts(self) -> IntArray:
        """Where each column's features start, and where the last ends."""
        return np.searchsorted(self.column_of, np.arange(len(self.mean) + 1))

    @cached_property
    def categories_by_column(self) -> list[np.ndarray | None]:
        runs = (self.categories[start:stop] for start, stop in pairwise(self.starts))
        return [
            run if is_categorical else None
            for run, is_categorical in zip(runs, self.is_categorical, strict=True)
        ]

    @property
    def max_rank(self) -> int:
        """The indicators of a column sum to 1, which takes away one dimension."""
        return len(self.column_of) - int(self.is_categorical.sum())

    def unseen(self, census: Census) -> dict[int, Counter[str]]:
        """For each column that has any, the counts of the categories that this encoding lacks."""
        found = {}
        for place, (known, counts) in enumerate(zip(self._codes, census.categories, strict=True)):
            new = Counter({name: n for name, n in counts.items() if name not in known and name != MISSING})
            if new:
                found[place] = new
        return found

    def features(self, table: Frames) -> Matrix:
        """The table as sparse features. A missing or unseen value takes its column's mean."""
        return table.map(self._to_numbers).map(self._to_features)

    @cached_property
    def _codes(self) -> list[dict[str, int]]:
        return [
            {} if names is None else {name: start + code for code, name in enumerate(names)}
            for start, names in zip(self.starts.tolist(), self.categories_by_column, strict=False)
        ]

    def _to_numbers(self, frame: pd.DataFrame) -> np.ndarray:
        """Numeric columns standardised, and each category as the index of its feature."""
        numbers = np.empty(frame.shape, order="F")
        for place, (_, column) in enumerate(frame.items()):
            if self.is_categorical[place]:
                codes, names = factorize(column)
                lookup = np.array([self._codes[place].get(name, _UNKNOWN) for name in names], np.float64)
                lookup.take(codes, out=numbers[:, place], mode="wrap")
            else:
                standardised = (numbers_in(column, place) - self.mean[place]) / self.scale[place]
                numbers[:, place] = np.where(np.isnan(standardised), 0, standardised)
        return numbers

    def _to_features(self, block: Block) -> Block:
        numbers, is_numeric = blocks.to_dense(block), ~self.is_categorical
        (n_rows, n_columns), n_features = numbers.shape, len(self.column_of)
        with np.errstate(invalid="ignore"):  # Numeric columns are overwritten.
            indices = numbers.astype(np.int32, order="C")
        indices[:, is_numeric] = self.starts[:-1][is_numeric]
        has_unknown = indices.min() == _UNKNOWN
        if has_unknown:  # Each column has one further feature for those.
            indices = np.where(
                indices == _UNKNOWN, np.arange(n_features, n_features + n_columns, dtype=np.int32), indices
            )
        values = np.concatenate([self.proportions**-0.5, np.ones(n_columns)]).take(indices)
        values[:, is_numeric] = numbers[:, is_numeric]
        indptr = np.arange(
            0, indices.size + 1, n_columns, dtype=np.int32 if indices.size < 2**31 else np.int64
        )
        features = csr_array(
            (values.ravel(), indices.ravel(), indptr), (n_rows, n_features + n_columns * has_unknown)
        )
        return features @ self._with_means if has_unknown else features

    @cached_property
    def _with_means(self) -> csr_array:
        """The map that keeps each feature, and spreads a column's unknown one over its categories."""
        n_features = len(self.column_of)
        means = csr_array((np.sqrt(self.proportions), np.arange(n_features), self.starts))
        return vstack([eye_array(n_features), means], "csr")


def _natural_order(name: str) -> tuple[bool, float, str]:
    """Numbers by value, and then words."""
    return (False, float(name), name) if is_number(name) else (True, 0.0, name)
