"""Standardisation of columns."""

import numpy as np

from fewdims.base.checks import refuse_infinity
from fewdims.base.state import Floats, OrNone, State
from fewdims.matrix import Matrix, blocks, select_backend
from fewdims.matrix.devices import numpy_dtype
from fewdims.typing import Block

from .observed import observed_moments
from .transformer import RowTransformer


class Scaler(RowTransformer):
    """Standardise each column to mean 0 and unit variance, as R's ``scale`` does.

    The variance divides by n − 1. Sparse data is only scaled, a constant column keeps its units, and missing
    values stay missing.

    Parameters
    ----------
    with_mean : bool, default=True
        Whether to centre dense data.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,) or None
        None if the data is not centred.
    scale_ : ndarray of shape (n_features,)

    See Also
    --------
    fewdims.PCA : With ``scale=True`` it standardises the columns itself, with no copy.

    Examples
    --------
    >>> from fewdims.preprocessing import Scaler
    >>> Scaler().fit_transform([[1, 10], [2, 30], [3, 50]]).tolist()
    [[-1.0, -1.0], [0.0, 0.0], [1.0, 1.0]]
    """

    _state = State(scale_=Floats("d"), mean_=OrNone(Floats("d")))

    def __init__(self, *, with_mean: bool = True) -> None:
        self.with_mean = with_mean

    def describe(self) -> str:
        return "Standardised each column."

    def _fit(self, matrix: Matrix, names: list[object] | None) -> None:
        summary = observed_moments(matrix)
        if not np.isfinite(summary.variance).all():
            refuse_infinity(matrix, names)
            raise ValueError("The values are too large to square. Divide them by a constant first.")
        self.scale_ = np.where(summary.constant, 1, np.sqrt(summary.variance))
        self.mean_ = select_backend(matrix, dense=summary.mean, csr=None) if self.with_mean else None

    def transform_block(self, block: Block) -> Block:
        dtype = blocks.float_dtype(numpy_dtype(block))
        return blocks.affine(blocks.shifted(block, self.mean_), 1 / self.scale_, None, dtype)
