"""Refusals that say where the trouble is and what to do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .devices import namespace, to_host
from .protocol import Block, Matrix

# Asking the system costs more than a small job does.
_SURELY_FITS = 2**27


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
                place = f"row {top + row}, column {column if names is None else names[column]!r}"
                if kind == "NaN":
                    raise MissingValueError(
                        f"The data holds NaN, first at {place}. Drop or fill those cells."
                    )
                raise ValueError(f"The data holds infinity, first at {place}. Drop or replace those cells.")
            top += n_rows


def _first_faults(block: Block) -> dict[str, tuple[int, int]]:
    values = block.data if issparse(block) else block
    xp, faults = namespace(values), {}
    for kind, test in (("infinity", xp.isinf), ("NaN", xp.isnan)):
        if xp.any(bad := test(values)):
            at = int(np.argmax(to_host(bad)))
            if issparse(block):
                faults[kind] = int(np.searchsorted(block.indptr, at, "right")) - 1, int(block.indices[at])
            else:
                faults[kind] = divmod(at, block.shape[1])
    return faults


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes < _SURELY_FITS or n_bytes < _free_bytes()


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    """Refuse at once a job that cannot fit."""
    if not fits_in_memory(n_bytes):
        raise MemoryError(
            f"{job} needs {n_bytes / 1e9:,.1f} GB, and {_free_bytes() / 1e9:,.1f} GB is free. {advice}"
        )


def _free_bytes() -> int:
    import psutil

    return psutil.virtual_memory().available


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Weights as a float64 vector. They count as repeated rows."""
    if sample_weight is None:
        return None
    weights = np.asarray(
        to_host(sample_weight) if hasattr(sample_weight, "device") else sample_weight, np.float64
    )
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; it needs one value for each of {n_rows} rows."
        )
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise ValueError(
            f"sample_weight is {weights[bad[0]]} at row {bad[0]}; weights must be finite and not negative."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one weight must be positive.")
    return weights
