"""Rotations of loadings (columns × factors) towards simple structure, with R's conventions.

Varimax and promax are those of R's stats package, with Kaiser's normalisation. Quartimax and oblimin are
those of GPArotation, without it. All start from the given loadings and run to convergence.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewdims.base import check_choice
from fewdims.linalg import orient, warn_unconverged

_MOST_STEPS = 20_000
_SETTLED = 1e-9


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
        return np.sum(self.loadings * self.structure, axis=0)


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
        matrix = METHODS[method](unit) if normalize is None else METHODS[method](unit, normalize)
    oblique = method in ("promax", "oblimin")

    def rotated(source: np.ndarray, matrix: np.ndarray) -> Rotation:
        correlations = np.linalg.inv(matrix.T @ matrix) if oblique else np.eye(len(matrix))
        return Rotation(source @ matrix, matrix, correlations)

    found = rotated(unit, matrix)
    order = np.argsort(-found.variances.round(7), kind="stable")
    return rotated(loadings, (matrix * orient(found.loadings, 1e-6))[:, order])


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
    """Direct oblimin with γ = 0 (quartimin), by gradient projection (Jennrich, 2002)."""
    loadings = _weighted(loadings, normalize)

    def assess(axes: np.ndarray) -> tuple[float, np.ndarray]:
        inverse = np.linalg.inv(axes)
        pattern = loadings @ inverse.T
        squares = pattern**2
        others = squares.sum(axis=1, keepdims=True) - squares
        slope = -(pattern.T @ (pattern * others) @ inverse).T
        return np.sum(squares * others) / 4, slope - axes * np.sum(axes * slope, axis=0)

    axes, step = _start(loadings.shape[1]), 1.0
    value, slope = assess(axes)
    for _ in range(_MOST_STEPS):
        steepness, step = np.sum(slope**2), 2 * step
        while step * np.sqrt(steepness) > _SETTLED:
            trial = axes - step * slope
            trial /= np.linalg.norm(trial, axis=0)
            if (assessed := assess(trial))[0] < value - step * steepness / 2:
                break
            step /= 2
        else:
            break
        axes, (value, slope) = trial, assessed
    else:
        _warn(step * np.sqrt(steepness))
    return np.linalg.inv(axes).T


METHODS: dict[str, Callable[..., np.ndarray]] = {
    "varimax": varimax,
    "quartimax": quartimax,
    "promax": promax,
    "oblimin": oblimin,
}


def _orthomax(loadings: np.ndarray, weight: float) -> np.ndarray:
    matrix = _start(loadings.shape[1])
    move, damping = np.zeros_like(matrix), 0.0
    for _ in range(_MOST_STEPS):
        rotated = loadings @ matrix
        squares = rotated**2
        slope = loadings.T @ (rotated * (squares - weight * squares.mean(axis=0)))
        size = np.abs(slope).max()
        # A trace of the present matrix holds still the directions that the criterion is blind to.
        left, _, right = np.linalg.svd(slope + (damping + 1e-4) * (size or 1) * matrix)
        before, move, matrix = move, left @ right - matrix, left @ right
        if np.abs(move).max() < _SETTLED:
            return matrix
        if np.vdot(move, before) < -0.5 * np.vdot(before, before):  # It swings to and fro.
            damping = 2 * damping + 0.25
    _warn(np.abs(move).max())
    return matrix


def _start(size: int) -> np.ndarray:
    """Next to the identity, which for symmetric loadings is the worst rotation and has no slope."""
    twist = 1e-4 * np.triu(np.sin(np.arange(size * size)).reshape(size, size), 1)
    return np.linalg.solve(np.eye(size) + twist - twist.T, np.eye(size) - twist + twist.T)


def _weighted(loadings: np.ndarray, normalize: bool) -> np.ndarray:
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    if not normalize:
        return loadings / lengths.max()
    live = lengths[:, 0] > 1e-12 * lengths.max()
    return loadings[live] / lengths[live]


def _warn(move: float) -> None:
    warn_unconverged(
        f"The rotation still moved by {move:.1e} after {_MOST_STEPS:,} steps. Keep fewer factors."
    )
