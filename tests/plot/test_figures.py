"""Figures for papers, and charts that once misled."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.pipeline import make_pipeline

import fewdims as fd
from fewdims.plot.ellipses import ellipse_outlines
from fewdims.plot.text import abbreviated

from .test_charts import IRIS, KIND, table_with, texts_in

POINTS = np.random.default_rng(0).normal(size=(6000, 2))


def test_a_png_has_the_size_and_resolution_that_were_asked(tmp_path):
    fd.plot.save(fd.plot.scatter(IRIS, KIND), tmp_path / "p.png", size="4x3in", dpi=300)
    with Image.open(tmp_path / "p.png") as picture:
        assert picture.size == (1200, 900)
        assert_allclose(picture.info["dpi"], 300, atol=0.1)


def test_a_pdf_has_the_width_that_was_asked(tmp_path):
    fd.plot.save(fd.plot.scatter_grid(IRIS, KIND), tmp_path / "p.pdf", size="180mm")
    width = re.search(rb"/MediaBox \[0 0 ([\d.]+)", (tmp_path / "p.pdf").read_bytes())[1]
    assert float(width) == pytest.approx(180 / 25.4 * 72, abs=0.1)


def test_the_plot_shrinks_and_the_text_does_not_and_a_long_title_wraps(tmp_path):
    title = "The first two measurements of one hundred and fifty irises of three species"
    fd.plot.save(fd.plot.scatter(IRIS, KIND), tmp_path / "p.svg", size="400x300", title=title)
    root = ElementTree.parse(tmp_path / "p.svg").getroot()
    assert_allclose(np.array(root.get("viewBox").split(), float)[2:], (400, 300), rtol=0.03)
    assert title in " ".join(root.itertext())


@pytest.mark.parametrize("size", ["big", "4x3", "3x4x5in", "9999in", "-5in"])
def test_a_size_that_makes_no_figure(size, tmp_path):
    with pytest.raises(ValueError, match="size"):
        fd.plot.save(fd.plot.scatter(IRIS), tmp_path / "p.svg", size=size)


def test_notes_go_to_the_caption_and_not_into_the_file(tmp_path):
    caption = fd.plot.save(fd.plot.scatter(POINTS, title="Mine"), tmp_path / "p.svg")
    assert caption == "Showing 5,000 of 6,000 rows: a random sample and the extremes."
    drawn = (tmp_path / "p.svg").read_text()
    assert "Mine" in drawn
    assert "Showing" not in drawn


def test_a_narrow_dendrogram_keeps_a_line_for_each_name(tmp_path):
    fd.plot.save(fd.plot.dendrogram(fd.linkage(POINTS[:50], "ward"), 2), tmp_path / "t.svg", size="85mm")
    assert float(ElementTree.parse(tmp_path / "t.svg").getroot().get("height")) > 50 * 12


def test_an_ellipse_holds_its_level_of_the_rows():
    points = POINTS @ [[2, 1], [0, 0.5]] + [3, -1]
    outline = ellipse_outlines(points, np.zeros(len(points)), 0.95)[["x", "y"]].to_numpy()
    edges, offsets = np.diff(outline, axis=0), points[:, None] - outline[:-1]
    sides = np.sign(edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0])
    assert np.mean(np.abs(sides.mean(axis=1)) == 1) == pytest.approx(0.95, abs=0.01)


def test_groups_differ_by_shape_and_each_has_an_ellipse():
    chart = fd.plot.scatter(IRIS, KIND, axes=(1, 3), ellipses=0.9)
    assert table_with(chart, "order")["group"].unique().tolist() == [0, 1, 2]
    assert_allclose(np.sort(table_with(chart, "label")["y"]), np.sort(IRIS.iloc[:, 2]))
    assert any("shape" in layer["encoding"] for layer in fd.plot.specification(chart)["layer"])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["Jan", "Feb", "Mar", "Apr"]),
        pd.date_range("2020-01-01", periods=4),
        pd.date_range("2020-01-01", periods=4, freq="h", tz="Asia/Tokyo"),
        pd.Index(pd.date_range("2020-01-01", periods=4).date),
        pd.period_range("2020-01", periods=4, freq="M"),
    ],
)
def test_curves_over_text_or_dates_are_drawn(index, tmp_path):
    texts = texts_in(fd.plot.lines(pd.DataFrame({"a": [1, 3, 2, 5], "b": [4, 1, 0, 2]}, index)), tmp_path)
    curves = re.findall(
        r'mark-line role-mark[^>]*><path[^>]* d="([^"]*)"', (tmp_path / "chart.svg").read_text()
    )
    assert [curve.count("L") for curve in curves] == [3, 3]
    assert index[0] != "Jan" or set(index) <= set(texts)


def test_a_very_wide_limit_does_not_flatten_the_trace(tmp_path):
    statistics = pd.DataFrame({"SPE": 1 + np.arange(50) % 7, "T2": 1 + np.arange(50) % 5})
    caption = fd.plot.save(fd.plot.control_chart(statistics, {"SPE": 1e12, "T2": 4}), tmp_path / "c.svg")
    assert "SPE, 1e+12" in caption
    trace = re.search(r'mark-line role-mark[^>]*><path[^>]* d="([^"]*)"', (tmp_path / "c.svg").read_text())[1]
    assert np.ptp([float(y) for y in re.findall(r",([\d.]+)", trace)]) > 100


def test_the_circle_names_the_columns_that_lead_a_weak_axis(tmp_path):
    strong = np.column_stack([np.linspace(0.8, 0.95, 25), np.linspace(-0.1, 0.1, 25)])
    weak = [[0.1, 0.5], [0, 0.45], [0.2, -0.4], [0, -0.5]]
    correlations = pd.DataFrame([*strong, *weak], [f"column {n}" for n in range(29)], ["PC1", "PC2"])
    assert set(correlations.index[-9:]) <= set(texts_in(fd.plot.circle(correlations), tmp_path))


def test_long_names_are_told_apart():
    stem = "How satisfied are you with the following aspect of your job: "
    names = [stem + "pay", stem + "pay rises", stem + "the hours that you are asked to work each week", "age"]
    short = abbreviated(names, 26)
    assert len(set(short)) == 4
    assert max(map(len, short)) <= 26
    assert short[0].endswith("pay")
    assert "the hours" in short[2]


def test_charts_of_a_pipeline_that_must_fit_again():
    model = make_pipeline(fd.preprocessing.LogTransform(), fd.PCA(1)).fit(IRIS)
    drawn = table_with(fd.plot.scores(model, IRIS, KIND), "label").astype({"name": int}).sort_values("name")
    assert_allclose(drawn[["x", "y"]], fd.PCA(2).fit_transform(model[0].transform(IRIS)), atol=1e-3)
