"""The assignment step for dense rows, in the array API: one matrix product scores every centre."""

import math
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from fewdims import neighbors
from fewdims.matrix import Matrix, blocks, select_backend
from fewdims.matrix.devices import cast, namespace, to_device, to_host
from fewdims.typing import Block

from .protocol import Assigned, Assigner, Bounds, Entries, Residuals

# The cells handled at once: what stays in a CPU's cache, and what keeps a GPU busy.
_HOST_CELLS, _DEVICE_CELLS = 2**17, 2**25
# Under this many multiplications, setting up the product costs more than an exact search.
_FEW_PRODUCTS = 2**15
# Rows are shifted first if the centres lie this many times their spread from zero, squared.
_FAR_FROM_ZERO = 16


class PortableBackend:
    order: Literal["C", "F"] = "C"

    def assigner(self, centres: np.ndarray, iterated: Matrix | None = None) -> Assigner:
        return ProductAssigner(centres)

    def residuals(self, centres: np.ndarray) -> Residuals:
        return partial(_residuals, centres)

    def reference(self, centres: np.ndarray) -> np.ndarray | None:
        return centres.astype(np.float64)

    def sums(self, block: Block, entries: Entries, reference: np.ndarray | None, n_clusters: int) -> Block:
        sums = np.zeros((n_clusters, block.shape[1]))
        # Each part gives a result as large as the centres, so it must have many more rows than they are.
        for part in _parts(block, len(entries.rows), block.shape[1], 8 * n_clusters):
            rows, clusters = blocks.take(block, entries.rows[part]), entries.clusters[part]
            if reference is not None:
                rows = cast(rows, reference.dtype) - to_device(block, reference[clusters])
            sums += blocks.group_sums(rows, clusters, n_clusters, entries.weights[part])
        return sums


class _Hyperplanes(NamedTuple):
    """The score ``intercepts − normals · (x − shift)`` is half the squared distance, less a constant."""

    normals: np.ndarray
    intercepts: np.ndarray
    shift: np.ndarray | None
    origin_square: float  # of the point that the normals start from, after any shift
    rounding: float  # the relative error of a score


class ProductAssigner:
    """Ranks the centres by a product, and leaves to an exact search the rows that rounding could misplace."""

    def __init__(self, centres: np.ndarray) -> None:
        self.centres = centres

    def moved(self, centres: np.ndarray, shifts: np.ndarray) -> Assigner:
        return ProductAssigner(centres)

    def __call__(self, block: Block, labels: np.ndarray | None, bounds: Bounds) -> Assigned:
        xp, n_rows = namespace(block), block.shape[0]
        if n_rows * self.centres.size < _FEW_PRODUCTS:
            return self._exactly(block)
        parts = _parts(block, n_rows, sum(self.centres.shape), 256)
        ranked = [self._rank(block[part, :]) for part in parts]
        labels, doubtful = (xp.concat(side) for side in zip(*ranked, strict=True))
        if not xp.any(doubtful):
            return Assigned(labels, None, 0.0)
        rows, labels = np.flatnonzero(to_host(doubtful)), to_host(labels)
        exact = self._exactly(blocks.take(block, rows))
        labels[rows] = to_host(exact.labels)
        return Assigned(to_device(block, labels), None, exact.checksum)

    def _exactly(self, block: Block) -> Assigned:
        search = select_backend(block, dense=_by_differences, csr=_by_differences, device=_on_device)
        return search(block, self.centres)

    @cached_property
    def _planes(self) -> _Hyperplanes:
        dtype, (n_clusters, n_columns) = self.centres.dtype, self.centres.shape
        origin = neighbors.Targets(self.centres).origin
        normals = self.centres - origin
        wide_normals, wide_origin = normals.astype(np.float64), origin.astype(np.float64)
        squares = np.vecdot(wide_normals, wide_normals)
        is_far = wide_origin @ wide_origin > _FAR_FROM_ZERO * np.sort(squares)[n_clusters // 2]
        if is_far:
            wide_origin[:] = 0
        # The errors of a dot product grow as the root of its length (Higham and Mary, 2019).
        rounding = (math.sqrt(n_columns) + 4) * float(np.finfo(dtype).eps)
        # Each centre's own share of the error comes off its score, so a far one casts no doubt on the rest.
        intercepts = (0.5 - rounding) * squares + wide_normals @ wide_origin
        shift = origin if is_far else None
        return _Hyperplanes(normals, intercepts.astype(dtype), shift, wide_origin @ wide_origin, rounding)

    def _rank(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best-scoring centre of each row, and whether that is in doubt. NaN and overflow are."""
        xp, planes, dtype = namespace(rows), self._planes, self.centres.dtype
        rows = cast(rows, dtype)
        if planes.shift is not None:
            rows = rows - to_device(rows, planes.shift)
        # With a line of scores for each centre, the reductions run along contiguous memory.
        scores = to_device(rows, planes.normals) @ rows.T
        scores -= to_device(rows, planes.intercepts)[:, None]
        best = xp.max(scores, axis=0)
        magnitude = xp.vecdot(rows, rows) + xp.abs(best) + float(planes.origin_square)
        slack = magnitude * (8 * planes.rounding) + float(np.finfo(dtype).tiny)
        contenders = cast(scores >= best - slack, dtype)
        counter = np.stack([np.arange(len(self.centres)), np.ones(len(self.centres))]).astype(dtype)
        tallies = to_device(rows, counter) @ contenders
        return cast(tallies[0, :], np.dtype(np.int32)), (tallies[1, :] != 1) | ~xp.isfinite(slack)


def _by_differences(block: Block, centres: np.ndarray) -> Assigned:
    squares = cdist(block, centres, "sqeuclidean")
    return Assigned(squares.argmin(axis=1).astype(np.int32), None, float(squares[:, 0].max()))


def _on_device(block: Block, centres: np.ndarray) -> Assigned:
    indices, squares = neighbors.nearest(block, neighbors.Targets(centres))
    return Assigned(cast(indices[:, 0], np.dtype(np.int32)), None, float(namespace(block).max(squares)))


def _residuals(centres: np.ndarray, block: Block, labels: np.ndarray) -> np.ndarray:
    xp, squares = namespace(block), []
    points, labels = to_device(block, centres), to_device(block, labels)
    for part in _parts(block, block.shape[0], block.shape[1], 1):
        differences = xp.take(points, labels[part], axis=0)
        differences -= cast(block[part, :], centres.dtype)
        squares.append(to_host(xp.vecdot(differences, differences)))
    return np.concatenate(squares, dtype=np.float64)


def _parts(block: Block, n_rows: int, width: int, least_rows: int) -> list[slice]:
    cells = select_backend(block, dense=_HOST_CELLS, csr=_HOST_CELLS, device=_DEVICE_CELLS)
    return list(neighbors.spans(n_rows, width, max(cells, least_rows * width)))
