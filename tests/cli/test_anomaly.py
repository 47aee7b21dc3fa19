import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fewdims as fd
from tests.reference import noise

COLUMNS = ["flow", "constructor", "<b>heat</b>", "=level", "speed", "load"]


@pytest.fixture
def plant(run):
    """Writes normal.csv, and new.csv: its columns reversed, with a fault in row 3 and a NaN in row 5."""
    frame = pd.DataFrame(noise(310, 1) + 0.2 * noise(310, 6, 1), columns=COLUMNS)
    frame.insert(0, "batch", [f"b{number:03}" for number in range(310)])
    frame[:300].to_csv("normal.csv", index=False)
    frame.loc[302, "constructor"] += 4
    frame.loc[304, "flow"] = np.nan
    frame.iloc[300:, ::-1].to_csv("new.csv", index=False)
    return frame


def test_apply_lists_alarms_with_their_columns(run, plant):
    run("anomaly normal.csv --false-alarm-rate 0.1% --model plant.fdm")
    shown = run("apply plant.fdm new.csv -o rows.csv").stdout
    assert "1 alarm in 10 rows" in shown
    assert "1 row with missing values: checked on the other columns" in shown
    rows, model = (
        pd.read_csv("rows.csv"),
        fd.AnomalyDetector(false_alarm_rate=0.001).fit(plant[COLUMNS][:300]),
    )
    assert_allclose(rows["score"], -model.score_samples(plant[COLUMNS][300:]))
    assert rows.loc[2, ["batch", "alarm", "columns"]].tolist() == ["b302", 1, "constructor"]
    (alarm,) = json.loads(run("apply plant.fdm new.csv --json").stdout)["alarms"]
    assert (alarm["row"], alarm["name"], alarm["columns"]) == (3, "b302", ["constructor"])


@pytest.mark.parametrize("reading", ["", "--memory 1MB"])
def test_the_headline_names_the_run_and_not_a_lone_alarm(run, plant, reading):
    frame = pd.DataFrame(noise(12_000, 1, 5) + 0.2 * noise(12_000, 6, 6), columns=COLUMNS)
    frame.insert(0, "time", pd.date_range("2024-03-01", periods=12_000, freq="min"))
    frame.loc[7, "flow"] += 4
    frame.loc[600:10_000, "load"] += 4
    frame.loc[9, COLUMNS] = np.nan
    frame.to_csv("log.csv", index=False)
    run("anomaly normal.csv --false-alarm-rate 1e-6 --model plant.fdm")
    shown = " ".join(run(f"apply plant.fdm log.csv {reading}").stdout.split())
    assert "A run of 9,401 alarms starts at row 601 (2024-03-01 10:00:00)" in shown
    (found,) = json.loads(run(f"apply plant.fdm log.csv --json {reading}").stdout)["runs"]
    assert (found["start"], found["end"], found["columns"]) == (601, 10_001, ["load"])


def test_faulty_training_rows_are_listed(run, plant):
    plant.loc[[40, 41, 42, 99], "speed"] = 50
    plant[:300].to_csv("dirty.csv", index=False)
    assert "rows 41 to 43 and 100" in " ".join(run("anomaly dirty.csv").stdout.split())
    assert json.loads(run("anomaly dirty.csv --no-robust --json").stdout)["left_out"] == []


def test_the_report_has_control_charts(run, plant, open_page):
    result = run("anomaly normal.csv -k 1 --no-scale --false-alarm-rate 0.2 --report a.html --tables a.xlsx")
    assert "Warning" not in result.stderr
    text = open_page("a.html").inner_text("body")
    assert all(words in text for words in ("Control charts", "Worst alarms", "<b>heat</b>"))


def test_no_alarms_and_a_wrong_rate(run, plant):
    assert "0 alarms in 300 rows" in run("anomaly normal.csv --false-alarm-rate 1e-9 --plot a.svg").stdout
    assert "0.01 or 1%" in run("anomaly normal.csv --false-alarm-rate 5", 2).stderr
