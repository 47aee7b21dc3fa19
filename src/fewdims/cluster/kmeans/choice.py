"""The number of clusters: the smallest whose mean silhouette is about as high as the best."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewdims import neighbors
from fewdims.matrix import blocks, progress
from fewdims.messages import Message, Parameter
from fewdims.typing import Block

from . import fitting
from .lloyd import Clustering, Stopping, nearest_centres
from .points import Points
from .seeding import plus_plus

_SAMPLE_ROWS = 2000
_FEW, _MANY = 10, (12, 15, 19, 24, 30, 38, 48, 60)
# Silhouettes creep up with the count even on noise, so more than a few clusters must lead by this much.
_CLEAR_LEAD = 0.05
# A silhouette counts as the best within its standard error, or within this share of what the best lacks of 1.
_TIE = 0.01
# The counts share the restarts of a few fits.
_SHARED_BUDGET = 4
_STOPPING = Stopping(100, 1e-4)
# Kaufman and Rousseeuw's reading of a mean silhouette.
_VERDICTS = {
    0.5: "They are well apart",
    0.25: "They overlap",
    -np.inf: "That is weak: the rows may form no separate groups at all",
}


@dataclass(frozen=True)
class ClusterChoice:
    """The evidence for a number of clusters.

    Attributes
    ----------
    counts : ndarray
        The numbers of clusters that were tried, from 1 up.
    silhouettes : ndarray
        For each, the mean over rows of (b − a) / max(a, b), where a is a row's mean distance to its own
        cluster and b to the nearest other. It is 0 for one cluster.
    explained : ndarray
        For each, the share of the sum of squares that lies between the clusters: the elbow curve.
    n_rows : int
        The rows that were judged: all, or a sample.
    best : int
        The smallest count whose silhouette is about as high as the highest. Its figures are those of the
        fitted model.
    """

    counts: np.ndarray
    silhouettes: np.ndarray
    explained: np.ndarray
    n_rows: int
    best: int

    @property
    def silhouette(self) -> float:
        """The mean silhouette of the chosen clustering."""
        return float(self.silhouettes[self.counts == self.best][0])

    def __str__(self) -> str:
        if len(self.counts) == 1:
            return "There are too few distinct rows for more than one cluster."
        verdict = next(words for least, words in _VERDICTS.items() if self.silhouette > least)
        return (
            f"Chose {self.best} clusters, the fewest from 2 to {self.counts[-1]} with about the best "
            f"silhouette ({self.silhouette:.2f}). {verdict}."
        )


@dataclass(frozen=True)
class _Trial:
    centres: np.ndarray
    silhouette: float
    standard_error: float
    inertia: float


class CountSearch:
    """Clusters a sample into every small count and a ladder of larger ones, then closes in on the best.

    It has random numbers of its own, so that the count does not depend on the user's seed.
    """

    def __init__(self, points: Points, column_weights: ArrayLike | None = None) -> None:
        rng = np.random.default_rng(0)
        self.sample = fitting.uniform_sample(points, min(_SAMPLE_ROWS, fitting.sample_size(points, 16)), rng)
        rows = (
            self.sample.rows
            if column_weights is None
            else _weighted_columns(self.sample.rows, column_weights)
        )
        self.distances = neighbors.pairwise_distances(rows, squared=points.space.cosine)
        n_rows = len(self.distances)
        counts = [*range(1, max(min(_FEW, n_rows // 2), 1) + 1), *(k for k in _MANY if 8 * k <= n_rows)]
        # Each seed is picked without regard to later ones, so the first few are a start for fewer clusters.
        n_starts = fitting.cheap_starts(self.sample, 2 * _SHARED_BUDGET)
        self._seeds = [plus_plus(self.sample, counts[-1], rng) for _ in range(n_starts)]
        self.trials: dict[int, _Trial] = {}
        while self._try(counts):
            tried = sorted(self.trials)
            place = tried.index(self.best)
            counts = sorted({(self.best + k) // 2 for k in tried[max(place - 1, 0) : place + 2]})

    @property
    def best(self) -> int:
        scores = {k: trial.silhouette - _CLEAR_LEAD * (k > _FEW) for k, trial in self.trials.items() if k > 1}
        if not scores:
            return 1
        top = max(scores, key=scores.__getitem__)
        margin = max(self.trials[top].standard_error, _TIE * (1 - self.trials[top].silhouette))
        return min(k for k, score in scores.items() if score >= scores[top] - margin)

    def evidence(self, final: Clustering) -> ClusterChoice:
        """The figures of every count. Those of the chosen one describe the ``final`` clustering."""
        trials = self.trials | {self.best: self._judged(final.centres)}
        counts = sorted(trials)
        silhouettes = np.array([trials[k].silhouette for k in counts])
        inertias = np.array([trials[k].inertia for k in counts])
        explained = 1 - inertias / inertias[0] if inertias[0] else np.zeros(len(counts))
        return ClusterChoice(np.array(counts), silhouettes, explained, len(self.distances), self.best)

    def _try(self, counts: list[int]) -> bool:
        """Cluster into those of the counts that are new, and say whether any was possible."""
        n_before = len(self.trials)
        for k in counts:
            if k in self.trials:
                continue
            progress.report("numbers of clusters", len(self.trials))
            n_starts = 1 if k == 1 else fitting.cheap_starts(self.sample, k * _SHARED_BUDGET)
            found = fitting.best_of(self.sample, [seeds[:k] for seeds in self._seeds[:n_starts]], _STOPPING)
            if not found.counts.all():  # There are no more distinct rows.
                break
            self.trials[k] = self._judged(found.centres)
        return len(self.trials) > n_before

    def _judged(self, centres: np.ndarray) -> _Trial:
        weights = self.sample.weights
        labels, _, inertia = nearest_centres(self.sample.points.matrix, centres, weights)
        scores = silhouette_samples(self.distances, labels, weights)
        mean = np.average(scores, weights=weights)
        variance = np.average((scores - mean) ** 2, weights=weights)
        return _Trial(centres, float(mean), float(np.sqrt(variance / len(scores))), inertia)


def _weighted_columns(rows: Block, column_weights: ArrayLike) -> Block:
    weights = np.asarray(column_weights, np.float64)
    if weights.shape != rows.shape[1:] or weights.min() < 0 or not 0 < weights.max() < np.inf:
        text = f"$weights must be {rows.shape[1]:,} finite numbers from 0 up, and not all 0."
        raise ValueError(Message(text, weights=Parameter("silhouette_weights")))
    return blocks.affine(rows, np.sqrt(weights / weights.max()), None, weights.dtype)


def silhouette_samples(distances: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rousseeuw's silhouette of each row, with weights. A row that is alone in its cluster scores 0."""
    rows, (_, own) = np.arange(len(labels)), np.unique(labels, return_inverse=True)
    members = (own[:, None] == np.arange(own.max() + 1)) * weights[:, None]
    sizes, sums = members.sum(axis=0), distances @ members
    companions = sizes[own] - weights
    within = sums[rows, own] / np.where(companions > 0, companions, 1)
    sums[rows, own] = np.inf
    between = (sums / sizes).min(axis=1)
    is_defined = (companions > 0) & np.isfinite(between) & (between > 0)
    return np.divide(between - within, np.maximum(between, within), np.zeros(len(rows)), where=is_defined)
