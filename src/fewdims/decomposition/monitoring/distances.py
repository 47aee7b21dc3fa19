"""SPE and T² of a block of rows, and each column's contribution to them.

A row that holds NaN or infinity, or whose squares overflow, gets an infinite SPE.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, Protocol, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.switch import Job
from fewdims.matrix import blocks, select_backend
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device
from fewdims.typing import Block, FloatArray

from .limits import Limits
from .subspace import Subspace

Statistic: TypeAlias = Literal["spe", "t2"]

_DOUBLE = np.dtype(np.float64)
# A difference of squares that is this share of its terms still has ten digits.
CANCELLATION = 1e-5
# Sparse rows always get their SPE as such a difference, of which this share may be rounding.
_SPARSE_ROUNDING = 1e-13
# The temporaries of this many cells stay in cache. A device wants far more work in each call.
_HOST_CELLS, _DEVICE_CELLS = 2**16, 2**24


class DenseBackend(Protocol):
    def distances(self, block: np.ndarray, subspace: Subspace) -> FloatArray:
        """A column of SPE beside one of T²."""

    def contributions(
        self, block: np.ndarray, subspace: Subspace, limits: Limits, statistic: Statistic | None
    ) -> FloatArray:
        """Each cell's part in a statistic over its limit: by default, whichever is the larger in its row."""


def distances(block: Block, subspace: Subspace) -> FloatArray:
    """A column of SPE beside one of T², on the block's device."""
    measure: Callable[..., FloatArray] = select_backend(
        block, dense=_host_distances, csr=_csr_distances, device=_ON_DEVICE.distances
    )
    with np.errstate(over="ignore", invalid="ignore"):
        return measure(block, subspace)


def contributions(
    block: Block, subspace: Subspace, limits: Limits, statistic: Statistic | None = None
) -> FloatArray:
    """Each cell's part in a statistic over its limit: by default, whichever is the larger in its row."""
    split: Callable[..., FloatArray] = select_backend(
        block, dense=_host_contributions, csr=_host_contributions, device=_ON_DEVICE.contributions
    )
    with np.errstate(over="ignore", invalid="ignore"):
        return split(block, subspace, limits, statistic)


def outlier_scores(statistics: FloatArray, limits: Limits) -> FloatArray:
    """The larger of SPE and T², each over its limit, from the result of `distances`."""
    with np.errstate(over="ignore"):
        return namespace(statistics).maximum(statistics[:, 0] / limits.spe, statistics[:, 1] / limits.t2)


