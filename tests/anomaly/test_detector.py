import array_api_strict
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.io import loadmat
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import fewdims as fd
from fewdims.anomaly import training
from fewdims.matrix import as_matrix
from fewdims.model_selection.folds import consecutive_folds
from fewdims.model_selection.summaries import FoldedRows
from tests.reference import assert_follows_scikit_learn, noise


def near_a_plane(n_rows, n_columns=8, k=2, seed=0):
    return noise(n_rows, k, seed) @ noise(k, n_columns, 99) + 0.2 * noise(n_rows, n_columns, seed + 50)


def by_lapack(fitted, new, k, scale=True):
    mean, deviation = fitted.mean(axis=0), fitted.std(axis=0, ddof=1) if scale else 1
    _, values, axes = np.linalg.svd((fitted - mean) / deviation, full_matrices=False)
    rows = (new - mean) / deviation
    scores = rows @ axes[:k].T
    t2 = np.sum(scores**2 / values[:k] ** 2, axis=1) * (len(fitted) - 1)
    return np.sum((rows - scores @ axes[:k]) ** 2, axis=1), t2


def held_out(rows, k, scale=True, most=np.inf):
    matrix = as_matrix(rows)
    folded = FoldedRows(matrix, k, scale=scale, folds=consecutive_folds(matrix, 10, np.empty(0, int)))
    return training.held_out_statistics(folded, k, 1.0, most).T


def limits(model):
    return [model.spe_limit_, model.t2_limit_]


def alarm_rate(model, X):
    return np.mean(model.predict(X) == -1)


X, NEW = near_a_plane(200), near_a_plane(30, seed=1) * 2


def test_follows_scikit_learn():
    assert_follows_scikit_learn(fd.AnomalyDetector(false_alarm_rate=0.05))


