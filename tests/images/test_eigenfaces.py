import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fewdims as fd
from fewdims.base import TrainingDataWarning
from tests.reference import assert_follows_scikit_learn

PEOPLE = np.random.default_rng(0).uniform(40, 210, (5, 12, 10))


def portraits(people, each, seed):
    images = np.repeat(PEOPLE[people], each, axis=0)
    return (images + np.random.default_rng(seed).uniform(-30, 30, images.shape)).astype(np.uint8)


IMAGES, NAMES = portraits([0, 1, 2], 5, 1), np.repeat(["ann", "bob", "cy"], 5)
NEW = portraits([0, 1, 2], 1, 2)


def test_follows_scikit_learn():
    assert_follows_scikit_learn(fd.Eigenfaces())


@pytest.mark.parametrize(("method", "least"), [("fisher", 0.93), ("eigen", 0.89)])
def test_trained_on_five_images_of_each_and_tested_on_the_others(faces, method, least):
    images, names, number = faces
    model = fd.Eigenfaces(method=method).fit(images[number < 5], names[number < 5])
    assert model.score(images[number >= 5], names[number >= 5]) >= least


def test_eigenfaces_are_the_principal_components():
    model, rows = fd.Eigenfaces(None).fit(IMAGES, NAMES), IMAGES.reshape(15, -1)
    axes = np.linalg.svd(rows - rows.mean(axis=0))[2]
    assert_allclose(model.mean_face_, IMAGES.mean(axis=0))
    assert_allclose(np.abs(model.eigenfaces_[:3].reshape(3, -1) @ axes[:3].T), np.eye(3), atol=1e-8)
    assert_allclose(model.reconstruct(IMAGES), IMAGES)
    assert_array_equal(model.match(IMAGES).names, NAMES)


def test_no_eigenfaces_reconstruct_the_mean_face():
    model = fd.Eigenfaces().fit(IMAGES, NAMES)
    assert_array_equal(model.reconstruct(NEW, 0), [model.mean_face_] * 3)


def test_saving_says_that_the_faces_are_in_the_file(tmp_path):
    with pytest.warns(TrainingDataWarning, match="likenesses"):
        fd.Eigenfaces().fit(IMAGES, NAMES).save(tmp_path / "people.fdm")
    assert list(fd.load(tmp_path / "people.fdm").predict(NEW)) == ["ann", "bob", "cy"]


def test_images_in_any_form_give_the_same_match(tmp_path):
    model, paths = fd.Eigenfaces().fit(IMAGES, NAMES), [tmp_path / f"{number}.png" for number in range(3)]
    for image, path in zip(NEW, paths, strict=True):
        Image.fromarray(image).save(path)
    colour, expected = np.stack([NEW] * 3, axis=-1), model.match(NEW).distances
    forms = paths, np.array(paths), [*map(Image.fromarray, NEW)], NEW.reshape(3, -1), colour
    for images in (*forms, NEW / 255, NEW * np.uint16(257)):
        assert_allclose(model.match(images).distances, expected)
    for one in (NEW[1], colour[1], paths[1], Image.fromarray(NEW[1])):
        assert list(model.predict(one)) == ["bob"]


@pytest.mark.parametrize("known", [2, 3])
def test_strangers_among_few_people(known):
    images, names = portraits(range(known), 10, 1), np.repeat(range(known), 10)
    model = fd.Eigenfaces(threshold="auto").fit(images, names)
    assert np.mean(model.predict(portraits([0], 40, 3)) == 0) >= 0.75
    assert np.mean(model.predict(portraits([3, 4], 10, 3)) == "unknown") >= 0.95


def test_one_image_of_each_falls_back_on_eigenfaces():
    model = fd.Eigenfaces().fit(IMAGES[::5], NAMES[::5])
    assert (model.method_, model.fisherfaces_) == ("eigen", None)
    assert list(model.predict(NEW)) == ["ann", "bob", "cy"]


def test_an_image_of_another_size_is_named(tmp_path):
    Image.fromarray(NEW[0].T).save(odd := tmp_path / "sideways.png")
    with pytest.raises(ValueError, match=r"sideways\.png is 12 wide and 10 high, but the others are 10 wide"):
        fd.Eigenfaces().fit([odd, *IMAGES[1:]], NAMES)
    with pytest.raises(ValueError, match="Image 0 is 12 wide and 10 high, but the model's"):
        fd.Eigenfaces().fit(IMAGES, NAMES).predict(NEW.transpose(0, 2, 1))
    with pytest.raises(ValueError, match="Image 0 is 12 wide and 10 high, but the model's"):
        fd.Eigenfaces().fit(IMAGES, NAMES).predict(NEW[0].T)


def test_refusals():
    with pytest.raises(ValueError, match="at least 1"):
        fd.Eigenfaces(0).fit(IMAGES, NAMES)
    with pytest.raises(ValueError, match="two people"):
        fd.Eigenfaces(threshold="auto").fit(IMAGES[:5], NAMES[:5])
    with pytest.raises(ValueError, match="as strangers are"):
        fd.Eigenfaces(threshold=0.5, stranger="bob").fit(IMAGES, NAMES)
    with pytest.raises(ValueError, match="several images"):
        fd.Eigenfaces(threshold="auto").fit(IMAGES[::5], NAMES[::5])
    with pytest.raises(ValueError, match="from 0 to 2"):
        fd.Eigenfaces(threshold=3000).fit(IMAGES, NAMES)
