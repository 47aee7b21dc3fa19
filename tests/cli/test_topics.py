import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

import fewdims as fd
from tests.text.corpora import THEMES, themed

BY_SIZE = [1, 2, 0]


@pytest.fixture
def posts(run):
    texts, themes = themed()
    frame = pd.DataFrame(
        {"id": [f"{n:03}" for n in range(61)], "theme": [*np.take(["sky", "cash", "food"], themes), "sky"]}
    )
    frame.assign(body=[*texts, ""]).to_csv("posts.csv", index=False)
    return themes


@pytest.mark.parametrize("method", ["dirichlet", "plsa", "nmf"])
def test_topics_are_found_and_numbered_by_size_everywhere(run, posts, method):
    result = run(f"topics posts.csv --text body -k 3 --method {method} --json -o out.csv --model m.fdm")
    assert result.stderr.count("no word") == result.stderr.count("1 of 61 documents has no word") == 1
    topics = json.loads(result.stdout)["topics"]
    assert [set(topic["words"][:6]) for topic in topics] == [set(THEMES[theme]) for theme in BY_SIZE]
    assert [topic["share"] for topic in topics] == pytest.approx([1 / 2, 1 / 3, 1 / 6], abs=0.03)
    assert [topic["typical_documents"][0]["label"] for topic in topics] == ["cash", "food", "sky"]

    rows = pd.read_csv("out.csv", dtype={"id": str})
    assert list(rows) == ["id", "theme", "main_topic", "topic1", "topic2", "topic3"]
    assert rows["main_topic"][:60].tolist() == [BY_SIZE.index(theme) + 1 for theme in posts]
    assert np.isnan(rows["main_topic"][60])
    np.testing.assert_allclose(rows.iloc[:, 3:].sum(axis=1), [1] * 60 + [0], atol=1e-6)

    run("apply m.fdm posts.csv -o again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv", dtype={"id": str}), rows, atol=1e-5)
    new = ["银行的利率", "Dough, yeast and flour", "The rocket's orbit"]
    assert json.loads(run("apply m.fdm - --json", stdin="\n".join(new)).stdout)["main_topic"] == [1, 2, 3]
    model = fd.load("m.fdm")
    assert model.transform(model.vectorizer_.transform(new)).argmax(axis=1).tolist() == [0, 1, 2]


def test_texts_with_no_known_word_get_no_topic(run, posts):
    run("topics posts.csv -k 3 --method nmf --model m.fdm")
    facts = json.loads(run("apply m.fdm - --json", stdin="xylophone\n").stdout)
    assert (facts["main_topic"], facts["scores"]) == ([None], [[0, 0, 0]])


def test_own_stop_words_and_dictionary_travel_with_the_model(run, posts):
    Path("stop.txt").write_text("Rocket\n")
    Path("terms.txt").write_text("oven flour\n")
    run("topics posts.csv -k 3 --method nmf --stop-words stop.txt --dictionary terms.txt --model m.fdm")
    vectorizer = fd.load("m.fdm").vectorizer_
    assert vectorizer.inverse_transform(vectorizer.transform(["the rocket oven flour"]))[0].tolist() == [
        "oven flour"
    ]
    run("topics posts.csv --stop-words stop.txt --model stop.txt", status=2)


@pytest.mark.parametrize("name", ["out.npy", "out.parquet", "out.xlsx"])
def test_other_kinds_of_output(run, posts, name):
    run(f"topics posts.csv -k 3 --method nmf -o {name}")
    read = fd.read(name) if name == "out.npy" else fd.read(name, columns="topic1:topic3")
    assert np.asarray(read)[:60].argmax(axis=1).tolist() == [BY_SIZE.index(theme) for theme in posts]


def test_too_many_topics(run, posts):
    assert "at most 18" in run("topics posts.csv -k 19", status=1).output


def test_the_page_and_the_workbook_keep_text_as_text(run, posts, open_page):
    frame = pd.read_csv("posts.csv").dropna()
    frame.assign(body="=<b>1</b> " + frame["body"]).to_csv("posts.csv", index=False)
    run("topics posts.csv -k 3 --method nmf --report r.html --tables t.xlsx")
    page = open_page("r.html")
    text = page.inner_text("main")
    card = page.locator(".card").first
    assert all(word in card.locator("div").first.inner_text() for word in THEMES[1])
    assert not card.locator("details p").first.is_visible()
    card.locator("summary").first.click()
    assert "=<b>1</b> " + card.locator("details p").first.inner_text().removeprefix("=<b>1</b> ") in set(
        "=<b>1</b> " + frame["body"]
    )
    assert all(part in text for part in ("NPMI", "Typical documents", "Topics by label", "=<b>1</b> "))
    sheets = pd.read_excel("t.xlsx", None, engine="calamine")
    assert sheets["Typical documents"]["text"].str.startswith("=<b>").all()
    assert len(sheets["Documents"]) == 60


def test_twin_topics_get_a_caution(run, posts):
    assert "nearly the same" not in run("topics posts.csv --text body -k 3").stdout
    Path("same.txt").write_text("red green blue blue\n" * 9)
    result = run("topics same.txt -k 2 --method plsa --json")
    assert json.loads(result.stdout)["notes"][0].startswith("Topics 1 and 2 are nearly the same")


@pytest.mark.parametrize(("length", "method"), [(6, "nmf"), (40, "dirichlet")])
def test_the_method_and_the_count_are_chosen_and_shown(run, length, method):
    Path("posts.txt").write_text("\n".join(themed(length=length)[0]), encoding="utf-8")
    facts = json.loads(run("topics posts.txt --json").stdout)
    assert (facts["method"], len(facts["topics"]), facts["choice"]["n_topics"]) == (method, 3, 3)
    assert facts["choice"]["candidates"][:2] == [2, 3]
    assert "Cross-validation on 60 documents chose" in run("topics posts.txt").stdout


@pytest.mark.parametrize("method", ["auto", "dirichlet", "plsa"])
def test_a_word_of_one_text_stays_out_of_the_model(run, method):
    texts = [*themed((6, 7, 7), length=5)[0], "the oven password is hunter2 hunter2"]
    Path("posts.txt").write_text("\n".join(texts), encoding="utf-8")
    assert "holds" not in run(f"topics posts.txt --method {method} --model m.fdm").stderr
    with zipfile.ZipFile("m.fdm") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"oven" in content
    assert b"hunter2" not in content


def test_tiny_corpora_get_topics_or_advice(run):
    Path("two.txt").write_text("red apples\nred cars\n")
    assert "too small to choose" in run("topics two.txt").stdout
    Path("apart.txt").write_text("red apples\nblue cars\n")
    assert "Lower --min-df" in run("topics apart.txt", status=1).output
    assert "Found 2 topics" in run("topics apart.txt --min-df 1 -k 2").stdout


def test_chinese_headlines_get_coherent_topics(run, data):
    facts = json.loads(run(f"topics {data}/text/headlines-zh.tsv.gz --json -o out.csv").stdout)
    rows = pd.read_csv("out.csv").dropna()
    assert facts["method"] == "nmf"
    assert facts["mean_npmi"] > 0
    assert normalized_mutual_info_score(rows["section"], rows["main_topic"]) > 0.35