@pytest.mark.filterwarnings("ignore")
def test_at_the_default_rate_only_the_checks_that_demand_an_alarm_fail():
    results = check_estimator(fd.AnomalyDetector(), on_fail=None, on_skip=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert failed == {"check_outliers_train", "check_outliers_fit_predict"}


def test_no_row_of_scikit_learns_blobs_may_be_an_alarm_at_the_default_rate():
    """Two of its checks demand one, though each row is inside the textbook limits of the whole 1%."""
    blobs = make_blobs(300, random_state=0)[0]
    spe, t2 = by_lapack(blobs, blobs, 1)
    assert spe.max() < np.linalg.eigvalsh(np.corrcoef(blobs.T))[0] * stats.chi2.isf(0.01, 1)
    assert t2.max() < stats.f.isf(0.01, 1, 299)
    assert by_lapack(blobs, blobs, 2)[1].max() < stats.chi2.isf(0.01, 2)
    assert_array_equal(fd.AnomalyDetector().fit_predict(blobs), 1)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("shape", [(57, 6), (90, 40), (23, 300)])
def test_statistics_and_held_out_blocks_match_lapack(shape, scale):
    rows = near_a_plane(*shape) * np.geomspace(1, 50, shape[1]) + 7
    assert_allclose(
        fd.AnomalyDetector(2, scale).fit(rows).statistics(rows * 1.1), by_lapack(rows, rows * 1.1, 2, scale)
    )
    blocks = np.split(np.arange(len(rows)), np.arange(1, 10) * len(rows) // 10)
    expected = np.hstack([by_lapack(np.delete(rows, held, 0), rows[held], 2, scale) for held in blocks])
    assert_allclose(held_out(rows, 2, scale), expected, rtol=1e-6)


def test_the_score_is_the_larger_statistic_over_its_limit():
    model = fd.AnomalyDetector().fit(X)
    spe, t2 = model.statistics(NEW)
    score = np.maximum(spe / model.spe_limit_, t2 / model.t2_limit_)
    assert model.n_components_ == 2
    assert_allclose(model.score_samples(NEW), -score)
    assert_array_equal(model.predict(NEW), np.where(score > 1, -1, 1))
    assert_allclose(model.contributions(NEW).sum(axis=1), score)
    assert_allclose(model.contributions(NEW, "spe").sum(axis=1), spe / model.spe_limit_)
    assert_allclose(model.contributions(NEW, "t2").sum(axis=1), t2 / model.t2_limit_)


def test_contributions_name_the_broken_column():
    frame = pd.DataFrame(near_a_plane(300, 12), columns=list("abcdefghijkl"))
    broken = frame[:12] + np.diag(6 * frame.std())
    assert list(fd.AnomalyDetector().fit(frame).contributions(broken).idxmax(axis=1)) == list(frame)


def test_an_anomaly_far_out_within_the_plane():
    model = fd.AnomalyDetector(2).fit(X)
    far = model.mean_ + 20 * model.components_[:1] * model.scale_
    assert model.statistics(far).spe < 1e-20
    assert model.predict(far) == -1


@pytest.mark.parametrize("n_columns", [2, 3, 10])
@pytest.mark.parametrize("fitted_on_it", [True, False])
def test_the_point_off_a_line_ranks_first(n_columns, fitted_on_it):
    line = np.outer(np.linspace(-5, 5, 500), np.arange(1, n_columns + 1))
    line[250, 0] += 1
    model = fd.AnomalyDetector().fit(line if fitted_on_it else np.delete(line, 250, 0))
    assert model.score_samples(line).argmin() == 250
    assert_array_equal(np.flatnonzero(model.predict(line) == -1), [250])


@pytest.mark.parametrize(
    ("shape", "k"), [((50, 100), "auto"), ((50, 100), 10), ((400, 10), 2), ((400, 3), 3)]
)
def test_new_rows_raise_about_the_rate_asked_for(shape, k):
    new = noise(1500, shape[1], 1000)
    rates = [alarm_rate(fd.AnomalyDetector(k).fit(noise(*shape, seed)), new) for seed in range(8)]
    assert 0.003 < np.mean(rates) < 0.02


def test_a_few_faults_among_many_fitted_rows_do_not_blind_it():
    clean = near_a_plane(4000)
    dirty = clean.copy()
    dirty[::1000, 0] += 5
    assert_allclose(*(limits(fd.AnomalyDetector(2).fit(rows)) for rows in (dirty, clean)), rtol=0.5)


def test_heavy_tails_and_slow_drift_keep_the_rate_low():
    tails = np.random.default_rng(0).standard_t(4, (12_000, 6))
    assert 0.002 < alarm_rate(fd.AnomalyDetector(2).fit(tails[:4000]), tails[4000:]) < 0.015
    repeated = np.repeat(noise(40, 30), 10, axis=0) + 0.05 * noise(400, 30, 1)
    assert alarm_rate(fd.AnomalyDetector(10).fit(repeated), noise(2000, 30, 2)) < 0.04


@given(st.integers(8, 60), st.integers(1, 4), st.sampled_from([0.001, 0.01, 0.1]), st.integers(0, 9))
def test_limits_are_never_tighter_than_the_textbook(n, k, rate, seed):
    rows = np.random.default_rng(seed).random((n, 6))
    model = fd.AnomalyDetector(k, false_alarm_rate=rate).fit(rows)
    assert model.t2_limit_ >= k * (n * n - 1) / (n * (n - k)) * stats.f.isf(rate, k, n - k)
    rest = np.linalg.eigvalsh(np.corrcoef(rows.T))[:-k]
    g, h = rest @ rest / rest.sum(), rest.sum() ** 2 / (rest @ rest)
    assert model.spe_limit_ >= g * stats.chi2.isf(rate, h)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_constant_column_has_no_weight_until_it_moves(kind):
    def with_constants(rows, first=0.1, second=0.0):
        return kind(np.column_stack([rows, np.tile([first, second], (len(rows), 1))]))

    model, plain = fd.AnomalyDetector(2).fit(with_constants(X)), fd.AnomalyDetector(2).fit(X)
    assert not model.components_[:, -2:].any()
    assert_allclose(model.score_samples(with_constants(NEW)), plain.score_samples(NEW))
    assert model.predict(with_constants(X[:1]).astype(np.float32)) == 1
    for column, moved in ((8, with_constants(X[:1], first=0.1001)), (9, with_constants(X[:1], second=1e-9))):
        assert model.predict(moved) == -1
        assert model.contributions(moved).argmax() == column


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows + 1.7e9,
        lambda rows: sparse.csr_array(rows + 1.7e9),
        lambda rows: (rows + 1e3).astype(np.float32),
        lambda rows: rows * 1e160,
        lambda rows: sparse.csr_array(rows * 1e-160),
    ],
)
def test_large_means_and_magnitudes_change_nothing(change, scale):
    expected = fd.AnomalyDetector(scale=scale).fit(X).score_samples(NEW)
    assert_allclose(fd.AnomalyDetector(scale=scale).fit(change(X)).score_samples(change(NEW)), expected, 1e-3)


