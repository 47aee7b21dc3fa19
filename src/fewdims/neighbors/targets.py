"""The points that rows are measured against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import issparse

from fewdims.matrix import Block
from fewdims.matrix.blocks import COMPILED_CELLS, float_dtype
from fewdims.matrix.devices import namespace

_SAMPLE_ROWS, _SAMPLE_CELLS = 63, 2**15
# Fewer pairs and cells than this are done before Numba could even be imported.
_COMPILED_PAIRS = 2**20


class Targets:
    """Finite points as the rows of a NumPy array or CSR, with what a product needs, made on first use.

    A product gives ‖x − t‖² as ‖x‖² − 2x·t + ‖t‖², which cancels. Measuring from the middle of the targets
    keeps that rare, and whatever it leaves in doubt is measured again from the differences.
    ``compiled`` has them take the compiled loops however few rows ask, as suits one of many calls.
    """

    def __init__(self, points: Block, *, compiled: bool = False) -> None:
        points = points if issparse(points) else np.ascontiguousarray(points, float_dtype(points.dtype))
        self.points, self.compiled = points, compiled

    def __len__(self) -> int:
        return self.points.shape[0]

    @cached_property
    def origin(self) -> np.ndarray:
        """A median: an outlier cannot move it, and whole numbers stay whole."""
        count = min(max(_SAMPLE_CELLS // self.points.shape[1], 5), _SAMPLE_ROWS)
        sample = self.points[:: -(-len(self) // count)]
        return np.sort(sample, axis=0)[len(sample) // 2]

    @cached_property
    def shifted(self) -> np.ndarray:
        return self.points - self.origin

    @cached_property
    def norms(self) -> np.ndarray:
        """The squared lengths of ``shifted``."""
        return np.einsum("ij,ij->i", self.shifted, self.shifted)

    @cached_property
    def columns(self) -> tuple[Block, np.ndarray]:
        """For sparse rows, which take no shift: the points as float64 columns, and their squared lengths."""
        if issparse(self.points):
            return self.points.T.tocsr().astype(np.float64, copy=False), squared_lengths(self.points)
        columns = np.ascontiguousarray(self.points.T, np.float64)
        return columns, np.einsum("ij,ij->j", columns, columns)

    def repay_compiling(self, block: Block) -> bool:
        if not (isinstance(block, np.ndarray) and isinstance(self.points, np.ndarray)):
            return False
        many = block.size >= COMPILED_CELLS or len(block) * len(self) >= _COMPILED_PAIRS
        return many or self.compiled or "packed" in vars(self)

    @cached_property
    def panels(self) -> np.ndarray:
        from .compiled import as_panels

        return as_panels(self.points)

    @cached_property
    def packed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        from .compiled import pack

        return pack(self.points, self.origin)


def squared_lengths(rows: Block) -> Block:
    """Along the last axis; in float64 for CSR."""
    if issparse(rows):
        lengths, filled = np.zeros(rows.shape[0]), np.flatnonzero(rows.indptr[:-1] < rows.indptr[1:])
        squares = np.square(rows.data[: rows.nnz], dtype=np.float64)
        lengths[filled] = np.add.reduceat(squares, rows.indptr[filled])
        return lengths
    return namespace(rows).vecdot(rows, rows)


@dataclass(frozen=True)
class Tags:
    """For the rows of a dense NumPy block, or for the targets: what changes who counts as near.

    A row never finds a target of its own ``group``. With ``sizes``, the points stand for clusters, and a
    squared distance is divided by 1/m + 1/n to give Ward's cost of joining them.
    """

    group: np.ndarray
    sizes: np.ndarray | None = None

    def __getitem__(self, rows: slice | np.ndarray) -> "Tags":
        return Tags(self.group[rows], None if self.sizes is None else self.sizes[rows])
