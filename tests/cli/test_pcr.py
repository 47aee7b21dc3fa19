import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression


def facts(run, line):
    return json.loads(run(f"{line} --json").stdout)


def test_all_components_give_least_squares_and_apply_repeats_it(run):
    found = facts(run, "pcr sample:diabetes --target progression -k 10 --scale -o out.csv --model m.fdm")
    X, y = load_diabetes(return_X_y=True, scaled=False)
    peer = LinearRegression().fit(X, y)
    assert_allclose([found["intercept"], *found["coef"]], [peer.intercept_, *peer.coef_])
    assert_allclose(pd.read_csv("out.csv")["predicted"], peer.predict(X))
    assert found["held_out_rmse"] > found["rmse"]
    assert facts(run, "apply m.fdm sample:diabetes")["rmse"] == pytest.approx(found["rmse"])


def test_new_rows_need_no_target(run, birds):
    run("pcr birds.csv --target mass -o out.csv --model m.fdm")
    birds.drop(columns="mass").iloc[:, ::-1].to_csv("new.csv", index=False)
    found = facts(run, "apply m.fdm new.csv")
    assert "rmse" not in found
    assert_allclose(found["predicted"], pd.read_csv("out.csv")["predicted"])


def test_the_target_never_predicts_itself(run, birds):
    assert facts(run, "pcr birds.csv --target tail --columns bill:mass")["columns"] == [
        "bill",
        "wing",
        "mass",
    ]


@pytest.mark.parametrize(
    ("values", "option", "classes"),
    [
        (["a", "b", "c"], "", ["a", "b", "c"]),
        ([-1, 1], "", [-1, 1]),
        ([0, 1, 2], "", [0, 1, 2]),
        ([0, 1, 2], "--task regress", None),
        ([3, 4, 5], "", None),
        ([3, 4, 5], "--task classify", [3, 4, 5]),
        ([0.5, 1.5, 4, None], "", None),
    ],
)
def test_classes_or_a_quantity(run, birds, values, option, classes):
    birds.assign(y=(values * 20)[:40]).to_csv("y.csv", index=False)
    assert facts(run, f"pcr y.csv --target y -k 1 {option}").get("classes") == classes


def test_a_stray_word_in_the_target_is_named(run, birds):
    birds.assign(mass=[*birds["mass"][:-1], "heavy"]).to_csv("stray.csv", index=False)
    assert "'heavy', which is not a number" in run("pcr stray.csv --target mass", 1).stderr
    assert facts(run, "pcr stray.csv --target mass --missing heavy")["n_rows"] == 39


def test_a_search_that_ends_at_its_limit_says_so(run):
    assert "--max-components" in run("pcr sample:diabetes --target progression --max-components 2").stdout


@pytest.mark.parametrize("target", ["mass", "kind"])
def test_report(run, birds, target):
    run(f"pcr birds.csv --target {target} --report r.html --tables t.xlsx")
    text = Path("r.html").read_text(encoding="utf-8")
    assert all(words in text for words in ("birds.csv", "Held-out error by count", "(intercept)"))


def test_too_few_rows_to_hold_out(run):
    np.savetxt("two.csv", [[1, 2], [2, 5]], delimiter=",", header="x,y", comments="", fmt="%d")
    assert_allclose(facts(run, "pcr two.csv --target y --task regress -k 1")["coef"], [3])
