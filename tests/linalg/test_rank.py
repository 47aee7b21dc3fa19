import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import fewdims as fd
from fewdims.linalg import rank
from fewdims.matrix import as_matrix

SHAPES = [(500, 50), (5000, 12), (40, 20), (100, 100), (50, 500)]


def planted(shape, k, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    signal = random.normal(size=(shape[0], k)) @ random.normal(size=(k, shape[1]))
    return signal + noise * random.normal(size=shape)


def chosen(X, weights=None):
    return rank.choose_rank(as_matrix(X), weights)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [False, True])
def test_a_planted_rank_is_found_whatever_the_units_and_noise_of_the_columns(shape, scale):
    random = np.random.default_rng(1)
    X = planted(shape, 4, noise=random.uniform(0.2, 1, shape[1])) * 10 ** random.uniform(-3, 3, shape[1])
    model = fd.PCA("auto", scale=scale).fit(X + 1000)
    evidence = model.rank_
    assert model.n_components_ == evidence.n_components == np.sum(evidence.spectrum > evidence.threshold) == 4
    assert str(evidence) == "4 components stand above the noise."


@pytest.mark.parametrize("shape", SHAPES)
def test_noise_keeps_one_component_and_says_so(shape):
    found = chosen(planted(shape, 0) * np.arange(1, shape[1] + 1))
    assert (found.n_components, found.above_noise) == (1, False)
    assert str(found).startswith("No component stands above the noise")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_data_without_noise(shape, dtype):
    assert chosen((planted(shape, 5, noise=0) + 10).astype(dtype)).n_components == 5


@pytest.mark.parametrize("shape", [(2000, 60), (100, 600)])
def test_the_noise_of_each_column_is_measured(shape):
    noise = np.linspace(0.5, 2, shape[1])
    assert np.median(chosen(planted(shape, 3, noise)).noise / noise) == pytest.approx(1, abs=0.06)


@given(st.integers(0, 10_000), st.sampled_from([(18, 2), (30, 3), (80, 4)]))
def test_totals_and_differences_leave_the_count_as_it_was(seed, shape):
    (n_columns, k), random = shape, np.random.default_rng(seed)
    X = random.normal(size=(400, k)) @ random.normal(size=(k, n_columns)) + random.normal(
        0, 0.5, (400, n_columns)
    )
    derived = [X[:, 0] - X[:, 1], *(part.sum(axis=1) for part in (X, *np.hsplit(X, 2)))]
    table = random.permutation(np.column_stack([X, *derived[: 1 + seed % 4]]), axis=1)
    assert chosen(table).n_components == chosen(X).n_components


@pytest.mark.parametrize("n_columns", [20, 90])
def test_columns_with_a_fixed_sum_add_no_component(n_columns):
    X = planted((1000, n_columns), 3)
    dummies = np.eye(4)[np.random.default_rng(0).integers(4, size=len(X))]
    assert chosen(X - X.mean(axis=1, keepdims=True)).n_components == 3
    assert chosen(np.column_stack([X, dummies])).n_components == 3


@pytest.mark.parametrize("shift", range(5))
def test_totals_copies_and_constants_are_not_components_wherever_they_stand(shift):
    X = planted((400, 20), 3)
    table = np.column_stack([X, X.sum(axis=1).round(2), X[:, 0], np.full(400, 0.1)])
    assert chosen(np.roll(table, shift, axis=1)).n_components == 3


@pytest.mark.parametrize("place", [0, 7, 30])
def test_a_total_is_left_out_wherever_it_stands(place):
    for seed in range(8):
        X = planted((400, 30), 3, seed=seed)
        found = chosen(np.insert(X, place, X.sum(axis=1), axis=1))
        assert (found.n_components, np.flatnonzero(found.noise == 0).tolist()) == (3, [place])


@given(st.integers(2, 30), st.integers(1, 12), st.sampled_from([0, 1e-170, 1, 1e170]))
def test_any_small_table_gets_a_possible_rank_in_any_unit(n_rows, n_columns, unit):
    X = planted((n_rows, n_columns), 2)
    found = fd.PCA("auto").fit(X * unit).rank_
    assert 1 <= found.n_components <= min(n_rows - 1, n_columns)
    assert found.n_components == (chosen(X).n_components if unit else 1)


@pytest.mark.parametrize("shape", [(200, 10), (30, 300)])
def test_weights_storage_and_batches_give_the_same_evidence(shape):
    X, weights = planted(shape, 3), np.arange(shape[0]) % 3.0
    repeated = np.repeat(X, weights.astype(int), axis=0)
    expected = chosen(repeated).spectrum[:4]
    batches = fd.PCA("auto").partial_fit(repeated[:2]).partial_fit(repeated[2:])
    for found in (chosen(X, weights), chosen(sp.csr_array(repeated)), batches.rank_):
        np.testing.assert_allclose(found.spectrum[:4], expected, rtol=1e-4)


def test_an_endless_spectrum_is_cut_but_a_high_rank_with_a_gap_is_not():
    assert chosen(planted((1500, 300), 120)).n_components == 120
    random = np.random.default_rng(0)
    fading = random.normal(size=(1500, 400)) / np.arange(1, 401) ** 2 @ random.normal(size=(400, 400))
    found = chosen(fading)
    assert (found.n_components, found.capped) == (100, True)


def test_large_sparse_data():
    noise = sp.random_array((4000, 3000), density=0.003, format="csr", rng=0)
    groups = [sp.random_array((1000, 40), density=0.3, rng=seed) for seed in range(4)]
    assert not chosen(noise).above_noise
    assert chosen(sp.hstack([noise, sp.block_diag(groups)], "csr")).n_components == 3


def test_small_real_tables_get_one_or_two(data):
    names = ("penguins", "usarrests", "decathlon")
    tables = [pd.read_csv(data / "tables" / f"{name}.csv").select_dtypes("number").dropna() for name in names]
    for found in map(chosen, [*tables, load_iris().data]):
        assert found.above_noise
        assert found.n_components <= 2
