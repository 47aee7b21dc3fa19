import json
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

import fewdims as fd


def test_gives_what_the_library_does_and_apply_repeats_it(run):
    line = "factor sample:wine -k 3 --rotation oblimin -o out.csv --model m.fdm --json"
    found, X = json.loads(run(line).stdout), load_wine().data
    model = fd.FactorAnalysis(3, rotation="oblimin").fit(X)
    assert_allclose(found["loadings"], model.loadings_, atol=1e-5)
    assert found["chi_square"]["dof"] == 42
    run("apply m.fdm sample:wine -o again.csv")
    for name in ("out.csv", "again.csv"):
        assert_allclose(pd.read_csv(name)[["F1", "F2", "F3"]], model.transform(X), atol=1e-5)


def test_names_heywood_cases_and_too_many_factors(run):
    assert "almost no noise in petal length (cm)" in " ".join(run("factor sample:iris -k 1").output.split())
    assert "too many factors" in run("factor sample:iris -k 3").output
    assert "150 rows × 4 columns" in run("factor sample:iris -k 5", 1).stderr


def test_gaps_and_constant_columns(run, birds):
    birds.loc[:9, "wing"] = np.nan
    birds.assign(legs=2).to_csv("gaps.csv", index=False)
    said = run("factor gaps.csv -o out.csv").output
    assert "Only 30 of 40 rows are complete" in said
    assert "Left out as constant: legs" in said
    assert pd.read_csv("out.csv")["F1"].isna().tolist() == [True] * 10 + [False] * 30


def test_report(run):
    run("factor sample:wine -k 2 --rotation promax --report r.html --tables t.xlsx")
    text = Path("r.html").read_text(encoding="utf-8")
    assert all(words in text for words in ("KMO", "Bartlett", "communality", "Factor correlations"))
