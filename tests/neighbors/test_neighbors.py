import array_api_strict
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from fewdims.neighbors import Tags, Targets, compiled, distances, nearest, search, squared_distances

KINDS = {"numpy": np.asarray, "sparse": csr_array, "strict": array_api_strict.asarray}


@pytest.fixture(params=["few", "many"])
def any_route(request, monkeypatch):
    """Rows as few as these would not go by products."""
    if request.param == "many":
        monkeypatch.setattr(distances, "_FEW_CELLS", -np.inf)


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
@pytest.mark.parametrize("kind", [*KINDS, "compiled"])
@pytest.mark.parametrize("k", [1, 4])
def test_nearest_agrees_with_differences(any_route, name, kind, k):
    rows = hard_rows(name)
    targets, truth = Targets(rows[:60]), cdist(rows, rows[:60], "sqeuclidean")
    found = (
        compiled.nearest(rows, targets, k, None)
        if kind == "compiled"
        else nearest(KINDS[kind](rows), targets, k)
    )
    numbers, squares = map(np.from_dlpack, found)
    np.testing.assert_allclose(squares, np.sort(truth)[:, :k], rtol=1e-6 if rows.itemsize == 4 else 1e-8)
    if name != "outlier":  # From that far, every target is equally near.
        np.testing.assert_array_equal(numbers, np.argsort(truth, kind="stable")[:, :k])


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("kind", KINDS)
def test_squared_distances_agree_with_differences(any_route, name, kind):
    rows = hard_rows(name)
    found = np.from_dlpack(squared_distances(KINDS[kind](rows), Targets(rows[:60])))
    np.testing.assert_allclose(
        found, cdist(rows, rows[:60], "sqeuclidean"), 1e-4 if rows.itemsize == 4 else 1e-11
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(1, 40), st.integers(1, 70), st.sampled_from([1, 3, 20, 300]), st.sampled_from(["f4", "f8"])
)
def test_compiled_distances_agree_with_scipy(n_rows, n_targets, n_columns, dtype):
    rows = (np.random.default_rng(n_rows).normal(size=(70, n_columns)) + 1e3).astype(dtype)
    found = squared_distances(rows[:n_rows], Targets(rows[:n_targets], compiled=True))
    expected = cdist(rows[:n_rows], rows[:n_targets], "sqeuclidean")
    np.testing.assert_allclose(found, expected, 1e-5 if dtype == "f4" else 1e-13)


def test_compiled_sparse_distances_agree_with_scipy():
    rows = np.random.default_rng(0).poisson(0.5, (900, 100)) / 3
    found = squared_distances(csr_array(rows[:50]), Targets(csr_array(rows)))
    np.testing.assert_allclose(found, cdist(rows[:50], rows, "sqeuclidean"), 1e-11)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(2, 700), st.integers(1, 40), st.integers(2, 50), st.booleans())
def test_tags_exclude_groups_and_give_wards_cost(n, p, n_groups, sized):
    rng = np.random.default_rng(n)
    rows, sizes = rng.normal(size=(n, p)), rng.integers(1, 100, n).astype(float)
    tags = Tags(np.arange(n) % n_groups, sizes if sized else None)
    truth = cdist(rows, rows, "sqeuclidean") / (1 / sizes[:, None] + 1 / sizes if sized else 1)
    truth[tags.group[:, None] == tags.group] = np.inf
    for find in (search, compiled.nearest):
        numbers, squares = find(rows, Targets(rows), 1, (tags, tags))
        np.testing.assert_array_equal(numbers[:, 0], truth.argmin(axis=1))
        np.testing.assert_allclose(squares[:, 0], truth.min(axis=1), rtol=1e-12)


@pytest.mark.parametrize("find", [nearest, compiled.nearest])
def test_a_bad_row_shows_in_its_distance(any_route, find):
    rows = hard_rows("noise")
    targets = Targets(rows[:9].copy())
    rows[20, 1], rows[30, 2] = np.nan, np.inf
    numbers, squares = find(rows, targets, 1, None)
    assert np.flatnonzero(~np.isfinite(squares)).tolist() == [20, 30]
    assert 0 <= numbers.min() <= numbers.max() < 9
