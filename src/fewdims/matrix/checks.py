"""Refusals that say where the trouble is and what to do."""

from collections.abc import Iterable
from typing import Literal, NoReturn, TypeAlias

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.io.memory import fits_in_memory as fits_in_memory
from fewdims.io.memory import free_bytes as free_bytes
from fewdims.io.memory import memory_limit as memory_limit
from fewdims.io.memory import require_memory as require_memory
from fewdims.messages import Column, Message, Row
from fewdims.typing import Block

from . import blocks
from .devices import namespace, to_host
from .projected import Projected
from .protocol import Matrix

_Fault: TypeAlias = Literal["infinity", "NaN"]


class MissingValueError(ValueError):
    """The data holds NaN, and no infinity."""


def require_finite(matrix: Matrix, names: Iterable[object] | None = None) -> None:
    """Raise for the first infinity, or else the first NaN. It costs a pass: call it when a sum is off."""
    _, found = matrix.sweep(lambda block, _: (None, [(block.shape[0], _first_faults(block))]))
    first: dict[_Fault, Message] = {}
    top = 0
    for n_rows, faults in found:
        for fault, (row, column) in faults.items():
            name = None if names is None else list(names)[column]
            first.setdefault(fault, Message("$row, $column", row=Row(top + row), column=Column(column, name)))
        top += n_rows
    if "infinity" in first:
        problem = "The data holds infinity, first at $place. Drop or replace those cells."
        raise ValueError(Message(problem, place=first["infinity"]))
    if "NaN" in first:
        problem = "The data holds NaN, first at $place. Drop or impute those missing values."
        raise MissingValueError(Message(problem, place=first["NaN"]))


def _first_faults(block: Block) -> dict[_Fault, tuple[int, int]]:
    values = blocks.stored_values(block)
    xp = namespace(values)
    if xp.all(xp.isfinite(values)):
        return {}
    masks: dict[_Fault, np.ndarray] = {"infinity": xp.isinf(values), "NaN": xp.isnan(values)}
    return {
        fault: _place(block, int(np.argmax(to_host(mask)))) for fault, mask in masks.items() if xp.any(mask)
    }


def _place(block: Block, position: int) -> tuple[int, int]:
    """The row and column of one of the block's stored values."""
    if not issparse(block):
        return divmod(position, block.shape[1])
    rows: csr_array = block
    return int(np.searchsorted(rows.indptr, position, "right")) - 1, int(rows.indices[position])


def collect_finite(result: Matrix, source: Matrix, names: Iterable[object] | None = None) -> np.ndarray:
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


def _finite(block: np.ndarray) -> np.ndarray:
    # One output shows a bad cell anywhere in its row, since even 0 · NaN is NaN.
    xp = namespace(block)
    if not xp.all(xp.isfinite(block[:, 0])):
        raise _NotFiniteError("The data holds NaN or infinity. Drop or replace those cells.")
    return block


def require_rows(result: Matrix) -> None:
    """Refuse at once to collect rows that cannot fit."""
    n_rows, n_columns = result.shape
    if not result.traits.distributed:
        n_bytes = result.traits.stored * result.dtype.itemsize
        require_memory(
            n_bytes, f"A result of {n_rows:,} × {n_columns:,}", "Ask for fewer rows or components."
        )


def require_resident(matrix: Matrix, job: str) -> None:
    """Refuse rows in a file or on a cluster, for a method that needs them all at hand."""
    if not matrix.traits.resident:
        _refuse_to_fetch(job, "on a cluster" if matrix.traits.distributed else "in a file")


def require_in_memory(matrix: Matrix, job: str) -> Block:
    """The rows, for a method that needs them all on the host. It refuses to fetch them from anywhere else."""
    require_resident(matrix, job)
    if not matrix.traits.host:
        _refuse_to_fetch(job, "on a device")
    return matrix.collect()


def _refuse_to_fetch(job: str, place: str) -> NoReturn:
    raise ValueError(
        f"{job} needs all the rows in this machine's memory, and these are {place}. "
        "Load them, or a sample of them, as an array first."
    )
