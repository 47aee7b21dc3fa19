"""What `fewdims pca` says about particular kinds of table."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

import fewdims as fd
from tests.reference import noise


def sheets(path):
    return pd.read_excel(path, sheet_name=None, index_col=0, engine="calamine")


def test_a_correlation_matrix_gives_the_pca_of_its_rows(run):
    X = load_wine(as_frame=True).data
    X.corr().to_csv("r.csv")
    X.cov().to_csv("c.csv")
    expected = fd.PCA(3, scale=True).fit(X)
    for line in "r.csv -k 3 --report r.html --tables t.xlsx", "c.csv -k 3 --scale":
        found = json.loads(run(f"pca {line} --json").stdout)
        assert_allclose(found["loadings"], expected.loadings_, atol=1e-9)
    assert_allclose(sheets("t.xlsx")["Eigenvalues"]["eigenvalue"], np.linalg.eigvalsh(X.corr())[::-1])
    assert "Kaiser" in run("pca r.csv").output
    assert "above the noise" in run("pca r.csv --n-samples 178").output


def test_a_mostly_categorical_table_is_sent_elsewhere(run, birds):
    words = {
        name: np.take(["red", "green", "blue"], np.arange(40) % size)
        for name, size in zip("abc", (2, 3, 3), strict=True)
    }
    birds[["bill"]].assign(**words).to_csv("words.csv", index=False)
    said = run("pca words.csv", 1).stderr
    assert "fewdims mca" in said
    assert "fewdims famd" in said
    run("pca words.csv --as-is")


def test_rotated_components_are_shown_as_loadings(run):
    said = run("pca sample:wine -k 3 --scale --rotation varimax --tables t.xlsx").output
    loadings = fd.PCA(3, scale=True, rotation="varimax").fit(load_wine().data).rotation_.loadings
    assert f"{loadings.max():.3f}" in said
    assert "Weights" not in said
    found = sheets("t.xlsx")
    assert_allclose(found["Loadings"]["communality"], np.sum(loadings**2, axis=1))
    assert_allclose(
        found["Eigenvalues"]["eigenvalue"], np.linalg.eigvalsh(np.corrcoef(load_wine().data.T))[::-1]
    )


def test_the_unusual_row_is_named_with_its_column(run, birds):
    birds.loc[3, "tail"] -= 7  # A tern's tail on a gull, though no value is extreme.
    birds.to_csv("odd.csv", index=False)
    said = run("pca odd.csv -k 1 --tables t.xlsx").output
    first = sheets("t.xlsx")["Unusual rows"].iloc[0]
    assert (int(first.name), first["low"].split()[0]) == (10, "tail")
    assert "PC2, which is drawn but not kept" in said


def test_the_odd_penguin(run, data):
    run(f"pca {data}/tables/penguins.csv --drop year --tables t.xlsx")
    assert int(sheets("t.xlsx")["Unusual rows"].index[0]) == 294


def test_a_robust_fit_lists_the_rows_that_it_left_out(run):
    X = noise(200, 2) @ noise(2, 8, 1) + noise(200, 8, 2) / 10
    X[[4, 50]] += 30 * noise(2, 8, 3)
    pd.DataFrame(X, columns=list("abcdefgh")).to_csv("dirty.csv", index=False)
    assert json.loads(run("pca dirty.csv --robust --json").stdout)["outliers"] == [5, 51]
    assert "2 outlying rows: 5 and 51" in run("pca dirty.csv --robust").output


@pytest.mark.parametrize("command", ["pca", "svd"])
def test_no_row_reads_zero_percent(run, command):
    np.save("flat.npy", noise(30, 2) @ noise(2, 6, 1))
    assert " 0.00%" not in run(f"{command} flat.npy -k 6").output


def test_ordered_columns_are_curves_and_dated_rows_run_in_time(run):
    grid = np.linspace(0, np.pi, 20)
    X = noise(60, 2) @ [3 * np.sin(grid), np.cos(grid)] + noise(60, 20, 1) / 100
    dates = pd.date_range("2020-01-01", periods=60, name="day")
    pd.DataFrame(X, dates, [f"{900 + 5 * at} nm" for at in range(20)]).to_csv("spectra.csv")
    said = run("pca spectra.csv --plot c.svg --chart curves").output
    assert re.search(r"PC1 rises with 9[12]\d nm to 9[78]\d nm\.", said)
    assert ">nm<" in Path("c.svg").read_text(encoding="utf-8")
    run("pca spectra.csv --plot t.svg --chart time")
    assert "for a time scale" in Path("t.svg").read_text(encoding="utf-8")

    pd.DataFrame(noise(60, 20)).add_prefix("Q").to_csv("items.csv", index=False)
    assert "no chart 'curves'" in run("pca items.csv --plot c.svg --chart curves", 1).stderr


def test_raw_counts_get_advice_until_they_are_prepared(run):
    rng = np.random.default_rng(0)
    reads = rng.poisson(np.outer(rng.lognormal(2, 2, 300), rng.uniform(1, 6, 8)))
    genes = pd.Index([f"g{number}" for number in range(300)], name="gene")
    pd.DataFrame(reads, genes, list("abcdefgh")).to_csv("reads.csv")
    assert "pass --transpose" in run("pca reads.csv").output
    assert "pass --preprocess counts" in run("pca reads.csv --transpose").output
    assert "pass --" not in run("pca reads.csv --transpose --preprocess counts").output
