"""How well a picture of the rows keeps their neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.matrix import as_matrix
from fewdims.neighbors import Targets, distinct, in_memory, spans, squared_distances

_NEIGHBOURS, _SAMPLE, _MOST_PAIRS = 10, 500, 2 * 10**7


@dataclass(frozen=True)
class Faithfulness:
    """Of each row's ten nearest in the picture: the share that really are, and a score for how near the
    others are, which is Venna and Kaski's trustworthiness.
    """

    kept: float
    trust: float


def faithfulness(X: Any, places: np.ndarray) -> Faithfulness:
    """Measured round up to 500 of the distinct rows, against all of them."""
    points = distinct(in_memory(as_matrix(X), "Comparing neighbours"))
    n_rows, pictured = points.count, distinct(places)
    places = pictured.rows[pictured.inverse[points.firsts()]]
    k = min(_NEIGHBOURS, max((n_rows - 1) // 2, 1))
    sample = min(n_rows, _SAMPLE, max(_MOST_PAIRS // n_rows, 50))
    targets, picture = Targets(points.rows), Targets(places)
    # Distinct rows lie in a scrambled order, so the first are a fair sample.
    ranks = np.concatenate([_true_ranks(part, targets, picture, k) for part in spans(sample, n_rows, 2**21)])
    worst = k * (2 * n_rows - 3 * k - 1) / 2
    trust = 1 - np.maximum(ranks - k, 0).sum(1).mean() / max(worst, 1)
    return Faithfulness(float(np.mean(ranks <= k)), float(trust))


def _true_ranks(part: slice, targets: Targets, picture: Targets, k: int) -> np.ndarray:
    """For the ``k`` nearest to each row in the picture, their ranks by true distance, from 1."""
    true, shown = (squared_distances(side.points[part], side) for side in (targets, picture))
    np.fill_diagonal(shown[:, part], np.inf)
    theirs = np.take_along_axis(true, np.argpartition(shown, k - 1)[:, :k], axis=1)
    return np.column_stack([np.count_nonzero(true < column[:, None], axis=1) for column in theirs.T])
