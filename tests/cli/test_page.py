"""The report in a real browser with the network off, and users' text in every output."""

import re
import zipfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewdims as fd

AWKWARD = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "[red]a.b[0]",
    "=1+1",
    'back\\" + alert(1) + "',
    "{{ 6 * 7 }} it's",
    "__proto__",
    "constructor",
]

# The marks of one chart, with their places on the screen.
MARKS = """([id, kind]) => {
  const place = document.getElementById(id), found = [];
  const {view} = charts[[...document.querySelectorAll(".chart")].indexOf(place)];
  const box = place.querySelector("canvas").getBoundingClientRect(), [left, top] = view.origin();
  const pad = view.padding();
  const walk = node => (node.items || []).forEach(item => {
    const [x, y] = [box.x + left + pad.left, box.y + top + pad.top];
    const corner = {x: 0, y: 0};
    for (let group = item.mark?.group; group; group = group.mark.group) {
      corner.x += group.x || 0; corner.y += group.y || 0;
    }
    if (node.marktype && `${node.role} ${node.marktype}` == kind) found.push({
      x: x + corner.x + item.x, y: y + corner.y + item.y, opacity: item.opacity, text: item.text,
      name: item.datum.name, label: item.datum.label,
    });
    walk(item);
  });
  walk(view.scenegraph().root);
  return found;
}"""


def marks(page, chart, kind):
    page.locator(f"#chart-{chart}").scroll_into_view_if_needed()
    page.evaluate("async () => { for (const chart of await drawn) await chart.view.runAsync(); }")
    return pd.DataFrame(page.evaluate(MARKS, [f"chart-{chart}", kind]))


@pytest.fixture
def awkward(run):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 8)), columns=AWKWARD)
    frame.insert(0, "name \x1b[2J", [f"{name} {copy}" for copy in range(3) for name in AWKWARD])
    frame.insert(1, 'k\\".[x]', AWKWARD * 3)
    frame.to_csv("<b>.csv", index=False)
    return "pca '<b>.csv' -k 3"


def hover(page, mark):
    page.mouse.move(float(mark["x"]), float(mark["y"]))
    page.locator("#vg-tooltip-element.visible").wait_for()
    cells = page.locator("#vg-tooltip-element.visible td").all_inner_texts()
    return dict(zip((key.strip() for key in cells[::2]), cells[1::2], strict=True))


def zoom_in(page):
    page.keyboard.down("Control")
    page.mouse.wheel(0, -300)
    page.keyboard.up("Control")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def apart(points):
    """The marks that no other covers."""
    places = points[["x", "y"]].to_numpy()
    return points[np.sort(np.linalg.norm(places[:, None] - places, axis=2))[:, 1] > 8]


def assert_charts_fit_unscaled(page):
    sizes = page.evaluate(
        "[...document.querySelectorAll('canvas')]"
        ".map(c => [c.width / 2, c.offsetWidth, c.getBoundingClientRect().right])"
    )
    drawn, shown, right = np.transpose(sizes)
    assert np.allclose(drawn, shown, atol=1)
    assert right.max() <= page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


@pytest.mark.parametrize("width", [640, 1110, 1920])
def test_hover_zoom_and_the_legend(run, birds, open_page, width):
    run("pca birds.csv -k 3 --report r.html")
    page = open_page("r.html", width)
    assert_charts_fit_unscaled(page)
    for chart in ("grid", "scores"):
        points = marks(page, chart, "mark symbol")
        for _, point in apart(points).head(6).iterrows():
            shown = hover(page, point)
            assert (shown["row"], shown["kind"]) == (point["name"], point["label"])
    assert float(shown["wing"]) == birds.set_index("ring").loc[shown["row"], "wing"]
    assert [key[:3] for key in shown][-2:] == ["PC1", "PC2"]

    for chart in ("grid", "scores"):
        gull = marks(page, chart, "legend-symbol symbol").iloc[0]
        page.mouse.click(float(gull["x"]), float(gull["y"]))
        opacity = marks(page, chart, "mark symbol").groupby("label")["opacity"]
        assert opacity.max()["tern"] < 0.1 < opacity.min()["gull"]
    names = marks(page, "scores", "mark text")
    opacity = names["opacity"].groupby(names["text"].map(birds.set_index("ring")["kind"]))
    assert opacity.max()["tern"] < 0.1 < opacity.min()["gull"]

    hover(page, points.iloc[0])
    zoom_in(page)
    assert np.ptp(marks(page, "scores", "mark symbol")["x"]) > 1.1 * np.ptp(points["x"])


