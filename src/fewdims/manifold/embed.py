"""Locally linear embedding, from distinct rows to their places."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.linalg import orient
from fewdims.matrix import Block, pool, progress, require_memory

from . import graph, null_space, weights

_BROAD = 2_500


@dataclass(frozen=True)
class Settings:
    n_neighbors: int
    n_components: int
    reg: float
    modified: bool
    dense: bool
    tol: float
    max_steps: int
    seed: int


@dataclass(frozen=True)
class Embedding:
    """``n_used`` counts the rows once near-copies are merged."""

    places: np.ndarray
    error: float
    n_islands: int
    n_used: int


def embed(rows: Block, settings: Settings) -> Embedding:
    n_rows, k = rows.shape[0], settings.n_neighbors
    require_memory(
        n_rows * k * (60 * k if settings.modified else 100),
        f"Embedding {n_rows:,} rows with {k:,} neighbours each",
        "Use fewer neighbours.",
    )
    with pool.serial_blas():
        numbers, distances = graph.own_neighbours(rows, k)
        links, island = graph.linked(rows, numbers, distances)
        group = island if graph.are_copies(links, island) else graph.near_copies(numbers, distances)
        if group is not None and group.max() >= max(k, settings.n_components):
            found = embed(rows[np.unique(group, return_index=True)[1]], settings)
            return replace(found, places=found.places[group])
        residuals, closed = _residuals(rows, links, settings)
        places = _least_directions(residuals, links, closed, settings)
    error = float(np.sum((residuals @ places) ** 2))
    return Embedding(places * orient(places), error, int(island.max()) + 1, n_rows)


def place(new: Block, rows: Block, places: np.ndarray, k: int, reg: float) -> np.ndarray:
    """New rows as the same blend of their neighbours' places. A copy of a known row gets its place."""
    new = csr_array(new) if issparse(rows) else new
    numbers, distances = graph.nearest_rows(new, rows, k)
    found = places[numbers[:, 0]]
    if len(unknown := (distances[:, 0] > graph.COPY_DISTANCE * distances[:, -1]).nonzero()[0]):
        around = graph.Neighbourhoods(unknown, numbers[unknown])
        blend = weights.barycentres(new, rows, around, reg)
        found[unknown] = (blend[:, None] @ places.take(around.neighbours, axis=0))[:, 0]
    return found


def _residuals(rows: Block, links: csr_array, settings: Settings) -> tuple[csr_array, np.ndarray | None]:
    if settings.modified:
        # With so few neighbours a row has one weight vector, as in the standard method.
        links = graph.opened(links)[0] if settings.n_neighbors <= settings.n_components + 1 else links
        groups = list(graph.by_count(links))
        return weights.modified_residuals(rows, groups, settings.reg, settings.n_components), None
    links, closed = graph.opened(links)
    return weights.standard_residuals(rows, list(graph.by_count(links)), settings.reg), closed


def _least_directions(
    residuals: csr_array, links: csr_array, closed: np.ndarray | None, settings: Settings
) -> np.ndarray:
    n_rows, count, tol, seed = residuals.shape[1], settings.n_components, settings.tol, settings.seed
    if settings.dense or null_space.is_small(n_rows, count):
        return null_space.by_lapack(residuals, count)
    if n_rows > _BROAD and (breadth := graph.breadth(links)) > _BROAD:
        # Spend about a tenth of what the factors would cost on doing without them.
        steps = max(breadth**3 // (8_000 * residuals.nnz), 150)
        if (found := null_space.by_products(residuals, count, tol, steps, seed)) is not None:
            return found
        job = f"Factoring the links between {n_rows:,} rows"
        require_memory(12 * breadth**2, job, "Fit a sample of the rows, and transform the rest.")
    progress.report("factoring", 0)
    if closed is None:
        inverse = null_space.inverse_by_square(residuals)
    else:
        inverse = null_space.inverse_by_factor(residuals, closed)
    return null_space.by_inverse(inverse, n_rows, count, tol, settings.max_steps, seed)
