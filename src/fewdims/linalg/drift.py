"""Partial reorthogonalisation (Simon, 1984): when a Lanczos block may skip the full projection."""

from dataclasses import dataclass


@dataclass
class DriftBound:
    """Bounds on how far the last two blocks are from orthogonal to the rest of the basis.

    The loss of orthogonality obeys Lanczos's three-term recurrence, driven by the operator's rounding.
    """

    allowed: float = 0.0
    spread: float = 0.0  # of the operator's eigenvalues
    rounding: float = 0.0  # of one product with the operator
    previous: float = 0.0
    latest: float = 0.0
    ever_drifted: bool = False

    def next_overlap(self, coupling_norm: float) -> float:
        """A bound on the next block's overlap with the basis, before that block is normalised."""
        return self.spread * self.latest + coupling_norm * self.previous + self.rounding

    def record(self, drift: float) -> None:
        self.previous, self.latest = self.latest, drift
        self.ever_drifted |= drift > 0
