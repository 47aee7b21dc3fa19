"""What k-means asks of a backend. Each operation works on one block of rows, inside a sweep."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from fewdims.matrix import Matrix
from fewdims.typing import Block

# The float64 cells of a cache line, to which a table of centres for CSR rows is padded.
LINE_CELLS = 8

# Per-row state that lets an assigner skip rows in the next iteration. Only the assigner reads it.
Bounds: TypeAlias = tuple[np.ndarray, ...] | None
# ``residuals(block, labels)``: the squared distance from each row to the centre that its label names.
Residuals: TypeAlias = Callable[[Block, np.ndarray], np.ndarray]


class Assigned(NamedTuple):
    labels: np.ndarray  # int32, on the block's device
    bounds: Bounds
    checksum: float  # in the first iteration, not finite if a row is not


class Entries(NamedTuple):
    """Rows of a block that enter clusters, or leave them if the weight is negative."""

    rows: np.ndarray  # intp
    clusters: np.ndarray  # int32
    weights: np.ndarray  # float64


class Assigner(Protocol):
    """Gives each row its nearest centre, the first in a tie."""

    def __call__(self, block: Block, labels: np.ndarray | None, bounds: Bounds) -> Assigned:
        """``labels`` and ``bounds`` are those of the last iteration, or None. It may overwrite them."""

    def moved(self, centres: np.ndarray, shifts: np.ndarray) -> "Assigner":
        """The assigner of the next iteration, whose centres lie ``shifts`` away from these."""


class Backend(Protocol):
    def assigner(self, centres: np.ndarray, iterated: Matrix | None = None) -> Assigner:
        """``iterated`` is the matrix on which iterations will follow, if any will."""

    def residuals(self, centres: np.ndarray) -> Residuals: ...

    def reference(self, centres: np.ndarray) -> np.ndarray | None:
        """The points about which `sums` should be taken, so that a large offset costs no digits."""

    def sums(self, block: Block, entries: Entries, reference: np.ndarray | None, n_clusters: int) -> Block:
        """Σ weight · (row − reference) over the entries of each cluster, in float64 on the host."""
