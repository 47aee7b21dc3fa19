import json

import altair as alt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import fewdims as fd
from fewdims.plot.style import name_lookup


def test_it_finds_the_kinds_and_writes_its_tables(run, birds):
    result = run("tree birds.csv -o out.csv --tables t.xlsx")
    assert "cut into 2 clusters" in result.output
    assert pd.read_csv("out.csv").groupby("kind")["cluster"].nunique().tolist() == [1, 1]
    assert len(pd.read_excel("t.xlsx", "Joins", engine="calamine")) == 39


def test_the_page_draws_its_charts_and_names_stay_text(run, birds, open_page):
    birds.assign(ring="<b>'\"datum." + birds["ring"]).to_csv("birds.csv", index=False)
    run("tree birds.csv --id ring --report r.html")
    assert open_page("r.html").locator(".chart canvas").count() == 3


def test_scaling_keeps_manhattan_distances_true(run, birds):
    run("tree birds.csv --scale --metric manhattan -k 3 --model m.fdm")
    X = birds.iloc[:, 2:]
    assert_allclose(fd.load("m.fdm").linkage_, hierarchy.linkage(X / X.std(), "average", "cityblock"))


@pytest.mark.parametrize("options", ["", "--reduce 2", "--scale --metric cosine", "--scale --reduce 90%"])
def test_a_saved_model_takes_raw_columns_with_missing_values(run, birds, options):
    birds.loc[3, "wing"] = np.nan
    birds.to_csv("birds.csv", index=False)
    birds.iloc[::-1, ::-1].to_csv("new.csv", index=False)
    run(f"tree birds.csv -k 5 -o old.csv --model m.fdm {options}")
    run("apply m.fdm new.csv -o out.csv")
    old = pd.read_csv("old.csv")["cluster"]
    assert old.notna().all()
    assert_array_equal(pd.read_csv("out.csv")["cluster"][::-1], old)


@pytest.mark.parametrize(
    ("method", "transform"), [("average", lambda d: d), ("ward", lambda d: np.sqrt(2 * d))]
)
@pytest.mark.parametrize("kind", ["corr", "cov"])
def test_a_correlation_matrix_clusters_its_variables(run, birds, kind, method, transform):
    numbers = birds.iloc[:, 2:]
    getattr(numbers, kind)().to_csv("matrix.csv")
    assert (
        "Members of cluster 2: tail." in run(f"tree matrix.csv --method {method} -k 2 --model m.fdm").output
    )
    expected = hierarchy.linkage(transform(pdist(numbers.T, "correlation")), method)
    assert_allclose(fd.load("m.fdm").linkage_, expected)
    assert "cannot place new rows" in run("apply m.fdm matrix.csv", 1).output


@pytest.mark.parametrize("option", ["", "--metric precomputed"])
def test_a_table_of_distances_cut_by_height(run, birds, option):
    distances, names = pdist(birds.iloc[:, 2:]), "bird " + birds["ring"]
    pd.DataFrame(squareform(distances), names, names).to_csv("far.csv")
    facts = json.loads(run(f"tree far.csv {option} --height 2.5 --json -o a.csv --model m.fdm").stdout)
    run("apply m.fdm far.csv -o b.csv")
    assert_array_equal(pd.read_csv("a.csv")["cluster"], pd.read_csv("b.csv")["cluster"])
    assert (
        facts["n_clusters"]
        == hierarchy.fcluster(hierarchy.linkage(distances, "average"), 2.5, "distance").max()
    )


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("-k 2 --height 3", 2, "Leave one out"),
        ("--reduce 9", 1, "--reduce 9 is more than 40 rows × 4 columns"),
        ("--metric precomputed --scale", 2, "rows themselves"),
        ("--metric cosine --method ward", 1, "needs Euclidean"),
        ("-k 41", 1, "-k 41 is more than 40 rows can have"),
    ],
)
def test_mistakes_get_one_line(run, birds, options, status, message):
    assert message in run(f"tree birds.csv {options}", status).output


@pytest.mark.parametrize(("n_rows", "n_leaves"), [(2, 2), (25, 25), (1_500, 40)])
def test_the_dendrogram_has_scipys_leaves_and_heights(n_rows, n_leaves):
    tree = fd.linkage(np.random.default_rng(0).normal(size=(n_rows, 2)), "ward")
    chart = fd.plot.dendrogram(tree, 2)
    lines = chart.layer[0].data if chart.data is alt.Undefined else chart.data
    expected = hierarchy.dendrogram(tree, n_leaves, "lastp", no_plot=True)
    joins = lines[lines["y"] != lines["y2"]].sort_values("x")
    assert_allclose(
        joins[["y", "y2"]],
        (np.array(expected["icoord"])[np.argsort(np.array(expected["dcoord"])[:, 1])][:, 1:3] - 5) / 10,
    )
    assert_allclose(joins["x"], tree[1 - n_leaves :, 2])
    assert (joins["group"] == 0).sum() == 1
    sizes = [name.strip("()") if name.startswith("(") else None for name in expected["ivl"]]
    names = [
        f"{size} rows" if size else f"row {leaf + 1}"
        for size, leaf in zip(sizes, expected["leaves"], strict=True)
    ]
    assert name_lookup(names) == chart.to_dict()["layer"][0]["encoding"]["y"]["axis"]["labelExpr"]


def test_a_folded_leaf_sums_up_its_labels():
    values = np.concatenate([np.arange(20), 100 + np.arange(20)])
    tree = fd.linkage(values[:, None], "ward")
    assert "20 rows · mean 109.5" in str(fd.plot.dendrogram(tree, labels=values, leaves=2).to_dict())
    kinds = np.where(values < 15, "low", "high")
    assert "20 rows · low (75%)" in str(fd.plot.dendrogram(tree, labels=kinds, leaves=2).to_dict())
