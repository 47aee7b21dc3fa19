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
    assert "almost no unique variance in petal length (cm)" in " ".join(
        run("factor sample:iris -k 1").output.split()
    )
    assert "too many factors" in run("factor sample:iris -k 3").output
    assert "150 rows × 4 columns" in run("factor sample:iris -k 5", 1).stderr


def test_missing_values_and_constant_columns(run, birds):
    birds.loc[:9, "wing"] = np.nan
    birds.assign(legs=2).to_csv("gaps.csv", index=False)
    said = run("factor gaps.csv -o out.csv").output
    assert "With 10 missing values" in said
    assert "Left out as constant: legs" in said
    assert pd.read_csv("out.csv")["F1"].notna().tolist() == [True] * 40


def test_report(run):
    run("factor sample:wine -k 2 --rotation promax --report r.html --tables t.xlsx")
    text = Path("r.html").read_text(encoding="utf-8")
    assert all(words in text for words in ("KMO", "Bartlett", "communality", "Factor correlations"))
    assert all(
        words in text for words in ("RMSEA", "Structure matrix", "Eigenvalues", "random data", "omega")
    )
    sheets = pd.read_excel("t.xlsx", sheet_name=None, index_col=0, engine="calamine")
    assert len(sheets["Eigenvalues"]) == 13
    whole, pattern = sheets["Loadings"][["F1", "F2"]], sheets["Pattern matrix"][["F1", "F2"]]
    pd.testing.assert_frame_equal(pattern, whole.where(whole.abs() >= 0.3).loc[pattern.index])
    assert whole.loc[pattern.index].abs().idxmax(axis=1).is_monotonic_increasing


def test_one_factor_is_drawn_on_one_axis(run, birds):
    run("factor birds.csv -k 1 --plot one.svg --chart scores")
    picture = Path("one.svg").read_text(encoding="utf-8")
    assert all(mark in picture for mark in (">F1<", ">Rows<", "mark-rect"))
    assert ">Row<" not in picture


def test_a_model_saved_from_python_gives_named_scores(run, birds):
    fd.FactorAnalysis(1).fit(birds.iloc[:, 2:]).save("m.fdm")
    run("apply m.fdm birds.csv -o out.csv")
    assert "F1" in pd.read_csv("out.csv")


def test_a_correlation_matrix_is_used_as_one(run):
    X = load_wine(as_frame=True).data
    X.corr().to_csv("r.csv")
    found = json.loads(run("factor r.csv -k 3 --n-samples 178 --report r.html --tables t.xlsx --json").stdout)
    model = fd.FactorAnalysis(3, rotation="varimax").fit(X)
    assert_allclose(found["loadings"], model.loadings_, atol=1e-5)
    assert_allclose(found["fit_indices"]["rmsea"], model.fit_indices_.rmsea)
    assert "give --n-samples" in run("factor r.csv").output
    assert "no scores" in run("factor r.csv -o out.csv", 2).stderr
    assert "is not one" in run("factor sample:wine --n-samples 178", 2).stderr


def test_a_questionnaire_from_its_file(run, data):
    line = f"factor {data}/tables/bfi.csv --drop gender,education,age -k 5 --correlation polychoric -o s.csv"
    said = run(f"{line} --method minres --rotation oblimin").output
    assert "rises with N1, N2, N3" in said
    assert pd.read_csv("s.csv")["F5"].notna().sum() == 2800
    assert "--correlation" in run("factor sample:wine --correlation polychoric", 1).stderr
