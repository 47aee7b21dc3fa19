"""Kernel matrices, and the principal axes of a centred one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fewdims.base import Projector
from fewdims.linalg import orient
from fewdims.linalg.lanczos import Operator, lanczos
from fewdims.linalg.lapack import largest_eigenpairs
from fewdims.linalg.planner import eigen_patience
from fewdims.matrix import InMemory, blocks, pool, require_memory
from fewdims.neighbors import Targets, spans, squared_distances
from fewdims.neighbors.distinct import largest
from fewdims.typing import Block, FloatArray

from .symmetric import SymmetricMatrix

KernelName: TypeAlias = str | Callable[..., float]

_USUAL_STEPS = 20
# The relative residual of each eigenvector, as in the accuracy promise.
_RESIDUAL = 1e-9
_EPS = float(np.finfo(float).eps)
# A matrix that was saved with four digits still counts as symmetric.
_ASYMMETRY = 1e-4
# A general power takes as long as many more multiplications than this.
_MOST_MULTIPLIED = 16


@dataclass(frozen=True)
class Kernel:
    """One of scikit-learn's kernels. ``params`` are for a callable."""

    name: KernelName
    gamma: float
    degree: float
    coef0: float
    params: Mapping[str, object] | None

    def between(self, rows: Block, targets: Targets) -> FloatArray:
        """Rows × targets, in float64."""
        rows = rows.astype(np.float64, copy=False)
        if self.name == "rbf":
            values = squared_distances(rows, targets)
            values *= -self.gamma
            return np.exp(values, out=values)
        if self.name == "linear":
            # Once centred, −½‖x − y‖² equals x·y, and it loses no digits to a large mean.
            return -0.5 * squared_distances(rows, targets)
        from sklearn.metrics import pairwise_kernels

        if self.name == "poly" and self.degree in range(2, _MOST_MULTIPLIED):
            bases = pairwise_kernels(rows, targets.points, "linear")
            bases *= self.gamma
            bases += self.coef0
            values = bases * bases
            for _ in range(int(self.degree) - 2):
                values *= bases
            return values
        usual = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        params = (self.params or {}) if callable(self.name) else usual
        return pairwise_kernels(rows, targets.points, self.name, filter_params=True, **params)

    def matrix(self, rows: Block) -> SymmetricMatrix:
        """Between every two rows."""
        points = rows.astype(np.float64, copy=False)

        def stripe(part: slice) -> FloatArray:
            return self.between(blocks.slice_rows(points, 0, part.stop), Targets(points[part]))

        return SymmetricMatrix(rows.shape[0], stripe)


@dataclass(frozen=True)
class KernelAxes:
    """The top eigenpairs of a centred kernel matrix, and its trace. Eigenvalues under rounding are 0.

    ``projector`` takes a new row's kernel values to its scores.
    """

    values: FloatArray
    vectors: FloatArray
    trace: float
    projector: Projector


def require_square_memory(n_rows: int, copies: float, what: str, advice: str) -> None:
    require_memory(8 * copies * n_rows**2, f"{what} of {n_rows:,} rows", advice)


def checked_symmetric(
    block: Block, what: str, convert: Callable[[FloatArray], FloatArray]
) -> SymmetricMatrix:
    """A float64 copy of a matrix that the user computed, with ``convert`` applied to its values."""
    if block.shape[0] != block.shape[1]:
        raise ValueError(f"{what} must be a square matrix; got the shape {block.shape}.")
    given = blocks.to_dense(block)
    allowed = _ASYMMETRY * largest(given)

    def stripe(columns: slice) -> FloatArray:
        upper, lower = given[: columns.stop, columns].astype(np.float64), given[columns, : columns.stop].T
        if np.abs(upper - lower).max() > allowed:
            raise ValueError(f"{what} must be a symmetric matrix, and this is not.")
        return convert((upper + lower) / 2)

    return SymmetricMatrix(len(given), stripe)


def kernel_axes(kernel: SymmetricMatrix, k: int, tol: float = 0) -> KernelAxes:
    """The ``k`` principal axes of a kernel matrix, once that is centred."""
    times = kernel.multiplier(_USUAL_STEPS)
    means, diagonal = times(np.full((kernel.size, 1), 1 / kernel.size))[:, 0], kernel.diagonal()
    if not np.isfinite(means).all():
        raise ValueError("The kernel overflows on these rows. Scale the columns.")
    rounding = kernel.size * _EPS * max(np.abs(means).max(), np.abs(diagonal).max())
    trace = float(diagonal.sum() - means.sum())
    values, vectors = _centred_eigenpairs(kernel, times, means, k, tol or _RESIDUAL, rounding)
    values = np.where(values > 4 * rounding, values, 0)
    vectors = vectors * orient(vectors)
    weights = vectors / np.sqrt(np.where(values > 0, values, np.inf))
    # Weights that sum to 0 ignore the mean of a new row's kernel values, which centring would take off.
    return KernelAxes(values, vectors, trace, Projector(weights - weights.mean(axis=0), means))


def _centred_eigenpairs(
    kernel: SymmetricMatrix, times: Operator, means: FloatArray, k: int, tol: float, rounding: float
) -> tuple[FloatArray, FloatArray]:
    if patience := eigen_patience(kernel.size, k):
        # To centre the matrix is to keep the vectors orthogonal to the constant one.
        found = lanczos(
            times,
            kernel.size,
            k,
            lambda values: np.maximum(tol * values, rounding),
            dtype=means.dtype,
            max_steps=patience,
            locked=np.full((kernel.size, 1), kernel.size**-0.5),
        )
        if found.converged:
            return found.values, found.vectors
    require_square_memory(kernel.size, 4, "So many eigenvectors", "Ask for fewer components.")
    centred = kernel.dense()
    centred -= means
    centred -= (means - means.mean())[:, None]
    with pool.blas_for(kernel.size):
        return largest_eigenpairs(centred, k)


def project_in_batches(
    rows: Block, features: Callable[[Block], FloatArray], projector: Projector, dtype: np.dtype
) -> FloatArray:
    """The projection of ``features(rows)``, which is too wide to hold for all the rows at once."""

    def project(part: slice) -> FloatArray:
        return projector(InMemory(features(blocks.slice_rows(rows, part.start, part.stop))))

    parts = pool.each(project, spans(rows.shape[0], len(projector.weights)))
    return np.concatenate(parts, dtype=dtype)
