"""The type aliases that all of fewdims shares."""

from os import PathLike
from typing import TYPE_CHECKING, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FloatArray: TypeAlias = NDArray[np.floating]
IntArray: TypeAlias = NDArray[np.integer]
BoolArray: TypeAlias = NDArray[np.bool_]

# Some rows of a matrix: a dense array, or CSR with no repeated entries. An array on a device passes for a
# NumPy array, since portable code asks of it only what the array API offers.
Block: TypeAlias = "np.ndarray | csr_array"


@runtime_checkable
class Shaped(Protocol):
    """A sparse matrix, a data frame, a Dask or device array, or a scanned file."""

    @property
    def shape(self) -> tuple[int | float | None, ...]: ...


# What an estimator takes as X.
MatrixLike: TypeAlias = ArrayLike | Shaped
RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None
FilePath: TypeAlias = str | PathLike[str]
