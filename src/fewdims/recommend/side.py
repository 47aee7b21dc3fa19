"""The users or the items during a fit of ratings: their vectors, and the prior on them as it is learnt.

The regularisation is a normal prior, estimated by variational Bayes (Lim and Teh, 2007) with MacKay's update.
Each column has its own variance, so that one that only fits noise shrinks away. The prior mean moves with the
logarithm of a row's count of ratings, since popular items and busy users are not like the rest.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from fewdims.kernels.buffers import aligned
from fewdims.matrix import pool

from .descent import TINY, Descent, RowBlock, Terms, padded_width, row_blocks
from .factors import FIRST_FACTOR, Vectors

# In units of the ratings' variance.
_MIN_VARIANCE, _MAX_VARIANCE = 1e-7, 10.0
_TREND_RIDGE = 2 * np.eye(2)


class Side:
    """``role`` is `USER` or `ITEM`: the column that holds this side's bias.

    Each of these attributes has an entry for each column of ``vectors``: ``trend``, the intercept and the
    slope of the prior mean; ``prior_variance``; and, averaged over the ratings, ``posterior_variance`` and
    ``mean_square``.
    """

    def __init__(self, ratings: csr_array, role: int, biases: bool, descend: Descent) -> None:
        self.role, self.biases, self.descend, self.nnz = role, biases, descend, ratings.nnz
        self.counts = np.diff(ratings.indptr).astype(np.float32)
        rated, log_counts = self.counts > 0, np.log(np.maximum(self.counts, 1))
        self.mean_log_count = float(log_counts[rated].mean())
        self.blocks = row_blocks(ratings, log_counts - self.mean_log_count)

        # The prior treats rows of one count alike, so its sums run over the distinct counts.
        self.distinct_counts, n_rows = np.unique(self.counts[rated].astype(np.float64), return_counts=True)
        self.rating_shares = n_rows * self.distinct_counts / self.nnz
        activity = np.log(self.distinct_counts) - self.mean_log_count
        self.design = np.array([np.ones_like(activity), activity])
        self.weighted_design = self.design * n_rows
        self.design_gram = self.weighted_design @ self.design.T

        self._set_factor_count(0)
        self.vectors = self._zero_vectors()
        self.vectors[:, 1 - role] = biases
        self.trend = np.zeros((2, len(self.free)))
        self.prior_variance, self.posterior_variance, self.mean_square = np.zeros((3, len(self.free)))
        self.mean_square[1 - role] = biases

    def _set_factor_count(self, n_factors: int) -> None:
        self.n_factors, self.factors = n_factors, slice(FIRST_FACTOR, FIRST_FACTOR + n_factors)
        self.free = np.zeros(padded_width(FIRST_FACTOR + n_factors))
        self.free[self.role], self.free[self.factors] = self.biases, 1

    def _zero_vectors(self) -> np.ndarray:
        return aligned((len(self.counts), len(self.free)), np.float32)

    def widen(self, n_factors: int, variance: float, random: np.random.Generator | None) -> None:
        """Add factors of this prior variance, drawn from it or else 0, up to ``n_factors``."""
        old, new = self.vectors, slice(self.factors.stop, FIRST_FACTOR + n_factors)
        self._set_factor_count(n_factors)
        self.vectors = self._zero_vectors()
        self.vectors[:, : new.start] = old[:, : new.start]
        padding = np.eye(old.shape[1], self.vectors.shape[1])
        self.trend = self.trend @ padding
        self.posterior_variance = self.posterior_variance @ padding
        self.mean_square = self.mean_square @ padding
        self.prior_variance = np.maximum(self.prior_variance @ padding, variance)
        if random is not None:
            draws = random.random((len(old), new.stop - new.start), np.float32)
            draws -= 0.5
            draws *= (12 * variance) ** 0.5
            self.vectors[:, new] = draws
            self.mean_square[new] = variance

    def terms(self, other: "Side", noise: float, penalty: float | None) -> Terms:
        penalties = np.where(self.free, noise / self.prior_variance if penalty is None else penalty, 1.0)
        intercept, slope = self.trend
        return Terms(penalties, intercept, slope, other.posterior_variance, other.mean_square, self.free)

    def step(self, other: "Side", terms: Terms, with_gram: bool) -> float:
        """Descend, and keep the sums that the prior and a rotation need. Return the sum of squared errors."""
        stacked = np.array(terms, np.float32)

        def work(index: int) -> tuple[float, np.ndarray, np.ndarray | None]:
            block = self.blocks[index]
            vectors = self.vectors[block.rows]
            squares, sums = self.descend(block, vectors, other.vectors, stacked)
            gram = (vectors.T * self.counts[block.rows]) @ vectors if with_gram else None
            return squares, sums.astype(np.float64), gram

        squares, self.sums, gram = pool.fold(work, len(self.blocks))
        if gram is not None:
            self.gram = gram
        self.mean_square = self.sums[3] / self.nnz
        return squares

    def update_prior(self, terms: Terms, noise: float, *, trend: bool, variance: bool) -> None:
        """Update the posterior variances and the chosen parts of the prior, from the step just taken."""
        evidence = self.distinct_counts[:, None] * terms.mean_square
        inverse_hessian = 1 / (evidence + terms.penalty)
        self.posterior_variance = (noise * self.rating_shares).dot(inverse_hessian) * self.free
        determined = evidence * inverse_hessian  # the share of an entry that the ratings decide
        cross = self.sums[:2]
        if trend:
            # Newton's step for the best determined column. A longer one would oscillate.
            shares = np.maximum.reduce(determined, 1, initial=0.5)
            hessian = (self.weighted_design * shares).dot(self.design.T) + _TREND_RIDGE
            gradient = cross - (self.design_gram + _TREND_RIDGE).dot(self.trend)
            self.trend += self.free * lapack.dgesv(hessian, gradient)[2]
        if variance:
            explained = np.vecdot(self.trend.T, (2 * cross - self.design_gram.dot(self.trend)).T)
            degrees_of_freedom = self.weighted_design[0].dot(determined) + TINY
            estimate = np.maximum(self.sums[2] - explained, 0) / degrees_of_freedom
            # Factors go half of the way. The whole way oscillates, which can remove a real one.
            estimate[FIRST_FACTOR:] = np.sqrt(estimate * self.prior_variance)[FIRST_FACTOR:]
            self.prior_variance = np.minimum(np.maximum(estimate, _MIN_VARIANCE), _MAX_VARIANCE)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of the factors over the ratings. Without biases, the mean is 0."""
        gram = self.gram / np.float64(self.nnz)
        mean = gram[1 - self.role, self.factors]
        return mean, gram[self.factors, self.factors] - mean * mean[:, None]

    def rotate(
        self, rotation: np.ndarray, mean: np.ndarray, other_mean: np.ndarray, min_variance: float | None
    ) -> None:
        """Centre the factors and multiply them by ``rotation``, which may leave fewer. The bias compensates.

        With ``min_variance``, the prior is as wide as the factors are and no narrower than that.
        """
        old, old_factors = self.vectors, self.factors
        self._set_factor_count(rotation.shape[1])
        bias, one = self.role, 1 - self.role
        transform = np.zeros((old.shape[1], len(self.free)), np.float32)
        transform[bias, bias] = transform[one, one] = 1
        transform[old_factors, self.factors], transform[one, self.factors] = rotation, -mean @ rotation
        transform[old_factors, bias], transform[one, bias] = other_mean, -mean @ other_mean / 2
        if len(self.free) != old.shape[1]:
            self.vectors = self._zero_vectors()

        def work(block: RowBlock) -> None:
            self.vectors[block.rows] = old[block.rows] @ transform

        pool.each(work, self.blocks)
        self.trend[0, one], self.prior_variance[one] = self.biases, 0
        self.trend = self.trend @ transform * self.free
        self.posterior_variance = self.posterior_variance @ transform**2
        self.mean_square = (transform * (self.gram @ transform)).sum(axis=0, dtype=np.float64) / self.nnz
        if min_variance is None:
            self.prior_variance = np.maximum(self.prior_variance @ transform**2, _MIN_VARIANCE)
        else:
            self.prior_variance = np.maximum(self.mean_square, min_variance)

    def result(self, terms: Terms, *, learnt: bool) -> Vectors:
        used = self.factors.stop
        rows = np.empty((len(self.counts) + 1, used), np.float32)
        rows[:-1] = self.vectors[:, :used]
        average = (self.counts @ rows[:-1]).astype(np.float64) / self.nnz
        average[1 - self.role] = self.biases
        count_range = float(self.distinct_counts[0]), float(self.distinct_counts[-1])
        found = Vectors(rows, average, np.array(terms)[:, :used], self.mean_log_count, count_range)
        rows[-1] = rows[:-1][self.counts == 0] = found.prior_mean(0) if learnt else average
        return found
