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
    "memory_limit",
    "moments",
    "progress",
    "require_finite",
    "require_in_memory",
    "require_memory",
    "row_numbers",
    "sample_rows",
    "take_rows",
]