def test_charts_follow_a_window_that_is_resized(run, birds, open_page):
    run("fisher birds.csv --report r.html")
    page = open_page("r.html", 1920)
    page.set_viewport_size({"width": 640, "height": 1200})
    page.wait_for_function("charts[0].room < 640")
    assert len(marks(page, "planes", "mark symbol")) == 80
    assert_charts_fit_unscaled(page)
    points = marks(page, "planes", "mark symbol")
    assert hover(page, apart(points).iloc[0])["row"] == apart(points).iloc[0]["name"]


def test_the_words_of_topics_fit_a_narrow_window(run, open_page):
    words = np.array([f"{a}{b}{c}word" for a in "abcdef" for b in "gh" for c in "klmno"]).reshape(6, 10)
    rng = np.random.default_rng(0)
    Path("t.txt").write_text("\n".join(" ".join(rng.choice(words[n % 6], 8)) for n in range(120)))
    run("topics t.txt -k 6 --report r.html")
    assert_charts_fit_unscaled(open_page("r.html", 640))


def test_the_legend_of_a_dendrogram_filters(run, birds, open_page):
    run("tree birds.csv -k 2 --report r.html")
    page = open_page("r.html")
    first = marks(page, "tree", "legend-symbol symbol").iloc[0]
    page.mouse.click(float(first["x"]), float(first["y"]))
    assert 0.3 < (marks(page, "tree", "mark rule")["opacity"] < 0.2).mean() < 0.7


def test_control_charts_zoom_together(run, open_page):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 1)) + 0.3 * rng.normal(size=(200, 4)), columns=list("abcd"))
    frame.set_axis(pd.date_range("2024-01-01", periods=200, name="day")).to_csv("plant.csv")
    run("anomaly plant.csv --report r.html")
    page = open_page("r.html")
    before = marks(page, "rows", "mark symbol").query("opacity == 1")
    for panel in (0, -1):
        assert hover(page, before.iloc[panel])["day"].startswith("2024-")
        zoom_in(page)
        after = marks(page, "rows", "mark symbol").loc[before.index]
        upper = after["y"] < after["y"].mean()
        assert np.ptp(after["x"][upper]) > 1.1 * np.ptp(before["x"][upper])
        assert np.ptp(after["x"][~upper]) == pytest.approx(np.ptp(after["x"][upper]))
        page.mouse.dblclick(*after.iloc[len(after) // 4][["x", "y"]].astype(float))


def test_tables_hold_every_row_and_sort_and_search(run, open_page):
    run("pca sample:digits -k 2 --report r.html -o scores.csv")
    scores = pd.read_csv("scores.csv")
    table = open_page("r.html").locator("figure", has_text="Scores").last
    rows = table.locator("tbody tr:visible")
    table.locator("input").fill("1797")
    assert rows.locator("td:first-child").all_inner_texts() == ["1797"]
    table.locator("input").fill("")
    for row in (scores["PC2"].idxmin(), scores["PC2"].idxmax(), 0):
        table.get_by_role("button", name="PC2").click()
        assert rows.first.locator("td").first.inner_text() == str(row + 1)


def test_a_long_wide_table_prints_whole_on_a4(run, open_page):
    rng = np.random.default_rng(0)
    items = np.repeat(rng.normal(size=(400, 10)), 4, axis=1) + rng.normal(size=(400, 40))
    names = [f"How much do you agree with statement {number} of the survey" for number in range(40)]
    pd.DataFrame(items, columns=names).to_csv("items.csv", index=False)
    run("factor items.csv -k 10 --report r.html")
    page = open_page("r.html", 1920)
    assert len(set(marks(page, "loadings", "axis-label text")["text"])) == 50
    assert re.search(rb"/MediaBox \[0 0 59\d", page.pdf(format="A4"))

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.add_style_tag(content="body { width: 180mm; margin: 0 }")
    assert page.locator("input:visible, summary:visible, nav:visible").count() == 0
    boxes = page.locator("table:visible, canvas").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect())"
    )
    assert max(box["right"] for box in boxes) <= 180 / 25.4 * 96 + 1
    assert all(box["bottom"] <= later["top"] + 1 for box, later in pairwise(boxes))
    loadings = page.locator("figure.table", has_text="communality").locator("table:visible")
    assert {"communality", *(f"F{n}" for n in range(1, 11))} <= set(loadings.locator("th").all_inner_texts())
    assert all(set(names) <= set(block.locator("td").all_inner_texts()) for block in loadings.all())


def test_what_was_obvious_is_left_to_verbose_and_the_foot(run, birds):
    brief, verbose = run("pca birds.csv --report r.html").stdout, run("pca birds.csv --verbose").stdout
    assert re.match(r"1 component explains", brief)
    assert "Labels come from kind" in brief
    foot = Path("r.html").read_text(encoding="utf-8").partition("<footer")[2].partition("</footer>")[0]
    for obvious in ("Text separated by commas.", "Route: "):
        assert obvious not in brief
        assert obvious in verbose
        assert obvious in foot


