"""The moments of the rows outside each block and, last, of all the rows. Stacked, they cost few calls."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewdims.linalg import top_eigenpairs
from fewdims.linalg.promise import EPS
from fewdims.matrix import Moments, pool

_PIECE_CELLS = 2**12
# Up to here, all the eigenvectors cost little more than a few.
_FEW_COLUMNS = 100
# Matrices smaller than this are done before a thread could wake.
_TINY = 20


@dataclass(frozen=True)
class Sets:
    counts: np.ndarray
    origins: np.ndarray
    offsets: np.ndarray
    scatters: np.ndarray  # or only their diagonals

    @classmethod
    def of(cls, parts: list[Moments]) -> "Sets":
        """They are sums, and not differences from the whole: a constant column must stay exactly so."""
        origins, offsets = np.array([p.origin for p in parts]), np.array([p.offset for p in parts])
        members = 1 - np.eye(len(parts) + 1, len(parts))
        sizes = members * [part.count for part in parts]
        counts, own = sizes.sum(axis=1), origins[members.argmax(axis=1)]
        gaps = origins - own[:, None] + offsets
        gaps -= (means := (sizes[:, None] @ gaps) / counts[:, None, None])
        gaps *= np.sqrt(sizes)[:, :, None]
        scatters = gaps.mT @ gaps if parts[0].scatter.ndim == 2 else np.einsum("ijk,ijk->ik", gaps, gaps)
        totals, cells = scatters.reshape(len(counts), -1), [part.scatter.ravel() for part in parts]
        for start in range(0, totals.shape[1], _PIECE_CELLS):
            piece = slice(start, start + _PIECE_CELLS)
            totals[:, piece] += members @ np.array([part[piece] for part in cells])
        return cls(counts, own, means[:, 0], totals.reshape(scatters.shape))

    def summary(self, at: int = -1) -> Moments:
        return Moments(float(self.counts[at]), self.origins[at], self.offsets[at], self.scatters[at], EPS)

    def side_by_side(self) -> Moments:
        """The columns of every set as those of one summary, each with its own count."""
        squares = self.scatters if self.scatters.ndim == 2 else self.scatters.diagonal(0, 1, 2)
        counts: Any = self.counts.repeat(squares.shape[1])
        return Moments(counts, self.origins.ravel(), self.offsets.ravel(), squares.ravel())


def top_of_each(covariances: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest eigenvalues of each matrix, and their vectors as rows."""
    if (size := covariances.shape[1]) > max(_FEW_COLUMNS, 6 * k):
        found = pool.each(partial(top_eigenpairs, k=k), covariances)
        return np.array([values for values, _ in found]), np.array([vectors.T for _, vectors in found])
    stacks = (
        [covariances] if size < _TINY else np.array_split(covariances, min(pool.cpus(), len(covariances)))
    )
    found = pool.each(np.linalg.eigh, stacks)
    values, vectors = (np.concatenate(parts)[..., : -k - 1 : -1] for parts in zip(*found, strict=True))
    return values, np.ascontiguousarray(vectors.mT)
