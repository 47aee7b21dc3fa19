"""Rotations of loadings (columns × factors) towards simple structure, with R's conventions.

Varimax and promax are those of R's stats package, with Kaiser's normalisation. Quartimax and oblimin are
those of GPArotation, without it. All start from the given loadings and run to convergence.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import lapack

from fewdims.base import check_choice
from fewdims.linalg import orient, warn_unconverged
from fewdims.matrix import pool

from .quasi_newton import Slope, descend

_MOST_STEPS = 20_000
_SETTLED = 1e-9
# R's own steps come first, since they decide which peak is reached. Near it they crawl.
_FIRST_STEPS, _NEAR = 30, 0.02
_LONGEST_TURN = 0.3
# BLAS starts no threads for so few.
_FEW_LOADINGS = 400


@dataclass(frozen=True)
class Rotation:
    """Rotated loadings.

    Attributes
    ----------
    loadings : ndarray of shape (n_features, n_factors)
        The unrotated loadings times ``matrix``. For an oblique rotation this is the pattern.
    matrix : ndarray of shape (n_factors, n_factors)
    correlations : ndarray of shape (n_factors, n_factors)
        Between the factors: the identity for an orthogonal rotation.
    """

    loadings: np.ndarray
    matrix: np.ndarray
    correlations: np.ndarray

    @property
    def structure(self) -> np.ndarray:
        """The covariance of each column with each factor."""
        return self.loadings @ self.correlations

    @property
    def variances(self) -> np.ndarray:
        """What each factor accounts for, with overlaps shared out so that the total is as before."""
        return np.vecdot(self.loadings.T, self.structure.T)


def rotate(loadings: np.ndarray, method: str, *, normalize: bool | None = None) -> Rotation:
    """Rotate, then order the factors by falling variance and make the largest loading of each positive.

    Parameters
    ----------
    loadings : ndarray of shape (n_features, n_factors)
    method : {"varimax", "quartimax", "promax", "oblimin"}
    normalize : bool, optional
        Give every row unit length while rotating (Kaiser). By default as R does.
    """
    check_choice("rotation", method, METHODS)
    unit = loadings / (np.abs(loadings).max() or 1)
    if loadings.shape[1] < 2 or not unit.any():
        matrix = np.eye(loadings.shape[1])
    else:
        with pool.serial_blas() if unit.size > _FEW_LOADINGS else nullcontext():
            matrix = METHODS[method](unit) if normalize is None else METHODS[method](unit, normalize)
    correlations = (
        np.linalg.inv(matrix.T @ matrix) if method in ("promax", "oblimin") else np.eye(len(matrix))
    )
    found = Rotation(unit.dot(matrix), matrix, correlations)
    order, signs = (-found.variances.round(7)).argsort(kind="stable"), orient(found.loadings, 1e-6)
    turn = np.diag(signs).take(order, 1)
    return Rotation(loadings.dot(matrix := matrix.dot(turn)), matrix, turn.T.dot(correlations).dot(turn))


def rotate_among(loadings: np.ndarray, chosen: np.ndarray, method: str) -> Rotation:
    """`rotate` for the factors that a mask picks. The others stay as they are."""
    if len(chosen) and chosen.all():
        return rotate(loadings, method)
    matrix, correlations = np.eye(len(chosen)), np.eye(len(chosen))
    if chosen.any():
        found, among = rotate(loadings[:, chosen], method), np.ix_(chosen, chosen)
        matrix[among], correlations[among] = found.matrix, found.correlations
    return Rotation(loadings @ matrix, matrix, correlations)


def varimax(loadings: np.ndarray, normalize: bool = True) -> np.ndarray:
    """The orthogonal matrix that makes the squared loadings vary most within each factor (Kaiser, 1958)."""
    return _orthomax(_weighted(loadings, normalize), 1)


def quartimax(loadings: np.ndarray, normalize: bool = False) -> np.ndarray:
    """The orthogonal matrix that gives the loadings the largest sum of fourth powers."""
    return _orthomax(_weighted(loadings, normalize), 0)


def promax(loadings: np.ndarray, normalize: bool = True, power: int = 4) -> np.ndarray:
    """Varimax, then the oblique matrix that comes nearest to a power of it (Hendrickson and White, 1964)."""
    first = varimax(loadings, normalize)
    simple = loadings @ first
    sizes = np.abs(simple).max(axis=0)
    target = simple * np.abs(simple / np.where(sizes > 0, sizes, 1)) ** (power - 1)
    second = np.linalg.lstsq(simple, target)[0]
    if np.linalg.cond(second) > 1e6:
        raise ValueError("Promax merges two of these factors into one. Keep fewer, or use varimax.")
    return first @ second * np.linalg.norm(np.linalg.inv(second), axis=1)


def oblimin(loadings: np.ndarray, normalize: bool = False) -> np.ndarray:
    """Direct oblimin with γ = 0 (quartimin), from Jennrich's (2002) projected gradient."""
    loadings = _weighted(loadings, normalize)

    def assess(axes: np.ndarray) -> Slope:
        inverse = np.linalg.inv(axes)
        pattern = loadings @ inverse.T
        squares = pattern**2
        others = squares.sum(axis=1, keepdims=True) - squares
        slope = -(pattern.T @ (pattern * others) @ inverse).T
        return Slope(np.vdot(squares, others) / 4, slope - axes * np.vecdot(axes.T, slope.T), np.copy)

    def turned(axes: np.ndarray, step: np.ndarray) -> np.ndarray:
        return (axes + step) / np.linalg.norm(axes + step, axis=0)

    return np.linalg.inv(_settled(assess, _start(loadings.shape[1]), turned, loadings)).T


