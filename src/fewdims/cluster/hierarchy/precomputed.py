"""Checks on the distances that a user gives, as a square matrix or as SciPy's condensed vector."""

import math
from functools import partial
from typing import NoReturn

import numpy as np

from fewdims.matrix import as_matrix, pool, require_finite, select_backend
from fewdims.messages import Message, Row
from fewdims.neighbors import spans, symmetric_matrix
from fewdims.neighbors.distinct import extremes
from fewdims.typing import Block

from .metrics import STRIPE, require_room

# Distances from a float32 product miss symmetry and a zero diagonal by less than this share of the largest.
_ROUNDING = 1e-3


def unfolded(condensed: np.ndarray) -> np.ndarray:
    """The checked square matrix of a condensed vector, with the last row first.

    In that order, the distances from each row to the earlier ones lie together in the vector.
    """
    n_rows = (1 + math.isqrt(1 + 8 * len(condensed))) // 2
    if n_rows * (n_rows - 1) != 2 * len(condensed) or n_rows < 2:
        raise ValueError(
            f"A 1D array is read as condensed distances, but no number of rows has {len(condensed):,} pairs. "
            "For one column of values, pass X.reshape(-1, 1)."
        )
    backwards = as_matrix(condensed[:, None]).collect()[::-1, 0]

    def fill(out: np.ndarray, stripe: slice) -> None:
        for row in range(stripe.start, stripe.stop):
            start = row * (row - 1) // 2
            out[row, :row] = backwards[start : start + row]

    require_room(n_rows)
    square = symmetric_matrix(n_rows, fill)
    _check_values(square[::-1, ::-1], *extremes(backwards[::-1]))
    return square


def checked_square(distances: Block, names: list[object] | None) -> np.ndarray:
    """The values, if they are a dense symmetric matrix of finite distances."""
    if select_backend(distances, dense=False, csr=True):
        raise ValueError(
            "Precomputed distances must be dense: a sparse matrix does not say how far absent pairs are."
        )
    square = np.asarray(distances)
    if square.shape[0] != square.shape[1]:
        raise ValueError(f"Precomputed distances must be a square matrix; got shape {square.shape}.")
    stripes = list(spans(len(square), 1, STRIPE))
    leasts, largests, asymmetries = np.transpose(pool.each(partial(_survey, square), reversed(stripes)))
    _check_values(square, min(leasts.min(), 0), largests.max(), names)
    if asymmetries.max() > _ROUNDING * largests.max():
        _refuse_asymmetry(square, stripes[-1 - asymmetries.argmax()])
    return square.T if square.flags.f_contiguous else square


def _survey(distances: np.ndarray, stripe: slice) -> tuple[float, float, float]:
    """The least, the largest and the greatest asymmetry of some rows up to the diagonal, and their mirror."""
    ends, asymmetry = [], 0.0
    for tile in spans(stripe.stop, 1, STRIPE):
        below, above = distances[stripe, tile].copy(), distances[tile, stripe].copy().T
        ends += [below.min(), below.max()]
        if not np.array_equal(below, above):
            ends += [above.min(), above.max()]
            with np.errstate(invalid="ignore"):
                asymmetry = max(asymmetry, np.abs(np.subtract(below, above, dtype=np.float64)).max())
    return float(np.min(ends)), float(np.max(ends)), asymmetry


def _check_values(
    distances: np.ndarray, least: float, largest: float, names: list[object] | None = None
) -> None:
    if not math.isfinite(largest - least):
        require_finite(as_matrix(distances), names)
    if least < -1e-6 * _ROUNDING * largest:
        first, second = map(Row, np.argwhere(distances == least)[0].tolist())
        text = "Negative values in data: the distance between $first and $second is under 0."
        raise ValueError(Message(text, first=first, second=second))
    if distances.diagonal().max() > _ROUNDING * largest:
        text = (
            "The distance from $row to itself is not 0. If these are similarities, make them distances first."
        )
        raise ValueError(Message(text, row=Row(int(distances.diagonal().argmax()))))


def _refuse_asymmetry(distances: np.ndarray, stripe: slice) -> NoReturn:
    gaps = np.abs(
        np.subtract(distances[stripe, : stripe.stop], distances[: stripe.stop, stripe].T, dtype=np.float64)
    )
    row, column = (np.argwhere(gaps == gaps.max())[0] + (stripe.start, 0)).tolist()
    raise ValueError(
        Message(
            f"The distances are not symmetric: from $first to $second is {distances[row, column]:g}, "
            f"but back is {distances[column, row]:g}. Fill both halves alike.",
            first=Row(row),
            second=Row(column),
        )
    )
