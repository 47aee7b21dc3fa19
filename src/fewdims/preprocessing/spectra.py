"""Corrections of spectra, and of other rows whose columns are in order."""

from functools import cache

import numpy as np
from numpy.polynomial import legendre

from fewdims.base import check_count
from fewdims.base.checks import refuse_infinity
from fewdims.base.state import State
from fewdims.matrix import Matrix
from fewdims.matrix.devices import namespace, to_device, to_host
from fewdims.typing import Block, FloatArray

from .transformer import Names, RowTransformer, float_cells, observed_row_means


class StandardNormalVariate(RowTransformer):
    """The standard normal variate (SNV): each row centred, and divided by its standard deviation.

    It removes the offset and the gain that light scatter gives a spectrum. A constant row becomes zeros.

    References
    ----------
    Barnes, Dhanoa and Lister (1989). Standard normal variate transformation and de-trending of near-infrared
    diffuse reflectance spectra. Applied Spectroscopy 43(5).

    Examples
    --------
    >>> from fewdims.preprocessing import StandardNormalVariate
    >>> StandardNormalVariate().fit_transform([[1, 2, 3], [10, 30, 50]]).tolist()
    [[-1.0, 0.0, 1.0], [-1.0, 0.0, 1.0]]
    """

    _keeps_sparse = False

    def describe(self) -> str:
        return "Standardised each row (SNV)."

    def transform_block(self, block: Block) -> Block:
        rows = float_cells(block)
        xp, means = namespace(rows), observed_row_means(rows)
        centred = rows - means
        deviations = xp.sqrt(observed_row_means(centred**2, ddof=1))
        varies = deviations > 4 * xp.finfo(rows.dtype).eps * xp.abs(means)
        return centred / xp.where(varies, deviations, xp.full_like(deviations, xp.inf))

    def _check_values(self, matrix: Matrix, names: Names) -> None:
        refuse_infinity(matrix, names)


class Derivative(RowTransformer):
    """The Savitzky–Golay derivative of each row along its columns, which are taken as evenly spaced.

    It removes a spectrum's baseline. A missing value is bridged by a straight line for its neighbours' sake,
    and stays missing. The filter is SciPy's, and runs on the host.

    Parameters
    ----------
    order : int, default=1
        1 for the first derivative, 2 for the second.
    window : int, default=11
        The columns in each local fit: an odd number. A narrower table gets the widest window that fits.
    degree : int, default=2
        That of the local polynomial.

    Attributes
    ----------
    window_ : int

    References
    ----------
    Savitzky and Golay (1964). Smoothing and differentiation of data by simplified least squares procedures.
    Analytical Chemistry 36(8).

    Examples
    --------
    >>> from fewdims.preprocessing import Derivative
    >>> Derivative().fit_transform([[1, 4, 9, 16, 25]]).round(6).tolist()
    [[2.0, 4.0, 6.0, 8.0, 10.0]]
    """

    _state = State(window_=int)
    _keeps_sparse = False

    def __init__(self, order: int = 1, *, window: int = 11, degree: int = 2) -> None:
        self.order = order
        self.window = window
        self.degree = degree

    def describe(self) -> str:
        return f"Took the Savitzky–Golay derivative of order {self.order}, over {self.window_} columns."

    def transform_block(self, block: Block) -> Block:
        from scipy.ndimage import correlate1d

        rows, window, half = to_host(float_cells(block)), self.window_, self.window_ // 2
        missing = np.isnan(rows)
        rows, weights = _bridged(rows, missing), _savitzky_golay(window, self.degree, self.order)
        slopes = correlate1d(rows, weights[half], axis=1)
        # Near each end, the polynomial is that of the last whole window.
        slopes[:, :half] = rows[:, :window] @ weights[:half].T
        slopes[:, -half:] = rows[:, -window:] @ weights[-half:].T
        slopes[missing] = np.nan
        return to_device(block, slopes)

    def _fit(self, matrix: Matrix, names: Names) -> None:
        degree = check_count("degree", self.degree, check_count("order", self.order))
        if check_count("window", self.window, degree + 1) % 2 == 0:
            raise ValueError(f"window must be odd; got {self.window}.")
        n_columns = matrix.shape[1]
        window = min(self.window, n_columns if n_columns % 2 else n_columns - 1)
        if window <= degree:
            raise ValueError(f"A derivative needs more columns than these {n_columns} feature(s).")
        self.window_ = window

    def _check_values(self, matrix: Matrix, names: Names) -> None:
        refuse_infinity(matrix, names)


@cache
def _savitzky_golay(window: int, degree: int, order: int) -> FloatArray:
    """Row i takes a window's values to the derivative, at its place i, of the polynomial that fits them."""
    places = np.linspace(-1, 1, window)
    coefficients = np.linalg.pinv(legendre.legvander(places, degree))
    return legendre.legval(places, legendre.legder(coefficients, order, 1 / (window // 2))).T


def _bridged(rows: FloatArray, missing: np.ndarray) -> FloatArray:
    """The rows with their missing values interpolated."""
    if not missing.any():
        return rows
    bridged, places = np.where(missing, 0, rows), np.arange(rows.shape[1])
    for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        known = ~missing[row]
        bridged[row] = np.interp(places, places[known], rows[row, known])
    return bridged
