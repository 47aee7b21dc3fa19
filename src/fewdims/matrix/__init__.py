"""Where row blocks live and what a block is. Nothing outside this package asks either question."""

from . import blocks, progress
from .checks import (
    MissingValueError,
    as_vector,
    as_weights,
    memory_limit,
    require_finite,
    require_in_memory,
    require_memory,
)
from .convert import as_matrix
from .memory import InMemory
from .moments import Moments, moments
from .protocol import Block, Matrix, Traits, add
from .rows import row_numbers, sample_rows, take_rows
from .standardized import Operand, Standardized
from .storage import (
    centering_origin,
    host_rows,
    materialized,
    n_stored,
    require_row_memory,
    rereads_freely,
    select_backend,
)

__all__ = [
    "Block",
    "InMemory",
    "Matrix",
    "MissingValueError",
    "Moments",
    "Operand",
    "Standardized",
    "Traits",
    "add",
    "as_matrix",
    "as_vector",
    "as_weights",
    "blocks",
    "centering_origin",
    "host_rows",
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
    "sample_rows",
    "select_backend",
    "take_rows",
]
