"""A device either keeps the accuracy promise or is refused."""

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewdims as fd
from fewdims.matrix import as_matrix
from tests.reference import assert_promise, centred, noise, with_spectrum

torch = pytest.importorskip("torch")

X = (with_spectrum(2000, 80, 0.8 ** np.arange(80)) + 1).astype(np.float32)


def test_bfloat16_is_taken_at_its_exact_values():
    rows = torch.from_numpy(X).bfloat16()
    pca = fd.PCA(5).fit(rows)
    assert_promise(centred(rows.float().numpy()), pca.singular_values_, pca.components_)


def test_autocast_does_not_reach_our_products():
    blobs = (noise(3000, 20) + 3 * noise(6, 20, seed=1)[np.arange(3000) % 6] + 100).astype(np.float32)
    model, pca = fd.KMeans(6).fit(blobs), fd.PCA(5).fit(X)
    with torch.autocast("cpu"):
        labels, scores = model.predict(torch.from_numpy(blobs)), pca.transform(torch.from_numpy(X))
        assert torch.is_autocast_enabled("cpu")
    assert_array_equal(labels, model.labels_)
    assert_allclose(scores, pca.transform(X), atol=1e-5)


def test_tf32_is_off_during_a_pass_and_back_on_after():
    matmul = torch.backends.cuda.matmul
    torch.set_float32_matmul_precision("medium")
    try:
        during = as_matrix(torch.from_numpy(X)).sweep(lambda block, _: (None, matmul.fp32_precision))[1]
        assert (during, matmul.fp32_precision) == ("ieee", "tf32")
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_device_that_rounds_its_products_is_refused(monkeypatch):
    multiply = torch.Tensor.__matmul__
    monkeypatch.setattr(torch.Tensor, "__matmul__", lambda a, b: multiply(a.half().to(a.dtype), b))
    with pytest.raises(ValueError, match="lower precision"):
        fd.PCA(2).fit(torch.from_numpy(X))


@pytest.mark.parametrize("name", ["no_float64", "no_x64"])
def test_a_device_without_float64_is_refused(name):
    with pytest.raises(ValueError, match="has no float64"):
        fd.PCA(2).fit(array_api_strict.asarray(X, device=array_api_strict.Device(name)))