METHODS: dict[str, Callable[..., np.ndarray]] = {
    "varimax": varimax,
    "quartimax": quartimax,
    "promax": promax,
    "oblimin": oblimin,
}


def _orthomax(loadings: np.ndarray, weight: float) -> np.ndarray:
    matrix, weight, two = _start(loadings.shape[1]), weight / len(loadings), 2 * np.eye(loadings.shape[1])
    ones, known = np.full(len(loadings), weight), []  # type: ignore[var-annotated]

    def pulled(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rotated loadings, and the criterion's slope in them."""
        pulls = np.square(rotated := loadings.dot(matrix))
        pulls -= ones.dot(pulls)
        return rotated, np.multiply(pulls, rotated, out=pulls)

    for _ in range(_FIRST_STEPS):
        slope = loadings.T.dot(pulled(matrix)[1])
        # A trace of the present matrix holds still the directions that the criterion is blind to.
        left, _, right, _ = lapack.dgesdd(slope + 1e-4 * (np.abs(slope).max() or 1) * matrix)
        before, matrix = matrix, left.dot(right)
        if np.abs(matrix - before).max() < _NEAR:
            break

    def assess(matrix: np.ndarray) -> Slope:
        """In the angle between each pair of factors. The curvature is kept until the factors have turned."""
        rotated, pulls = pulled(matrix)
        pulls = rotated.T.dot(pulls)
        own, slope = pulls.diagonal(), pulls.T - pulls
        if not known or len(matrix) - np.vdot(matrix, known[0]) > _NEAR**2:
            sums = (squares := rotated * rotated).sum(axis=0)
            curvature = own + own[:, None] - 6 * squares.T.dot(squares)
            curvature += 2 * weight * (sums * sums[:, None] + 2 * rotated.T.dot(rotated) ** 2)
            # For one pair the criterion is a wave, and this is its curvature at the crest.
            known[:] = matrix, 1 / (np.hypot(curvature, 4 * slope) + 1e-3 * sums.max() ** 2 / len(loadings))
        return Slope(-sum(own.tolist()) / 4, slope, known[1].__mul__)

    def turned(matrix: np.ndarray, angles: np.ndarray) -> np.ndarray:
        return matrix.dot(lapack.dgesv(two - angles, two + angles)[2])

    return _settled(assess, matrix, turned, loadings)


def _settled(
    assess: Callable[[np.ndarray], Slope],
    start: np.ndarray,
    turned: Callable[..., np.ndarray],
    loadings: np.ndarray,
) -> np.ndarray:
    rounding = 1e-15 * np.vdot(loadings, loadings)
    steps = descend(assess, start, turned, _LONGEST_TURN, rounding)
    for count, (matrix, _, move) in enumerate(steps):  # noqa: B007
        if move < _SETTLED:
            break
        if count == _MOST_STEPS:
            warn_unconverged(
                f"The rotation still moved by {move:.1e} after {count:,} steps. Keep fewer factors."
            )
            break
    return matrix


@cache
def _start(size: int) -> np.ndarray:
    """Next to the identity, which for symmetric loadings is the worst rotation and has no slope."""
    twist = 1e-4 * np.triu(np.sin(np.arange(size * size)).reshape(size, size), 1)
    return np.linalg.solve(np.eye(size) + twist - twist.T, np.eye(size) - twist + twist.T)


def _weighted(loadings: np.ndarray, normalize: bool) -> np.ndarray:
    lengths = np.sqrt(np.vecdot(loadings, loadings))[:, None]
    if not normalize:
        return loadings / lengths.max()
    live = lengths[:, 0] > 1e-12 * lengths.max()
    return loadings[live] / lengths[live]
