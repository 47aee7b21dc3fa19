import json
from pathlib import Path

import pandas as pd
import pytest

import fewdims as fd
from tests.text.corpora import LESSONS


@pytest.fixture
def notes(run):
    Path("notes").mkdir()
    for number, text in enumerate(LESSONS):
        Path(f"notes/{number}.txt").write_text(text)
    run("lsi notes -k 2 --model m.fdm -o scores.csv")


def test_search_shows_names_and_openings(run, notes):
    facts = json.loads(run("search m.fdm learn xylophone --top 4 --json -o found.csv").stdout)
    assert {row["name"]: row["text"] for row in facts["results"]} == {
        f"{n}.txt": LESSONS[n] for n in range(4)
    }
    assert facts["unknown_words"] == ["xylophone"]
    assert list(pd.read_csv("found.csv")) == ["document", "score", "name", "text"]
    assert "I study" in run("search m.fdm learn").stdout
    assert "nothing matches" in run("search m.fdm xylophone").stderr


def test_apply_places_texts_as_the_fit_did(run, notes):
    run("apply m.fdm notes -o again.csv")
    assert Path("again.csv").read_text() == Path("scores.csv").read_text()


def test_models_that_were_made_or_extended_in_python(run, notes):
    fd.load("m.fdm").add(["flour"]).save("more.fdm")
    found = json.loads(run("search more.fdm flour -n 4 --json").stdout)["results"]
    assert {row["document"]: row["name"] for row in found} == {5: "4.txt", 6: "5.txt", 7: "6.txt", 8: None}
    fd.LSI(2).fit(LESSONS).save("own.fdm")
    assert list(json.loads(run("search own.fdm oven --json").stdout)["results"][0]) == ["document", "score"]
    run("apply own.fdm notes -o again.csv")
    assert Path("again.csv").read_text() == Path("scores.csv").read_text()


def test_search_needs_an_index(run):
    run("pca sample:iris --model pca.fdm")
    assert "fewdims lsi" in run("search pca.fdm petal", status=1).output


def test_the_page(run, notes, open_page):
    run("lsi notes --report r.html")
    assert "7 dimensions" in open_page("r.html").inner_text("main")


def test_chinese_headlines(run, data):
    run(f"lsi {data}/text/headlines-zh.tsv.gz --text text --model news.fdm")
    found = json.loads(run('search news.fdm "高考 志愿" --json').stdout)["results"]
    assert "高考志愿" in found[0]["text"]
    assert sum(row["label"] == "education" for row in found) >= 8
