"""A fitted PCA as mathematics: its linear maps, its normal distribution and its imputer."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewdims.base import Projector
from fewdims.base.state import Booleans, Floats, OrNone, Record

from ..gaussian import LowRankGaussian
from ..missing.conditional import ConditionalModel
from ..missing.observed import Scaling
from .fitting import Solution


@dataclass(frozen=True)
class StandardDeviations:
    """Standard deviations of the scaled rows. Unlike variances, they cannot overflow."""

    along: np.ndarray  # each principal axis; 0 for a null one
    noise: float  # each other direction
    residuals: np.ndarray  # of each column
    varying: np.ndarray  # which columns are not constant
    shrinkage: np.ndarray | None  # see `IncompleteFit`

    @property
    def unit(self) -> float:
        """The largest, in units of which they can all be squared."""
        return self.along.max(initial=self.noise) or 1

    @classmethod
    def of(cls, solution: Solution, dtype: np.dtype) -> "StandardDeviations":
        found, k = solution.decomposition, solution.n_components
        kept, ratios, n_columns = found.top(k), found.explained_variance_ratio, len(found.mean)
        root = math.sqrt(found.count - 1) if found.count > 1 else math.inf
        # Where the rest of the spectrum is at hand, its sum does not cancel.
        is_whole = len(ratios) >= (n_columns if solution.n_missing else min(found.count, n_columns))
        rest = ratios[k:].sum() if is_whole else max(1 - ratios[:k].sum(), 0)
        return cls(
            np.where(kept.is_null(dtype), 0, kept.values / root),
            math.sqrt(rest / max(n_columns - k, 1)) * float(found.total) / root,
            kept.residual_norms() / root,
            found.column_norms > 0,
            solution.shrinkage,
        )


STANDARD_DEVIATIONS = Record(
    StandardDeviations,
    along=Floats("k?"),
    noise=float,
    residuals=Floats("d"),
    varying=Booleans("d"),
    shrinkage=OrNone(Floats("d")),
)


@dataclass(frozen=True)
class ProbabilisticPCA:
    """The distribution of the rows (Tipping and Bishop, 1999). A rotation does not change it."""

    mean: np.ndarray
    scale: np.ndarray
    axes: np.ndarray  # orthonormal, a row each
    stds: StandardDeviations

    @cached_property
    def gaussian(self) -> LowRankGaussian:
        unit = self.stds.unit
        variances, noise = (self.stds.along / unit) ** 2, (self.stds.noise / unit) ** 2
        return LowRankGaussian(self.mean, self.scale * unit, self.axes, variances, noise)

    @cached_property
    def imputer(self) -> ConditionalModel:
        """It trusts each column by its own residuals, and extrapolates as far as the fit did."""
        shrinkage = 1 if self.stds.shrinkage is None else self.stds.shrinkage
        return self._imputer(self.scale / shrinkage, self.stds.residuals * shrinkage)

    @cached_property
    def marginals(self) -> ConditionalModel:
        """It follows `gaussian` exactly, and so gives the likelihood of a row's observed cells."""
        return self._imputer(self.scale, np.zeros(len(self.mean)))

    def _imputer(self, scale: np.ndarray, residuals: np.ndarray) -> ConditionalModel:
        scaling = Scaling(self.mean, scale, self.stds.varying)
        return ConditionalModel.from_axes(scaling, self.axes, self.stds.along, self.stds.noise, residuals)


def forward_map(
    weights: np.ndarray, mean: np.ndarray, scale: np.ndarray | None, whitening: np.ndarray | None
) -> Projector:
    """From rows to scores. ``whitening`` holds the scores' deviations, and a null score is then 0."""
    if scale is not None:
        weights = weights / scale[:, None]
    if whitening is not None:
        weights = weights / np.where(whitening > 0, whitening, np.inf)
    return Projector(weights, mean)


def inverse_map(
    components: np.ndarray, mean: np.ndarray, scale: np.ndarray | None, whitening: np.ndarray | None
) -> Projector:
    """From scores to rows."""
    weights = components if whitening is None else components * whitening[:, None]
    return Projector(weights if scale is None else weights * scale, intercept=mean)
