import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_score

from fewdims.model_selection.folds import shuffled_folds
from tests.reference import against_current_scikit_learn, noise


def facts(run, line):
    return json.loads(run(f"{line} --json").stdout)


@against_current_scikit_learn
def test_predictions_and_held_out_accuracy_are_scikit_learns(run):
    found, (X, y) = facts(run, "fisher sample:wine -o out.csv"), load_wine(return_X_y=True)
    peer, folds = LinearDiscriminantAnalysis().fit(X, y), shuffled_folds(len(y), 5, 0, y).assignment
    assert_allclose(pd.read_csv("out.csv").filter(like="p("), peer.predict_proba(X), atol=1e-9)
    right = cross_val_score(peer, X, y, cv=PredefinedSplit(folds)) @ np.bincount(folds)
    assert found["held_out_accuracy"] == pytest.approx(right / len(y))
    assert sum(found["confusion"]["class_1"].values()) == 71


def test_the_confusion_table_is_of_held_out_rows(run):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(60, 300)))
    np.save("labels.npy", np.arange(60) % 2)
    assert facts(run, "fisher noise.npy --label labels.npy -o out.csv")["held_out_accuracy"] < 0.7
    assert pd.read_csv("out.csv").eval("label == predicted").all()


def test_incomplete_and_unlabelled_rows_are_predicted(run, birds):
    birds.loc[1, "wing"], birds.loc[2, "kind"], birds.loc[30, "kind"] = np.nan, "", "NA"
    birds.drop(columns="ring").to_csv("gaps.csv", index=False)
    said = run("fisher gaps.csv -o out.csv --model m.fdm").stdout
    assert "Missing values in 1 row were imputed" in said
    assert "Left out 2 rows with no kind" in said
    predicted = pd.read_csv("out.csv")["predicted"].fillna("")
    assert predicted.tolist() == [*["gull"] * 20, *["tern"] * 20]
    assert "100.0% of 38 labelled rows" in run("apply m.fdm gaps.csv -o again.csv").stdout
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("out.csv"))


@pytest.mark.parametrize(
    "command", ["fisher r.csv --label kind", "pcr r.csv --target kind", "pls r.csv --target kind"]
)
@pytest.mark.parametrize("known_by", ["likeness", "name", "option"])
def test_replicates_share_a_fold(run, command, known_by):
    """The labels mean nothing, so only a sample's other replicates could give them away."""
    spread = 0.05 if known_by == "likeness" else 0.6
    frame = pd.DataFrame(np.repeat(noise(40, 60), 3, axis=0) + spread * noise(120, 60, 1)).add_prefix("x")
    frame["kind"], samples = np.repeat(["a", "b"] * 20, 3), np.arange(120) // 3
    if known_by != "likeness":
        frame.insert(0, "sample", samples if known_by == "option" else [f"s{number}" for number in samples])
    frame.to_csv("r.csv", index=False)
    line = command + {"likeness": "", "name": "", "option": " --groups sample"}[known_by]
    found = facts(run, line)
    assert found["n_columns"] == 60
    assert found["held_out_accuracy"] < 0.68


def test_meaningless_labels_of_replicated_spectra(run, data):
    assert "in 30 groups" in " ".join(run(f"fisher {data / 'cases/replicates.csv'}").stdout.split())
    assert facts(run, f"fisher {data / 'cases/replicates.csv'}")["held_out_accuracy"] < 0.6


def test_na_is_a_class_among_other_codes(run, birds):
    birds.replace({"gull": "NA", "tern": "EU"}).to_csv("codes.csv", index=False)
    assert facts(run, "fisher codes.csv")["classes"] == ["EU", "NA"]
    assert "same in every row" in run("fisher codes.csv --missing NA", 1).stderr


def test_labels_that_differ_only_in_case_are_pointed_out(run, birds):
    birds.assign(kind=["Gull", *birds["kind"][1:]]).to_csv("case.csv", index=False)
    assert "'Gull' and 'gull' are taken as two" in run("fisher case.csv").output


def test_options(run):
    found = facts(run, "fisher sample:wine -k 1 --equal-priors --shrinkage 0.25")
    assert (len(found["explained_variance_ratio"]), found["shrinkage"]) == (1, 0.25)
    assert_allclose(found["priors"], 1 / 3)
    run("fisher sample:wine --shrinkage 2", 2)


def test_labels_that_are_no_classes(run, birds):
    assert "--label" in run("fisher birds.csv --drop kind", 1).stderr
    assert "different in every row" in run("fisher birds.csv --label mass", 1).stderr


def test_report_sets_two_planes_side_by_side(run, birds, open_page):
    result = run("fisher birds.csv --report r.html --tables t.xlsx")
    assert "Warning" not in result.stderr
    assert "beside PCA's" in open_page("r.html").inner_text("body")


def test_new_labels_match_classes_by_their_number(run, birds):
    birds["dose"] = np.repeat([0.5, 1], 20)
    birds.drop(columns="kind").to_csv("doses.csv", index=False)
    birds.drop(columns="kind")[20:].to_csv("whole.csv", index=False)
    run("fisher doses.csv --label dose --model model.fdm")
    assert "accuracy is 100.0% of 20 labelled rows" in run("apply model.fdm whole.csv").stdout
