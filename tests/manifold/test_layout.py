"""The parts of a map, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import random_array
from scipy.spatial.distance import cdist

from fewdims.manifold.layout.affinities import conditional_probabilities, fuzzy_union, memberships
from fewdims.manifold.layout.edges import jagged
from fewdims.manifold.layout.forces import FORCES
from fewdims.manifold.layout.mesh import Mesh
from fewdims.manifold.umap import similarity_curve
from fewdims.neighbors import own_neighbors

RNG = np.random.default_rng(0)
NEIGHBORS = own_neighbors(RNG.normal(size=(300, 10)), 31)


@pytest.mark.parametrize("factor", [1, 1e-30, 1e30])
def test_probabilities_have_the_perplexity(factor):
    distances = NEIGHBORS.distances * factor
    distances[::2, 20:] *= 1e4
    distances[::3, 25:] = np.inf
    p = conditional_probabilities(distances, 8).astype(float)
    assert_allclose(np.exp(-np.sum(p * np.log(p + 1e-300), axis=1)), 8, rtol=1e-3)
    assert (p[::3, 25:] == 0).all()


def test_memberships_sum_to_log_k_and_join_by_fuzzy_union():
    weights = memberships(NEIGHBORS.distances)
    assert_allclose(weights.sum(axis=1), 5, rtol=1e-4)
    assert (weights[:, 0] == 1).all()
    directed = NEIGHBORS.to_csr(weights).toarray()
    assert_allclose(fuzzy_union(NEIGHBORS, 1, 1).toarray(), 1 - (1 - directed) * (1 - directed.T), atol=1e-6)
    assert_allclose(fuzzy_union(NEIGHBORS, 1, 0).toarray(), directed * directed.T, atol=1e-6)


def test_the_similarity_curve_is_umap_learns():
    assert_allclose(similarity_curve(0.1, 1), (1.577, 0.895), atol=1e-3)
    assert_allclose(similarity_curve(0.5, 1), (0.583, 1.334), atol=1e-3)


@pytest.mark.parametrize("n_axes", [1, 2, 5])
def test_attraction_is_the_sum_over_a_points_edges(either_side, n_axes):
    graph = random_array((600, 600), density=0.02, format="csr", rng=RNG)
    edges, points = jagged(graph), RNG.normal(size=(600, n_axes)).astype(np.float32)
    out = np.zeros_like(points)
    FORCES.choose("float32", 1).attract(edges, points[edges.order], 1.5, 0.8, slice(0, edges.n_blocks), out)
    squares = cdist(points, points, "sqeuclidean") + 1e-12
    coefficients = graph.toarray() * squares**-0.2 / (1 + 1.5 * squares**0.8)
    expected = coefficients.sum(axis=1)[:, None] * points - coefficients @ points
    assert_allclose(edges.in_original_order(out), expected, atol=1e-4)


@pytest.mark.parametrize("width", [1e-3, 1, 5, 20])
def test_the_mesh_gives_the_repulsion_of_all_pairs(either_side, width):
    points = (width * (RNG.normal(size=(1200, 2)) / 3 + RNG.integers(3, size=(1200, 2)))).astype(np.float32)
    similarities, out = 1 / (1 + cdist(points, points, "sqeuclidean")), np.zeros_like(points)
    total = Mesh(FORCES.choose("float32", 1)).repel(points, out)
    expected = (similarities**2).sum(axis=1)[:, None] * points - similarities**2 @ points
    assert total == pytest.approx(similarities.sum() - len(points), rel=0.01)
    assert np.linalg.norm(out - expected) < 0.05 * np.linalg.norm(expected)
