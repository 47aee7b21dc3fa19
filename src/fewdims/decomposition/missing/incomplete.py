"""The principal components of a table with missing values, and the choice of their number."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import null_space

from fewdims.linalg import Decomposition, Diagnostics, decompose, orient, warn_unconverged
from fewdims.linalg.rank import Rank, choose_rank
from fewdims.matrix import InMemory, Matrix, materialized, n_stored, require_memory

from .backend import choose_backend
from .conditional import ConditionalModel
from .cross_validation import cross_validated_rank
from .em import EMResult, fit_em, fit_roughly
from .observed import MAX_LATENT, ColumnSummary, Observed
from .regularization import SUPPORTED_EXCESS

_MAX_RECOUNTS = 4
_FIRST_GUESS = 4
# The range, the sums, the standardised copy and the start.
_PASSES_BEFORE_EM = 4


@dataclass(frozen=True)
class IncompleteFit:
    """``shrinkage`` is what each column's loadings were multiplied by, to keep its variance supported."""

    decomposition: Decomposition
    shrinkage: np.ndarray | None = None


class IncompleteTable:
    """One table, which can be fitted with any number of components."""

    def __init__(self, summary: ColumnSummary, scale: bool, tol: float | None, seed: int) -> None:
        self.summary, self.scale, self.tol, self.seed = summary, scale, tol, seed
        self.data, self.scaling = summary.standardize(scale)

    def fit(self, k: int) -> IncompleteFit:
        """By the model itself or, past the components that it can hold, by the table that it imputes."""
        limit = self.data.max_components
        is_saturated = limit == len(self.data.counts) - 1 > 0
        if k > limit and not is_saturated:
            return self._of_imputed(self._largest_model, k)
        result = fit_em(self.data, k, self.seed, self.tol)
        if not result.converged:
            warn_unconverged(
                f"EM stopped after {result.n_iter} steps, with the loadings still changing by "
                f"{result.change:.1e}. Ask for fewer components, or loosen tol."
            )
        fit = self._of_model(result)
        return fit if len(fit.decomposition.values) >= k else self._of_imputed(result, k)

    def fit_ratio(self, ratio: float) -> tuple[IncompleteFit, int]:
        """The fewest components that explain more than this ratio. Each count has a model of its own."""
        limit = min(self.summary.matrix.shape)
        fits: dict[int, IncompleteFit] = {}
        needed: dict[int, int] = {}
        k = min(self._guess_count(ratio), limit)
        while k not in fits:
            fits[k] = self.fit(k)
            needed[k] = fits[k].decomposition.top(k).count_for(ratio)
            k = min(needed[k], limit)
        k = min((k for k in fits if needed[k] <= k), default=limit)
        return fits[k], min(k, needed[k])

    def cross_validated_rank(self) -> Rank:
        return cross_validated_rank(self.data, 1 if self.scale else self.scaling.unit[0], self.seed)

    def rank_above_noise(self) -> Rank:
        """Count above the noise, in a table imputed by a model of the count before."""
        data, scaling = (self.data, self.scaling) if self.scale else self.summary.standardize(True)
        if not data.max_components:
            return choose_rank(InMemory(np.zeros((2, len(scaling.varying)))))
        rank = choose_rank(data.rows, data.weights)
        for _ in range(_MAX_RECOUNTS):
            if rank.capped or not rank.above_noise:
                break
            before = min(rank.n_components, data.max_components)
            rank = choose_rank(self._stochastic_imputation(data, before), data.weights)
            if min(rank.n_components, data.max_components) == before:
                break
        noise = np.zeros(len(scaling.varying))
        noise[scaling.varying] = rank.noise
        return replace(rank, noise=noise * scaling.unit)

    def whole_spectrum(self) -> Decomposition | None:
        """Every component of a stochastic imputation, or None if fewer than two columns vary."""
        if not self.data.max_components:
            return None
        rows = self._stochastic_imputation(self.data, self.rank_above_noise().n_components)
        return decompose(rows, min(rows.shape), centre=True, weights=self.data.weights)

    @cached_property
    def _largest_model(self) -> EMResult:
        return fit_roughly(self.data, MAX_LATENT, self.seed)

    def _guess_count(self, ratio: float) -> int:
        size = _FIRST_GUESS
        while size < self.data.max_components:
            k = self._of_model(fit_roughly(self.data, size, self.seed)).decomposition.count_for(ratio)
            if k <= size:
                return k
            size *= 3
        return self._of_imputed(self._largest_model, ratio).decomposition.count_for(ratio)

    def _stochastic_imputation(self, data: Observed, k: int) -> Matrix:
        """Conditional means plus noise. Without noise, the imputed cells would be structure themselves."""
        require_memory(32 * n_stored(data.rows), "Choosing a rank with missing cells", "Give a number.")
        result, rows = fit_roughly(data, k, self.seed), data.rows.collect()
        posterior = choose_backend(len(rows), len(data.counts), k).posterior(result.model)
        missing = np.flatnonzero(rows == 0)
        predicted = (posterior.means(rows)[0] @ result.model.coefficients.T).take(missing)
        noise = np.random.default_rng(self.seed).standard_normal(len(missing))
        drawn = rows.copy()
        drawn.put(missing, predicted + noise * np.sqrt(result.residual_variances)[missing % rows.shape[1]])
        return InMemory(drawn)

    def _diagnostics(self, result: EMResult) -> Diagnostics:
        count = self.summary.n_missing
        reason = "1 cell is missing" if count == 1 else f"{count:,} cells are missing"
        return Diagnostics("em", reason, result.n_iter + _PASSES_BEFORE_EM, result.change, True)

    def _of_imputed(self, result: EMResult, wanted: int | float) -> IncompleteFit:
        imputed = materialized(ConditionalModel(self.scaling, result.model).lazily(self.summary.matrix))
        found = decompose(
            imputed, wanted, centre=True, scale=self.scale, weights=self.summary.weights, seed=self.seed
        )
        how = self._diagnostics(result)
        reason = f"{how.reason}, so a model of rank {result.model.loadings.shape[1]} imputed them first"
        how = replace(how, reason=reason, passes=how.passes + found.diagnostics.passes)
        return IncompleteFit(replace(found, diagnostics=how))

    def _of_model(self, result: EMResult) -> IncompleteFit:
        model, varying, count = result.model, self.scaling.varying, float(self.summary.weights.sum())
        n_rows, n_columns = self.summary.matrix.shape
        directions, lengths, _ = np.linalg.svd(model.loadings, full_matrices=False)
        is_saturated = len(lengths) == len(directions) - 1
        if is_saturated:  # The noise is then the last component.
            directions, lengths = np.hstack([directions, null_space(directions.T)]), np.append(lengths, 0)
        stds = np.sqrt(lengths**2 + model.noise_variance)

        shrinkage = np.ones(n_columns)
        shrinkage[varying] = self._shrinkage(directions * stds, count)
        if (shrinkage < 1).any():
            loadings = shrinkage[varying, None] * directions * stds
            directions, stds, _ = np.linalg.svd(loadings, full_matrices=False)
        total_variance = stds @ stds + (len(directions) - len(stds)) * model.noise_variance

        vectors = np.zeros((n_columns, len(stds)))
        vectors[varying] = directions
        if is_saturated:  # Each constant column follows, as a null component.
            constants = np.arange(n_columns)[:, None] == np.flatnonzero(~varying)[:n_rows]
            vectors, stds = np.hstack([vectors, constants]), np.pad(stds, (0, constants.shape[1]))
        unit = np.sqrt(count) * (1 if self.scale else self.scaling.unit[0])
        residual_norms = np.zeros(n_columns)
        residual_norms[varying] = np.sqrt(result.residual_variances) * unit
        decomposition = Decomposition(
            stds * unit,
            np.ascontiguousarray((vectors * orient(vectors)).T),
            float(np.sqrt(total_variance) * unit),
            count,
            self.scaling.unstandardize(model.coefficients[:, -1:])[:, 0],
            self.summary.std * np.sqrt(count - 1),
            self.scaling.unit if self.scale else None,
            self._diagnostics(result),
            observed_residual_norms=residual_norms,
        )
        return IncompleteFit(decomposition, shrinkage if (shrinkage < 1).any() else None)

    def _shrinkage(self, loadings: np.ndarray, count: float) -> np.ndarray:
        """What keeps each column's squared loadings within its observed variance.

        A scaled loading is a correlation, and so gets no allowance for chance.
        """
        observed = (self.summary.std / self.scaling.unit)[self.scaling.varying] ** 2
        supported = observed * (1 if self.scale else SUPPORTED_EXCESS)
        modelled = np.vecdot(loadings, loadings) * count / (count - 1)
        return np.sqrt(np.where(modelled > supported, supported / np.maximum(modelled, 1e-300), 1))
