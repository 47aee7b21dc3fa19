"""Refusals that say where the trouble is and what to do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.io.memory import fits_in_memory as fits_in_memory
from fewdims.io.memory import free_bytes as free_bytes
from fewdims.io.memory import memory_limit as memory_limit
from fewdims.io.memory import require_memory as require_memory

from .devices import is_dask, is_foreign, namespace, to_host
from .projected import Projected
from .protocol import Block, Matrix


class MissingValueError(ValueError):
    """The data holds NaN, and no infinity."""


def require_finite(matrix: Matrix, names: Sequence[Any] | None = None) -> None:
    """Raise for the first infinity, or else the first NaN. It costs a pass: call it when a sum is off."""
    _, found = matrix.sweep(lambda block, _: (None, [(block.shape[0], _first_faults(block))]))
    for kind in ("infinity", "NaN"):
        top = 0
        for n_rows, faults in found:
            if kind in faults:
                row, column = faults[kind]
                place = f"row {top + row}, column {column if names is None else list(names)[column]!r}"
                if kind == "NaN":
                    raise MissingValueError(
                        f"The data holds NaN, first at {place}. Drop or fill those cells."
                    )
                raise ValueError(f"The data holds infinity, first at {place}. Drop or replace those cells.")
            top += n_rows


def _first_faults(block: Block) -> dict[str, tuple[int, int]]:
    values = block.data if issparse(block) else block
    xp, faults = namespace(values), {}
    if xp.all(xp.isfinite(values)):
        return {}
    for kind, test in (("infinity", xp.isinf), ("NaN", xp.isnan)):
        if xp.any(bad := test(values)):
            at = int(np.argmax(to_host(bad)))
            if issparse(block):
                faults[kind] = int(np.searchsorted(block.indptr, at, "right")) - 1, int(block.indices[at])
            else:
                faults[kind] = divmod(at, block.shape[1])
    return faults


def collect_finite(result: Matrix, source: Matrix, names: Sequence[Any] | None = None) -> Any:
    """Collect a linear function of ``source``. NaN or infinity in a row raises, with its place."""
    require_rows(result)
    with np.errstate(invalid="ignore"):
        try:
            return result.collect(_finite) if isinstance(result, Projected) else result.map(_finite).collect()
        except _NotFiniteError:
            require_finite(source, names)
            return result.collect()


class _NotFiniteError(ValueError):
    pass


def _finite(block: Block) -> Block:
    # One output shows a bad cell anywhere in its row, since even 0 · NaN is NaN.
    xp = namespace(block)
    if not xp.all(xp.isfinite(block[:, 0])):
        raise _NotFiniteError("The data holds NaN or infinity. Drop or fill those cells.")
    return block


def require_rows(result: Matrix) -> None:
    """Refuse at once to collect rows that cannot fit."""
    n_rows, n_columns = result.shape
    if not result.traits.distributed:
        n_bytes = result.traits.stored * result.dtype.itemsize
        require_memory(
            n_bytes, f"A result of {n_rows:,} × {n_columns:,}", "Ask for fewer rows or components."
        )


def require_in_memory(matrix: Matrix, job: str) -> Block:
    """The rows, for a method that needs them all at hand. It refuses to fetch them from anywhere else."""
    if not (matrix.traits.resident and matrix.traits.host):
        place = (
            "a cluster" if matrix.traits.distributed else "a device" if matrix.traits.resident else "a file"
        )
        raise ValueError(
            f"{job} needs all the rows in this machine's memory, and these are on {place}. "
            "Load them, or a sample of them, as an array first."
        )
    return matrix.collect()


def as_weights(sample_weight: Any, n_rows: int) -> Any:
    """Weights as a float64 vector, or None. They count as repeated rows. A Dask array stays where it is."""
    if sample_weight is None:
        return None
    weights = as_vector(sample_weight).astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; it needs one value for each of {n_rows} rows."
        )
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        row = int(bad.argmax())
        raise ValueError(
            f"sample_weight is {float(weights[row])} at row {row}; weights must be finite and not negative."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one weight must be positive.")
    return weights


def as_vector(values: Any) -> Any:
    """Per-row values, such as weights or targets, as state for a sweep: a NumPy array or a Dask array."""
    if is_dask(values):
        return values.to_dask_array(lengths=True) if hasattr(values, "to_dask_array") else values
    return np.asarray(to_host(values) if is_foreign(values) else values)