def test_the_options_of_a_figure(run, birds):
    result = run("pca birds.csv -k 2 --plot p.svg --axes 1,3 --ellipses --title Birds --size 480x360")
    drawn = Path("p.svg").read_text()
    assert all(text in drawn for text in ('width="480.0', "Birds", "PC3 ("))
    assert "ellipse holds 95%" in result.stderr
    assert "ellipse holds" not in drawn
    assert "needs --plot" in run("pca birds.csv --dpi 300", 2).stderr
    assert "such as 1,3" in run("pca birds.csv --plot p.png --axes 2,2", 2).stderr
    assert "from 1 to 4" in run("pca birds.csv --plot p.png --axes 1,9", 1).stderr
    assert "--chart scores or" in run("pca birds.csv --plot p.png --chart scree --ellipses", 2).stderr


def test_text_stays_text_on_the_page(run, awkward, open_page):
    run(f"{awkward} --report r.html")
    page = open_page("r.html")
    assert page.title() == "Principal component analysis: <b>.csv"
    assert all(name in page.inner_text("main") for name in AWKWARD)
    assert page.locator("main img, main b").count() == 0
    assert sorted(marks(page, "scores", "legend-label text")["text"]) == sorted(AWKWARD)
    assert set(AWKWARD) <= set(marks(page, "contributions", "axis-label text")["text"])
    point = marks(page, "scores", "mark symbol").query("label == @AWKWARD[1]").iloc[0]
    page.mouse.move(point["x"], point["y"])
    assert AWKWARD[1] in page.locator("#vg-tooltip-element.visible").inner_text()


def test_text_stays_text_in_the_terminal_the_picture_and_the_workbook(run, awkward, monkeypatch):
    shown = run(f"{awkward} --tables t.xlsx --plot p.svg -o s.csv").stdout
    assert all(name in shown for name in AWKWARD)
    assert "name \\x1b[2J" in shown
    assert "<script" not in Path("p.svg").read_text()
    assert "'=1+1" in Path("s.csv").read_text()
    assert pd.read_excel("t.xlsx", "Loadings", engine="calamine").iloc[:, 0].tolist() == AWKWARD
    with zipfile.ZipFile("t.xlsx") as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())


@pytest.mark.parametrize(
    "line",
    [
        "pca sample:digits",
        "svd sample:digits -k 3",
        "pca sample:diabetes -k cv --scale --rotation promax",
        "pca sample:iris --columns 'petal width (cm)'",
    ],
)
def test_every_chart_is_drawn(run, open_page, line):
    run(f"{line} --report r.html")
    page = open_page("r.html")
    assert len(marks(page, "scores", "mark symbol")) >= 150 or len(marks(page, "scores", "mark rect")) > 5


def test_the_page_for_mnist_is_small(run, data):
    images, labels = (data / "mnist" / f"train-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1"))
    run(f"pca '{images}' --label '{labels}' --report r.html")
    assert Path("r.html").stat().st_size < 5e6
    assert "Showing 5,000 of 60,000 rows" in Path("r.html").read_text(encoding="utf-8")


def test_the_headline_is_the_run_of_alarms_and_not_a_lone_one(run, data):
    np.savetxt("normal.dat", np.loadtxt(data / "plant/d00.dat.gz").T)
    run("anomaly normal.dat --model plant.fdm")
    said = run(f"apply plant.fdm '{data}/plant/d01_te.dat.gz'").stdout
    assert re.match(r"A run of \d+ alarms starts at row 163 ", said)


def test_a_rotated_pca_shows_loadings(run, data):
    said = run(f"pca '{data}/tables/bfi.csv' --columns A1:O5 -k 5 --scale --rotation varimax").stdout
    loadings = re.search(r"^N1 +(.*)", said, re.MULTILINE)[1].split()[:5]
    assert max(map(float, loadings)) == pytest.approx(0.79, abs=0.015)


def test_a_report_from_python_draws_in_a_notebooks_frame(run, browser):
    X = fd.read("sample:iris")
    Path("notebook.html").write_text(fd.report(fd.PCA(2).fit(X), X)._repr_html_(), encoding="utf-8")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(Path("notebook.html").resolve().as_uri())
        frame = page.frames[1]
        frame.evaluate("async () => { await drawn; }")
        frame.get_by_role("link", name="Every row").click()
        assert frame.locator("canvas").count() == frame.locator(".chart").count() > 3
        assert frame.evaluate("scrollY") > 1000
