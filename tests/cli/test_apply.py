"""Saved models: `--model`, `fewdims apply` and `fewdims peek`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import fewdims as fd
from fewdims.cli import svd


def scores_in(path):
    return pd.read_csv(path, dtype={"ring": str})


@pytest.mark.parametrize("line", ["pca -k 2 --scale", "pca -k 2 --rotation varimax", "svd -k 2"])
def test_columns_are_matched_by_name(run, birds, line):
    run(f"{line} birds.csv --drop tail --model m.fdm -o old.csv")
    new = birds.iloc[:3, ::-1].drop(columns="tail").assign(age=[1, 2, 3], note=["1", "2", "lost"])
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    shown = run("apply m.fdm new.csv -o new.csv.csv").stdout
    assert "Set aside age and note" in shown
    assert ["009", "gull"] in [line.split()[:2] for line in shown.splitlines()]
    pd.testing.assert_frame_equal(scores_in("new.csv.csv"), scores_in("old.csv").head(3))


def test_one_row_with_no_id_and_no_label(run, birds):
    run("pca birds.csv -k 2 --id ring --label kind --classes gull --model m.fdm -o old.npy")
    found = json.loads(run("apply m.fdm - --json", stdin=birds.iloc[:1, 2:].to_csv(index=False)).stdout)
    assert_allclose(found["scores"], np.load("old.npy")[:1])


@pytest.mark.parametrize("file", ["birds.csv", "-"])
def test_ids_stay_as_typed(run, birds, file):
    birds["ring"] = [f"1.{number}" for number in range(1, 41)]
    birds.to_csv("birds.csv", index=False)
    run("pca birds.csv -k 2 --id ring --model m.fdm")
    run(f"apply m.fdm {file} -o scores.csv", stdin=Path("birds.csv").read_bytes())
    assert scores_in("scores.csv")["ring"].tolist() == birds["ring"].tolist()


def test_a_missing_column_is_named(run, birds):
    run("pca birds.csv -k 2 --model m.fdm")
    birds.drop(columns="wing").to_csv("new.csv", index=False)
    assert "'wing'" in run("apply m.fdm new.csv", 1).stderr


def test_the_model_remembers_how_to_read_and_can_be_overridden(run, birds):
    birds = birds.rename(columns={"wing": "aile déployée"})
    birds.iloc[0, 2:] = -200
    birds.to_csv("latin.csv", index=False, encoding="cp1252")
    birds.to_csv("utf8.csv", index=False)
    run("pca latin.csv -k 1 --encoding cp1252 --missing -200 --model m.fdm -o old.npy")
    assert "blank for 1 row" in run("apply m.fdm latin.csv -o latin.npy").stdout
    assert "--encoding cp1252" in run("apply m.fdm utf8.csv", 1).stderr
    run("apply m.fdm utf8.csv --encoding utf-8 -o utf8.npy")
    assert np.isnan(np.load("old.npy")[0]).all()
    assert_allclose([np.load("latin.npy"), np.load("utf8.npy")], [np.load("old.npy")] * 2)


def test_a_bare_matrix_has_the_same_columns_picked_again(run):
    np.save("m.npy", np.random.default_rng(0).normal(size=(20, 5)))
    run("pca m.npy -k 2 --drop 2 --label 5 --model m.fdm -o old.npy")
    run("apply m.fdm m.npy -o new.npy")
    assert_allclose(np.load("new.npy"), np.load("old.npy"))


def test_models_pass_between_python_and_the_command(run, birds):
    table = birds.iloc[:, 2:]
    run("pca birds.csv -k 2 --model command.fdm")
    fd.PCA(2).fit(table.iloc[:, ::-1]).save("python.fdm")
    run("apply python.fdm birds.csv -o scores.npy")
    assert_allclose(np.load("scores.npy"), fd.load("command.fdm").transform(table))


def test_apply_hands_over_to_the_command_that_made_the_model(run, birds, monkeypatch):
    run("svd birds.csv -k 2 --model m.fdm")
    monkeypatch.setattr(
        svd, "apply_model", lambda model, new, _: print(model.n_components, new.source.file), False
    )
    assert run("apply m.fdm birds.csv").stdout == "2 birds.csv\n"


def test_peek_shows_what_a_model_holds(run, birds):
    run("pca birds.csv -k 2 --scale --missing -9 --model saved")
    shown = run("peek saved").stdout
    for text in ("fewdims pca", "scale=True", "bill, wing, tail and mass", "--missing -9", "2 × 4"):
        assert text in shown
    assert json.loads(run("peek saved --json").stdout)["recipe"]["id"] == "ring"


@pytest.mark.parametrize("line", ["peek m.fdm", "apply m.fdm birds.csv"])
def test_a_damaged_model_is_named_as_such(run, birds, line):
    run("pca birds.csv -k 2 --model m.fdm")
    Path("m.fdm").write_bytes(Path("m.fdm").read_bytes()[:-200])
    assert "damaged" in run(line, 1).stderr


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("AnomalyDetector", None),
        ("FactorAnalysis", None),
        ("KMeans", None),
        ("LinearDiscriminantAnalysis", "kind"),
        ("PCClassifier", "kind"),
        ("PCRegressor", "mass"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_model_saved_from_python_applies(run, birds, name, target):
    X = birds[["bill", "wing", "tail"]]
    model = getattr(fd, name)(*[1] * (name == "FactorAnalysis")).fit(X, birds.get(target))
    model.save("model.fdm")
    run("apply model.fdm birds.csv -o out.csv")
    written = pd.read_csv("out.csv")
    assert len(written) == len(birds)
    if target:
        assert written.filter(like="predicted").iloc[:, 0].tolist() == pytest.approx(list(model.predict(X)))


def test_text_and_ratings_models_saved_from_python_apply(run):
    texts = ["bread and cake", "cake in the oven", "algebra at school", "school exam"]
    pd.Series(texts).to_csv("notes.txt", index=False, header=False)
    fd.LSI(2).fit(texts).save("notes.fdm")
    run("apply notes.fdm notes.txt -o out.csv")
    assert pd.read_csv("out.csv").iloc[:, -2:].shape == (4, 2)
    log = pd.DataFrame({"user": [1, 1, 2, 2, 3], "item": [7, 8, 7, 9, 8], "rating": [5, 3, 4, 1, 2]})
    log.to_csv("log.csv", index=False)
    model = fd.Recommender().fit(log[["user", "item"]], log["rating"])
    model.save("log.fdm")
    run("apply log.fdm log.csv -o out.csv")
    assert pd.read_csv("out.csv").iloc[:, -1].tolist() == pytest.approx(model.predict(log[["user", "item"]]))


@pytest.mark.parametrize("step", ["--scale", "--reduce 2"])
@pytest.mark.parametrize(("command", "method"), [("kmeans", "predict"), ("tree", "assign")])
def test_a_loaded_model_takes_the_raw_columns(run, birds, command, method, step):
    run(f"{command} birds.csv -k 2 {step} --model model.fdm -o out.csv")
    labels = getattr(fd.load("model.fdm"), method)(birds[["bill", "wing", "tail", "mass"]])
    assert (labels + 1).tolist() == pd.read_csv("out.csv")["cluster"].tolist()


@pytest.mark.parametrize("option", ["file", "annotations", "label", "workers"])
def test_a_recipe_may_only_say_how_to_parse(run, birds, option):
    run("pca birds.csv -k 2 --model m.fdm")
    model = fd.load("m.fdm")
    model.recipe_["reading"][option] = "absent.csv"
    model.save("m.fdm")
    if option in ("file", "workers"):
        assert "recipe cannot be read" in run("apply m.fdm birds.csv", 1).stderr
    else:
        assert "absent.csv" not in run("apply m.fdm birds.csv").output


def test_a_pipeline_from_python_is_applied_as_its_last_step_is(run, birds):
    table = birds[["mass", "bill", "wing"]]
    model = make_pipeline(fd.preprocessing.LogTransform(), fd.PCA(2), fd.KMeans(2)).fit(table)
    fd.save(model, "m.fdm")
    run("apply m.fdm birds.csv -o rows.csv")
    assert pd.read_csv("rows.csv")["cluster"].tolist() == (model.predict(table) + 1).tolist()
    assert "LogTransform" in run("peek m.fdm").stdout
