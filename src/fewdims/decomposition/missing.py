"""The decomposition of a table with missing cells, and the choice of its rank."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import null_space

from fewdims.linalg import Decomposition, Diagnostics, decompose, orient, warn_unconverged
from fewdims.linalg.rank import Rank, choose_rank
from fewdims.matrix import InMemory, Matrix, require_memory
from fewdims.matrix.checks import fits_in_memory

from .em import Fit, fit_latent, rough_fit
from .filling import Filler
from .held_out import cross_validated_rank
from .minka import most_likely_rank
from .observed import MOST_LATENT, Observed, Survey

_MOST_RECOUNTS = 4
_FIRST_GUESS = 4
# The range, the sums, the standardised copy and the start.
_PASSES_BEFORE = 4


class Incomplete:
    """One table, fitted with as many components as it takes."""

    def __init__(self, survey: Survey, scale: bool, tol: float | None, seed: int) -> None:
        self.survey, self.scale, self.tol, self.seed = survey, scale, tol, seed
        self.data, self.units = survey.standardise(scale)

    def find(self, wanted: int | float | str) -> tuple[Decomposition, int, Rank | None]:
        """The decomposition for a count, a share or a rule; how much of it to keep; and any evidence."""
        if isinstance(wanted, float):
            return *self._holding(wanted), None
        if wanted in ("auto", "cv"):
            rank = self._rank_above_noise() if wanted == "auto" else self.cross_validated_rank()
            return self._decompose(rank.n_components), rank.n_components, rank
        k = self._most_likely_rank() if wanted == "mle" else int(wanted)
        return self._decompose(k), k, None

    def cross_validated_rank(self) -> Rank:
        return cross_validated_rank(self.data, 1 if self.scale else self.units.unit[0], self.seed)

    def _decompose(self, k: int) -> Decomposition:
        """By the model itself, or past the components that it can hold, by the table that it fills."""
        most = self.data.most_latent
        if k > most and not most == len(self.data.counts) - 1 > 0:
            return self._of_filled(self._filling, k)
        fit = fit_latent(self.data, k, self.seed, self.tol)
        if not fit.converged:
            warn_unconverged(
                f"EM stopped after {fit.steps} steps, with the loadings still changing by {fit.change:.1e}. "
                "Ask for fewer components, or loosen tol."
            )
        found = self._of_model(fit)
        return found.top(k) if len(found.values) >= k else self._of_filled(fit, k)

    @cached_property
    def _filling(self) -> Fit:
        return rough_fit(self.data, MOST_LATENT, self.seed)

    def _holding(self, share: float) -> tuple[Decomposition, int]:
        """The fewest components that hold more than this share. Each count has a model of its own."""
        most, tried = min(self.survey.matrix.shape), {}
        k = self._guess(share)
        while (k := min(k, most)) not in tried:
            tried[k] = self._decompose(k)
            k = tried[k].count_for(share)
        k = min((k for k, found in tried.items() if found.count_for(share) <= k), default=most)
        return tried[k], min(k, tried[k].count_for(share))

    def _guess(self, share: float) -> int:
        size = _FIRST_GUESS
        while size < self.data.most_latent:
            if (k := self._of_model(rough_fit(self.data, size, self.seed)).count_for(share)) <= size:
                return k
            size *= 3
        return self._of_filled(self._filling, share).count_for(share)

    def _rank_above_noise(self) -> Rank:
        """Count above the noise, in a table completed by a model of the count before."""
        data, units = (self.data, self.units) if self.scale else self.survey.standardise(True)
        if not data.most_latent:
            return choose_rank(InMemory(np.zeros((2, len(units.live)))))
        found = choose_rank(data.rows, data.weights)
        for _ in range(_MOST_RECOUNTS):
            before = min(found.n_components, data.most_latent)
            if found.capped or not found.above_noise:
                break
            found = choose_rank(self._drawn(data, before), data.weights)
            if min(found.n_components, data.most_latent) == before:
                break
        noise = np.zeros(len(units.live))
        noise[units.live] = found.noise
        return replace(found, noise=noise * units.unit)

    def _most_likely_rank(self) -> int:
        if not self.data.most_latent:
            return 1
        rows = self._drawn(self.data, self._rank_above_noise().n_components)
        found = decompose(rows, min(rows.shape), centre=True, weights=self.data.weights)
        return most_likely_rank(found)

    def _drawn(self, data: Observed, k: int) -> Matrix:
        """Gaps get their expected value plus noise: without it, they would be structure themselves."""
        require_memory(32 * data.rows.traits.stored, "Choosing a rank with missing cells", "Give a number.")
        fit, gaps = rough_fit(data, k, self.seed), np.flatnonzero(data.rows.collect() == 0)
        drawn = data.rows.map(lambda block: np.where(block, block, fit.model.predict(block))).collect()
        noise = np.random.default_rng(self.seed).standard_normal(len(gaps))
        drawn.flat[gaps] += noise * np.sqrt(fit.column_noise)[gaps % drawn.shape[1]]
        return InMemory(drawn)

    def _diagnostics(self, fit: Fit) -> Diagnostics:
        reason = f"{self.survey.n_missing:,} cell{' is' if self.survey.n_missing == 1 else 's are'} missing"
        return Diagnostics("em", reason, fit.steps + _PASSES_BEFORE, fit.change, True)

    def _of_filled(self, fit: Fit, wanted: int | float) -> Decomposition:
        filled, how = self.survey.matrix.map(Filler(self.units, fit.model).fill), self._diagnostics(fit)
        if fits_in_memory(16 * filled.traits.stored):  # Filling costs more than the passes that follow.
            filled = InMemory(filled.collect())
        found = decompose(
            filled, wanted, centre=True, scale=self.scale, weights=self.survey.weights, seed=self.seed
        )
        reason = f"{how.reason}, so a model of rank {fit.model.loadings.shape[1]} filled the table first"
        how = replace(how, reason=reason, passes=how.passes + found.diagnostics.passes)
        return replace(found, diagnostics=how)

    def _of_model(self, fit: Fit) -> Decomposition:
        model, units, count = fit.model, self.units, float(self.survey.weights.sum())
        (n_live, n_latent), (n_rows, n_columns) = model.loadings.shape, self.survey.matrix.shape
        directions, lengths, _ = np.linalg.svd(model.loadings, full_matrices=False)
        vectors, variances = np.zeros((n_columns, n_latent)), lengths**2 + model.noise
        vectors[units.live] = directions
        if n_latent == n_live - 1:  # The noise is then the last component, and constant columns follow it.
            last = np.zeros((n_columns, 1))
            last[units.live] = null_space(directions.T)
            constants = np.arange(n_columns)[:, None] == np.flatnonzero(~units.live)[:n_rows]
            vectors = np.hstack([vectors, last, constants])
            variances = np.concatenate([variances, [model.noise], np.zeros(constants.shape[1])])
        unit = np.sqrt(count) * (1 if self.scale else units.unit[0])
        misfit = np.zeros(n_columns)
        misfit[units.live] = np.sqrt(fit.column_noise) * unit
        return Decomposition(
            np.sqrt(variances) * unit,
            np.ascontiguousarray((vectors * orient(vectors)).T),
            float(np.sqrt(lengths @ lengths + n_live * model.noise) * unit),
            count,
            units.restored(model.coefficients[:, -1:])[:, 0],
            self.survey.deviation * np.sqrt(count - 1),
            units.unit if self.scale else None,
            self._diagnostics(fit),
            misfit=misfit,
        )
