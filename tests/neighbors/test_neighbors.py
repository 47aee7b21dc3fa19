import array_api_strict
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from fewdims.neighbors import Tags, Targets, nearest, pairwise_distances, search, squared_distances

KINDS = {"numpy": np.asarray, "sparse": csr_array, "strict": array_api_strict.asarray}


def hard_rows(name):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(130, 7))
    return {
        "noise": noise,
        "offset": noise + 1.7e9,
        "offset32": (noise + 1e5).astype(np.float32),
        "near-duplicates": np.tile(noise[:13], (10, 1)) + 1e-9 * noise,
        "far blobs32": (noise + 1e5 * rng.integers(3, size=(130, 1))).astype(np.float32),
        "ties": rng.integers(3, size=(130, 7)).astype(float),
        "tiny": noise * 1e-100,
        "outlier": np.vstack([noise[:1] * 1e30, noise[1:-1], noise[-1:] * 1e60]),
    }[name]


HARD = ["noise", "offset", "offset32", "near-duplicates", "far blobs32", "ties", "tiny", "outlier"]


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [1, 4])
def test_nearest_agrees_with_differences(either_side, name, kind, k):
    rows = hard_rows(name)
    targets, truth = Targets(rows[:60]), cdist(rows, rows[:60], "sqeuclidean")
    numbers, squares = map(np.from_dlpack, nearest(KINDS[kind](rows), targets, k))
    np.testing.assert_allclose(squares, np.sort(truth)[:, :k], rtol=1e-6 if rows.itemsize == 4 else 1e-8)
    if name != "outlier":  # From that far, every target is equally near.
        np.testing.assert_array_equal(numbers, np.argsort(truth, kind="stable")[:, :k])


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("kind", KINDS)
def test_squared_distances_agree_with_differences(name, kind):
    rows = hard_rows(name)
    found = np.from_dlpack(squared_distances(KINDS[kind](rows), Targets(rows[:60])))
    np.testing.assert_allclose(
        found, cdist(rows, rows[:60], "sqeuclidean"), 1e-4 if rows.itemsize == 4 else 1e-11
    )


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("kind", ["numpy", "sparse"])
def test_pairwise_distances_are_symmetric_and_agree_with_differences(name, kind):
    rows = np.tile(hard_rows(name), (3, 1))
    found = pairwise_distances(KINDS[kind](rows))
    np.testing.assert_array_equal(found, found.T)
    np.testing.assert_allclose(found, cdist(rows, rows), 1e-11)


def test_sparse_targets_agree_with_scipy(either_side):
    rows = np.random.default_rng(0).poisson(0.5, (900, 100)) / 4
    truth, targets = cdist(rows[:50], rows, "sqeuclidean"), Targets(csr_array(rows))
    for block in (rows[:50], csr_array(rows[:50])):
        np.testing.assert_allclose(squared_distances(block, targets), truth, 1e-11)
        np.testing.assert_array_equal(search(block, targets, 6)[0], truth.argsort(stable=True)[:, :6])


@pytest.mark.parametrize("seed", range(25))
def test_any_shape_and_dtype_agrees_with_scipy(either_side, seed):
    rng = np.random.default_rng(seed)
    n_rows, n_targets, n_columns = rng.integers(1, 400), rng.integers(1, 1800), rng.choice([1, 3, 20, 300])
    rows, points = (
        (rng.normal(size=(count, n_columns)) * 20 + 100).astype(rng.choice(["f4", "f8", "u1"]))
        for count in (n_rows, n_targets)
    )
    k, truth = min(rng.integers(1, 100), n_targets), cdist(rows, points, "sqeuclidean")
    indices, squares = search(rows, Targets(points), k)
    np.testing.assert_array_equal(indices, truth.argsort(stable=True)[:, :k])
    np.testing.assert_allclose(squares, np.sort(truth)[:, :k], 1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_tags_exclude_groups_and_give_wards_cost(either_side, seed):
    rng = np.random.default_rng(seed)
    n, sized = rng.integers(2, 900), seed % 2
    rows, sizes = rng.normal(size=(n, rng.integers(1, 40))), rng.integers(1, 100, n).astype(float)
    tags = Tags(np.arange(n) % rng.integers(2, 50), sizes if sized else None)
    truth = cdist(rows, rows, "sqeuclidean") / (1 / sizes[:, None] + 1 / sizes if sized else 1)
    truth[tags.group[:, None] == tags.group] = np.inf
    rows = csr_array(rows) if seed % 5 == 0 else rows
    numbers, squares = search(rows, Targets(rows), 1, (tags, tags))
    np.testing.assert_array_equal(numbers[:, 0], truth.argmin(axis=1))
    np.testing.assert_allclose(squares[:, 0], truth.min(axis=1), rtol=1e-11)


def test_a_bad_row_shows_in_its_distance(either_side):
    rows = hard_rows("noise")
    targets = Targets(rows[:9].copy())
    rows[20, 1], rows[30, 2] = np.nan, np.inf
    numbers, squares = nearest(rows, targets, 1, None)
    assert np.flatnonzero(~np.isfinite(squares)).tolist() == [20, 30]
    assert 0 <= numbers.min() <= numbers.max() < 9
