import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fewdims as fd

PHOTO = np.random.default_rng(0).normal(size=(30, 40, 3)).cumsum(0).cumsum(1)
PHOTO = np.rint(255 * (PHOTO - PHOTO.min()) / np.ptp(PHOTO)).astype(np.uint8)


def by_lapack(channel, k):
    U, s, Vt = np.linalg.svd(channel.astype(float))
    return U[:, :k] * s[:k] @ Vt[:k]


@pytest.mark.parametrize(("image", "white"), [(PHOTO / 255, 1), (PHOTO[..., 0] * 1.0, 255)])
def test_each_channel_is_the_best_of_its_rank(image, white):
    expected = np.dstack([by_lapack(channel, 4) for channel in np.moveaxis(np.atleast_3d(image), 2, 0)])
    found, gap = fd.compress(image, 4), expected.reshape(image.shape) - image
    assert_allclose(np.asarray(found), image + gap, atol=1e-8)
    assert found.psnr == pytest.approx(10 * np.log10(white**2 / np.mean(gap**2)))
    assert found.error == pytest.approx(np.linalg.norm(gap) / np.linalg.norm(image))
    assert found.storage == pytest.approx(4 * (30 + 40 + 1) / 1200)
    for name, curve in found.by_rank().items():
        assert_allclose(curve, [getattr(fd.compress(image, k), name) for k in (1, 2, 3, 4)])


@pytest.mark.parametrize(
    "channel", [PHOTO[..., 0], PHOTO[..., 1].T, 200 + PHOTO[..., 2] % 2, PHOTO[..., 0] * 0 + 9]
)
@pytest.mark.parametrize("k", [3, 30])
def test_the_factors_of_bytes_are_those_of_svd(channel, k):
    found, (U, s, Vt) = fd.compress(channel, k), fd.svd(channel, k)
    assert_allclose(found.s[0], s, rtol=1e-6)
    assert_allclose(found.U[0], U, atol=1e-5)
    assert_allclose(found.Vt[0], Vt, atol=1e-5)


def test_bytes_are_clipped_and_do_not_wrap_round():
    stark = np.where(PHOTO[..., 0] > 128, 255, 0).astype(np.uint8)
    found, exact = fd.compress(stark, 2).image, by_lapack(stark, 2)
    assert exact.min() < -1 < 256 < exact.max()
    assert found.dtype == np.uint8
    assert_allclose(found, exact.clip(0, 255), atol=0.501)


@given(st.floats(15, 70))
def test_a_quality_gets_the_lowest_rank_that_reaches_it(decibels):
    found = fd.compress(PHOTO, psnr=decibels)
    assert found.psnr >= decibels
    assert found.k == 1 or fd.compress(PHOTO, found.k - 1).psnr < decibels


def test_full_rank_blank_and_deep_images_come_back_exactly():
    for image, k in ((PHOTO, 30), (np.zeros((5, 5), np.uint8), 2), (PHOTO[..., 0] * np.uint16(257), 30)):
        assert_array_equal(fd.compress(image, k).image, image, strict=True)
        assert fd.compress(image, k).psnr == np.inf


def test_a_palette_image_is_taken_by_its_colours():
    image = Image.fromarray(PHOTO).quantize(50)
    assert_array_equal(fd.compress(image, 3).image, fd.compress(np.asarray(image.convert("RGB")), 3).image)


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (PHOTO, {}, "either"),
        (PHOTO, {"k": 2, "psnr": 30}, "either"),
        (PHOTO, {"k": 31}, "shorter side is 30"),
        (PHOTO, {"psnr": np.nan}, "decibels"),
        (PHOTO.T, {"k": 2}, "channels"),
        (np.full((4, 4), np.nan), {"k": 2}, "NaN"),
    ],
)
def test_refusals(image, settings, message):
    with pytest.raises(ValueError, match=message):
        fd.compress(image, **settings)


def test_a_photograph(data):
    found = fd.compress(data / "photos/coffee.png", psnr=30)
    assert found.image.shape == (400, 600, 3)
    assert 30 <= found.psnr < 30.2
    assert found.storage < 0.5
