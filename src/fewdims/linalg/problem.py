"""One matrix on its way through the routes: what has been summarised so far, and the hand-overs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewdims.matrix import (
    Matrix,
    Moments,
    Operand,
    Standardized,
    blocks,
    moments,
    require_memory,
    rereads_freely,
)
from fewdims.matrix.checks import fits_in_memory
from fewdims.matrix.rounded import RoundedMoments, rounded_moments
from fewdims.matrix.transposed import Transposed

from . import routes
from .axes import other_side
from .diagnostics import Diagnostics, Spectrum, warn_unconverged
from .forecast import Forecast
from .lanczos import DOUBLE_WIDTH, MAX_STEPS
from .planner import Plan, choose_route, eigen_patience, gains_by_rounding, multiplies_in_single
from .promise import EPS, Promise
from .rounded import RoundedGram, from_rounded_gram


@dataclass(frozen=True)
class Request:
    """What to decompose, and how accurately."""

    centre: bool
    scale: bool
    weights: np.ndarray | None
    dtype: np.dtype  # of the input, before any rescaling
    promise: Promise
    route: str | None
    seed: int
    may_grow: bool  # whether the number of components is only a first guess


def unit_deviation(summary: Moments, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Each column's scale, and the factor that standardises it. A constant column gets 1 and 0."""
    constant = summary.constant(dtype)
    scale = np.where(constant, 1, np.sqrt(summary.squares / (summary.count - 1)))
    return scale, ~constant / scale


