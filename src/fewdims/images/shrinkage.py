"""Denoising by shrinking singular values, optimally for squared error (Gavish and Donoho, 2017)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.base import Projector, column_labels
from fewdims.linalg import decompose
from fewdims.linalg.lapack import largest_eigenpairs
from fewdims.linalg.ranges import summarise_in_range
from fewdims.linalg.rank import rank_and_summary
from fewdims.matrix import Block, Matrix, Moments, as_matrix, blocks, moments, pool, require_memory
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.devices import cast, namespace, to_device
from fewdims.matrix.standardized import Standardized
from fewdims.matrix.transposed import Transposed

_DOUBLE = np.dtype(np.float64)
_FEWEST = 3
_MOST_ROUNDS = 5
# A Gram matrix gives seven digits of a singular value that is this share of the first.
_CLEAR = 1e-4
# Up to this many columns, one square map costs less than two thin ones.
_NARROW = 16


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
        if len(noisy) <= _NARROW and self.noise.max() < 1e15 * self.noise.min():
            return Projector(scores.weights @ rows.weights, self.mean, self.mean)(matrix)
        if noisy.all():
            return rows(as_matrix(scores(matrix)))

        def clean(block: Block) -> Block:
            found = rows.lazily(scores.lazily(as_matrix(block), dtype), dtype).collect()
            given = block.toarray() if issparse(block) else cast(block, dtype)
            return namespace(given).where(to_device(given, noisy), to_device(given, found), given)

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
    result = n_rows * blocks.float_dtype(matrix.dtype).itemsize * (not matrix.traits.distributed)
    require_memory(
        (40 * side + result) * n_columns, f"Denoising {n_rows:,} × {n_columns:,}", "Take it in parts."
    )
    levels, known, summary = _levels(matrix, noise, names)
    factor = (noisy := levels > 0) / np.where(levels > 0, levels, 1)
    with pool.blas_for(side):
        # Values far under the noise do not matter, so only faint noise needs the small ones to be exact.
        for values, first, mean, varies in _spectra(matrix, factor, names, summary):  # noqa: B007
            short, long = sorted((n_rows - 1, int(np.count_nonzero(noisy & varies))))
            values = values[:short]
            deviation = known or (_deviation(values, long) if short else 0)
            if not short or deviation * math.sqrt(long) > _CLEAR * values[0]:
                break
        if not (short and deviation > 1e-12 * values[0] / math.sqrt(long)):
            return Denoiser(levels * 0, levels * 0, np.empty((0, n_columns)), values[:0], values[:0], 1.0)
        shrunk = shrink(values := values / (deviation * math.sqrt(long)), short / long)
        axes = first(k) if (k := int(np.count_nonzero(shrunk))) else np.empty((0, n_columns))
    return Denoiser(mean, levels * deviation, axes, values, shrunk, 1 + math.sqrt(short / long))


def _spectra(matrix: Matrix, factor: np.ndarray, names: Any, summary: Moments | None) -> Iterator[tuple]:
    """All the values, a source of the first axes, the mean and which columns vary: roughly, then exactly."""
    (n_rows, n_columns), unit = matrix.shape, np.ones(1)
    if summary is None and (n_rows >= n_columns or matrix.traits.resident):
        summarise = partial(moments, full=n_rows >= n_columns)
        summary, unit = summarise_in_range(matrix, summarise, lambda made: made, by_column=True, names=names)
    if summary is not None and (unit == 1).all() and factor.max() < 1e80:
        wide = Transposed(Standardized(matrix, summary, factor)) if summary.scatter.ndim == 1 else None
        gram = wide.whole_gram[0] if wide else summary.scatter * factor * factor[:, None]
        squares, ready = largest_eigenpairs(gram, len(gram))

        def first(k: int) -> np.ndarray:
            vectors = ready[:, :k]
            return (wide.times(vectors / np.sqrt(squares[:k])) if wide else vectors).T

        yield np.sqrt(np.maximum(squares, 0)), first, summary.mean, ~summary.constant(_DOUBLE)
    rows = matrix if (factor == 1).all() else matrix.map(blocks.affine, factor, None, _DOUBLE)
    found = decompose(rows, min(n_rows - 1, n_columns), centre=True, names=names)
    yield found.values, lambda k: found.axes[:k], found.mean / (factor + (factor == 0)), found.varies(_DOUBLE)


def shrink(values: np.ndarray, aspect: float) -> np.ndarray:
    """The best estimates of singular values, given noisy ones in units where noise ends at 1 + √aspect."""
    above = values > 1 + math.sqrt(aspect)
    inverse = 1 / np.where(above, values, np.inf) ** 2
    return (
        above * values * np.sqrt(np.maximum((1 - (1 + aspect) * inverse) ** 2 - 4 * aspect * inverse**2, 0))
    )


def _levels(matrix: Matrix, noise: Any, names: Any) -> tuple[np.ndarray, float | None, Moments | None]:
    """Each column's noise up to a common factor, that factor if it is given, and any summary made."""
    n_columns = matrix.shape[1]
    if isinstance(noise, str):
        if noise not in ("auto", "even"):
            raise ValueError(f"noise must be 'auto', 'even', a number or one for each column; got {noise!r}.")
        if noise == "even":
            return np.ones(n_columns), None, None
        rank, summary = rank_and_summary(matrix, None, names)
        return np.asarray(rank.noise), None, summary
    levels = np.asarray(noise, _DOUBLE)
    if levels.shape not in ((), (n_columns,)) or not (np.isfinite(levels) & (levels >= 0)).all():
        raise ValueError(f"noise must be a deviation from 0 up, or one for each of {n_columns:,} columns.")
    known = float(levels.max()) or 1.0
    return np.broadcast_to(levels / known, n_columns), known, None


def _deviation(values: np.ndarray, long: int) -> float:
    """The noise that gives this median singular value, once the values that are signal are set aside."""
    short, k = len(values), 0
    for _ in range(_MOST_ROUNDS):
        median = (values[(k + short - 1) // 2] + values[(k + short) // 2]) / 2
        deviation = float(median) / ((long - k) * _median_variance((short - k) / (long - k))) ** 0.5
        before, k = k, min(int(np.count_nonzero(values > deviation * (long**0.5 + short**0.5))), short // 2)
        if k == before:
            break
    return deviation


def _median_variance(aspect: float) -> float:
    """The median eigenvalue of pure noise of variance 1 (Marchenko and Pastur).

    An eigenvalue is 1 + r² − 2r·cos θ. Its distribution in θ has a closed form, which Newton's method solves.
    """
    r, angle = math.sqrt(aspect), math.pi / 2
    for _ in range(5):
        sine, cosine = math.sin(angle), math.cos(angle)
        bend = math.atan2(r * sine, 1 - r * cosine)
        mass = angle + (r * sine - (1 - aspect) * bend) / aspect
        angle -= (mass - math.pi / 2) * (1 + aspect - 2 * r * cosine) / (2 * sine**2)
    return 1 + aspect - 2 * r * math.cos(angle)
