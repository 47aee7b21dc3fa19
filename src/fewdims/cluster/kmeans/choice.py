"""How many clusters there are: the number whose rows fit their own cluster best, by silhouette."""

from dataclasses import dataclass

import numpy as np

from fewdims import neighbors
from fewdims.matrix import progress

from .lloyd import Stopping, lloyd
from .points import Points
from .seeding import plus_plus
from .swaps import polish

SAMPLE_ROWS = 2000
_FEW, _MANY = 10, (12, 15, 19, 24, 30, 38, 48, 60)
# Silhouettes creep up with the count even on noise, so more than a few clusters must lead by this much.
_CLEAR_LEAD = 0.05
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
        cluster and b to the nearest other. It is 0 for one cluster. The highest
        wins, but more than 10 clusters must lead by 0.05.
    explained : ndarray
        For each, the share of the scatter that lies between the clusters: the "elbow" curve.
    n_rows : int
        The rows that were judged: all, or a sample.
    """

    counts: np.ndarray
    silhouettes: np.ndarray
    explained: np.ndarray
    n_rows: int

    @property
    def best(self) -> int:
        return int(self.counts[np.argmax(self.silhouettes - _CLEAR_LEAD * (self.counts > _FEW))])

    @property
    def silhouette(self) -> float:
        return float(self.silhouettes[self.counts == self.best][0])

    def __str__(self) -> str:
        if len(self.counts) == 1:
            return "There are too few distinct rows for more than one cluster."
        verdict = next(words for least, words in _VERDICTS.items() if self.silhouette > least)
        return (
            f"Chose {self.best} clusters by silhouette ({self.silhouette:.2f}), "
            f"having tried from 2 to {self.counts[-1]}. {verdict}."
        )


def choose(sample: Points, rng: np.random.Generator) -> ClusterChoice:
    """Try every small count and a ladder of larger ones, then close in on the best."""
    n_rows = sample.matrix.shape[0]
    weights = np.ones(n_rows) if sample.weights is None else sample.weights
    filled = int(np.count_nonzero(weights))
    waiting = [*range(2, min(_FEW, filled // 2) + 1), *(k for k in _MANY if 8 * k <= filled)]
    # Each seed is picked without regard to later ones, so the first few are a start for fewer clusters.
    distances, seeds = _distances(sample), plus_plus(sample, max(waiting, default=1), rng)
    scatter, tried = lloyd(sample, seeds[:1], _STOPPING).inertia, {1: (0.0, 0.0)}
    while True:
        for k in waiting:
            progress.report("numbers of clusters", len(tried))
            if (found := polish(sample, seeds[:k], _STOPPING)).sizes.all():
                tried[k] = silhouette(distances, found.labels, weights), 1 - found.inertia / scatter
            else:
                break
        counts = sorted(tried)
        scores, explained = np.array([tried[k] for k in counts]).T
        choice = ClusterChoice(np.array(counts), scores, explained, n_rows)
        place = counts.index(choice.best)
        beside = {(choice.best + k) // 2 for k in counts[max(place - 1, 0) : place + 2]} - tried.keys()
        if not beside or beside == set(waiting):
            return choice
        waiting = sorted(beside)


def silhouette(distances: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Rousseeuw's mean silhouette, with weights. A row that is alone in its cluster scores 0."""
    rows = np.arange(len(labels))
    members = (labels[:, None] == np.unique(labels[weights > 0])) * weights[:, None]
    own, sizes = members.argmax(axis=1), members.sum(axis=0)
    sums = distances @ members
    others = sizes[own] - weights
    within = sums[rows, own] / np.where(others > 0, others, 1)
    sums[rows, own] = np.inf
    between = (sums / sizes).min(axis=1)
    judged = (others > 0) & np.isfinite(between) & (between > 0)
    scores = (between - within)[judged] / np.maximum(between, within)[judged]
    return float(scores @ weights[judged] / weights.sum())


def _distances(sample: Points) -> np.ndarray:
    rows = sample.matrix.collect()
    squares = neighbors.squared_distances(rows, neighbors.Targets(rows)).astype(np.float64, copy=False)
    return squares / 2 if sample.space.cosine else np.sqrt(squares, out=squares)