class _Portable:
    """The array API, on parts of about ``cells`` cells."""

    def __init__(self, cells: int) -> None:
        self.cells = cells

    def distances(self, block: np.ndarray, subspace: Subspace) -> FloatArray:
        return blocks.stack([_dense_distances(rows, subspace) for rows in self._parts(block, subspace)])

    def contributions(
        self, block: np.ndarray, subspace: Subspace, limits: Limits, statistic: Statistic | None
    ) -> FloatArray:
        parts = self._parts(block, subspace)
        return blocks.stack([_dense_contributions(rows, subspace, limits, statistic) for rows in parts])

    def _parts(self, block: np.ndarray, subspace: Subspace) -> Iterator[FloatArray]:
        height = max(self.cells // block.shape[1], 64)
        for start in range(0, block.shape[0], height):
            yield _standardize(blocks.slice_rows(block, start, start + height), subspace)


_ON_DEVICE = _Portable(_DEVICE_CELLS)


def _standardize(block: np.ndarray, subspace: Subspace) -> FloatArray:
    rows = cast(block, _DOUBLE) - to_device(block, subspace.mean)
    if not subspace.has_constants:
        rows *= to_device(block, subspace.factor)
        return rows
    moved = abs(rows) > to_device(block, subspace.tolerances(numpy_dtype(block)))
    rows *= to_device(block, subspace.factor)
    return rows + cast(moved, _DOUBLE) * math.sqrt(subspace.constant_penalty)


def _dense_distances(rows: FloatArray, subspace: Subspace) -> FloatArray:
    xp = namespace(rows)
    scores = rows @ to_device(rows, subspace.weights).T
    t2 = (scores * scores) @ to_device(rows, subspace.precisions)
    if subspace.rotations is None:
        # Pythagoras takes half of the time, and serves unless the difference cancels or overflows.
        norms = xp.vecdot(rows, rows)
        spe = norms - xp.vecdot(scores, scores)
        if xp.all(spe > CANCELLATION * norms):
            return xp.concat([spe[:, None], t2[:, None]], axis=1)
    rows -= scores @ to_device(rows, subspace.loadings)
    return _nan_to_infinity(xp.concat([xp.vecdot(rows, rows)[:, None], t2[:, None]], axis=1))


def _dense_contributions(
    rows: FloatArray, subspace: Subspace, limits: Limits, statistic: Statistic | None
) -> FloatArray:
    xp, loadings = namespace(rows), to_device(rows, subspace.loadings)
    scores = rows @ loadings.T
    of_spe = (rows - scores @ loadings) / math.sqrt(limits.spe)
    of_t2 = scores * to_device(rows, np.sqrt(subspace.precisions / limits.t2)) @ loadings
    if statistic is not None:
        return (of_spe if statistic == "spe" else of_t2) ** 2
    spe_is_larger = xp.vecdot(of_spe, of_spe) >= xp.vecdot(of_t2, of_t2)
    return xp.where(spe_is_larger[:, None], of_spe, of_t2) ** 2


def _csr_distances(block: csr_array, subspace: Subspace) -> FloatArray:
    """The squares are expanded, so that the rows stay sparse."""
    mean, factor = subspace.mean, subspace.factor
    deviations = np.sqrt(subspace.variances @ subspace.loadings**2 + subspace.residual_variances)
    # Only a nearly full column can lie far from zero, so subtracting its mean adds few entries.
    far = (factor == 0) | (np.abs(mean) * factor > 4 * deviations)
    origin = mean * far
    rows = blocks.to_csr(blocks.shifted(block.astype(_DOUBLE, copy=False), origin), _DOUBLE)
    center = (mean - origin) * factor

    cells = rows.data * factor.take(rows.indices)
    squares = cells * (cells - (2 * center).take(rows.indices))
    if subspace.has_constants:
        moved = np.abs(rows.data) > subspace.tolerances(block.dtype).take(rows.indices)
        squares += moved * subspace.constant_penalty
    norms = blocks.row_sums(blocks.with_values(rows, squares)) + center @ center

    def project(vectors: FloatArray) -> FloatArray:
        return blocks.times(rows, None, np.ascontiguousarray((vectors * factor).T)) - vectors @ center

    scores = project(subspace.weights)
    if subspace.rotations is None:
        explained = np.vecdot(scores, scores)
    else:
        overlaps = subspace.loadings @ subspace.loadings.T
        explained = np.vecdot(scores, 2 * project(subspace.loadings) - scores @ overlaps)
    spe = np.maximum(norms - explained - _SPARSE_ROUNDING * (norms + center @ center), 0)
    return _nan_to_infinity(np.column_stack([spe, scores**2 @ subspace.precisions]))


def _nan_to_infinity(values: FloatArray) -> FloatArray:
    """A finite reading so huge that ∞ − ∞ came of it must raise an alarm."""
    xp = namespace(values)
    return xp.where(xp.isnan(values), xp.full_like(values, xp.inf), values)


def _host_distances(block: np.ndarray, subspace: Subspace) -> FloatArray:
    return _backend(block, subspace).distances(block, subspace)


def _host_contributions(
    block: Block, subspace: Subspace, limits: Limits, statistic: Statistic | None
) -> FloatArray:
    rows = blocks.to_dense(block)
    return _backend(rows, subspace).contributions(rows, subspace, limits, statistic)


def _backend(block: np.ndarray, subspace: Subspace) -> DenseBackend:
    seconds = block.size * (2e-9 + 5e-11 * len(subspace.loadings))
    return JOB.choose(blocks.float_dtype(block.dtype).name, seconds)


def _compiled() -> DenseBackend:
    from .kernels import Compiled

    return Compiled(CANCELLATION)


def _example(backend: DenseBackend, variant: str) -> Sequence[np.ndarray]:
    random = np.random.default_rng(0)
    rows = random.standard_normal((61, 7)).astype(variant)
    loadings = np.linalg.qr(random.standard_normal((7, 2)))[0].T
    factor = np.array([1, 2, 0, 1, 0.5, 1, 3])
    subspace = Subspace(np.full(7, 0.1), factor, loadings, np.array([3.0, 2.0]), np.ones(7), 9.0, 1e-16)
    return [
        backend.distances(rows, subspace),
        backend.distances(np.asfortranarray(rows)[3:], subspace),
        *(backend.contributions(rows, subspace, Limits(20.0, 1.0), name) for name in (None, "spe", "t2")),
    ]


JOB: Job[DenseBackend] = Job(
    "monitoring", _Portable(_HOST_CELLS), _compiled, _example, variants=("float64", "float32")
)
