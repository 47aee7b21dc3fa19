"""`fewdims mca`, `famd` and `ca`, and clusters of mixed tables."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewdims as fd
from fewdims.cli.reading import Source

WORDS = ["diet", "coat", "home"]


@pytest.fixture
def pets(run):
    """Writes pets.csv: three columns of words, a code and two measurements, which all follow the species."""
    rng = np.random.default_rng(0)
    is_dog = np.arange(80) % 2 == 1

    def mostly(cat, dog):
        return np.where(is_dog ^ (rng.random(80) < 0.08), dog, cat)

    frame = pd.DataFrame(
        {
            "name": [f"pet {number}" for number in range(80)],
            "diet": mostly("fish", "<b>meat"),
            "coat": mostly("soft", "rough"),
            "home": mostly("flat", "farm"),
            "walks": mostly(0, 3),
            "kg": (4 + 15 * is_dog + rng.normal(size=80)).round(2),
            "age": rng.uniform(1, 15, 80).round(1),
        }
    )
    frame.loc[5, "coat"] = None
    frame.to_csv("pets.csv", index=False)
    return frame.set_index("name")


def test_mca_takes_words_and_codes_and_relates_the_other_numbers(run, pets):
    shown = run("mca pets.csv -k 2 -o scores.csv").stdout
    assert "Took the few whole numbers of walks as categories" in shown
    assert "kg and age as numeric, and so supplementary" in shown
    assert "diet: fish" in shown
    scores = pd.read_csv("scores.csv", index_col="name")
    assert_allclose(scores, fd.MCA(2).fit_transform(pets[["walks", *WORDS]]), atol=1e-9)


def test_famd_with_codes_and_supplementary_columns(run, pets):
    line = "famd pets.csv --categorical walks --supplementary coat:home,age"
    expected = fd.FAMD(categorical=["walks"]).fit(pets[["diet", "walks", "kg"]])
    assert_allclose(json.loads(run(f"{line} --json").stdout)["eigenvalues"], expected.eigenvalues_)
    shown = run(line).stdout
    assert "home: farm" in shown[shown.index("Supplementary categories") :]


@pytest.mark.parametrize("command", ["mca", "famd --categorical walks", "kmeans -k 2", "tree -k 2"])
def test_a_saved_model_takes_new_rows_and_counts_new_categories(run, pets, command):
    run(f"{command} pets.csv -o old.csv --model m.fdm")
    new = pets.iloc[:7, ::-1].copy()
    new.iloc[5, new.columns.get_loc("coat")] = "scaly"
    new.to_csv("new.csv")
    output = run("apply m.fdm new.csv -o out.csv").output
    assert output.count("1 cell holds a category") == 1
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), pd.read_csv("old.csv").head(7))


def test_a_model_from_python_is_applied(run, pets):
    model = fd.FAMD(2, categorical=["walks"]).fit(pets)
    model.save("m.fdm")
    run("apply m.fdm pets.csv -o out.csv")
    assert_allclose(pd.read_csv("out.csv")[["Dim1", "Dim2"]], model.transform(pets), atol=1e-9)


@pytest.mark.parametrize("command", ["mca", "famd", "kmeans -k 2"])
def test_a_streamed_file_gives_the_same_rows(run, pets, monkeypatch, command):
    pets[:50].to_csv("part1.csv")
    pets[50:].to_csv("part2.csv")
    run(f"{command} pets.csv --supplementary age -o whole.csv")
    monkeypatch.setattr(Source, "streams", lambda source: True)
    run(f"{command} 'part*.csv' --supplementary age -o parts.csv")
    pd.testing.assert_frame_equal(pd.read_csv("parts.csv"), pd.read_csv("whole.csv"))


def test_a_scanned_file_keeps_its_text_columns(pets):
    assert_allclose(fd.FAMD().fit(fd.scan("pets.csv")).eigenvalues_, fd.FAMD().fit(pets).eigenvalues_)
    pets[WORDS].to_csv("words.csv", index=False)
    assert_allclose(
        fd.MCA().fit_transform(fd.scan("words.csv")), fd.MCA().fit_transform(pets[WORDS]), atol=1e-9
    )


@pytest.mark.parametrize("command", ["kmeans", "tree"])
def test_mixed_tables_are_clustered_through_famd(run, pets, command):
    shown = run(f"{command} pets.csv -k 2 --supplementary home,age --label walks -o out.csv").stdout
    assert "FAMD dimensions" in shown
    assert "home: farm" in shown
    assert "age (supplementary)" in shown
    estimator = fd.KMeans(2) if command == "kmeans" else fd.AgglomerativeClustering(2)
    expected = estimator.fit_predict(fd.FAMD(None).fit_transform(pets[["kg", "diet", "coat"]]))
    assert_array_equal(pd.read_csv("out.csv")["cluster"], expected + 1)
    assert "FAMD" in run(f"{command} pets.csv --columns diet,coat,home").stdout
    assert "through 2 FAMD dimensions" in run(f"{command} pets.csv --reduce 2").stdout
    assert "Labels come from diet" in run(f"{command} pets.csv").stdout
    assert "FAMD" not in run(f"{command} pets.csv --drop coat,home").stdout


@pytest.mark.parametrize("command", ["kmeans", "tree"])
def test_unrelated_categories_do_not_multiply_the_clusters(run, command):
    rng = np.random.default_rng(0)
    truth, site, sex = rng.integers([3, 3, 2], size=(240, 3)).T
    centres = np.array([[0, 0, 0, 0], [9, 9, 0, 0], [0, 0, 9, 9]])
    table = pd.DataFrame(centres[truth] + rng.normal(size=(240, 4)), columns=list("abcd"))
    table.assign(kind=truth, site=np.take(list("xyz"), site), sex=np.take(list("fm"), sex)).to_csv(
        "t.csv", index=False
    )
    assert "FAMD" in run(f"{command} t.csv --label kind -o out.csv").stdout
    clusters = pd.read_csv("out.csv")["cluster"]
    assert clusters.nunique() == len(set(zip(clusters, truth, strict=True))) == 3


def test_pca_of_a_mostly_categorical_table_names_the_other_commands(run, pets):
    assert "'fewdims famd'" in run("pca pets.csv --drop walks,age", 1).output
    run("pca pets.csv --drop walks,age --as-is")
    assert "fewdims mca" in run("pca pets.csv --drop walks,age,kg", 1).output


def test_ca_with_supplementary_rows_and_columns(run):
    counts = pd.DataFrame(
        np.random.default_rng(0).poisson(np.eye(6, 5) * 30 + 9), list("uvwxyz"), list("abcde")
    )
    counts.astype(float).mask(np.outer(counts.index == "z", counts.columns == "e")).to_csv("counts.csv")
    line = "ca counts.csv --supplementary e --supplementary-rows z -o rows.csv --model m.fdm --plot map.svg"
    assert "on 12 degrees of freedom" in run(line).stdout
    expected = fd.CA().fit(counts.iloc[:5, :4]).transform(counts.iloc[:, :4])
    assert_allclose(pd.read_csv("rows.csv", index_col=0), expected, atol=1e-9)
    run("apply m.fdm counts.csv -o again.csv")
    assert_allclose(pd.read_csv("again.csv", index_col=0), expected, atol=1e-9)
    assert "no row named 'q'" in run("ca counts.csv --supplementary-rows q", 1).output


@pytest.mark.parametrize(
    ("line", "title"), [("mca", "Map of the categories"), ("famd", "Correlation circle")]
)
def test_the_report_keeps_categories_as_text(run, pets, open_page, line, title):
    run(f"{line} pets.csv --report r.html --tables t.xlsx")
    text = open_page("r.html").inner_text("body")
    assert title in text
    assert "diet: <b>meat" in text
    assert {"Eigenvalues", "Categories", "Scores"} <= set(pd.read_excel("t.xlsx", None, engine="calamine"))
