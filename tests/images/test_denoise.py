import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, sparse

import fewdims as fd
from fewdims.images.shrinkage import _median_variance, fit_denoiser, shrink
from fewdims.matrix import as_matrix
from tests.reference import noise, with_spectrum

SIGNAL = noise(120, 3) @ noise(3, 30, 1) + 5
NOISY = SIGNAL + 0.5 * noise(120, 30, 2)


@pytest.mark.parametrize("shape", [(200, 200), (300, 100), (60, 500)])
def test_it_finds_the_noise_and_beats_every_truncation(shape):
    signal = with_spectrum(*shape, np.geomspace(150, 30, 12))
    signal -= signal.mean(axis=0)
    X = signal + 2 * noise(*shape, 5)
    U, s, Vt = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    best = min(np.linalg.norm(X.mean(axis=0) + U[:, :k] * s[:k] @ Vt[:k] - signal) for k in range(15))
    assert_allclose(fit_denoiser(as_matrix(X), "even").noise, 2, rtol=0.04)
    assert all(np.linalg.norm(fd.denoise(X, how) - signal) < best for how in ("auto", "even", 2))


@pytest.mark.parametrize("aspect", [1e-7, 0.01, 0.5, 1])
def test_half_of_pure_noise_lies_under_its_median(aspect):
    low, high = (1 - aspect**0.5) ** 2, (1 + aspect**0.5) ** 2
    mass = integrate.quad(
        lambda x: ((high - x) * (x - low)) ** 0.5 / x, low, _median_variance(aspect), epsabs=0
    )[0]
    assert mass / (2 * np.pi * aspect) == pytest.approx(0.5)


@pytest.mark.parametrize("level", [1e-2, 1e-9])
@pytest.mark.parametrize("how", ["auto", "even"])
def test_faint_noise_is_measured_too(level, how):
    signal = noise(2000, 3) @ noise(3, 40, 1)
    cleaned = fd.denoise(signal + level * noise(2000, 40, 2), how)
    assert np.std(cleaned - signal) < level * (1.01 if (level, how) == (1e-9, "auto") else 0.35)


@pytest.mark.parametrize(("shape", "rank"), [((90, 9), 2), ((200, 60), 30), ((50, 300), 3), ((50, 300), 20)])
def test_known_noise_gives_lapacks_values_shrunk(shape, rank):
    levels = np.linspace(1, 3, shape[1])
    X = (noise(shape[0], rank) @ noise(rank, shape[1], 1) + noise(*shape, 2)) * levels + 50
    U, s, Vt = np.linalg.svd((X - X.mean(axis=0)) / levels, full_matrices=False)
    short, long = sorted((shape[0] - 1, shape[1]))
    shrunk = shrink(s / long**0.5, short / long) * long**0.5
    assert_allclose(fd.denoise(X, levels), U * shrunk @ Vt * levels + X.mean(axis=0), rtol=1e-9)


def test_units_do_not_matter_by_default():
    units = np.geomspace(1e-8, 1e160, 30)
    assert_allclose(fd.denoise(NOISY * units) / units, fd.denoise(NOISY))
    assert_allclose(fd.denoise(NOISY + 1.7e9) - 1.7e9, fd.denoise(NOISY), atol=1e-4)
    assert np.std(fd.denoise(NOISY) - SIGNAL) < 0.2


@pytest.mark.parametrize("how", ["auto", "even"])
def test_what_has_no_noise_is_left_alone(how):
    assert_allclose(fd.denoise(SIGNAL, how), SIGNAL)
    assert_array_equal(fd.denoise(np.full((9, 5), 0.1), how), 0.1)
    assert_allclose(fd.denoise(np.column_stack([NOISY, np.full(120, 0.1)]), how)[:, -1], 0.1)


def test_a_column_with_no_noise_passes_through_and_pure_noise_becomes_the_mean():
    assert_array_equal(fd.denoise(NOISY, np.r_[0, np.full(29, 0.5)])[:, 0], NOISY[:, 0])
    assert_allclose(fd.denoise(NOISY, 100), np.tile(NOISY.mean(axis=0), (120, 1)))


@pytest.mark.parametrize(
    "kind", [sparse.csr_array, pd.DataFrame, np.float32, lambda X: da.from_array(X, (50, -1))]
)
def test_any_storage(kind):
    X = np.column_stack([NOISY, np.zeros(120)])
    assert_allclose(np.asarray(fd.denoise(kind(X))), fd.denoise(X), atol=1e-4)


def test_refusals():
    with pytest.raises(ValueError, match="at least 4 rows"):
        fd.denoise(NOISY[:3])
    with pytest.raises(ValueError, match="one for each of 30"):
        fd.denoise(NOISY, [1, 2])
    with pytest.raises(ValueError, match="row 0, column 0"):
        fd.denoise(NOISY * np.inf)
    with pytest.raises(ValueError, match="Every value in column 0 is missing"):
        fd.denoise(NOISY * np.nan)


def test_missing_values_are_imputed_and_cleaned():
    signal = noise(300, 2) @ noise(2, 30, 1)
    missing = noise(300, 30, 2) > 1.3
    errors = fd.denoise(np.where(missing, np.nan, signal + 0.5 * noise(300, 30, 3))) - signal
    assert errors[missing].std() < 0.2
    assert errors[~missing].std() < 0.2


def test_noisy_faces_gain_five_decibels(faces):
    clean = faces[0].reshape(400, -1)
    noisy = clean + 40 * noise(*clean.shape)
    before, after = (10 * np.log10(255**2 / np.mean((X - clean) ** 2)) for X in (noisy, fd.denoise(noisy)))
    assert before == pytest.approx(16.1, abs=0.05)
    assert after >= 21
