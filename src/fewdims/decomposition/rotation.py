"""Rotations of loadings (columns × factors) towards simple structure, with R's conventions.

Varimax and promax are those of R's stats package, with Kaiser's normalisation. Quartimax and oblimin are
those of GPArotation, without it. Every criterion has local optima, so each is tried from several starts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fewdims.base import check_choice
from fewdims.base.state import Floats, Record
from fewdims.linalg import orient, warn_unconverged
from fewdims.matrix import pool

RotationName: TypeAlias = Literal["varimax", "quartimax", "promax", "oblimin"]
OBLIQUE = ("promax", "oblimin")

_MAX_ITER = 20_000
# L-BFGS starts afresh after so many steps, with the curvatures of that moment.
_STEPS_PER_ROUND = 25
# There are as many starts as fit in so many multiplications a step, within this limit.
_STARTS_WORK, _MAX_STARTS, _MAX_OBLIQUE_STARTS = 3e6, 24, 8
# Starts are compared once a step gains less than this fraction of the criterion.
_SCREENING_TOL, _MAX_SCREENING_STEPS = 1e-6, 100
_SAME_OPTIMUM = 1e-5


@dataclass(frozen=True)
class Rotation:
    """Rotated loadings.

    Attributes
    ----------
    loadings : ndarray of shape (n_features, n_factors)
        The unrotated loadings times ``matrix``. For an oblique rotation this is the pattern matrix.
    matrix : ndarray of shape (n_factors, n_factors)
    correlations : ndarray of shape (n_factors, n_factors)
        Between the factors: the identity for an orthogonal rotation.
    """

    loadings: np.ndarray
    matrix: np.ndarray
    correlations: np.ndarray

    @property
    def structure(self) -> np.ndarray:
        """The structure matrix: the covariance of each column with each factor."""
        return self.loadings @ self.correlations

    @property
    def variances(self) -> np.ndarray:
        """What each factor accounts for, with overlaps shared out so that the total is as before."""
        return np.vecdot(self.loadings.T, self.structure.T)


ROTATION = Record(Rotation, loadings=Floats("d k"), matrix=Floats("k k"), correlations=Floats("k k"))


def rotate(loadings: np.ndarray, method: RotationName, *, normalize: bool | None = None) -> Rotation:
    """Rotate, then order the factors by falling variance and make the largest loading of each positive.

    Parameters
    ----------
    loadings : ndarray of shape (n_features, n_factors)
    method : {"varimax", "quartimax", "promax", "oblimin"}
    normalize : bool, optional
        Kaiser's normalisation: give every row unit length while rotating. By default as R does.

    Returns
    -------
    Rotation
    """
    check_choice("rotation", method, METHODS)
    scaled = loadings / (np.abs(loadings).max() or 1)
    matrix: np.ndarray = np.eye(loadings.shape[1])
    if loadings.shape[1] > 1 and scaled.any():
        with pool.serial_blas():
            matrix = METHODS[method](
                scaled, method in ("varimax", "promax") if normalize is None else normalize
            )
    correlations = np.linalg.inv(matrix.T @ matrix) if method in OBLIQUE else np.eye(len(matrix))
    unordered = Rotation(scaled @ matrix, matrix, correlations)
    order = np.argsort(-unordered.variances.round(7), kind="stable")
    reorder = np.diag(orient(unordered.loadings, 1e-6))[:, order]
    return Rotation(loadings @ matrix @ reorder, matrix @ reorder, reorder.T @ correlations @ reorder)


def rotate_among(loadings: np.ndarray, chosen: np.ndarray, method: RotationName | None) -> Rotation:
    """`rotate` the factors that a mask picks. The others, or all if there is no method, stay as they are."""
    matrix, correlations = np.eye(len(chosen)), np.eye(len(chosen))
    if method is not None and chosen.any():
        found, among = rotate(loadings[:, chosen], method), np.ix_(chosen, chosen)
        matrix[among], correlations[among] = found.matrix, found.correlations
    return Rotation(loadings @ matrix, matrix, correlations)


def varimax(loadings: np.ndarray, normalize: bool) -> np.ndarray:
    """The orthogonal matrix that makes the squared loadings vary most within each factor (Kaiser, 1958)."""
    return _orthomax(_weighted(loadings, normalize), gamma=1)


def quartimax(loadings: np.ndarray, normalize: bool) -> np.ndarray:
    """The orthogonal matrix that gives the loadings the largest sum of fourth powers."""
    return _orthomax(_weighted(loadings, normalize), gamma=0)


def promax(loadings: np.ndarray, normalize: bool) -> np.ndarray:
    """Varimax, then the oblique matrix nearest to its fourth power (Hendrickson and White, 1964)."""
    orthogonal = varimax(loadings, normalize)
    simple = loadings @ orthogonal
    largest = np.abs(simple).max(axis=0)
    target = simple * np.abs(simple / np.where(largest > 0, largest, 1)) ** 3
    oblique = np.linalg.lstsq(simple, target)[0]
    if np.linalg.cond(oblique) > 1e6:
        raise ValueError("Promax merges two of these factors into one. Keep fewer, or use varimax.")
    return orthogonal @ oblique * np.linalg.norm(np.linalg.inv(oblique), axis=1)


def oblimin(loadings: np.ndarray, normalize: bool) -> np.ndarray:
    """Direct oblimin with γ = 0, or quartimin: the least products of squared loadings within rows."""
    loadings, k = _weighted(loadings, normalize), loadings.shape[1]

    def quartimin(flat: np.ndarray) -> tuple[float, np.ndarray]:
        """Of factor axes of any length. The gradient is Jennrich's (2002)."""
        lengths = np.linalg.norm(flat.reshape(k, k), axis=0)
        axes = flat.reshape(k, k) / lengths
        inverse = np.linalg.inv(axes)
        pattern = loadings @ inverse.T
        squares = pattern**2
        others = squares.sum(axis=1, keepdims=True) - squares
        gradient = -(pattern.T @ (pattern * others) @ inverse).T
        gradient -= axes * np.vecdot(axes.T, gradient.T)
        return float(np.vdot(squares, others) / 4), (gradient / lengths).ravel()

    # Each start costs a whole minimisation here, so there are fewer.
    starts = _starts(*loadings.shape)
    starts = starts[: max(1, len(starts) * _MAX_OBLIQUE_STARTS // _MAX_STARTS)]
    optima = [_minimize(quartimin, start.ravel(), _SCREENING_TOL) for start in starts]
    best = _minimize(quartimin, optima[_first_of_best(np.array([-optimum.fun for optimum in optima]))].x)
    if best.nit >= _MAX_ITER:
        _warn_unconverged()
    axes = best.x.reshape(k, k)
    return np.linalg.inv(axes / np.linalg.norm(axes, axis=0)).T


METHODS: dict[RotationName, Callable[[np.ndarray, bool], np.ndarray]] = {
    "varimax": varimax,
    "quartimax": quartimax,
    "promax": promax,
    "oblimin": oblimin,
}


def _orthomax(loadings: np.ndarray, gamma: float) -> np.ndarray:
    """R's fixed-point steps pick the best start. They crawl near the optimum, so L-BFGS finishes."""
    matrix = _best_orthomax_start(loadings, gamma)
    for _ in range(_MAX_ITER // _STEPS_PER_ROUND):
        turn, finished = _orthomax_round(loadings @ matrix, gamma)
        matrix = matrix @ turn
        if finished:
            return matrix
    _warn_unconverged()
    return matrix


def _orthomax_round(loadings: np.ndarray, gamma: float) -> tuple[np.ndarray, bool]:
    """Some steps in the angles between pairs of factors, and whether they reached the optimum."""
    k = loadings.shape[1]
    pairs, identity = np.triu_indices(k, 1), np.eye(k)
    # Each angle is scaled by the root of its curvature, since weak factors would otherwise barely turn.
    steps = _orthomax_curvatures(loadings, gamma)[pairs] ** -0.5

    def cayley_factor(scaled_angles: np.ndarray) -> np.ndarray:
        """C = (I − A/2)⁻¹ for the skew matrix A of the angles. The rotation is 2C − I."""
        half = np.zeros((k, k))
        half[pairs] = scaled_angles * steps / 2
        return np.linalg.inv(identity - half + half.T)

    def objective(scaled_angles: np.ndarray) -> tuple[float, np.ndarray]:
        factor = cayley_factor(scaled_angles)
        criterion, gradient = _orthomax_criterion(loadings, 2 * factor - identity, gamma)
        gradient = factor.T @ gradient @ factor.T
        return -float(criterion), (gradient.T - gradient)[pairs] * steps

    result = _minimize(objective, np.zeros(len(steps)), max_iter=_STEPS_PER_ROUND)
    return 2 * cayley_factor(result.x) - identity, result.nit < _STEPS_PER_ROUND


def _orthomax_criterion(
    loadings: np.ndarray, matrices: np.ndarray, gamma: float
) -> tuple[np.ndarray, np.ndarray]:
    """The criterion and its gradient, for one rotation matrix or a stack of them."""
    rotated = loadings @ matrices
    slopes = rotated * rotated
    slopes -= np.full((1, len(loadings)), gamma / len(loadings)) @ slopes
    slopes *= rotated
    gradients = loadings.T @ slopes
    return np.sum(gradients * matrices, axis=(-2, -1)) / 4, gradients


def _orthomax_curvatures(loadings: np.ndarray, gamma: float) -> np.ndarray:
    """For each pair of factors the criterion is a wave in their angle. This is its curvature at the crest."""
    products = _orthomax_criterion(loadings, np.eye(loadings.shape[1]), gamma)[1]
    squares, own = loadings**2, products.diagonal()
    sums, overlaps = squares.sum(axis=0), loadings.T @ loadings
    curvatures = own + own[:, None] - 6 * squares.T @ squares
    curvatures += 2 * gamma / len(loadings) * (sums * sums[:, None] + 2 * overlaps**2)
    return np.hypot(curvatures, 4 * (products.T - products)) + 1e-3 * sums.max() ** 2 / len(loadings)


def _best_orthomax_start(loadings: np.ndarray, gamma: float) -> np.ndarray:
    matrices = _starts(*loadings.shape)
    criteria, moving = np.full(len(matrices), -np.inf), np.arange(len(matrices))
    for _ in range(_MAX_SCREENING_STEPS if len(matrices) > 1 else 10):
        reached, gradients = _orthomax_criterion(loadings, matrices[moving], gamma)
        gains, criteria[moving] = reached - criteria[moving], reached
        # A trace of the present matrix holds still the directions that the criterion is blind to.
        left, _, right = np.linalg.svd(gradients + 1e-4 * (np.abs(gradients).max() or 1) * matrices[moving])
        matrices[moving] = left @ right
        moving = moving[gains > _SCREENING_TOL * reached]
        if not len(moving):
            break
    return matrices[_first_of_best(criteria)]


def _starts(n_rows: int, k: int) -> np.ndarray:
    """Orthogonal matrices: first the loadings' own axes, as in R, and then seeded random ones."""
    count = int(np.clip(_STARTS_WORK // (k**2 * (n_rows + 30 * k)), 1, _MAX_STARTS))
    draws = np.random.default_rng(0).normal(size=(count, k, k))
    # For symmetric loadings the identity itself is the worst rotation, and has no slope.
    draws[0] = np.eye(k) + 1e-4 * draws[0]
    return np.linalg.qr(draws)[0]


def _first_of_best(criteria: np.ndarray) -> int:
    return int(np.argmax(criteria >= criteria.max() - _SAME_OPTIMUM * abs(criteria.max())))


def _minimize(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    tol: float = 0,
    max_iter: int = _MAX_ITER,
) -> OptimizeResult:
    """``tol`` is the relative gain at which to stop. By default only rounding stops it."""
    options = {"ftol": tol, "gtol": 1e-9, "maxiter": max_iter, "maxfun": 10 * max_iter, "maxls": 8}
    return minimize(objective, start, jac=True, method="L-BFGS-B", options=options)


def _warn_unconverged() -> None:
    warn_unconverged(f"The rotation had not converged after {_MAX_ITER:,} steps. Keep fewer factors.")


def _weighted(loadings: np.ndarray, normalize: bool) -> np.ndarray:
    lengths = np.linalg.norm(loadings, axis=1)
    if not normalize:
        return loadings / lengths.max()
    nonzero = lengths > 1e-12 * lengths.max()
    return loadings[nonzero] / lengths[nonzero, None]
