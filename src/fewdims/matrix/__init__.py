"""Where row blocks live and what a block is. Nothing outside this package asks either question."""

from . import blocks, progress
from .checks import (
    MissingValueError,
    memory_limit,
    require_finite,
    require_in_memory,
    require_memory,
)
from .inputs.convert import as_matrix
from .inputs.vectors import as_vector, as_weights, distinct_values, map_vector, mask_weightless_rows
from .memory import InMemory
from .moments import Moments, moments
from .protocol import Matrix, RowState, Traits, add
from .rows import has_random_access, row_numbers, sample_rows, take_rows
from .standardized import Operand, Standardized
from .storage import (
    blas_threads_for,
    centering_origin,
    host_rows,
    materialized,
    n_stored,
    require_row_memory,
    rereads_freely,
    runs_on_kernels,
    select_backend,
)

__all__ = [
    "InMemory",
    "Matrix",
    "MissingValueError",
    "Moments",
    "Operand",
    "RowState",
    "Standardized",
    "Traits",
    "add",
    "as_matrix",
    "as_vector",
    "as_weights",
    "blas_threads_for",
    "blocks",
    "centering_origin",
    "distinct_values",
    "has_random_access",
    "host_rows",
    "map_vector",
    "mask_weightless_rows",
    "materialized",
    "memory_limit",
    "moments",
    "n_stored",
    "progress",
    "require_finite",
    "require_in_memory",
    "require_memory",
    "require_row_memory",
    "rereads_freely",
    "row_numbers",
    "runs_on_kernels",
    "sample_rows",
    "select_backend",
    "take_rows",
]
