"""A fitted subspace with its limits, applied to all the rows of a matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fewdims.base.checks import locating_infinity
from fewdims.base.state import Floats, OrNone, Record
from fewdims.matrix import (
    Matrix,
    as_matrix,
    require_row_memory,
    sample_rows,
)
from fewdims.typing import Block, FloatArray

from .distances import Statistic, contributions, outlier_scores
from .imputation import impute, observed_distances
from .limits import Limits, leverage_corrected, validated_limits
from .subspace import Statistics, Subspace

_MOST_SAMPLED = 2000


@dataclass(frozen=True)
class Monitor:
    """Rows may have missing values, and are then measured on the values that they have."""

    subspace: Subspace
    limits: Limits  # that of the SPE is in the subspace's unit, squared

    @classmethod
    def of_fitted_rows(cls, subspace: Subspace, matrix: Matrix, rate: float) -> "Monitor":
        """With limits from a sample of the rows that gave the subspace, corrected for their leverage."""
        sample = as_matrix(sample_rows(matrix, _MOST_SAMPLED, 0)[0])
        n_rows = matrix.shape[0]
        statistics = leverage_corrected(sample.map(observed_distances, subspace).collect(), n_rows)
        return cls(subspace, validated_limits(statistics, subspace, n_rows, rate))

    @property
    def spe_limit(self) -> float:
        """In the units of `statistics`."""
        return self.limits.spe * self.subspace.unit * self.subspace.unit

    def statistics(self, matrix: Matrix, names: Sequence[object] | None = None) -> Statistics:
        both, unit = _map_checked(matrix, names, observed_distances, self.subspace), self.subspace.unit
        with np.errstate(over="ignore"):
            return Statistics(both[:, 0] * unit * unit, both[:, 1])

    def scores(self, matrix: Matrix, names: Sequence[object] | None = None) -> FloatArray:
        """The larger of each row's statistics over its limit; NaN for a row with no value at all."""
        return _map_checked(matrix, names, self._scores)[:, 0]

    def contributions(
        self, matrix: Matrix, statistic: Statistic | None, names: Sequence[object] | None = None
    ) -> FloatArray:
        job = f"A result of {matrix.shape[0]:,} × {matrix.shape[1]:,}"
        require_row_memory(matrix, 8 * matrix.shape[1], job, "Ask for fewer rows, such as the alarms.")
        return _map_checked(matrix, names, self._contributions, statistic)

    def _scores(self, block: Block) -> FloatArray:
        return outlier_scores(observed_distances(block, self.subspace), self.limits)[:, None]

    def _contributions(self, block: Block, statistic: Statistic | None) -> FloatArray:
        return contributions(impute(block, self.subspace), self.subspace, self.limits, statistic)


def _map_checked(
    matrix: Matrix, names: Sequence[object] | None, f: Callable[..., Block], *shared: object
) -> FloatArray:
    """``matrix.map(f).collect()``, with the place of any infinity that ``f`` refuses."""
    with locating_infinity(matrix, names):
        return matrix.map(f, *shared).collect()


MONITOR = Record(
    Monitor,
    subspace=Record(
        Subspace,
        mean=Floats("d"),
        factor=Floats("d"),
        loadings=Floats("m d"),
        variances=Floats("m"),
        residual_variances=Floats("d"),
        constant_penalty=float,
        resolution=float,
        rotations=OrNone(Floats("m d")),
        unit=float,
    ),
    limits=Record(Limits, spe=float, t2=float),
)
