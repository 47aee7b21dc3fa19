"""What the charts draw, read back from their specifications."""

import re
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import fewdims as fd
from fewdims.plot import labels
from fewdims.plot.text import visible

IRIS, KIND = load_iris(return_X_y=True, as_frame=True)


def table_with(chart, *fields):
    tables = map(pd.DataFrame, fd.plot.specification(chart)["datasets"].values())
    return max((table for table in tables if set(fields) <= set(table)), key=len)


def texts_in(chart, tmp_path):
    fd.plot.save(chart, tmp_path / "chart.svg")
    return list(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())


@pytest.fixture(scope="module")
def pca():
    return fd.PCA(2, scale=True).fit(IRIS)


def test_scores_on_any_pair_of_axes(pca):
    chart = fd.plot.scores(pca, IRIS, KIND, axes=(3, 1))
    drawn = table_with(chart, "x", "label").astype({"name": int}).sort_values("name")
    assert_allclose(drawn[["x", "y"]], fd.PCA(3, scale=True).fit_transform(IRIS)[:, [2, 0]], atol=1e-3)
    assert drawn["label"].tolist() == KIND.astype(str).tolist()
    assert "PC3 (3.7%)" in chart.to_json()
    assert pca.n_components_ == 2


@pytest.mark.parametrize("axes", [(0, 1), (1, 5)])
def test_axes_that_do_not_exist(pca, axes):
    with pytest.raises(ValueError, match="from 1 to 4"):
        fd.plot.scores(pca, IRIS, axes=axes)


def test_labels_of_the_wrong_length(pca):
    with pytest.raises(ValueError, match="3 labels for 150 rows"):
        fd.plot.scores(pca, IRIS, [1, 2, 3])


def test_scree_shows_what_was_kept_and_what_was_not(pca):
    drawn = table_with(fd.plot.scree(pca, IRIS), "share")
    assert_allclose(drawn["share"], np.linalg.eigvalsh(IRIS.corr())[::-1] / 4)
    assert drawn["kept"].tolist() == [True, True, False, False]


def test_the_circle_holds_the_correlations(pca):
    drawn = table_with(fd.plot.correlation_circle(pca, IRIS, KIND.to_frame()), "turn", "name").set_index(
        "name"
    )
    columns = IRIS.join(KIND)
    assert_allclose(
        drawn.loc[columns.columns, ["x", "y"]], np.corrcoef(columns.T, pca.transform(IRIS).T)[:5, 5:]
    )


def test_the_biplot_keeps_the_angles_of_the_loadings(pca):
    drawn = table_with(fd.plot.biplot(pca, IRIS), "turn").set_index("name").loc[IRIS.columns, ["x", "y"]]
    stretch = drawn.to_numpy() / (pca.components_.T * np.sqrt(pca.explained_variance_))
    assert stretch[0, 0] > 0
    assert_allclose(stretch, stretch[0, 0])


def test_the_evidence_crosses_the_noise_at_the_chosen_number():
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(300, 3)) @ rng.normal(size=(3, 30)) + rng.normal(size=(300, 30))
    drawn = table_with(fd.plot.rank_evidence(fd.PCA("auto").fit(X)), "x", "y")
    assert drawn.query("y > 1")["x"].tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="'auto' or 'cv'"):
        fd.plot.rank_evidence(fd.PCA(3).fit(X))


def test_contributions_descend(pca):
    drawn = table_with(fd.plot.contributions(pca, IRIS, 2), "value")
    assert_allclose(drawn["value"], np.sort(100 * pca.components_[1] ** 2)[::-1])


def test_a_large_cloud_is_sampled_but_keeps_outliers_and_rare_labels():
    points = np.random.default_rng(0).normal(size=(100_000, 2))
    points[7], points[8] = (0, 50), np.nan
    groups = np.where(np.arange(len(points)) == 9, "rare", "common")
    chart = fd.plot.scatter(points, groups)
    drawn = table_with(chart, "label")
    assert len(drawn) == 5000
    assert {"8", "10"} <= set(drawn["name"])
    assert "Showing 5,000 of 100,000 rows" in chart.to_json()


