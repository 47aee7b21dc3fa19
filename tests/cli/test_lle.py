import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll


def test_the_report_shows_the_roll_both_ways(run):
    X, along = make_swiss_roll(900, random_state=0)
    pd.DataFrame(X, columns=list("xyz")).to_csv("roll.csv", index=False)
    facts = json.loads(run("lle roll.csv -o out.csv --report r.html --json").stdout)
    assert abs(spearmanr(pd.read_csv("out.csv")["LLE1"], along).statistic) > 0.99
    assert facts["lle"]["kept"] > facts["pca"]["kept"]
    page = Path("r.html").read_text()
    assert "Unrolled by LLE" in page
    assert "Flattened by PCA" in page


@pytest.mark.parametrize("options", ["--method standard", "--reduce 3 --scale"])
def test_a_saved_model_takes_raw_columns_and_every_row_gets_a_place(run, birds, options):
    birds.loc[3, "wing"] = np.nan
    birds.to_csv("birds.csv", index=False)
    birds.iloc[:9, ::-1].to_csv("new.csv", index=False)
    assert "2 islands" in run(f"lle birds.csv --neighbors 6 -o old.csv --model m.fdm {options}").stderr
    run("apply m.fdm new.csv -o out.csv")
    old = pd.read_csv("old.csv")[["LLE1", "LLE2"]]
    assert old.notna().all(axis=None)
    assert_allclose(pd.read_csv("out.csv")[["LLE1", "LLE2"]], old[:9])


def test_too_many_neighbours_get_one_line(run, birds):
    assert "more than 40 different rows" in run("lle birds.csv --neighbors 40", 1).output
