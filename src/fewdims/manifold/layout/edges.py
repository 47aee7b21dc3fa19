"""A graph in the order that the force kernels read it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fewdims.neighbors import spans
from fewdims.typing import FloatArray, IntArray

BLOCK_POINTS = 256


@dataclass(frozen=True)
class JaggedGraph:
    """A weighted graph in jagged diagonal storage, with its points renumbered by falling degree.

    Points form blocks of `BLOCK_POINTS`. Diagonal ``s`` of a block holds edge ``s`` of each of its points
    that has so many, and those are the block's first points. A loop along a diagonal vectorises.
    """

    order: IntArray  # the original number of each point
    block_starts: IntArray  # into diagonal_starts
    diagonal_starts: IntArray  # into tails and weights
    tails: IntArray
    weights: FloatArray

    @property
    def n_blocks(self) -> int:
        return len(self.block_starts) - 1

    @cached_property
    def heads(self) -> IntArray:
        """The point that each edge leaves."""
        lengths = np.diff(self.diagonal_starts)
        block = np.arange(self.n_blocks).repeat(np.diff(self.block_starts))
        return np.arange(len(self.tails)) + np.repeat(
            block * BLOCK_POINTS - self.diagonal_starts[:-1], lengths
        )

    def in_original_order(self, points: FloatArray) -> FloatArray:
        restored = np.empty_like(points)
        restored[self.order] = points
        return restored


def jagged(graph: csr_array) -> JaggedGraph:
    degrees = np.diff(graph.indptr)
    order = np.argsort(-degrees, stable=True)
    number = np.empty(len(order), np.uint32)
    number[order] = np.arange(len(order))
    lengths, tails, weights = [], [], []
    for block in spans(len(order), 1, BLOCK_POINTS):
        points = order[block]
        diagonals = np.arange(degrees[points[0]])[:, None]
        present = diagonals < degrees[points]
        entries = (graph.indptr[points] + diagonals)[present]
        lengths.append(present.sum(axis=1))
        tails.append(number.take(graph.indices.take(entries)))
        weights.append(graph.data.take(entries))
    return JaggedGraph(
        order,
        np.cumulative_sum([len(of_block) for of_block in lengths], include_initial=True),
        np.cumulative_sum(np.concatenate(lengths), include_initial=True),
        np.concatenate(tails),
        np.concatenate(weights, dtype=np.float32),
    )
