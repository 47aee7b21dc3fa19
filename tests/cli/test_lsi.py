import json
from pathlib import Path

import pandas as pd
import pytest

import fewdims as fd
from tests.models import unpacked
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


@pytest.mark.filterwarnings("ignore::fewdims.base.TrainingDataWarning")
def test_models_that_were_made_or_extended_in_python(run, notes):
    fd.load("m.fdm").add(["flour"]).save("more.fdm")
    found = json.loads(run("search more.fdm flour -n 4 --json").stdout)["results"]
    assert {row["document"]: row["name"] for row in found} == {5: "4.txt", 6: "5.txt", 7: "6.txt", 8: None}
    fd.LSI(2).fit(LESSONS).save("own.fdm")
    assert list(json.loads(run("search own.fdm oven --json").stdout)["results"][0]) == ["document", "score"]
    run("apply own.fdm notes -o again.csv")
    assert Path("again.csv").read_text() == Path("scores.csv").read_text()


def test_hits_show_the_passage_that_matched_unless_the_texts_are_left_out(run):
    filler = "Pupils learn algebra at school. " * 20
    Path("long.txt").write_text("\n".join([*LESSONS, f"{filler}My 486 has an oven inside. {filler}"]))
    assert "holds the full text of every document" in run("lsi long.txt -k 2 --model m.fdm").stderr
    (hit,) = json.loads(run("search m.fdm 486 --json").stdout)["results"]
    assert hit["document"] == 8
    assert "My 486 has" in hit["text"]
    assert len(hit["text"]) < 170
    assert len(json.loads(run("search m.fdm flour --mode lexical --json").stdout)["results"]) == 1
    assert "every document's words" in run("lsi long.txt -k 2 --no-passages --model m.fdm").stderr
    assert json.loads(run("search m.fdm 486 --json").stdout)["results"] == [
        {"document": 8, "score": pytest.approx(0.8)}
    ]
    assert b"oven inside" not in unpacked("m.fdm")


def test_search_needs_an_index(run):
    run("pca sample:iris --model pca.fdm")
    assert "fewdims lsi" in run("search pca.fdm petal", status=1).output


def test_the_page(run, notes, open_page):
    run("lsi notes --report r.html")
    assert "7 dimensions" in open_page("r.html").inner_text("main")


def test_chinese_headlines(run, data):
    run(f"lsi {data}/text/headlines-zh.tsv.gz --text text --model news.fdm")
    found = json.loads(run('search news.fdm "高考 志愿" --json').stdout)["results"]
    assert all("高考" in row["text"] and "志愿" in row["text"] for row in found)
    assert sum(row["label"] == "education" for row in found) >= 8
