"""`fewdims kmeans`, and `fewdims apply` with its models."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import random_array, save_npz

import fewdims as fd


def test_it_chooses_a_count_and_says_what_marks_each_cluster(run, birds):
    shown = run("kmeans birds.csv -o rows.csv").stdout
    assert "Chose 2 clusters" in shown
    assert "and low in tail." in shown
    rows = pd.read_csv("rows.csv", dtype={"ring": str})
    assert list(rows) == ["ring", "kind", "cluster", "distance"]
    assert sorted(pd.crosstab(rows["kind"], rows["cluster"]).to_numpy().ravel()) == [0, 0, 20, 20]
    values = birds.iloc[:, 2:]
    gaps = values - values.groupby(rows["cluster"]).transform("mean")
    assert_allclose(rows["distance"], np.linalg.norm(gaps, axis=1))


def test_means_are_in_the_files_units(run, birds):
    found = json.loads(run("kmeans birds.csv -k 2 --scale --reduce 2 --json").stdout)
    expected = birds.iloc[:, 1:].groupby("kind").mean().to_numpy()
    assert_allclose(sorted(found["means"]), sorted(expected.tolist()))
    assert found["sizes"] == [20, 20]


@pytest.mark.parametrize("options", ["", "--reduce 2", "--scale", "--metric cosine --starts 2 --seed 4"])
def test_a_saved_model_gives_new_rows_their_cluster(run, birds, options):
    run(f"kmeans birds.csv -k 3 {options} --model m.fdm -o old.csv")
    birds.iloc[:5, ::-1].to_csv("new.csv", index=False)
    assert "Gave 5 rows" in run("apply m.fdm new.csv -o placed.csv").stdout
    pd.testing.assert_frame_equal(pd.read_csv("placed.csv"), pd.read_csv("old.csv").head(5))
    assert fd.load("m.fdm").cluster_centers_.shape == (3, 2 if "reduce" in options else 4)


def test_rows_with_missing_values_get_a_cluster(run, birds):
    birds.loc[3, "wing"] = np.nan
    birds.to_csv("birds.csv", index=False)
    found = json.loads(run("kmeans birds.csv -o r.csv --model m.fdm --json").stdout)
    clusters = pd.read_csv("r.csv")["cluster"]
    assert clusters.groupby(birds["kind"]).nunique().tolist() == [1, 1]
    assert_allclose(found["means"], birds.iloc[:, 2:].groupby(clusters).mean())
    assert json.loads(run("apply m.fdm birds.csv --json").stdout)["clusters"] == clusters.tolist()


def test_the_summary_leads_with_the_clusters_and_lists_the_members_of_a_small_table(run, birds):
    shown = run("kmeans birds.csv").stdout
    assert "Found 2 clusters of 20 and 20 rows" in shown
    members = [line for line in shown.splitlines() if line.startswith("Members of cluster")]
    assert sorted(re.findall(r"\b0\d\d\b", " ".join(members))) == birds["ring"].tolist()


def test_the_report(run, birds, open_page):
    run("kmeans birds.csv --report r.html --tables t.xlsx")
    text = open_page("r.html").inner_text("body")
    for title in ("principal plane", "Cluster profiles", "Members", "Why this many", "Clusters and labels"):
        assert title in text
    assert {"Clusters", "Means", "Evidence", "Rows"} <= set(pd.read_excel("t.xlsx", None, engine="calamine"))


def test_sparse_rows_and_images(run):
    save_npz("terms.npz", random_array((60, 30), density=0.4, format="csr", rng=0))
    assert "by cosine distance" in run("kmeans terms.npz -k 3 --metric cosine --plot c.svg").stdout
    np.save("images.npy", np.random.default_rng(0).integers(0, 255, (30, 5, 6), np.uint8))
    run("kmeans images.npy -k 3 --plot p.svg --chart profile")
    with open("p.svg") as picture:
        assert picture.read().count("<image") == 3


def test_more_clusters_than_rows(run, birds):
    assert "-k 41 is more than 40 rows can have" in run("kmeans birds.csv -k 41", status=1).output


@pytest.mark.parametrize("command", ["kmeans", "tree"])
def test_a_new_row_with_a_missing_value_gets_a_cluster(run, birds, command):
    run(f"{command} birds.csv -k 2 --scale --model m.fdm")
    birds.loc[0, "wing"] = None
    birds[:2].to_csv("new.csv", index=False)
    run("apply m.fdm new.csv -o out.csv")
    assert pd.read_csv("out.csv")["cluster"].nunique(dropna=False) == 1


def test_a_label_named_like_a_result_keeps_a_column_of_its_own(run, birds):
    birds.rename(columns={"kind": "cluster"}).to_csv("birds.csv", index=False)
    run("kmeans birds.csv -k 2 -o out.parquet")
    assert list(pd.read_parquet("out.parquet")) == ["ring", "given cluster", "cluster", "distance"]


def test_axes_after_a_reduction_give_shares_of_the_whole_table(run):
    run("kmeans sample:digits -k 4 --reduce 3 --plot plane.svg")
    assert "PC1 (14.9%)" in Path("plane.svg").read_text(encoding="utf-8")