@pytest.mark.parametrize(
    ("given_labels", "legend"),
    [
        (["10", "9", "b", "A"], ["9", "10", "A", "b"]),
        ([2.0, np.nan, 1.0, 1.0], ["1", "2", "(no label)"]),
        (["a", "", "a", "b"], ["a", "b", "(no label)"]),
        (pd.Categorical(["b", "b", "a", "a"], ["z", "b", "a"]), ["a", "b"]),
        (
            [f"g{number:02}" for number in range(19)] * 2 + ["x", "y"],
            [f"g{n:02}" for n in range(19)] + ["(all others)"],
        ),
    ],
)
def test_the_legend(given_labels, legend):
    drawn = table_with(fd.plot.scatter(np.eye(len(given_labels)), given_labels), "group")
    assert drawn.groupby("group")["label"].first().tolist() == legend


def test_a_long_curve_keeps_its_peaks():
    curve = pd.Series(np.random.default_rng(0).random(100_000), name="error")
    curve[[123, 99_999]] = 9.0, -4.0
    drawn = table_with(fd.plot.lines(curve), "x", "y").set_index("x")["y"]
    assert len(drawn) <= 5000
    assert drawn[[123, 99_999]].tolist() == [9, -4]


@pytest.mark.parametrize(
    "draw",
    [
        lambda frame: fd.plot.scatter(frame, frame.index),
        lambda frame: fd.plot.scatter_grid(frame.to_numpy(), frame.index),
        lambda frame: fd.plot.bars(frame.iloc[:, 0]),
        lambda frame: fd.plot.lines(frame.reset_index(drop=True), chosen=1, levels={"limit": 0.5}),
        lambda frame: fd.plot.images(np.ones((5, 4, 4)), frame.index, side=200),
        lambda frame: fd.plot.arrows(frame.to_numpy(), frame),
        fd.plot.heatmap,
        fd.plot.circle,
    ],
)
def test_any_name_is_drawn_as_typed_in_a_valid_chart(draw, tmp_path):
    names = ["a.b[0]:Q", "\\\"+'<&>", "主成分\x00", "constructor", "datum.label"]
    chart = draw(pd.DataFrame(0.8 * np.sin(np.outer(range(1, 6), range(2, 7))), names, names))
    assert isinstance(chart, alt.TopLevelMixin)
    chart.to_dict(validate=True)
    assert set(map(visible, names)) <= set(texts_in(chart, tmp_path))


def test_an_unknown_picture_format(tmp_path):
    with pytest.raises(ValueError, match=r"\.png, \.svg or \.pdf"):
        fd.plot.save(fd.plot.spectrum([1.0], 1), tmp_path / "chart.gif")


@given(
    st.lists(
        st.tuples(st.floats(0.2, 0.8), st.floats(0.2, 0.8), st.text("aW中", min_size=1, max_size=8)),
        min_size=1,
    )
)
def test_names_never_cover_each_other(points):
    canvas = labels.Canvas((0, 1), (0, 1), 300, 200)
    placed = labels.placed(pd.DataFrame(points, columns=["x", "y", "name"]), canvas)
    x, y = (canvas.pixels(placed) + placed[["dx", "dy"]].to_numpy(float)).T
    width = placed["name"].map(labels._width).to_numpy(float)
    left = x - width * placed["align"].map({"left": 0, "center": 0.5, "right": 1}).to_numpy(float)
    across = (left[:, None] < left + width - 1e-9) & (left < (left + width)[:, None] - 1e-9)
    assert np.array_equal(across & (np.abs(y[:, None] - y) < 11), np.eye(len(placed), dtype=bool))


def test_an_arrows_name_crosses_a_shaft_rather_than_leave_its_tip():
    tips = pd.DataFrame({"x": [0.9, 0.85, 0.5], "y": [0.9, 0.5, 0.45], "name": ["a", "b", "a long name"]})
    tips = pd.concat([tips, pd.DataFrame({"x": [0.5, 0.2], "y": [0.95, 0.9], "name": ["c", "d"]})])
    placed = labels.placed(tips, labels.Canvas((-1, 1), (-1, 1), 200, 200), len(tips))
    assert len(placed) == len(tips)
    assert placed["dy"].abs().max() <= 10


@given(st.text(st.characters()))
def test_visible_text_is_one_line_without_controls(text):
    assert not re.search(r"[\x00-\x1f\x7f-\x9f]", visible(text))
    assert visible(text) == text or not text.isprintable()
