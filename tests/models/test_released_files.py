import numpy as np
import pytest

import fewdims as fd
from fewdims.base import Estimator
from tests.models import FOLDER, case

CASES = sorted(path.stem for path in FOLDER.glob("*.fdm"))


def test_every_public_estimator_has_a_file():
    public = {name: getattr(fd, name) for name in fd.__all__}
    estimators = [
        name for name, kind in public.items() if isinstance(kind, type) and issubclass(kind, Estimator)
    ]
    assert "PCA" in estimators
    assert [name for name in estimators if name not in CASES] == [], "see tests/models/__init__.py"


@pytest.mark.parametrize("name", CASES)
def test_a_released_file_gives_its_stored_outputs(name):
    model = fd.load(FOLDER / f"{name}.fdm")
    assert type(model) is getattr(fd, name.partition("_")[0])
    assert_same(case(name).outputs(model), dict(np.load(FOLDER / f"{name}.npz")))


@pytest.mark.parametrize("name", CASES)
def test_a_new_fit_comes_back_from_its_file(name, tmp_path):
    model = case(name).fit()
    model.save(tmp_path / "model.fdm")
    loaded = fd.load(tmp_path / "model.fdm")
    assert str(loaded) == str(model)
    assert_same(case(name).outputs(loaded), case(name).outputs(model))


def assert_same(found, expected):
    assert expected
    assert found.keys() == expected.keys()
    for key, value in expected.items():
        got, wanted = np.asarray(found[key]), np.asarray(value)
        if wanted.dtype.kind == "f":
            slack = np.finfo(wanted.dtype).eps ** 0.6 * np.nanmax(np.abs(wanted))
            np.testing.assert_allclose(got, wanted, rtol=0, atol=slack, err_msg=key, strict=True)
        else:
            np.testing.assert_array_equal(got.astype(str), wanted.astype(str), err_msg=key)
