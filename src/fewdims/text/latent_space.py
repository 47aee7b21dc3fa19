"""The truncated SVD of a document-term matrix, in float32."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from fewdims.base import Projector
from fewdims.linalg import Diagnostics, decompose
from fewdims.matrix import as_matrix, require_memory

# A part this small of a float32 vector is the solver's error, and its direction means nothing.
_NOISE = 3e-5


@dataclass(frozen=True)
class LatentSpace:
    """The result of `latent_space`."""

    components: np.ndarray  # k × terms, with each term's numbers together in memory
    singular_values: np.ndarray
    shares: np.ndarray  # of the sum of squares
    weights: np.ndarray  # of each coordinate
    diagnostics: Diagnostics


def latent_space(rows: csr_matrix, n_components: int, tol: float | None, seed: int) -> LatentSpace:
    """At most so many components. If that truncates nothing, the weights favour the leading ones instead."""
    full_rank = min(int(np.count_nonzero(np.diff(rows.indptr))), rows.shape[1])
    k = min(n_components, full_rank)
    require_memory(8 * k * sum(rows.shape), f"An index in {k:,} dimensions", "Ask for fewer components.")
    found = decompose(as_matrix(rows), k, tol=tol, seed=seed).top(k)
    # Repeated documents leave null axes, which are arbitrary.
    found = found.top(int(np.count_nonzero(found.values > _NOISE * found.values[0])))
    is_truncated = len(found.values) == k < full_rank
    weights = np.ones(k) if is_truncated else np.sqrt(found.values / found.values[0])
    components = found.axes.T.astype(np.float32, order="C").T
    return LatentSpace(
        components,
        found.values.astype(np.float32),
        found.explained_variance_ratio,
        weights,
        found.diagnostics,
    )


def coordinates(rows: csr_matrix, components: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rows in the space."""
    # A query touches a few terms, and must not wait while the projector lays out all of them.
    are_few = rows.nnz < 16 * rows.shape[1]
    scores = rows @ components.T if are_few else Projector(components.T)(as_matrix(rows))
    return without_noise(scores) * weights.astype(np.float32)


def without_noise(rows: np.ndarray) -> np.ndarray:
    """Clear the rows that lie outside the space, such as a document that shares no word with any other."""
    rows[np.einsum("ij,ij->i", rows, rows) < _NOISE**2] = 0
    return rows


class GrowingRows:
    """Rows with spare room after them, so that many small additions stay cheap."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = self._room = rows

    def append(self, added: np.ndarray) -> np.ndarray:
        """All the rows so far. Arrays that were returned earlier stay as they are."""
        size = len(self.rows) + len(added)
        if len(self._room) < size:
            self._room = np.empty((size + size // 4, added.shape[1]), added.dtype)
            self._room[: len(self.rows)] = self.rows
        self._room[len(self.rows) : size] = added
        self.rows = self._room[:size]
        return self.rows
