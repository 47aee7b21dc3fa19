"""Commands on streamed files, against the same commands in memory."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import fewdims as fd
from fewdims import io
from fewdims.io.scanning import parts, scan, survey

N = 900


@pytest.fixture
def flock(run, monkeypatch):
    """Writes the same rows whole and in shards. They come in small blocks, and the sample has 200 of them."""
    monkeypatch.setattr(survey, "_MOST_ROWS", 200)
    monkeypatch.setattr(survey, "_MOST_LABELS", 50)
    monkeypatch.setattr(scan, "_BLOCK_BYTES", 8000)
    monkeypatch.setattr(parts, "PART_BYTES", 10_000)
    monkeypatch.setattr("fewdims.io.tabular.table.BLOCK_BYTES", 320_000)
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=N)
    causes = rng.normal(size=(N, 2)) + 9 * np.array([[0, 0], [1, 0], [0, 1]])[kind]
    values = 60 + causes @ rng.normal(size=(2, 6)) + rng.normal(size=(N, 6)) / 3
    frame = pd.DataFrame(values.round(3), columns=list("abcdef"))
    frame.insert(0, "ring", [f"{number:04}" for number in range(N)])
    frame.insert(1, "kind", np.take(["gull", "tern", "skua"], kind))
    np.save("flock.npy", values)
    save(frame)
    return frame


def save(frame):
    frame.to_csv("flock.csv", index=False)
    for number in range(3):
        shard = frame[300 * number : 300 * number + 300]
        shard.to_csv(f"part{number}.csv", index=False)
        shard.to_parquet(f"part{number}.parquet", index=False)


def table(path):
    return pd.read_csv(path, dtype={"ring": str})


def assert_same(path, expected, tolerance=1e-7):
    pd.testing.assert_frame_equal(table(path), table(expected), rtol=tolerance, atol=tolerance)


COMMANDS = [
    "pca --scale",
    "svd -k 3",
    "factor -k 2",
    "fisher",
    "pcr --target f -k 2",
    "pcr --target kind -k 2",
    "kmeans -k 3 --scale",
    "kmeans -k 3 --reduce 2",
    "anomaly -k 2",
    "nmf -k 2",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_streaming_writes_what_loading_does(run, flock, command):
    run(f"{command} flock.csv -o loaded.csv")
    said = run(f"{command} 'part*.parquet' -o streamed.csv --model m.fdm --tables t.xlsx").output
    assert "900 rows" in said
    assert "random sample of 200" in said
    assert_same("streamed.csv", "loaded.csv", 1e-5)
    facts = json.loads(run("apply m.fdm 'part*.csv' -o applied.csv --json").stdout)
    assert_same("applied.csv", "loaded.csv", 1e-5)
    assert (facts["n_rows"], facts["n_sampled"]) == (N, 200)
    assert not {"scores", "predicted", "clusters", "row_names"} & facts.keys()


@pytest.mark.parametrize("command", ["fisher", "pcr --target f -k 2", "kmeans -k 3", "anomaly -k 2"])
def test_streamed_rows_with_missing_values_get_what_loaded_ones_do(run, flock, command):
    flock.loc[[5, *range(300, 600)], "b"] = np.nan
    flock.loc[700, ["kind", "f"]] = None
    save(flock)
    run(f"{command} flock.csv -o loaded.csv")
    run(f"{command} 'part*.csv' -o streamed.parquet")
    pd.read_parquet("streamed.parquet").to_csv("streamed.csv", index=False)
    assert_same("streamed.csv", "loaded.csv", 1e-5)


def test_missing_cells_in_a_streamed_pca(run, flock):
    flock.loc[::7, "b"] = np.nan
    save(flock)
    run("pca flock.csv -k 2 -o loaded.csv")
    assert "129 missing" in run("pca 'part*.parquet' -k 2 -o streamed.csv").output
    assert_same("streamed.csv", "loaded.csv", 1e-5)


def test_apply_needs_only_the_models_columns_in_each_shard(run, flock):
    run("pca flock.csv -k 2 --model m.fdm -o loaded.csv")
    flock[:300].assign(note="seen").to_csv("part0.csv", index=False)
    run("apply m.fdm 'part*.csv' -o applied.csv")
    assert_same("applied.csv", "loaded.csv")
    flock[600:].drop(columns="c").to_csv("part2.csv", index=False)
    assert (
        "part2.csv has other columns than part0.csv: it lacks 'c'" in run("apply m.fdm 'part*.csv'", 1).output
    )


def test_a_file_streams_once_it_is_large_for_the_memory(run, flock):
    np.save("big.npy", values := np.tile(np.load("flock.npy"), (10, 1)).astype(np.float32))
    assert "block at a time" not in run("pca big.npy -k 2 -o loaded.npy").output
    np.save("big.npy", np.tile(values, (2, 1)))
    assert "block at a time" in run("pca big.npy -k 2 -o streamed.npy --memory 1MB").output
    assert np.load("streamed.npy").dtype == np.float32
    np.testing.assert_allclose(np.load("streamed.npy"), np.tile(np.load("loaded.npy"), (2, 1)), atol=1e-3)


def test_counts_are_of_all_the_rows_and_pictures_say_what_they_show(run, flock):
    said = run("pca 'part*.csv' -k 2 --supplementary f --plot p.svg --tables t.xlsx").output
    assert f"gull ({(flock.kind == 'gull').sum()})" in said
    assert "Supplementary columns (sample)" in said
    assert "From a random sample of 200 of the 900 rows." in said.partition("Caption:")[2]
    assert len(pd.read_excel("t.xlsx", "Scores (sample)", engine="calamine")) == 200


def test_alarms_are_counted_in_all_the_rows(run, flock, monkeypatch):
    monkeypatch.setattr("fewdims.reports.alarms.MOST_LISTED", 3)
    run("anomaly flock.csv -k 2 --model m.fdm")
    flock.loc[[10, 400, 401, 899], "a"] += [20, 60, 50, 40]
    save(flock)
    loaded, streamed = (
        json.loads(run(f"apply m.fdm {file} --json").stdout)
        for file in ("flock.csv", "'part*.csv' --plot c.svg")
    )
    assert streamed["n_alarms"] == loaded["n_alarms"] > 3
    assert [(alarm["row"], alarm["name"]) for alarm in streamed["alarms"]] == [
        (401, "0400"),
        (402, "0401"),
        (900, "0899"),
    ]


def test_a_command_that_cannot_stream_refuses_with_the_size(run, flock):
    np.save("big.npy", np.zeros((50_000, 5)))
    assert "Loading big.npy needs 2.00 MB, and 1.00 MB is free" in run("tree big.npy --memory 1MB", 1).output
    assert "900 rows" in run("peek flock.csv").output
    assert "Only the first rows" in run("peek 'part*.csv'").output
    assert "900 rows" in run("tree 'part*.csv' -k 3").output


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("pca 'part*.csv' -o part1.csv", 1, "would overwrite the input part1.csv"),
        ("pca 'part*.csv' --factors f.npz", 2, "--factors holds all of U"),
        ("pca 'none*.csv'", 1, "No file matches none*.csv"),
        ("pca flock.csv --memory 4", 2, "not a size such as 500MB"),
        ("pca flock.csv --workers 2 --device cuda", 2, "only one of"),
        ("pca flock.csv --device cuda:99", 1, "The device 'cuda:99' cannot be used."),
    ],
)
def test_refusals(run, flock, line, status, message):
    assert message in run(line, status).output


def test_a_workbook_that_cannot_hold_the_rows_is_refused_before_the_fit(run, flock, monkeypatch):
    monkeypatch.setattr("fewdims.io.writers.tables._SHEET_ROWS", N)
    monkeypatch.setattr(survey, "sample_of", None)
    assert "a sheet holds at most 899" in run("pca 'part*.csv' -o s.xlsx", 1).output


def test_without_dask_the_message_names_the_extra(run, flock, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "fewdims[dask]" in run("pca flock.npy --workers 2", 1).output


def test_on_a_cluster(run, flock, monkeypatch):
    """The options start and reach a cluster, whose workers do the reading."""
    from distributed import get_client

    run("kmeans flock.csv -k 3 -o loaded.csv")
    predictors = {"kinds": "fisher", "numbers": "pcr --target f", "logistic": "pcr --target kind -k 2"}
    for name, line in predictors.items():
        run(f"{line} flock.csv -o {name}.csv")
    write, inner = io.write_blocks, []

    def write_and_visit(*given):
        write(*given)
        if not inner:
            inner.append(get_client().scheduler.address)
            run(f"pca flock.npy -k 2 --scheduler {inner[0]} -o reached.csv")
            for name, line in predictors.items():
                run(f"{line} 'part*.csv' --scheduler {inner[0]} -o {name}-reached.csv")

    monkeypatch.setattr(io, "write_blocks", write_and_visit)
    monkeypatch.setattr("fewdims.matrix.streamed.Streamed.blocks", None)
    run("kmeans 'part*.parquet' -k 3 --workers 2 -o started.csv")
    run("pca flock.npy -k 2 -o scores.csv")
    assert inner[0].startswith("tcp://127.0.0.1:")
    assert_same("started.csv", "loaded.csv")
    assert_same("reached.csv", "scores.csv")
    for name in predictors:
        assert_same(f"{name}-reached.csv", f"{name}.csv")


@pytest.mark.parametrize("command", ["pca -k 2", "fisher", "kmeans -k 3 --scale", "anomaly -k 2"])
def test_on_a_device(run, flock, command):
    pytest.importorskip("torch")
    run(f"{command} flock.csv -o loaded.csv")
    run(f"{command} flock.csv --device cpu -o device.csv")
    assert_same("device.csv", "loaded.csv", 1e-5)


def test_stopping_while_rows_are_written_leaves_nothing(run, flock, monkeypatch):
    def stop_half_way(self, task, done, total):
        if task == "writing rows" and done > total / 2:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr("fewdims.matrix.sites.Here.report", stop_half_way)
    before = set(os.listdir())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        assert "Stopped." in run("pca 'part*.csv' -o s.parquet --model m.fdm", 130).output
    finally:
        signal.signal(signal.SIGINT, handler)
    assert set(os.listdir()) == before


def test_ctrl_c_waits_for_workers_that_are_starting_and_does_not_reach_them(run, flock, monkeypatch):
    steps = []

    @contextmanager
    def on_cluster(scheduler, workers):
        os.kill(os.getpid(), signal.SIGINT)
        worker = "import signal; signal.raise_signal(signal.SIGINT)"
        steps.append(subprocess.run([sys.executable, "-c", worker], check=False).returncode)
        try:
            yield
        finally:
            steps.append("closed")

    monkeypatch.setattr("fewdims.matrix.sites.on_cluster", on_cluster)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        assert run("pca flock.csv --workers 2", 130).output == "Stopped.\n"
    finally:
        signal.signal(signal.SIGINT, before)
    assert steps == [0, "closed"]


def test_left_vectors_are_orthonormal_and_leave_the_model_alone(run, flock):
    np.save("twice.npy", np.tile(np.load("flock.npy")[:, :2], 2))
    run("svd twice.npy --left-vectors -o u.npy --model m.fdm")
    run("apply m.fdm twice.npy -o scores.npy")
    np.testing.assert_allclose(np.load("scores.npy"), fd.load("m.fdm").transform(np.load("twice.npy")))
    U = np.load("u.npy")
    np.testing.assert_allclose(U.T @ U, np.diag([1, 1, 0, 0]), atol=1e-10)


def test_the_engine_counts_from_one_here(run, flock):
    values = np.load("flock.npy")
    values[700, 2] = np.inf
    np.save("flock.npy", values)
    for file in ("flock.npy", "'flock*.npy'"):
        assert "at row 701, column 3." in run(f"pca {file}", 1).output
    said = run("pca flock.csv -k 7", 1).output
    assert "-k 7" in said
    assert "n_components" not in said
