"""Kernel matrices, and the principal axes of a centred one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fewdims.base import Projector
from fewdims.linalg import orient, top_eigenpairs
from fewdims.matrix import InMemory, blocks, pool, require_memory
from fewdims.neighbors import Targets, spans, squared_distances
from fewdims.typing import Block, FloatArray

KernelName: TypeAlias = str | Callable[..., float]

_STRIPE_ROWS = 128
_TILE = 250
# The relative residual of each eigenvector, as in the accuracy promise.
_RESIDUAL = 1e-9
_EPS = float(np.finfo(float).eps)
# A matrix that was saved with four digits still counts as symmetric.
_ASYMMETRY = 1e-4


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

        usual = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        params = (self.params or {}) if callable(self.name) else usual
        return pairwise_kernels(rows, targets.points, self.name, filter_params=True, **params)

    def matrix(self, targets: Targets) -> FloatArray:
        """Between every two targets, computed on the thread pool."""
        out = np.empty((len(targets), len(targets)))

        def fill(stripe: slice) -> None:
            out[stripe] = self.between(targets.points[stripe], targets)

        pool.each(fill, spans(len(targets), 1, _STRIPE_ROWS))
        return out


@dataclass(frozen=True)
class KernelAxes:
    """The top eigenpairs of a centred kernel matrix, and its trace. Eigenvalues under rounding are 0.

    ``projector`` takes a new row's kernel values to its scores.
    """

    values: FloatArray
    vectors: FloatArray
    trace: float
    projector: Projector


def require_square_memory(n_rows: int, n_components: int, what: str, advice: str) -> None:
    """Refuse a square matrix that won't fit. Many eigenvectors take a dense solver, and further copies."""
    copies = 1 if 20 * n_components < n_rows else 4
    require_memory(8 * copies * n_rows**2, f"{what} of {n_rows:,} rows", advice)


def checked_symmetric(block: Block, what: str) -> FloatArray:
    """A symmetric float64 copy of a matrix that the user computed."""
    if block.shape[0] != block.shape[1]:
        raise ValueError(f"{what} must be a square matrix; got the shape {block.shape}.")
    given, out = blocks.to_dense(block), np.empty(block.shape)
    allowed = _ASYMMETRY * max(float(given.max()), -float(given.min()))
    for stripe in spans(len(out), 1, _TILE):
        rows, columns = given[stripe].astype(np.float64), given[:, stripe].T
        if np.abs(rows - columns).max() > allowed:
            raise ValueError(f"{what} must be a symmetric matrix, and this is not.")
        out[stripe] = (rows + columns) / 2
    return out


def kernel_axes(kernel: FloatArray, k: int, tol: float = 0) -> KernelAxes:
    """The ``k`` principal axes of a symmetric kernel matrix, which is centred in place."""
    size = len(kernel)
    means = kernel @ np.full(size, 1 / size)
    if not np.isfinite(means).all():
        raise ValueError("The kernel overflows on these rows. Scale the columns.")
    rounding = size * _EPS * max(np.abs(means).max(), np.abs(kernel.diagonal()).max())
    halves = means - means.mean() / 2

    def centre(stripe: slice) -> None:
        kernel[stripe] -= halves[stripe, None] + halves

    pool.each(centre, spans(size, size, 2**16))
    trace = float(kernel.trace())
    values, vectors = top_eigenpairs(kernel, k, tol or _RESIDUAL)
    values = np.where(values > 4 * rounding, values, 0)
    vectors = vectors * orient(vectors)
    weights = vectors / np.sqrt(np.where(values > 0, values, np.inf))
    # Weights that sum to 0 ignore the mean of a new row's kernel values, which centring would take off.
    return KernelAxes(values, vectors, trace, Projector(weights - weights.mean(axis=0), means))


def project_in_batches(
    rows: Block, features: Callable[[Block], FloatArray], projector: Projector, dtype: np.dtype
) -> FloatArray:
    """The projection of ``features(rows)``, which is too wide to hold for all the rows at once."""

    def project(part: slice) -> FloatArray:
        return projector(InMemory(features(blocks.slice_rows(rows, part.start, part.stop))))

    parts = pool.each(project, spans(rows.shape[0], len(projector.weights)))
    return np.concatenate(parts, dtype=dtype)
