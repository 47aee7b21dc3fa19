"""Denoising by shrinking singular values, optimally for squared error (Gavish and Donoho, 2017)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from fewdims.base import Projector, column_labels, labelled_like
from fewdims.linalg import decompose, top_eigenpairs
from fewdims.linalg.ranges import summarise_in_range
from fewdims.linalg.rank import rank_and_summary
from fewdims.matrix import (
    Matrix,
    Moments,
    Standardized,
    as_matrix,
    blocks,
    moments,
    pool,
    require_memory,
    require_row_memory,
    rereads_freely,
    select_backend,
)
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.devices import cast, namespace, to_device
from fewdims.matrix.transposed import Transposed
from fewdims.messages import Message, Parameter
from fewdims.typing import Block, BoolArray, FloatArray, MatrixLike

Noise: TypeAlias = Literal["auto", "even"] | ArrayLike

_DOUBLE = np.dtype(np.float64)
_FEWEST = 3
_MOST_ROUNDS = 5
# A Gram matrix gives seven digits of a singular value that is this share of the first.
_WELL_RESOLVED = 1e-4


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

    def __call__(self, matrix: Matrix) -> FloatArray:
        """The cleaned rows: float32 for float32, and otherwise float64."""
        dtype, k, noisy = blocks.float_dtype(matrix.dtype), len(self.axes), self.noise > 0
        # With nothing kept, one axis of zeros leaves the means.
        axes = self.axes if k else np.zeros((1, len(noisy)))
        gains = self.shrunk[:k] / self.values[:k] if k else np.zeros(1)
        scores = Projector(axes.T / np.where(noisy, self.noise, np.inf)[:, None], self.mean)
        rows = Projector(gains[:, None] * axes * self.noise, intercept=self.mean)
        if noisy.all():
            return rows(as_matrix(scores(matrix)))

        def clean(block: Block) -> Block:
            found = rows.lazily(scores.lazily(as_matrix(block), dtype), dtype).collect()
            given = cast(select_backend(block, dense=_as_it_is, csr=blocks.to_dense)(block), dtype)
            return namespace(given).where(to_device(given, noisy), to_device(given, found), given)

        return collect_finite(matrix.map(clean), matrix)


def _as_it_is(block: Block) -> Block:
    return block


def denoise(X: MatrixLike, noise: Noise = "auto") -> FloatArray:
    """Remove the noise from a matrix whose signal has low rank, such as spectra, or images a row each.

    The columns are centred, and the singular values shrunk by the amount that gives the least squared error.
    Noise is whatever varies independently from cell to cell.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        Missing values (NaN) are imputed first.
    noise : "auto", "even", float or array of shape (n_features,), default="auto"
        The noise's deviation. "auto" estimates one for each column, so that their units do not matter.
        "even" estimates one for all, as suits pixels. A column whose noise is 0 is left as it is.

    Returns
    -------
    array of the shape of X
        Dense, and neither rounded nor clipped. A pandas frame gives a frame.

    References
    ----------
    Gavish and Donoho (2017). Optimal shrinkage of singular values. IEEE Transactions on Information Theory
    63(4).

    Examples
    --------
    >>> import numpy as np
    >>> import fewdims as fd
    >>> signal = np.outer(np.arange(100), np.arange(40)) / 100
    >>> noisy = signal + np.random.default_rng(0).normal(size=signal.shape)
    >>> bool(np.std(fd.denoise(noisy) - signal) < 0.3)
    True
    """
    # It loads scikit-learn, which the command spares.
    from fewdims.preprocessing.imputation import fit_imputing

    names = column_labels(X)
    cleaned, _ = fit_imputing(lambda rows: fit_denoiser(rows, noise, names)(rows), as_matrix(X), names)
    return labelled_like(cleaned, X)


class _Spectrum(NamedTuple):
    """Of the centred columns, each divided by its level of noise."""

    values: FloatArray  # all of them
    first_axes: Callable[[int], FloatArray]
    mean: FloatArray
    varies: BoolArray


def fit_denoiser(matrix: Matrix, noise: Noise = "auto", names: Sequence[object] | None = None) -> Denoiser:
    n_rows, n_columns = matrix.shape
    side = min(n_rows - 1, n_columns)
    if side < _FEWEST:
        raise ValueError(
            f"Telling noise from signal takes at least {_FEWEST + 1} rows and {_FEWEST} columns, "
            f"and there are {n_rows:,} × {n_columns:,}."
        )
    job, advice = f"Denoising {n_rows:,} × {n_columns:,}", "Take it in parts."
    require_memory(40 * side * n_columns, job, advice)
    require_row_memory(matrix, n_columns * blocks.float_dtype(matrix.dtype).itemsize, job, advice)
    levels, known, summary = _levels(matrix, noise, names)
    factor = (levels > 0) / np.where(levels > 0, levels, 1)
    with pool.blas_for(side):
        # Values far under the noise do not matter, so only faint noise needs the small ones to be exact.
        rough = _gram_spectrum(matrix, factor, names, summary)
        found = None if rough is None else _shrunk(rough, n_rows, levels, known, _WELL_RESOLVED)
        found = found or _shrunk(_exact_spectrum(matrix, factor, names), n_rows, levels, known, 1e-12)
    zeros = np.zeros(n_columns)
    return found or Denoiser(zeros, zeros, np.empty((0, n_columns)), np.empty(0), np.empty(0), 1.0)


def _shrunk(
    spectrum: _Spectrum, n_rows: int, levels: FloatArray, known: float | None, resolution: float
) -> Denoiser | None:
    """None if the noise is under this share of the largest singular value."""
    short, long = sorted((n_rows - 1, int(np.count_nonzero((levels > 0) & spectrum.varies))))
    if not short:
        return None
    deviation = known or _deviation(spectrum.values[:short], long)
    if deviation * math.sqrt(long) <= resolution * spectrum.values[0]:
        return None
    values = spectrum.values[:short] / (deviation * math.sqrt(long))
    shrunk = shrink(values, short / long)
    k = int(np.count_nonzero(shrunk))
    axes = spectrum.first_axes(k) if k else np.empty((0, len(levels)))
    return Denoiser(spectrum.mean, levels * deviation, axes, values, shrunk, 1 + math.sqrt(short / long))


def _gram_spectrum(
    matrix: Matrix, factor: FloatArray, names: Sequence[object] | None, summary: Moments | None
) -> _Spectrum | None:
    """From the Gram matrix of the shorter side. None for extreme magnitudes, and for a wide file."""
    is_tall = matrix.shape[0] >= matrix.shape[1]
    if summary is None:
        if not (is_tall or rereads_freely(matrix)):
            return None
        summarize = partial(moments, full=is_tall)
        summary, unit = summarise_in_range(matrix, summarize, lambda made: made, by_column=True, names=names)
        if (unit != 1).any():
            return None
    if factor.max() > 1e80:
        return None
    columns = Transposed(Standardized(matrix, summary, factor)) if summary.scatter.ndim == 1 else None
    gram = columns.row_gram[0] if columns else summary.scatter * factor * factor[:, None]
    values = np.sqrt(np.maximum(np.linalg.eigvalsh(gram)[::-1], 0))

    def first_axes(k: int) -> FloatArray:
        vectors = top_eigenpairs(gram, k)[1]
        return (columns.times(vectors / values[:k]) if columns else vectors).T

    return _Spectrum(values, first_axes, summary.mean, ~summary.constant(_DOUBLE))


def _exact_spectrum(matrix: Matrix, factor: FloatArray, names: Sequence[object] | None) -> _Spectrum:
    rows = matrix if (factor == 1).all() else matrix.map(blocks.affine, factor, None, _DOUBLE)
    found = decompose(rows, min(matrix.shape[0] - 1, matrix.shape[1]), centre=True, names=names)
    mean = found.mean / np.where(factor > 0, factor, 1)
    return _Spectrum(found.values, lambda k: found.axes[:k], mean, found.varies(_DOUBLE))


def shrink(values: np.ndarray, aspect: float) -> np.ndarray:
    """The best estimates of singular values, given noisy ones in units where noise ends at 1 + √aspect."""
    above = values > 1 + math.sqrt(aspect)
    inverse = 1 / np.where(above, values, np.inf) ** 2
    discriminants = (1 - (1 + aspect) * inverse) ** 2 - 4 * aspect * inverse**2
    return above * values * np.sqrt(np.maximum(discriminants, 0))


def _levels(
    matrix: Matrix, noise: Noise, names: Sequence[object] | None
) -> tuple[np.ndarray, float | None, Moments | None]:
    """Each column's noise up to a common factor, that factor if it is given, and any summary made."""
    n_columns = matrix.shape[1]
    if isinstance(noise, str):
        if noise not in ("auto", "even"):
            problem = "$name must be 'auto', 'even', a number or one for each column; got $value."
            raise ValueError(Message(problem, name=Parameter("noise"), value=repr(noise)))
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
        n_above = int(np.count_nonzero(values > deviation * (long**0.5 + short**0.5)))
        before, k = k, min(n_above, short // 2)
        if k == before:
            break
    return deviation


def _median_variance(aspect: float) -> float:
    """The median eigenvalue of pure noise of variance 1 (Marchenko and Pastur).

    An eigenvalue is 1 + r² − 2r·cos θ. Its distribution in θ has a closed form.
    """
    r = math.sqrt(aspect)

    def mass_past_half(angle: float) -> float:
        bend = math.atan2(r * math.sin(angle), 1 - r * math.cos(angle))
        return angle + (r * math.sin(angle) - (1 - aspect) * bend) / aspect - math.pi / 2

    return 1 + aspect - 2 * r * math.cos(brentq(mass_past_half, 0, math.pi))
