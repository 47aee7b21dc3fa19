"""The moments of the rows outside each block and, last, of all the rows. Stacked, they cost few calls."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.linalg.promise import EPS
from fewdims.matrix import Moments

_PIECE_CELLS = 2**12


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
        gaps = origins - own[:, None]
        gaps += offsets
        means = (sizes[:, None] @ gaps) / counts[:, None, None]
        gaps -= means
        if parts[0].scatter.ndim == 2:
            scatters = gaps.mT @ (gaps * sizes[:, :, None])
        else:
            scatters = (sizes[:, None] @ np.square(gaps, out=gaps))[:, 0]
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
