"""Per-row values, such as weights and targets, as state for a sweep."""

from collections.abc import Callable

import numpy as np
from array_api_compat import is_dask_array
from numpy.typing import DTypeLike

from fewdims.messages import Message, Parameter, Row

from ..devices import is_dask, to_host
from ..mapped import Masked
from ..protocol import Matrix

# Beyond this, sums of weighted squares could overflow.
_MOST_WEIGHT = 1e30
_WEIGHTS = Parameter("sample_weight")


def as_vector(values: object) -> np.ndarray:
    """A NumPy array; or for values on a cluster, a Dask array whose chunks have known heights."""
    if not is_dask(values):
        return to_host(values)
    from .lazy import dask_vector

    return dask_vector(values)


def as_weights(sample_weight: object, n_rows: int) -> np.ndarray | None:
    """Weights as a float64 vector, or None. They count as repeated rows. A Dask array stays where it is."""
    if sample_weight is None:
        return None
    weights = as_vector(sample_weight).astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        problem = f"$weights has shape {weights.shape}; it needs one value for each of {n_rows} rows."
        raise ValueError(Message(problem, weights=_WEIGHTS))
    bad = ~((weights >= 0) & (weights <= _MOST_WEIGHT))
    if bad.any():
        row = int(bad.argmax())
        problem = (
            f"$weights is {float(weights[row])} at $row; weights must be finite and not negative, "
            f"and at most {_MOST_WEIGHT:.0e}."
        )
        raise ValueError(Message(problem, weights=_WEIGHTS, row=Row(row)))
    if not weights.any():
        problem = "Every $weights is zero; at least one weight must be positive."
        raise ValueError(Message(problem, weights=_WEIGHTS))
    return weights


def mask_weightless_rows(matrix: Matrix, weights: np.ndarray | None) -> Matrix:
    """The matrix with zeros for its rows of weight 0, which are then as if absent whatever they held."""
    if weights is None or isinstance(matrix, Masked) or weights.all():
        return matrix
    return Masked(matrix, weights)


def map_vector(values: np.ndarray, f: Callable[[np.ndarray], np.ndarray], dtype: DTypeLike) -> np.ndarray:
    """``f(values)`` of the same shape, for an ``f`` that treats each row alone. It is lazy on a cluster."""
    if not is_dask_array(values):
        return f(values)
    return values.map_blocks(f, meta=np.empty((0,) * values.ndim, dtype))


def distinct_values(values: np.ndarray, distinct: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """``distinct(values)`` of a vector. On a cluster, only each chunk's own are fetched."""
    if not is_dask_array(values):
        return distinct(values)
    import dask

    chunks = values.to_delayed().ravel()
    found = dask.compute(*map(dask.delayed(distinct), chunks))
    return distinct(np.concatenate([part for part in found if len(part)]))
