import numpy as np
import pytest

import fewdims as fd
from fewdims.base import Estimator
from fewdims.io import read_archive
from tests.models import FOLDER, case

FILES = sorted([*FOLDER.glob("*.fdm"), *FOLDER.glob("format_*/estimators/*.fdm")])
pytestmark = pytest.mark.filterwarnings("ignore::fewdims.base.TrainingDataWarning")
CASES = sorted(path.stem for path in FOLDER.glob("*.fdm"))


def test_every_public_estimator_has_a_file():
    public = {name: getattr(fd, name) for name in fd.__all__}
    estimators = [
        name for name, kind in public.items() if isinstance(kind, type) and issubclass(kind, Estimator)
    ]
    assert "PCA" in estimators
    assert [name for name in estimators if name not in CASES] == [], "see tests/models/__init__.py"


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_released_file_gives_its_stored_outputs_and_can_be_saved_again(file, tmp_path):
    model = fd.load(file)
    assert type(model) is getattr(fd, file.stem.partition("_")[0])
    model.save(tmp_path / "again.fdm")
    for opened in model, fd.load(tmp_path / "again.fdm"):
        assert_same(case(file.stem).outputs(opened), dict(np.load(file.with_suffix(".npz"))))


@pytest.mark.parametrize("name", CASES)
def test_a_released_file_has_the_public_attributes_of_its_time(name):
    file = min(file for file in FILES if file.stem == name)
    model, stored = fd.load(file), read_archive(file).get("state", {})
    assert [name for name in stored if name.endswith("_") and not hasattr(model, name)] == []
    assert str(model)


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
