"""The assignment step for dense rows, in the array API: one matrix product scores every centre."""

import math
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from fewdims import neighbors
from fewdims.matrix import Matrix, blocks, select_backend
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device, to_host
from fewdims.typing import Block

from .protocol import Assigned, Assigner, Bounds, Entries, Residuals

# The cells handled at once: what stays in a CPU's cache, and what keeps a GPU busy.
_HOST_CELLS, _DEVICE_CELLS = 2**19, 2**25
# For so few rows or multiplications, setting up the product costs more than an exact search.
_FEW_ROWS, _FEW_PRODUCTS = 4, 2**15
# Rows are shifted first if the centres lie this many times their spread from zero, squared.
_FAR_FROM_ZERO = 16
_LONG_ROWS = 256


class PortableBackend:
    def assigner(self, centres: np.ndarray, iterated: Matrix | None = None) -> Assigner:
        return ProductAssigner(centres)

    def residuals(self, centres: np.ndarray) -> Residuals:
        return partial(_residuals, centres)

    def reference(self, centres: np.ndarray) -> np.ndarray | None:
        # Float64 sums of float32 rows have digits to spare.
        return None if centres.dtype == np.float32 else centres.copy()

    def sums(self, block: Block, entries: Entries, reference: np.ndarray | None, n_clusters: int) -> Block:
        sums = np.zeros((n_clusters, block.shape[1]))
        # Each part gives a result as large as the centres, so it must have many more rows than they are.
        for part in _parts(block, len(entries.rows), block.shape[1], 8 * n_clusters):
            rows, clusters = blocks.take(block, entries.rows[part]), entries.clusters[part]
            if reference is not None:
                rows = cast(rows, reference.dtype) - to_device(block, reference[clusters])
            sums += blocks.group_sums(rows, clusters, n_clusters, entries.weights[part])
        return sums


class ProductAssigner:
    """Ranks the centres by a product, and leaves to an exact search the rows that rounding could misplace."""

    def __init__(self, centres: np.ndarray) -> None:
        self.centres = centres

    def moved(self, centres: np.ndarray, shifts: np.ndarray) -> Assigner:
        return ProductAssigner(centres)

    def __call__(self, block: Block, labels: np.ndarray | None, bounds: Bounds) -> Assigned:
        xp, n_rows = namespace(block), block.shape[0]
        exactly = select_backend(block, dense=_by_differences, csr=_by_differences, device=_on_device)
        if n_rows <= _FEW_ROWS or n_rows * self.centres.size < _FEW_PRODUCTS:
            return exactly(block, self.centres)
        # Bytes are exact in float32, whose product is twice as fast.
        dtype = np.dtype(np.float32) if numpy_dtype(block).itemsize == 1 else self.centres.dtype
        ranker = _Ranker(self.centres, dtype, block)
        parts = _parts(block, n_rows, sum(self.centres.shape), 256)
        labels, doubtful = (
            xp.concat(side) for side in zip(*(ranker(block[part, :]) for part in parts), strict=True)
        )
        if not xp.any(doubtful):
            return Assigned(labels, None, 0.0)
        rows, labels = np.flatnonzero(to_host(doubtful)), to_host(labels)
        exact = exactly(blocks.take(block, rows), self.centres)
        labels[rows] = to_host(exact.labels)
        return Assigned(to_device(block, labels), None, exact.checksum)


class _Ranker:
    """A centre's score ``normal · x − intercept`` is a constant less half its squared distance from x."""

    def __init__(self, centres: np.ndarray, dtype: np.dtype, block: Block) -> None:
        n_clusters, n_columns = centres.shape
        origin = neighbors.Targets(centres).origin.astype(dtype).astype(np.float64)
        normals = centres - origin
        squares = np.vecdot(normals, normals)
        self.shift = None
        if origin @ origin > _FAR_FROM_ZERO * np.sort(squares)[n_clusters // 2]:
            self.shift, origin = to_device(block, origin.astype(dtype)), np.zeros(n_columns)
        # The errors of a dot product grow as the root of its length (Higham and Mary, 2019).
        rounding = (math.sqrt(n_columns) + 4) * float(np.finfo(dtype).eps)
        # Each centre's own share of the error is added to its score, so a far one casts no doubt on the rest.
        intercepts = (0.5 - rounding) * squares + normals @ origin
        self.normals = to_device(block, normals.astype(dtype))
        self.intercepts = to_device(block, intercepts.astype(dtype)[:, None])
        self.relative_slack = 8 * rounding
        self.least_slack = self.relative_slack * float(origin @ origin) + float(np.finfo(dtype).tiny)
        index_dtype = np.uint8 if n_clusters < 2**8 else np.int32
        self.indices = to_device(block, np.arange(n_clusters, dtype=index_dtype)[:, None])
        self.xp = namespace(block)

    def __call__(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best-scoring centre of each row, and whether that is in doubt. NaN and overflow are."""
        xp = self.xp
        rows = xp.astype(rows, self.normals.dtype, copy=False)
        if self.shift is not None:
            rows = rows - self.shift
        row_squares = xp.vecdot(rows, rows)  # First, since it brings the rows into the cache in order.
        # The reductions run along a contiguous line of scores for each centre. With long rows, BLAS is so
        # much quicker the other way round that a copy into that layout pays.
        if rows.shape[1] >= _LONG_ROWS:
            scores = xp.reshape(xp.reshape((rows @ self.normals.T).T, (-1,)), (-1, rows.shape[0]))
        else:
            scores = self.normals @ rows.T
        scores -= self.intercepts
        best = xp.max(scores, axis=0)
        slack = (row_squares + xp.abs(best)) * self.relative_slack + self.least_slack
        contenders = xp.astype(scores >= best - slack, self.indices.dtype)
        is_doubtful = (xp.sum(contenders, axis=0, dtype=contenders.dtype) != 1) | ~xp.isfinite(slack)
        contenders *= self.indices
        return xp.astype(xp.max(contenders, axis=0), xp.int32), is_doubtful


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
