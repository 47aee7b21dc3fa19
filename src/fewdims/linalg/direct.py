"""A small matrix, which goes to LAPACK as a dense copy in double precision."""

import numpy as np

from fewdims.matrix import Matrix, Moments, blocks, require_memory

from . import routes
from .diagnostics import Diagnostics, Spectrum
from .planner import Plan
from .problem import Request, unit_deviation


class DirectProblem:
    """Like a `Problem`, it summarises the rows at once and solves when asked."""

    def __init__(self, matrix: Matrix, request: Request, plan: Plan, both_sides: bool) -> None:
        require_memory(plan.n_bytes, "The direct route", "Let the planner choose.")
        self.request, self.plan, weights = request, plan, request.weights
        rows = blocks.to_dense(matrix.collect()).astype(np.promote_types(matrix.dtype, np.float64), order="F")
        origin = rows[0 if weights is None else weights.argmax()].copy()
        centred, shares = rows - origin, np.ones(len(rows)) if weights is None else weights
        count = float(len(rows) if weights is None else weights.sum())
        centred -= (offset := shares @ centred / count)
        self.summary = Moments(count, origin, offset, shares @ (centred * centred.conj()).real)
        self.rows = centred if request.centre else rows
        self.total, self.full = 0.0, both_sides or request.route is not None

    def solve(self, k: int) -> tuple[Spectrum, Diagnostics]:
        """Every component, whatever ``k`` is."""
        request, rows = self.request, self.rows
        if request.scale:
            rows *= unit_deviation(self.summary, request.dtype)[1]
        if request.weights is not None:
            rows *= np.sqrt(request.weights)[:, None]
        found = routes.direct(rows) if self.full else routes.axes_only(rows)
        self.total = found.values @ found.values
        return found, Diagnostics("direct", self.plan.reason, 1, found.residual, measured=False)
