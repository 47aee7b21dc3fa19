import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fewdims as fd


def test_the_weights_rebuild_the_table_and_apply_repeats_them(run, birds):
    facts = json.loads(run("nmf birds.csv -k 2 -o w.csv --model m.fdm --json").stdout)
    run("apply m.fdm birds.csv -o again.csv")
    weights, X = pd.read_csv("w.csv", dtype={"ring": str}), birds.iloc[:, 2:].to_numpy()
    assert list(weights["ring"]) == list(birds["ring"])
    error = np.linalg.norm(X - weights[["Part1", "Part2"]].to_numpy() @ fd.load("m.fdm").components_)
    assert facts["relative_error"] == pytest.approx(error / np.linalg.norm(X), rel=1e-5)
    assert sum(facts["shares"]) == pytest.approx(1)
    pd.testing.assert_frame_equal(pd.read_csv("again.csv", dtype={"ring": str}), weights)


def test_the_loss_and_the_penalty_reach_the_model(run, birds):
    assert "divergence" in run("nmf birds.csv --loss counts --alpha 0.01 --l1-ratio 1 --model m.fdm").stdout
    model = fd.load("m.fdm")
    assert (model.beta_loss, model.alpha_W, model.l1_ratio) == ("kullback-leibler", 0.01, 1)
    assert "came out empty" in run("nmf birds.csv --alpha 1000 --l1-ratio 1").output


def test_mixed_units_are_scaled_without_centring(run, birds):
    run("nmf birds.csv -k 2 --scale -o expected.csv")
    birds.assign(mass=1000 * birds["mass"]).to_csv("birds.csv", index=False)
    assert "'mass' alone holds" in run("nmf birds.csv -k 2 -o w.csv --model m.fdm").output
    run("apply m.fdm birds.csv -o again.csv")
    for name in ("w.csv", "again.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv("expected.csv"), rtol=1e-4)
    for option in ("--no-scale", "--loss counts"):
        assert "is mostly mass." in run(f"nmf birds.csv -k 1 {option}").output


def test_mistakes_are_named(run, birds):
    assert "Ask for at most 4" in run("nmf birds.csv -k 5", status=1).output
    assert "needs --alpha" in run("nmf birds.csv --l1-ratio 1", status=2).output
    birds.loc[6, "tail"] = -2
    birds.to_csv("birds.csv", index=False)
    assert "-2, at row 7, column 'tail'" in run("nmf birds.csv -o w.csv", status=1).output


def test_a_table_gets_its_charts(run, birds, open_page):
    run("nmf birds.csv --report r.html --tables t.xlsx")
    assert "What each part is made of" in open_page("r.html").inner_text("body")


def test_images_show_parts_beside_principal_components(run, open_page):
    Path("images").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 255, (12, 6, 5), np.uint8)):
        Image.fromarray(pixels).save(f"images/{number}.png")
    run("nmf images -k 4 --report r.html --model m.fdm -o w.csv")
    run("apply m.fdm images -o again.csv")
    assert Path("again.csv").read_text() == Path("w.csv").read_text()
    text = open_page("r.html").inner_text("body")
    assert "The parts as images" in text
    assert "Principal components, for comparison" in text
