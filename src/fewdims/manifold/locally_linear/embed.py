"""Locally linear embedding, from distinct rows to their coordinates."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from fewdims.linalg import orient
from fewdims.matrix import pool, progress, require_memory
from fewdims.messages import Message, Parameter
from fewdims.neighbors import Targets, own_neighbors, query_neighbors
from fewdims.typing import Block, BoolArray, FloatArray

from . import graph, null_space, weights

Method: TypeAlias = Literal["standard", "modified", "hessian", "ltsa"]
EigenSolver: TypeAlias = Literal["auto", "arpack", "dense"]

_TANGENT_METHODS = ("hessian", "ltsa")
_WIDE_LEVEL = 2_500


@dataclass(frozen=True)
class Settings:
    n_neighbors: int
    n_components: int
    reg: float
    method: Method
    eigen_solver: EigenSolver
    tol: float
    max_iter: int
    modified_tol: float
    seed: int


@dataclass(frozen=True)
class Solution:
    """``n_used`` counts the rows once near-duplicates are merged."""

    coordinates: FloatArray
    error: float
    n_islands: int
    n_used: int


def embed(rows: Block, settings: Settings) -> Solution:
    n_rows, k = rows.shape[0], settings.n_neighbors
    require_memory(
        n_rows * k * (100 if settings.method == "standard" else 60 * k),
        f"Embedding {n_rows:,} rows with {k:,} neighbours each",
        "Use fewer neighbours.",
    )
    with pool.serial_blas():
        neighbors = own_neighbors(rows, k, exact=True)
        edges, island = graph.connected(rows, neighbors)
        group = island if graph.islands_are_copies(edges, island) else graph.near_copies(neighbors)
        if group is not None and group.max() >= max(k, settings.n_components):
            found = embed(rows[np.unique(group, return_index=True)[1]], settings)
            return replace(found, coordinates=found.coordinates[group])
        n_islands = int(island.max()) + 1
        if settings.method in _TANGENT_METHODS:
            _check_tangents(n_islands, settings)
        residuals, closed = _residuals(rows, edges, settings)
        coordinates = _least_singular_vectors(residuals, edges, closed, settings)
        error = float(np.sum((residuals @ coordinates) ** 2))
    return Solution(coordinates * orient(coordinates), error, n_islands, n_rows)


def place(new: Block, targets: Targets, coordinates: FloatArray, k: int, reg: float) -> FloatArray:
    """New rows at the barycentres of their neighbours. A copy of a training row gets its coordinates."""
    neighbors = query_neighbors(new, targets, k)
    placed = coordinates[neighbors.indices[:, 0]]
    unknown = np.flatnonzero(neighbors.distances[:, 0] > graph.COPY_DISTANCE * neighbors.distances[:, -1])
    if len(unknown):
        around = graph.Neighborhoods(unknown, neighbors.indices[unknown])
        barycenters = weights.barycenter_weights(new, targets.points, around, reg)
        placed[unknown] = (barycenters[:, None] @ coordinates.take(around.neighbors, axis=0))[:, 0]
    return placed


def _check_tangents(n_islands: int, settings: Settings) -> None:
    if n_islands > 1:
        raise ValueError(
            f"With {settings.n_neighbors} neighbours the rows form {n_islands:,} islands, which the "
            f"{settings.method} method would shrink to points. Use more neighbours, or the modified method."
        )
    n_components = settings.n_components
    # A Hessian needs enough neighbours to fit a quadratic, and a tangent plane enough to leave a residual.
    too_few = n_components * (n_components + 3) // 2 if settings.method == "hessian" else n_components + 1
    if settings.n_neighbors <= too_few:
        text = (
            f"For {n_components} components, the {settings.method} method needs $asked to be over {too_few}."
        )
        raise ValueError(Message(text, asked=Parameter("n_neighbors", settings.n_neighbors)))


def _residuals(rows: Block, edges: csr_array, settings: Settings) -> tuple[csr_array, BoolArray | None]:
    """The matrix R whose ‖RY‖² is the cost of an embedding Y, and the graph's closed set if R is square."""
    if settings.method == "standard":
        edges, closed = graph.with_one_closed_set(edges)
        return weights.standard_residuals(rows, list(graph.by_degree(edges)), settings.reg), closed
    if settings.method in _TANGENT_METHODS:
        groups = list(graph.by_degree(graph.with_every_row_used(edges)))
        return weights.tangent_residuals(rows, groups, settings.n_components), None
    # With so few neighbours a row has one weight vector, as in the standard method.
    if settings.n_neighbors <= settings.n_components + 1:
        edges = graph.with_one_closed_set(edges)[0]
    groups = list(graph.by_degree(edges))
    residuals = weights.modified_residuals(
        rows, groups, settings.reg, settings.n_components, settings.modified_tol
    )
    return residuals, None


def _least_singular_vectors(
    residuals: csr_array, edges: csr_array, closed: BoolArray | None, settings: Settings
) -> FloatArray:
    n_rows, count, tol, seed = residuals.shape[1], settings.n_components, settings.tol, settings.seed
    if settings.eigen_solver == "dense" or null_space.is_small(n_rows, count):
        return null_space.by_lapack(residuals, count)
    width = graph.widest_level(edges) if n_rows > _WIDE_LEVEL else 0
    if width > _WIDE_LEVEL:
        # Spend about a tenth of what the factorisation would cost on doing without it.
        steps = max(width**3 // (8_000 * residuals.nnz), 150)
        vectors = null_space.by_products(residuals, count, tol, steps, seed)
        if vectors is not None:
            return vectors
        job = f"Factoring the graph of {n_rows:,} rows"
        require_memory(12 * width**2, job, "Fit a sample of the rows, and transform the rest.")
    progress.report("factoring", 0)
    # Numbering neighbours alike keeps the ordering and the factorisation in cache.
    order = reverse_cuthill_mckee(edges)
    if closed is None:
        inverse = null_space.inverse_by_square(residuals[:, order])
    else:
        inverse = null_space.inverse_by_factor(residuals[order][:, order], closed[order], tol)
    return null_space.by_inverse(inverse, n_rows, count, tol, settings.max_iter, seed)[np.argsort(order)]
