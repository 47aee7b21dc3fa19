"""Steps for a small NumPy block, in as few calls as will do."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from .afresh import Afresh, sizes


def nearest(block: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels = _labels(block, centres)
    return labels, own_squares(block, centres, labels)


def own_squares(block: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    gaps = np.subtract(block, centres.take(labels, axis=0), dtype=np.float64)
    return np.einsum("ij,ij->i", gaps, gaps)


def tally(
    block: np.ndarray, weights: np.ndarray | None, centres: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    k, n_rows = len(centres), len(labels)
    found, members = np.empty((k, centres.shape[1] + 2)), np.zeros((k, n_rows))
    members[labels, np.arange(n_rows)] = 1.0 if weights is None else weights
    found[:, :-2] = members.dot(np.subtract(block, centres.take(labels, axis=0), dtype=np.float64))
    found[:, -2:] = sizes(labels, weights, k)
    return found


def _labels(block: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return cdist(block, centres, "sqeuclidean").argmin(axis=1).astype(np.int32)


Rounds = partial(Afresh, _labels, tally)
