import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

from tests.reference import noise


def facts(run, line):
    return json.loads(run(f"{line} --json").stdout)


@pytest.fixture
def spectra(run):
    amounts, wavelengths = noise(50, 3), np.arange(900, 980, 2)
    peaks = np.exp(-(((wavelengths - [[910], [940], [960]]) / 12) ** 2))
    frame = pd.DataFrame(
        amounts @ peaks + 0.01 * noise(50, 40, 1), columns=[f"{at} nm" for at in wavelengths]
    )
    frame = frame.assign(fat=amounts[:, 0], water=amounts[:, 1] - amounts[:, 2])
    frame.to_csv("spectra.csv", index=False)
    return frame


def test_a_calibration_flags_a_new_sample_that_is_unlike_it(run, spectra):
    found = facts(run, "pls spectra.csv --target fat --drop water --model fat.fdm")
    assert found["n_components"] == 3
    errors = np.array(found["held_out_predictions"]) - spectra["fat"]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(found["held_out_rmse"])
    assert np.mean(np.square(found["vip"])) == pytest.approx(1)
    spectra.loc[2, "920 nm"] += 1
    spectra[:5].to_csv("new.csv", index=False)
    said = run("apply fat.fdm new.csv -o rows.csv").output
    assert "extrapolations" in said
    assert "by T² or Q: 1 row (3)" in said
    assert pd.read_csv("rows.csv")["outlier"].tolist() == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("file", ["spectra.csv", "'spect*.csv'"], ids=["loaded", "streamed"])
def test_several_targets(run, spectra, file):
    spectra.loc[7, "water"] = np.nan
    spectra.to_csv("spectra.csv", index=False)
    run(f"pls {file} --target fat,water -k 2 -o out.csv --model m.fdm")
    X, known = spectra.filter(like="nm"), spectra.dropna()
    expected = (
        PLSRegression(2, scale=False, tol=1e-20).fit(known[X.columns], known[["fat", "water"]]).predict(X)
    )
    run("apply m.fdm spectra.csv -o again.csv")
    for name in ("out.csv", "again.csv"):
        assert_allclose(pd.read_csv(name)[["predicted fat", "predicted water"]], expected, atol=1e-7)


def test_named_columns_are_standardised_unless_asked(run):
    line = "pls sample:diabetes --target progression -k 2"
    assert "standardised" in run(line).stdout
    assert "standardised" not in run(f"{line} --no-scale").stdout


def test_important_wavelengths_are_named_as_a_band(run, spectra):
    line = "pls spectra.csv --target fat --drop water"
    above = spectra.columns[:40][np.array(facts(run, line)["vip"]) > 1]
    said = run(line).stdout
    assert f"VIP is above 1 for {len(above)} columns: {above[0]} to {above[-1]}." in said
    assert f"numbers from {spectra.fat.min():.4g} to {spectra.fat.max():.4g}" in said


def test_classes(run):
    found = facts(run, "pls sample:wine --target cultivar")
    assert len(found["classes"]) == 3
    assert found["held_out_accuracy"] > 0.95


@pytest.mark.parametrize("chart", ["weights", "vip"])
def test_curves_run_over_the_wavelengths(run, spectra, chart):
    run(f"pls spectra.csv --target fat --drop water --chart {chart} --plot curve.svg")
    assert ">nm<" in Path("curve.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("target", ["fat", "lean"])
def test_a_streamed_file_has_the_groups_of_a_loaded_one(run, spectra, target):
    spectra.assign(lean=(spectra["fat"] < 0) * 1, batch=np.arange(50) // 7).to_csv("part1.csv", index=False)
    options = f"--target {target} --columns '900 nm:978 nm' --groups batch"
    loaded, streamed = (facts(run, f"pls {file} {options}") for file in ("part1.csv", "'part*.csv'"))
    assert_allclose(streamed["cv_errors"], loaded["cv_errors"], rtol=1e-6)


def test_groups_that_cannot_serve(run, birds):
    assert "no column" in run("pls birds.csv --target mass --groups nest", 1).stderr
    assert "what is to be predicted" in run("fisher birds.csv --label kind --groups kind", 2).stderr