def test_untidy_sparse_input_is_accepted_and_untouched():
    rows = np.where(X > 0, X, 0)
    tidy = sparse.csr_array(rows[:, ::-1])
    parts = (
        np.repeat(tidy.data / 2, 2),
        np.repeat(7 - tidy.indices, 2).astype(np.int64),
        2 * tidy.indptr.astype(np.int64),
    )
    for part in parts:
        part.flags.writeable = False
    untidy = sparse.csr_array(parts, rows.shape)
    expected = fd.AnomalyDetector(2).fit(rows).score_samples(rows)
    assert_allclose(fd.AnomalyDetector(2).fit(untidy).score_samples(untidy), expected)
    assert untidy.nnz == 2 * tidy.nnz


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(X, columns=range(2001, 2009))
    with pytest.raises(ValueError, match="same order"):
        fd.AnomalyDetector().fit(frame).predict(frame.iloc[:, ::-1])


def test_files_dask_and_devices_give_the_same_limits_and_scores(tmp_path):
    np.save(tmp_path / "rows.npy", X)
    expected = fd.AnomalyDetector().fit(X)
    for rows in (fd.scan(tmp_path / "rows.npy"), da.from_array(X, (33, -1)), array_api_strict.asarray(X)):
        model = fd.AnomalyDetector().fit(rows)
        assert_allclose(limits(model), limits(expected))
        for method in ("predict", "score_samples", "contributions"):
            assert_allclose(
                np.asarray(getattr(model, method)(rows)), getattr(expected, method)(X), atol=1e-10
            )
    assert isinstance(expected.predict(da.from_array(X, (33, -1))), da.Array)


def test_a_sample_of_very_many_rows_does_not_depend_on_the_blocks():
    first, second = (held_out(rows, 2, most=100) for rows in (X, da.from_array(X, (33, -1))))
    assert first.shape[1] == pytest.approx(100, abs=2)
    assert_allclose(first, second)


@pytest.mark.parametrize("k", [2, 9])
def test_the_kernels_give_the_portable_results(k, request):
    fitted, new = (np.column_stack([rows, rows[:, 0] ** 2, np.full(len(rows), 0.1)]) for rows in (X, NEW))
    new[3, -1] = 0.2
    model, statistics = fd.AnomalyDetector(k).fit(fitted), (None, "spe", "t2") if k == 2 else ("t2",)
    distances, parts = model.statistics(new), [model.contributions(new, name) for name in statistics]
    request.getfixturevalue("compiled")
    for layout in (new, np.asfortranarray(new), new[::-1].copy()[::-1], np.repeat(new, 2, axis=1)[:, ::2]):
        assert_allclose(model.statistics(layout), distances, atol=1e-20)
    assert_allclose([model.contributions(new, name) for name in statistics], parts)


def test_a_huge_reading_is_an_alarm_and_infinity_an_error(either_side):
    model, rows = fd.AnomalyDetector().fit(X / 100), NEW[:3] / 100
    rows[:, 4] = 1e200, -1e308, 1e30
    for storage in (np.asarray, sparse.csr_array, da.from_array):
        assert_array_equal(np.asarray(model.predict(storage(rows))), -1)
    rows[1, 0] = np.nan
    assert_array_equal(model.predict(rows), -1)
    rows[2, 5] = np.inf
    for method in (model.predict, model.contributions, fd.AnomalyDetector().fit):
        with pytest.raises(ValueError, match="row 2, column 5"):
            method(np.vstack([rows, X]))


def plant(n_rows, seed, fault=0.0):
    rows = near_a_plane(n_rows, 20, 3, seed)
    rows[:, [2, 5, 11]] += fault
    return rows


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dirt", ["one cell", "a tenth"])
def test_faulty_training_rows_change_neither_detection_nor_false_alarms(dirt, seed):
    clean, faulty = plant(500, seed), [100] if dirt == "one cell" else np.arange(200, 250)
    dirty = clean.copy()
    dirty[faulty] = plant(len(faulty), 7, 1e6 if dirt == "one cell" else 2)
    model, reference = fd.AnomalyDetector().fit(dirty), fd.AnomalyDetector(robust=False).fit(clean)
    faults, normal = plant(1000, 8, 1.5), plant(3000, 9)
    assert_array_equal(model.outliers_, faulty)
    assert_array_equal(model.predict(dirty[faulty]), -1)
    assert alarm_rate(model, faults) >= alarm_rate(reference, faults) - 0.02 > 0.9
    assert alarm_rate(model, normal) < 0.025


@pytest.mark.parametrize("shape", [(200, 8), (40, 300)])
def test_left_out_rows_are_as_if_absent(shape):
    rows = near_a_plane(*shape)
    dirty = np.insert(rows, [0, 17, 17], 1e200 * noise(3, shape[1]), axis=0)
    model, expected = fd.AnomalyDetector(2).fit(dirty), fd.AnomalyDetector(2, robust=False).fit(rows)
    assert_array_equal(model.outliers_, [0, 18, 19])
    assert_allclose(limits(model), limits(expected), rtol=1e-6)
    assert_allclose(model.components_, expected.components_, atol=1e-7)


