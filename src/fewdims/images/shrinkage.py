"""Denoising by shrinking singular values, optimally for squared error (Gavish and Donoho, 2017)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.base import Projector, column_labels
from fewdims.linalg import decompose
from fewdims.linalg.rank import choose_rank
from fewdims.matrix import Block, Matrix, as_matrix, blocks, require_memory
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.devices import beside, namespace

_DOUBLE = np.dtype(np.float64)
_FEWEST = 3
_MOST_ROUNDS = 5


@dataclass(frozen=True)
class Denoiser:
    """What was learnt of a matrix, in units of each column's noise.

    ``values`` are its singular values over √(longer side), where pure noise ends at ``edge``.
    """

    mean: np.ndarray
    noise: np.ndarray  # each column's deviation; 0 for one that is left as it is
    axes: np.ndarray  # those that are kept, a row each
    values: np.ndarray
    shrunk: np.ndarray
    edge: float

    def __call__(self, matrix: Matrix) -> Any:
        """The cleaned rows: float32 for float32, and otherwise float64."""
        dtype, k, noisy = blocks.float_dtype(matrix.dtype), len(self.axes), self.noise > 0
        # With nothing kept, one axis of zeros leaves the means.
        axes = self.axes if k else np.zeros((1, len(noisy)))
        gains = self.shrunk[:k] / self.values[:k] if k else np.zeros(1)
        scores = Projector(axes.T / np.where(noisy, self.noise, np.inf)[:, None], self.mean)
        rows = Projector(gains[:, None] * axes * self.noise, intercept=self.mean)
        if noisy.all():
            return collect_finite(rows.lazily(scores.lazily(matrix, dtype), dtype), matrix)

        def clean(block: Block) -> Block:
            found = rows.lazily(scores.lazily(as_matrix(block), dtype), dtype).collect()
            given = block.toarray() if hasattr(block, "toarray") else blocks.affine(block, None, None, dtype)
            return namespace(given).where(beside(given, noisy), beside(given, found), given)

        return collect_finite(matrix.map(clean), matrix)


def denoise(X: Any, noise: Any = "auto") -> Any:
    """Remove the noise from a matrix whose signal has low rank, such as spectra, or images a row each.

    The columns are centred, and the singular values shrunk by the amount that gives the least squared error.
    Noise is whatever varies independently from cell to cell.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
    noise : "auto", "even", float or array of shape (n_features,), default="auto"
        The noise's deviation. "auto" estimates one for each column, so that their units do not matter.
        "even" estimates one for all, as suits pixels. A column whose noise is 0 is left as it is.

    Returns
    -------
    array of the shape of X
        Dense, and neither rounded nor clipped. A pandas frame gives a frame.
    """
    matrix = as_matrix(X)
    cleaned = fit_denoiser(matrix, noise, column_labels(X))(matrix)
    if type(X).__module__.startswith("pandas"):
        import pandas as pd

        return pd.DataFrame(cleaned, X.index, X.columns, copy=False)
    return cleaned


def fit_denoiser(matrix: Matrix, noise: Any = "auto", names: Any = None) -> Denoiser:
    n_rows, n_columns = matrix.shape
    side = min(n_rows - 1, n_columns)
    if side < _FEWEST:
        raise ValueError(
            f"Telling noise from signal takes at least {_FEWEST + 1} rows and {_FEWEST} columns, "
            f"and there are {n_rows:,} × {n_columns:,}."
        )
    require_memory(40 * side * n_columns, f"Denoising {n_rows:,} × {n_columns:,}", "Take it in parts.")
    levels = _levels(matrix, noise, names)
    noisy, unit = levels > 0, np.where(levels > 0, levels, 1)
    rows = matrix if (levels == 1).all() else matrix.map(blocks.affine, noisy / unit, None, _DOUBLE)
    found = decompose(rows, side, centre=True, names=names)
    varies = noisy & (found.spread > np.finfo(_DOUBLE).eps * np.sqrt(n_rows) * np.abs(found.mean))
    short, long = sorted((n_rows - 1, int(varies.sum())))
    values = found.values[:short]
    deviation = _deviation(values, long) if isinstance(noise, str) and short else 1.0
    if not (short and deviation > 1e-12 * values[0] / np.sqrt(long)):
        return Denoiser(found.mean * 0, levels * 0, found.axes[:0], values[:0], values[:0], 1.0)
    values = values / (deviation * np.sqrt(long))
    shrunk = shrink(values, short / long)
    axes = found.axes[: np.count_nonzero(shrunk)]
    return Denoiser(found.mean * unit, levels * deviation, axes, values, shrunk, 1 + np.sqrt(short / long))


def shrink(values: np.ndarray, aspect: float) -> np.ndarray:
    """The best estimates of singular values, given noisy ones in units where noise ends at 1 + √aspect."""
    above = values > 1 + np.sqrt(aspect)
    inverse = 1 / np.where(above, values, np.inf) ** 2
    return (
        above * values * np.sqrt(np.maximum((1 - (1 + aspect) * inverse) ** 2 - 4 * aspect * inverse**2, 0))
    )


def _levels(matrix: Matrix, noise: Any, names: Any) -> np.ndarray:
    """Each column's noise: as given or, if it is to be estimated, up to a common factor."""
    n_columns = matrix.shape[1]
    if isinstance(noise, str):
        if noise not in ("auto", "even"):
            raise ValueError(f"noise must be 'auto', 'even', a number or one for each column; got {noise!r}.")
        return np.ones(n_columns) if noise == "even" else np.asarray(choose_rank(matrix, names=names).noise)
    levels = np.asarray(noise, _DOUBLE)
    if levels.shape not in ((), (n_columns,)) or not (np.isfinite(levels) & (levels >= 0)).all():
        raise ValueError(f"noise must be a deviation from 0 up, or one for each of {n_columns:,} columns.")
    return np.broadcast_to(levels, n_columns)


def _deviation(values: np.ndarray, long: int) -> float:
    """The noise that gives this median singular value, once the values that are signal are set aside."""
    short, k = len(values), 0
    for _ in range(_MOST_ROUNDS):
        deviation = np.median(values[k:]) / np.sqrt((long - k) * _median_variance((short - k) / (long - k)))
        k = min(int(np.sum(values > deviation * (np.sqrt(long) + np.sqrt(short)))), short // 2)
    return float(deviation)


def _median_variance(aspect: float) -> float:
    """The median eigenvalue of pure noise of variance 1 (Marchenko and Pastur)."""
    angles = np.linspace(0, np.pi, 2001)
    middles = (angles[1:] + angles[:-1]) / 2
    mass = np.cumsum(np.sin(middles) ** 2 / (1 + aspect - 2 * np.sqrt(aspect) * np.cos(middles)))
    return float(1 + aspect - 2 * np.sqrt(aspect) * np.cos(np.interp(mass[-1] / 2, mass, angles[1:])))
