"""Approximate nearest neighbours by an inverted file, with the recall calibrated on a sample.

k-means parts the rows into cells. Each row searches its own cell, which gives a radius that holds ``k`` rows,
and then every cell whose boundary with its own lies within some fraction of that radius. A fraction of 1
is an exact search. The exact neighbours of a sample tell how small a fraction will do.
"""

import math
from itertools import pairwise

import numpy as np

from fewdims.kernels.buffers import spans
from fewdims.matrix import blocks, pool, progress
from fewdims.typing import FloatArray, IntArray

from .exact import Found
from .nearest import dense_search, search
from .targets import Targets

# The first aim nearly always gives the least recall. That is the promised 95% plus the error of a sample.
_RECALL_AIMS, _LEAST_RECALL = (0.97, 0.99, 1.0), 0.96
_SAMPLE_ROWS = 500
_LEAST_CELL_ROWS, _CELL_ROWS_PER_NEIGHBOR = 384, 4
_TRAINING_ROWS_PER_CELL, _LLOYD_ITERATIONS = 32, 4
_TASK_ROWS = 2**14


def approximate_search(rows: FloatArray, k: int, seed: int) -> tuple[Found, float]:
    """Nearly all of each dense row's ``k`` nearest rows, itself included, and the recall of the others."""
    rng = np.random.default_rng(seed)
    everything = Targets(rows)
    sample = rng.choice(len(rows), min(2 * _SAMPLE_ROWS, len(rows)), replace=False)
    true_indices, true_squares = search(everything.points[sample], everything, k)
    everything.packed = None
    index = _InvertedFile(everything, k, rng)
    # Half of the sample calibrates the search, and the other half measures it.
    half = len(sample) // 2
    needed = index.fractions_to_reach(sample[:half], true_indices[:half, 1:])
    for aim in _RECALL_AIMS:
        index.widen(float(np.quantile(needed, aim, method="higher")))
        # A row that ties with the last true neighbour is as good.
        found_squares = index.found[1][index.position[sample[half:]], 1:]
        recall = float(np.mean(found_squares <= true_squares[half:, -1:] * (1 + 1e-12)))
        if recall >= _LEAST_RECALL:
            break
    indices, squares = index.found
    return (indices[index.position], squares[index.position]), recall


class _InvertedFile:
    """The rows sorted by cell, and the neighbours found so far, in that order."""

    def __init__(self, everything: Targets, k: int, rng: np.random.Generator) -> None:
        rows = np.asarray(everything.points)
        cell_rows = max(math.isqrt(len(rows)), _LEAST_CELL_ROWS, _CELL_ROWS_PER_NEIGHBOR * k)
        centres = _centres(rows, max(len(rows) // cell_rows, 1), rng)
        used, self.cell = np.unique(search(rows, Targets(centres))[0][:, 0], return_inverse=True)
        self.centres = centres[used]
        self.order = self.cell.argsort(stable=True)
        self.position = np.empty_like(self.order)
        self.position[self.order] = np.arange(len(rows))
        self.rows = rows[self.order]
        edges = np.cumulative_sum(np.bincount(self.cell), include_initial=True)
        self.members = [slice(start, stop) for start, stop in pairwise(edges.tolist())]
        self.targets = [Targets(self.rows[members]) for members in self.members]
        self.backend = dense_search(rows, everything, k)
        self.found: Found = np.zeros((len(rows), k), np.intp), np.full((len(rows), k), np.inf)
        pool.each(lambda cell: self._visit(cell, np.r_[self.members[cell]]), range(len(used)))
        # A cell of under k rows gives no radius, so its rows search every cell.
        self.radius = np.sqrt(self.found[1][:, -1])
        self.fraction = -np.inf

    def fractions_to_reach(self, sample: IntArray, neighbors: IntArray) -> FloatArray:
        """For some rows, the fraction at which the search finds each of these neighbours."""
        fractions = np.zeros(neighbors.shape)
        for row, others, out in zip(sample, self.cell[neighbors], fractions, strict=True):
            position = self.position[row]
            to_others = self._fractions(self.cell[row], slice(position, position + 1), others)[:, 0]
            out[:] = np.where(others == self.cell[row], 0, to_others)
        return np.nan_to_num(fractions, nan=0, posinf=0)  # A radius of 0 needs no other cell.

    def widen(self, fraction: float) -> None:
        """Search the further cells that lie within this fraction of each row's radius."""
        n_cells, n_rows = len(self.members), len(self.rows)
        task_rows = min(_TASK_ROWS, n_rows // (2 * pool.cpus()) + 1)

        def work(task: slice) -> None:
            homes = self.members[task]
            first = homes[0].start
            visits = np.empty((n_cells, homes[-1].stop - first), bool)
            for home, members in enumerate(homes, task.start):
                fractions = self._fractions(home, members, slice(None))
                is_new = (fractions <= fraction) & (fractions > self.fraction)
                is_new[home] = False
                visits[:, members.start - first : members.stop - first] = is_new
            for cell in np.flatnonzero(visits.any(axis=1)).tolist():
                self._visit(cell, first + np.flatnonzero(visits[cell]))
            progress.report("neighbours", homes[-1].stop, n_rows)

        pool.each(work, spans(n_cells, n_rows // n_cells, task_rows))
        self.fraction = fraction

    def _visit(self, cell: int, rows: IntArray) -> None:
        self.backend.improve(self.rows, rows, self.targets[cell], self.order[self.members[cell]], self.found)

    def _fractions(self, home: int, rows: slice, cells: slice | IntArray) -> FloatArray:
        """Cells × rows of ``home``: the distance to the plane that bisects the centres, over the radius."""
        dtype, steps = self.rows.dtype, self.centres[cells].astype(np.float64) - self.centres[home]
        lengths = np.sqrt(blocks.row_squares(steps))[:, None]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            distances = (steps / -lengths).astype(dtype) @ (self.rows[rows] - self.centres[home]).T
            distances += (lengths / 2).astype(dtype)
            distances /= self.radius[rows].astype(dtype)
        return distances


def _centres(rows: FloatArray, n_cells: int, rng: np.random.Generator) -> FloatArray:
    """A few of Lloyd's iterations on a sample. The cells need only be compact."""
    sample = rows[rng.choice(len(rows), min(_TRAINING_ROWS_PER_CELL * n_cells, len(rows)), replace=False)]
    centres = sample[:n_cells]
    for _ in range(_LLOYD_ITERATIONS):
        used, cell = np.unique(search(sample, Targets(centres))[0][:, 0], return_inverse=True)
        centres = (blocks.group_sums(sample, cell, len(used)) / np.bincount(cell)[:, None]).astype(rows.dtype)
    return centres