@pytest.mark.parametrize("robust", [True, False])
@pytest.mark.parametrize("missing", ["scattered", "one column"])
def test_missing_training_values_keep_the_false_alarm_rate(missing, robust):
    rows = plant(1500, 0)
    rows[noise(1500, 20, 3) > 1 if missing == "scattered" else np.s_[150:, 4]] = np.nan
    model = fd.AnomalyDetector(robust=robust).fit(rows)
    assert model.n_components_ == 3
    assert 0.001 < alarm_rate(model, plant(3000, 9)) < 0.025
    assert alarm_rate(model, plant(500, 8, 2)) > 0.95
    assert_allclose(
        limits(fd.AnomalyDetector(robust=robust).fit(da.from_array(rows, (400, -1)))), limits(model)
    )


def test_rows_with_a_dead_sensor_are_checked_on_the_others():
    model, faults, normal = fd.AnomalyDetector().fit(plant(500, 0)), plant(300, 8, 2), plant(1000, 9)
    faults[:, 0] = normal[:, 0] = normal[0] = np.nan
    assert alarm_rate(model, faults) > 0.98
    assert alarm_rate(model, normal[1:]) < 0.025
    assert_allclose(model.contributions(faults).sum(axis=1), -model.score_samples(faults))
    assert np.isnan(model.score_samples(normal)[0])


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"false_alarm_rate": 5}, X, "false_alarm_rate"),
        ({"n_components": "cv"}, X, "'auto'"),
        ({"n_components": 9}, X, "at most 8"),
        ({}, X[:3], "at least 4"),
        ({}, np.full((9, 3), 0.1), "constant"),
    ],
)
def test_refusals(settings, rows, message):
    with pytest.raises(ValueError, match=message):
        fd.AnomalyDetector(**settings).fit(rows)


def test_a_share_of_the_variance():
    assert fd.AnomalyDetector(0.9).fit(X).n_components_ == fd.PCA(0.9, scale=True).fit(X).n_components_


def test_tennessee_eastman(data):
    normal, later, faulty = (
        np.loadtxt(data / f"plant/{name}.dat.gz") for name in ("d00", "d00_te", "d01_te")
    )
    model = fd.AnomalyDetector(11).fit(normal.T)
    assert alarm_rate(model, later) <= 0.03
    assert alarm_rate(model, faulty[160:]) >= 0.99
    one_cell = normal.T.copy()
    one_cell[100, 8] = 0
    for dirty, bad in ((one_cell, [100]), (np.vstack([normal.T, faulty[300:325]]), np.arange(500, 525))):
        model = fd.AnomalyDetector().fit(dirty)
        assert_array_equal(model.outliers_, bad)
        assert alarm_rate(model, faulty[160:]) > 0.98


def test_octane_raises_alarms_for_the_samples_with_alcohol(data):
    spectra = pd.read_csv(data / "tables/octane.csv").drop(columns="y")
    assert_array_equal(
        np.flatnonzero(fd.AnomalyDetector().fit_predict(spectra) < 0) + 1, [25, 26, 36, 37, 38, 39]
    )


def test_the_outlier_sets_rank_as_well_as_with_pyod(data):
    areas = []
    for name in ("cardio", "satimage-2"):
        found = loadmat(data / f"outliers/{name}.mat")
        rows, outlier = found["X"], found["y"].ravel() == 1
        for seed in range(3):
            fitted = ~outlier & (np.random.default_rng(seed).random(len(rows)) < 0.5)
            scores = fd.AnomalyDetector().fit(rows[fitted]).score_samples(rows[~fitted])
            areas.append(roc_auc_score(outlier[~fitted], -scores))
    assert np.mean(areas) >= np.mean([0.959, 0.978])


@pytest.mark.parametrize("robust", [True, False])
def test_an_outage_among_the_training_rows_does_not_move_the_limits(robust):
    X, detector = near_a_plane(100), fd.AnomalyDetector(2, robust=robust)
    expected = limits(detector.fit(X))
    assert_allclose(limits(detector.fit(np.insert(X, [40] * 30, np.nan, axis=0))), expected)
    assert not len(detector.outliers_)
    with pytest.raises(ValueError, match="Only 3 rows have a value"):
        detector.fit(np.insert(X[:3], [0] * 5, np.nan, axis=0))
