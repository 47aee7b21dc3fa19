"""The routes to a spectrum. Each keeps the promise, or says that it did not."""

from dataclasses import replace

import numpy as np

from fewdims.matrix import Operand
from fewdims.matrix.devices import adjoint

from .axes import graded_svd
from .diagnostics import Spectrum
from .lanczos import lanczos
from .promise import EPS, NOISE, WELL_CONDITIONED, Promise
from .symmetric import top_of_gram

# Vectors whose eigenvalue is above this share of the largest are good enough to project out.
_TRAILING = 1e-5
# The share of the promised error that an iteration may use; the rest is for rounding.
_SAFETY = 0.7


def direct(rows: np.ndarray) -> Spectrum:
    left, values, axes = np.linalg.svd(rows, full_matrices=False)
    return Spectrum(values, adjoint(axes), 0, NOISE * EPS * min(rows.shape) ** 0.5, left=left)


def axes_only(rows: np.ndarray) -> Spectrum:
    """`direct` without the left vectors. Well-conditioned tall rows lose nothing to their Gram matrix."""
    if len(rows) >= rows.shape[1]:
        gram = adjoint(rows) @ rows
        diagonal = gram.diagonal().real
        if diagonal.min() > WELL_CONDITIONED * diagonal.max():
            squares, vectors = np.linalg.eigh(gram)
            if squares[0] > WELL_CONDITIONED * squares[-1]:
                return Spectrum(np.sqrt(squares[::-1]), vectors[:, ::-1], 0, NOISE * EPS * len(gram) ** 0.5)
    return replace(direct(rows), left=None)


def from_gram(
    gram: np.ndarray, k: int, rounding: float, hidden: float, tol: float = 0
) -> tuple[Spectrum, np.ndarray]:
    """The top of a Gram matrix's spectrum, and how far rounding may have moved each σ².

    ``rounding`` is that of the matrix's entries, and ``hidden`` the norm of what was subtracted from it.
    The solver may leave a residual of ``tol`` times each value.
    """
    diagonal = gram.diagonal().real
    squares, vectors = top_of_gram(gram, k, tol)
    noise = NOISE * (EPS * (squares[0] + hidden) + rounding * (diagonal @ np.abs(vectors) ** 2))
    noise[np.count_nonzero(diagonal > 0) :] = 0
    residual = tol + NOISE * (EPS * np.sqrt(len(gram)) + rounding / 4 + EPS * hidden / (squares[0] or 1))
    return Spectrum(np.sqrt(np.maximum(squares, 0)), vectors, 0, residual), noise


def refine(operand: Operand, whole: Spectrum) -> Spectrum:
    """Recover the values that drowned in a Gram matrix, by one more pass along its trailing axes."""
    leading = int(np.sum(whole.values**2 > _TRAILING * whole.values[0] ** 2))
    # Where too tight a tolerance or a large correction is the cause, nothing leads.
    leading = 0 if leading == len(whole.values) else leading
    trailing = whole.vectors[:, leading:]
    values, rotation = graded_svd(operand.gram(trailing))
    values = np.concatenate([whole.values[:leading], values])
    order = np.argsort(-values, kind="stable")
    vectors = np.hstack([whole.vectors[:, :leading], trailing @ rotation])
    remark = "ill-conditioned, so a second pass refined the small values"
    return Spectrum(values[order], vectors[:, order], 1, whole.residual, remark=remark)


def krylov(
    operand: Operand,
    k: int,
    promise: Promise,
    dtype: np.dtype,
    seed: int,
    max_steps: int,
    width: int,
) -> tuple[Spectrum, bool]:
    """Block Lanczos on AᵀA, and whether it converged.

    Values too small to see beside the largest are found in further rounds, with the larger ones locked:
    rounding then shrinks with the largest value that is left.
    """
    wide = np.result_type(dtype, np.float64)
    rounding, hidden = float(np.finfo(dtype).eps), operand.hidden
    squares, vectors = np.empty(0), np.empty((operand.shape[1], 0), wide)
    steps, rounds, residual, converged = 0, 0, 0.0, True

    def noise_of(values: np.ndarray) -> float:
        top = max(values[0], 0)
        sizes = (squares[0] + hidden) * top if len(squares) else (top + hidden) ** 2
        return NOISE * rounding * sizes**0.5 / 2

    def slack_of(values: np.ndarray) -> np.ndarray:
        largest = squares[0] if len(squares) else max(values[0], 0)
        return np.minimum(promise.slack(values, largest), promise.residual * largest) * _SAFETY

    def visible(noise: float, slack: np.ndarray) -> int:
        return max(1, int(np.count_nonzero(slack >= min(noise, slack[0]))))

    def allowed(values: np.ndarray) -> np.ndarray:
        noise, slack = noise_of(values), slack_of(values)
        if (count := visible(noise, slack)) == len(values):
            return np.maximum(slack, noise / NOISE)
        # Locked vectors must be as good as rounding allows, and the others can wait.
        return np.where(np.arange(len(values)) < count, noise / 4, np.inf)

    while len(squares) < k:
        pairs = lanczos(
            lambda block: operand.normal(block, dtype),
            operand.shape[1],
            k - len(squares),
            allowed,
            dtype=wide,
            seed=seed + rounds,
            max_steps=max_steps - steps,
            width=width,
            locked=vectors,
            semidefinite=True,
            noise=lambda values: 4 * noise_of(values),
        )
        noise = noise_of(pairs.values)
        count = visible(noise, slack_of(pairs.values)) if pairs.converged else len(pairs.values)
        residual = max(residual, pairs.residuals[:count].max() + noise)
        squares = np.concatenate([squares, np.maximum(pairs.values[:count], 0)])
        vectors = np.hstack([vectors, pairs.vectors[:, :count]]) if rounds else pairs.vectors[:, :count]
        steps, rounds, converged = steps + pairs.steps, rounds + 1, pairs.converged
    residual /= squares[0] or 1
    if rounds == 1 and squares[-1] > _TRAILING * hidden:
        return Spectrum(np.sqrt(squares), vectors, steps, residual, measured=True), converged
    values, rotation = graded_svd(operand.gram(vectors))
    remark = "ill-conditioned, so the small values were found with the large ones locked"
    return Spectrum(values, vectors @ rotation, steps + 1, residual, True, remark), converged