class Problem:
    """Makes the first pass at once, so that the caller can check it before anything is solved.

    That pass is planned for ``k`` components, though more may be asked for if the request ``may_grow``.
    """

    def __init__(self, matrix: Matrix, request: Request, k: int, summary: Moments | None = None) -> None:
        self.matrix, self.request = matrix, request
        self.summary: Moments
        self.rounded: RoundedMoments | None = None
        self.passes, self.tried_lanczos = 0, False
        self.forecast = Forecast(matrix, request.promise, request.scale)
        self.remarks: list[str] = []
        self.single = multiplies_in_single(matrix, request.promise)
        if summary is not None:
            self.summary, self.passes = summary, 1
            return
        plan = self.plan(k)
        full = plan.route == "gram" and not plan.transposed
        # Each new guess would need its own correcting pass, which single precision mostly does without.
        may_round = full and request.weights is None and (self.single or not request.may_grow)
        if may_round and gains_by_rounding(matrix, k, self.forecast):
            self.rounded = rounded_moments(matrix, request.seed)
            self.summary, self.passes = self.rounded.exact, 1
        else:
            # The smaller values of a long spectrum would mostly drown in single precision.
            self._summarise(full, self.single and 4 * k <= matrix.shape[1])

    def plan(self, k: int, wish: str | None = None) -> Plan:
        matrix = self.matrix
        plan = choose_route(matrix, k, wish or self.request.route, self.forecast)
        if plan.route == "gram" and not fits_in_memory(plan.n_bytes):
            plan = choose_route(matrix, k, "lanczos")
        job = f"Finding {k:,} components of a {matrix.shape[0]:,} × {matrix.shape[1]:,} matrix"
        require_memory(plan.n_bytes, job, "Ask for fewer components.")
        return plan

    @cached_property
    def factor(self) -> np.ndarray | None:
        return unit_deviation(self.summary, self.request.dtype)[1] if self.request.scale else None

    @cached_property
    def total(self) -> float:
        """The sum of all σ²."""
        summary = self.summary
        squares = summary.squares + (0 if self.request.centre else summary.count * np.abs(summary.mean) ** 2)
        return float(squares.sum() if self.factor is None else squares @ self.factor**2)

    def solve(self, k: int) -> tuple[Spectrum, Diagnostics]:
        """At least ``k`` values with their right vectors."""
        # A scatter matrix that is at hand already beats any iteration.
        at_hand = (self.rounded or self.summary.scatter.ndim == 2) and not self.request.route
        plan = self.plan(k, "gram" if at_hand else None)
        found = self._lanczos(plan, k) if plan.route == "lanczos" else None
        if found is None:
            plan = plan if plan.route == "gram" else replace(self.plan(k, "gram"), reason=plan.reason)
            found = self._gram(plan, k)
        if plan.transposed:
            left, values = found.vectors[:, :k], found.values[:k]
            right = other_side(self._columns.times, left, values, EPS)
            found = replace(found, values=values, vectors=right, left=left)
        self.passes += found.passes + plan.transposed
        route = "lanczos" if found.measured else plan.route  # It may have finished for the Gram matrix.
        reason = "; ".join(dict.fromkeys(filter(None, [plan.reason, *self.remarks, found.remark])))
        return found, Diagnostics(route, reason, self.passes, float(found.residual), found.measured)

    def _lanczos(self, plan: Plan, k: int) -> Spectrum | None:
        """None where the Gram matrix should take over."""
        gram = choose_route(self.matrix, k, "gram")
        patience = plan.patience if plan.patience and fits_in_memory(gram.n_bytes) else None
        # A narrow block is bound by reading the rows, so double precision comes almost free.
        single = self.single and plan.width > DOUBLE_WIDTH
        dtype = blocks.float_dtype(self.matrix.dtype) if single else self._rows.wide_dtype
        request, self.tried_lanczos = self.request, True
        found, converged = routes.krylov(
            self._operand(plan),
            k,
            request.promise,
            dtype,
            request.seed,
            patience or MAX_STEPS,
            plan.width,
        )
        if not converged and patience:
            self.passes += found.passes
            self.remarks.append("Lanczos was slow on this spectrum, so the Gram matrix took over")
            return None
        if not converged:
            warn_unconverged(
                f"Lanczos stopped after {found.passes:,} steps at a residual of {found.residual:.1e}, "
                f"short of the {request.promise.residual:.0e} asked. Loosen tol, or ask for other components."
            )
        return found

    def _rounded_gram(self, rounded: RoundedMoments, k: int) -> Spectrum | None:
        """None where the rounding was too coarse for this spectrum."""
        summary = rounded.rounded
        # Rounding at random has a standard deviation of at most half a step.
        deviation = rounded.step / 2 * (1 if self.factor is None else self.factor)
        gram = RoundedGram(self._gram_of(summary), summary.count, deviation, summary.rounding)
        dtype = np.dtype(np.float32 if self.single else np.float64)
        found, is_kept = from_rounded_gram(gram, self._rows, k, self.request.promise, dtype)
        if is_kept:
            return found
        self.rounded = None
        self.passes += found.passes
        self.remarks.append("16 bits were too few for this spectrum, so it was summed again")
        return None

    def _gram_of(self, summary: Moments) -> np.ndarray:
        gram = summary.scatter if self.request.centre else summary.about_zero()
        return gram if self.factor is None else gram * self.factor * self.factor[:, None]

    def _gram(self, plan: Plan, k: int) -> Spectrum:
        if self.rounded and (from_rounded := self._rounded_gram(self.rounded, k)):
            return from_rounded
        if plan.transposed:
            gram, exact = self._row_gram
            rounding, hidden = 0.0 if exact else EPS, self._columns.hidden
        else:
            if self.summary.scatter.ndim == 1:
                self._summarise(full=True, single=False)
            gram, rounding, hidden = self._gram_of(self.summary), self.summary.rounding, 0.0
        promise = self.request.promise
        # Double precision gets its last digits cheaply enough.
        tol = promise.residual / 100 if promise.allows_single else 0
        found, noise = routes.from_gram(gram, k, rounding, hidden, tol)
        drowned = noise > promise.slack(found.values**2, found.values[0] ** 2)
        if self.request.centre and k == self.matrix.shape[0]:
            drowned[-1] = False
            found.values[-1] = 0  # Centring takes exactly one dimension from the rows.
        if not drowned.any():
            return found if rounding else replace(found, remark="it was summed exactly in integers")
        if rounding > EPS:
            self.remarks.append("small values needed a pass in double precision")
            self._summarise(full=True, single=False)
            return self._gram(plan, k)
        if rereads_freely(self.matrix) and eigen_patience(len(gram), k) and not self.tried_lanczos:
            # A few components of many cost less with the large ones locked than all the trailing axes do.
            narrow = self.plan(k, "lanczos")
            if narrow.transposed == plan.transposed and (locked := self._lanczos(narrow, k)) is not None:
                return locked
        whole = found if k == len(gram) else routes.from_gram(gram, len(gram), rounding, hidden)[0]
        return routes.refine(self._operand(plan), whole)

    def _summarise(self, full: bool, single: bool) -> None:
        self.summary = moments(self.matrix, self.request.weights, full=full, single=single)
        self.passes += 1
        for derived in ("factor", "total", "_rows", "_columns", "_row_gram"):
            vars(self).pop(derived, None)

    def _operand(self, plan: Plan) -> Operand:
        return self._columns if plan.transposed else self._rows

    @cached_property
    def _rows(self) -> Standardized:
        summary = self.summary if self.request.centre else None
        return Standardized(self.matrix, summary, self.factor, self.request.weights)

    @cached_property
    def _columns(self) -> Transposed:
        return Transposed(self._rows)

    @cached_property
    def _row_gram(self) -> tuple[np.ndarray, bool]:
        self.passes += 1
        return self._columns.row_gram
