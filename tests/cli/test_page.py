"""The report in a real browser with the network off, and users' text in every output."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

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
    page.evaluate("() => Promise.all(charts.map(chart => chart.view.runAsync())).then(() => null)")
    return pd.DataFrame(page.evaluate(MARKS, [f"chart-{chart}", kind]))


@pytest.fixture
def awkward(run):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 8)), columns=AWKWARD)
    frame.insert(0, "name \x1b[2J", [f"{name} {copy}" for copy in range(3) for name in AWKWARD])
    frame.insert(1, 'k\\".[x]', AWKWARD * 3)
    frame.to_csv("<b>.csv", index=False)
    return "pca '<b>.csv' -k 3"


def test_hover_zoom_and_the_legend(run, birds, open_page):
    run("pca birds.csv -k 3 --report r.html")
    page = open_page("r.html")
    points = marks(page, "scores", "mark symbol")
    assert len(points) == 40

    first = points.loc[points["x"].idxmin()]
    page.mouse.move(first["x"], first["y"])
    assert first["name"] in page.locator("#vg-tooltip-element.visible").inner_text()

    page.keyboard.down("Control")
    page.mouse.wheel(0, -300)
    page.keyboard.up("Control")
    page.wait_for_timeout(200)
    assert np.ptp(marks(page, "scores", "mark symbol")["x"]) > 1.1 * np.ptp(points["x"])

    for chart in ("scores", "grid"):
        gull = marks(page, chart, "legend-symbol symbol").iloc[0]
        page.mouse.click(float(gull["x"]), float(gull["y"]))
        opacity = marks(page, chart, "mark symbol").groupby("label")["opacity"]
        assert opacity.max()["tern"] < 0.1 < opacity.min()["gull"]


def test_text_stays_text_on_the_page(run, awkward, open_page):
    run(f"{awkward} --report r.html")
    page = open_page("r.html")
    assert page.title() == "Principal components: <b>.csv"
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
    assert len(marks(open_page("r.html"), "scores", "mark symbol")) >= 150


def test_the_page_for_mnist_is_small(run, data):
    images, labels = (data / "mnist" / f"train-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1"))
    run(f"pca '{images}' --label '{labels}' --report r.html")
    assert Path("r.html").stat().st_size < 5e6
    assert "Showing 5,000 of 60,000 rows" in Path("r.html").read_text(encoding="utf-8")
