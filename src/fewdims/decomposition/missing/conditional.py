"""A fitted linear Gaussian model applied to rows with missing values: imputation, scores and likelihood."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fewdims.base import Projector
from fewdims.base.checks import locating_infinity
from fewdims.kernels.buffers import spans
from fewdims.matrix import Matrix, blocks

from .backend import choose_backend
from .model import Backend, LatentModel, Posterior
from .observed import MAX_LATENT, Scaling, require_dense

# Rows are taken in parts whose temporaries stay in cache.
_PART_CELLS, _MIN_PART_ROWS = 2**17, 16


@dataclass(frozen=True)
class ConditionalModel:
    """Gives each missing value its conditional mean, given the rest of its row.

    ``model`` describes the columns as ``scaling`` standardises them. Every method that takes a matrix refuses
    infinity, and names its place by ``names``.
    """

    scaling: Scaling
    model: LatentModel

    @classmethod
    def from_axes(
        cls, scaling: Scaling, axes: np.ndarray, stds: np.ndarray, noise_std: float, residual_stds: np.ndarray
    ) -> "ConditionalModel":
        """From a PCA: the standard deviations along its axes, across them, and of each column's residuals.

        A column whose residuals exceed the noise counts for less. With mixed units, trusting it would impute
        worse than the column means do.
        """
        unit, n_varying = stds.max(initial=noise_std) or 1, int(scaling.varying.sum())
        variances = (stds / unit) ** 2
        total = variances.sum() + (axes.shape[1] - len(axes)) * (noise_std / unit) ** 2
        k = max(0, min(np.count_nonzero(variances), MAX_LATENT, n_varying - 1))
        model = LatentModel.from_axes(
            axes[:k, scaling.varying].T, variances[:k], total or 1, np.zeros(n_varying)
        )
        excess_noise = np.maximum(residual_stds / unit / np.sqrt(model.noise_variance), 1)
        model = replace(model, coefficients=model.coefficients / excess_noise[scaling.varying, None])
        return cls(replace(scaling, unit=scaling.unit * unit * excess_noise), model)

    def lazily(self, matrix: Matrix, keep_empty: bool = False) -> Matrix:
        """The imputed rows as a matrix. With ``keep_empty``, a row that is all NaN stays so."""
        return self._mapped(matrix, matrix.shape[1], partial(self._fill, keep_empty=keep_empty))

    def impute(self, matrix: Matrix, names: Sequence[object] | None) -> np.ndarray:
        """A copy with every NaN imputed."""
        return _collect(self.lazily(matrix), matrix, names)

    def project(self, matrix: Matrix, names: Sequence[object] | None, projector: Projector) -> np.ndarray:
        """The projection of the imputed rows, with no copy of them all. An empty row's is NaN."""

        def scores(rows: np.ndarray, backend: Backend, posterior: Posterior) -> np.ndarray:
            filled = self._fill(rows, backend, posterior, keep_empty=True)
            filled -= projector.mean
            return filled @ projector.weights

        return _collect(self._mapped(matrix, projector.weights.shape[1], scores), matrix, names)

    def log_density(self, matrix: Matrix, names: Sequence[object] | None) -> np.ndarray:
        """The log-likelihood of each row's observed cells, or NaN if it has none."""
        units = self.scaling.unit[self.scaling.varying]
        normalizers = np.log(units) + np.log(2 * np.pi * self.model.noise_variance) / 2

        def densities(rows: np.ndarray, _: Backend, posterior: Posterior) -> np.ndarray:
            _refuse_infinity(rows)
            standardized = self.scaling.standardize(rows)
            found = -posterior.means(standardized)[1] / 2 - (standardized != 0) @ normalizers
            return np.where(np.isnan(rows).all(axis=1), np.nan, found)[:, None]

        return _collect(self._mapped(matrix, 1, densities), matrix, names)[:, 0]

    def _mapped(
        self, matrix: Matrix, width: int, of_rows: Callable[[np.ndarray, Backend, Posterior], np.ndarray]
    ) -> Matrix:
        require_dense(matrix)
        backend = choose_backend(*matrix.shape, self.model.loadings.shape[1])
        posterior, dtype = backend.posterior(self.model), blocks.float_dtype(matrix.dtype)

        def of_block(block: np.ndarray) -> np.ndarray:
            out = np.empty((len(block), width), dtype)
            for part in spans(len(block), 1, max(_MIN_PART_ROWS, _PART_CELLS // block.shape[1])):
                out[part] = of_rows(block[part], backend, posterior)
            return out

        return matrix.map(of_block)

    def _fill(self, rows: np.ndarray, backend: Backend, posterior: Posterior, keep_empty: bool) -> np.ndarray:
        filled = np.array(rows, np.float64, order="C")
        with np.errstate(over="ignore", invalid="ignore"):
            incomplete = np.flatnonzero(~np.isfinite(filled @ np.ones(filled.shape[1])))
        if not len(incomplete):
            return filled
        chosen = filled if 2 * len(incomplete) > len(filled) else filled[incomplete]
        _refuse_infinity(chosen)
        means = posterior.means(self.scaling.standardize(chosen))[0]
        if keep_empty:
            means[np.isnan(chosen).all(axis=1)] = np.nan
        backend.fill(chosen, means, self._coefficients)
        if chosen is not filled:
            filled[incomplete] = chosen
        return filled

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return self.scaling.unstandardize(self.model.coefficients)


def warn_of_new_missing_values(estimator: object) -> None:
    """For NaN given to a model that saw none in its fit, where it is more often a mistake than a design."""
    warnings.warn(
        f"The data holds NaN, but this {type(estimator).__name__} was fitted on complete data. Each missing "
        "value is inferred from the rest of its row.",
        stacklevel=4,
    )


def _refuse_infinity(rows: np.ndarray) -> None:
    if np.isinf(rows).any():
        raise ValueError("The data holds infinity. Drop or replace those cells.")


def _collect(result: Matrix, source: Matrix, names: Sequence[object] | None) -> np.ndarray:
    with locating_infinity(source, names):
        return result.collect()
