import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fewdims as fd
from tests.reference import noise

PEOPLE = dict(
    zip(["007", "constructor", "Zoë"], np.random.default_rng(0).uniform(60, 190, (3, 20, 16)), strict=True)
)


def pixels(path):
    return np.asarray(Image.open(path))


@pytest.fixture
def album(run):
    """Writes album/NAME/1.png to 8.png for three people."""
    for place, (name, face) in enumerate(PEOPLE.items()):
        Path("album", name).mkdir(parents=True)
        for number in range(1, 9):
            noisy = face + 12 * noise(20, 16, 10 * place + number)
            Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(f"album/{name}/{number}.png")
    Path("album/.DS_Store").write_text("litter")


def test_image(run, open_page):
    photo = np.dstack(list(PEOPLE.values())).astype(np.uint8)
    Image.fromarray(photo).save("photo.png")
    facts = json.loads(run("image photo.png -k 3 -o out.png --factors f.npz --report r.html --json").stdout)
    expected = fd.compress(photo, 3)
    assert_array_equal(pixels("out.png"), expected.image)
    assert (facts["k"], facts["psnr"]) == (3, pytest.approx(expected.psnr))
    assert np.load("f.npz")["U"].shape == (3, 20, 3)
    assert "Beside the original" in open_page("r.html").inner_text("body")
    assert json.loads(run("image photo.png --psnr 25 --json").stdout)["k"] == fd.compress(photo, psnr=25).k
    assert "overwrite" in run("image photo.png -o photo.png", 1).stderr
    assert "Leave one out" in run("image photo.png -k 2 --psnr 30", 2).stderr


def test_faces_learns_and_apply_names(run, album, open_page):
    Image.fromarray(np.random.default_rng(5).integers(60, 190, (20, 16), np.uint8)).save("album/guest.png")
    shown = run("faces album --threshold 0.5 --model m.fdm --report r.html").stdout
    assert "100.0% of 24 held-out" in shown
    assert "1 image in no sub-folder" in shown
    assert "Fisherfaces" in open_page("r.html").inner_text("body")
    run("apply m.fdm album -o names.csv --plot names.svg")
    names = pd.read_csv("names.csv", index_col="file", dtype=str)["predicted"]
    assert names[["007/1.png", "Zoë/8.png", "guest.png"]].tolist() == ["007", "Zoë", "unknown"]
    assert json.loads(run("apply m.fdm album/007/2.png --json").stdout)["predicted"] == ["007"]


def test_faces_refusals(run, album):
    assert "no folder" in run("faces albun", 1).stderr
    assert "no sub-folders" in run("faces album/007", 1).stderr
    assert "overwrite" in run("faces album --plot album/007/1.png", 1).stderr
    run("faces album --model m.fdm")
    Image.new("L", (9, 9)).save("album/Zoë/odd.png")
    for line in ("faces album", "apply m.fdm album/Zoë/odd.png"):
        assert "odd.png is 9 wide and 9 high" in run(line, 1).stderr


def test_denoise_a_folder(run, album):
    facts = json.loads(run("denoise album -o clean --plot d.svg --json").stdout)
    assert (facts["n_components"], facts["noise"]) == (2, pytest.approx(12, rel=0.05))
    assert len(list(Path("clean").rglob("*.png"))) == 24
    assert np.std(pixels("clean/Zoë/3.png") - PEOPLE["Zoë"]) < 6
    for folder in ("album", "clean"):
        assert "not an empty folder" in run(f"denoise album -o {folder}", 1).stderr


def test_denoise_one_image(run):
    clean = 128 + 60 * np.outer(np.sin(np.arange(50) / 5), np.cos(np.arange(60) / 7))
    Image.fromarray(np.rint(clean + 10 * noise(50, 60)).astype(np.uint8)).save("a.png")
    run("denoise a.png -o b.png --plot c.svg")
    assert np.std(pixels("b.png") - clean) < 4
    assert "overwrite" in run("denoise a.png -o a.png", 1).stderr


def test_denoise_a_table_keeps_every_row_and_column(run, birds):
    columns = ["bill", "wing", "tail", "mass"]
    birds.loc[3, "wing"] = np.nan
    birds.assign(remark=[f"seen {number // 2}" for number in range(40)]).to_csv("birds.csv", index=False)
    assert "so few" in run("denoise birds.csv -o clean.csv --plot a.svg --chart spectrum").stdout
    found = pd.read_csv("clean.csv", dtype={"ring": str})
    assert set(found) == {*birds, "remark"}
    assert found["ring"].tolist() == birds["ring"].tolist()
    assert found[columns].notna().all(axis=None)
    assert_allclose(found[columns], fd.denoise(birds[columns]))
