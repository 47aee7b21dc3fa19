"""`fd.report` and a model's summary in a notebook."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewdims as fd
from fewdims.reports import vega

X, KIND = load_iris(return_X_y=True, as_frame=True)
TEXTS = ["rocket orbit moon launch", "goal match team score", "moon rocket crew", "team goal coach"] * 5


@pytest.fixture(autouse=True)
def no_script(monkeypatch):
    monkeypatch.setattr(vega, "script", lambda: "")


def heading(report):
    return html.unescape(re.search("<h1>(.*)</h1>", report.html)[1])


@pytest.mark.parametrize(
    ("model", "title"),
    [
        (fd.PCA(2), "Principal component analysis"),
        (fd.TruncatedSVD(2), "Singular value"),
        (fd.FactorAnalysis(1), "Factor analysis"),
        (fd.NMF(2), "Non-negative"),
        (fd.CA(2), "Correspondence analysis"),
        (fd.KMeans(3), "k-means"),
        (fd.AgglomerativeClustering(3), "Hierarchical"),
        (fd.AnomalyDetector(2), "Alarms"),
        (fd.LinearDiscriminantAnalysis(), "iscriminant"),
        (fd.PCClassifier(2), "Classification"),
        (fd.PCRegressor(2), "regression"),
        (fd.PLSRegression(2), "Partial least squares"),
        (fd.ClassicalMDS(), "scaling"),
        (fd.KernelPCA(2), "Kernel"),
        (fd.LinearAutoencoder(2), "New rows"),
        (make_pipeline(StandardScaler(), fd.PCA(2)), "Principal component analysis"),
    ],
    ids=lambda value: "" if isinstance(value, str) else type(value).__name__,
)
@pytest.mark.filterwarnings("ignore:.*Heywood")
def test_each_model_gets_the_page_of_its_command(model, title):
    report = fd.report(model.fit(X, KIND), X, KIND)
    assert title in heading(report)
    assert 'class="chart"' in report.html


def test_categories_and_texts():
    frame = X.assign(kind=KIND.map("kind {}".format))
    assert "mixed data" in heading(fd.report(fd.FAMD(2).fit(frame), frame))
    assert "rocket" in fd.report(fd.LSI(2).fit(TEXTS), TEXTS).html
    topics = make_pipeline(fd.TextVectorizer(), fd.NMF(2)).fit(TEXTS)
    assert "rocket" in fd.report(topics, TEXTS).html


def test_the_index_names_and_labels_the_rows_and_stays_text(tmp_path):
    index = pd.MultiIndex.from_arrays([[f"<i>{n}" for n in range(150)], KIND], names=["plant", "kind"])
    report = fd.report(fd.PCA(2).fit(X), X.set_axis(index), title="<b>")
    assert "Row names come from plant." in report.html
    assert "Labels come from kind: 0 (50), 1 (50) and 2 (50)." in report.html
    assert "&lt;i&gt;149" in report.html
    assert "<b>" not in report.html
    report.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == report.html
    assert html.unescape(re.search('srcdoc="([^"]*)"', report._repr_html_())[1]) == report.html


def test_a_plain_index_and_coded_categories():
    assert (
        "Labels come from species"
        in fd.report(fd.PCA(2).fit(fd.read("sample:iris")), fd.read("sample:iris")).html
    )
    dated = X.set_axis(pd.date_range("2020-01-01", periods=150, name="day"))
    assert "2020-05-29" in fd.report(fd.PCA(2).fit(X), dated).html
    codes = X.round().astype(int)
    assert "Multiple correspondence" in heading(fd.report(fd.MCA(2).fit(codes), codes))


def test_mistakes():
    with pytest.raises(NotFittedError):
        fd.report(fd.PCA(2), X)
    with pytest.raises(TypeError, match="got a StandardScaler"):
        fd.report(StandardScaler().fit(X), X)
    with pytest.raises(ValueError, match="y has 3 values for 150 rows"):
        fd.report(fd.PCA(2).fit(X), X, [1, 2, 3])
    with pytest.raises(ValueError, match="same order"):
        fd.report(fd.PCA(2).fit(X), X.iloc[:, ::-1])
    with pytest.raises(ValueError, match="rows of the fit"):
        fd.report(fd.AgglomerativeClustering(3).fit(X), X[:50])


def test_a_notebook_shows_a_fitted_models_summary():
    assert "<pre>component" not in fd.PCA(2)._repr_mimebundle_()["text/html"]
    shown = fd.PCA(2).fit(np.asarray(X))._repr_mimebundle_()
    assert "92.46%" in shown["text/html"].rpartition("<pre>")[2]
    assert "92.46%" in shown["text/plain"]
