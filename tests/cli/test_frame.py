"""What all commands share: help, errors, warnings, progress, and outputs that appear whole or not at all."""

import json
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path
from unittest.mock import Mock

import click
import pytest
from click.testing import CliRunner
from PIL import Image

import fewdims as fd
from fewdims import io
from fewdims.cli import COMMANDS, main, outputs, progress
from fewdims.cli.command import command
from fewdims.kernels import table
from fewdims.matrix.progress import report


def modules_after(*lines):
    script = (
        "import sys; from fewdims.cli import COMMANDS, main\n"
        f"for line in {lines!r}: main(line.split(), standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(printed.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    loaded = modules_after("--help", *(f"{name} --help" for name in COMMANDS))
    assert "fewdims.cli.pca" in loaded
    assert not loaded & {"numpy", "pandas", "sklearn", "altair", "rich", "numba"}


def test_a_small_table_waits_for_neither_numba_nor_the_charts(birds):
    loaded = modules_after("pca birds.csv -o scores.csv")
    assert "sklearn" in loaded
    assert not loaded & {"numba", "altair", "vl_convert"}


def test_denoising_waits_for_no_estimator(birds):
    assert not modules_after("denoise birds.csv -o clean.csv") & {"sklearn", "numba", "altair"}


def test_an_image_waits_for_no_tables(run):
    Image.linear_gradient("L").resize((30, 20)).save("grey.png")
    assert not modules_after("image grey.png -k 2 -o out.png") & {"pandas", "sklearn", "numba", "altair"}


def test_a_new_process_opens_a_model_that_holds_a_scaler(run, birds):
    run("kmeans birds.csv -k 2 --scale --model scaled.fdm")
    assert "fewdims.preprocessing.scaler" in modules_after("apply scaled.fdm birds.csv -o rows.csv")


def test_the_table_formats_are_those_of_the_writer():
    assert outputs.TABLE.suffixes == io.TABLE_SUFFIXES


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("pca absent.csv", 1, "absent.csv"),
        ("pca .", 1, "folder"),
        ("pca birds.csv -k 9", 1, "at most 4"),
        ("pca birds.csv -k 0", 2, "whole number from 1"),
        ("pca birds.csv -k many", 2, "'auto'"),
        ("pca birds.csv -k 1.5", 2, "a share"),
        ("svd birds.csv -k auto", 2, "whole number"),
        ("pca birds.csv --label knid", 1, "'kind'"),
        ("pca birds.csv --classes owl", 1, "owl"),
        ("pca birds.csv --decimal x", 1, "--decimal"),
        ("pca birds.csv --encoding martian", 1, "martian"),
        ("pca birds.csv --missing 99,999", 2, "one number or two"),
        ("pca birds.csv --plot p.gif", 2, ".png"),
        ("pca birds.csv --chart scree", 2, "--plot"),
        ("pca birds.csv --chart images --plot p.png", 1, "scores"),
        ("pca birds.csv -o birds.csv", 1, "overwrite"),
        ("pca birds.csv -o t.xlsx --tables t.xlsx", 1, "two outputs"),
        ("pca birds.csv -o nowhere/s.csv", 1, "nowhere"),
        ("pca sample:iris --model birds.csv", 2, "not a model"),
        ("pca birds.csv --rotation varimax --factors f.npz", 2, "rotated"),
        ("apply birds.csv birds.csv", 1, "not a fewdims model"),
        ("apply absent.fdm birds.csv", 1, "absent.fdm"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(run, birds, line, status, said):
    before = Path("birds.csv").read_bytes()
    result = run(line, status)
    assert result.stdout == ""
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert said in result.stderr.splitlines()[-1]
    assert status == 2 or len(result.stderr.splitlines()) == 1
    assert os.listdir() == ["birds.csv"]
    assert Path("birds.csv").read_bytes() == before


def test_outputs_are_checked_before_the_input_is_read(run):
    assert "nowhere" in run("pca absent.csv --report nowhere/r.html", 1).stderr


def test_no_output_may_overwrite_the_labels(run, birds):
    birds["kind"].to_csv("kinds.csv", index=False)
    assert "overwrite" in run("pca birds.csv --label kinds.csv -o kinds.csv", 1).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stop_in_mid_write_leaves_every_file_as_it_was(run, birds, monkeypatch, stop):
    def half_written(findings, path):
        path.write_text("half")
        signal.raise_signal(stop)

    Path("scores.csv").write_text("old")
    monkeypatch.setattr(outputs, "_write_workbook", half_written)
    # A background job ignores these.
    before = signal.signal(stop, signal.default_int_handler if stop == signal.SIGINT else signal.SIG_DFL)
    try:
        assert run("svd birds.csv -o scores.csv --tables t.xlsx", 130).stderr == "Stopped.\n"
    finally:
        signal.signal(stop, before)
    assert sorted(os.listdir()) == ["birds.csv", "scores.csv"]
    assert Path("scores.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (MemoryError(), "There is not enough memory."),
        (OSError(28, "No space left on device", "s.csv"), "s.csv: No space left on device."),
        (TypeError("two\nlines \x1b[2J"), "two lines \\x1b[2J"),
    ],
)
def test_errors_become_one_plain_line(error, line):
    @command()
    def fails():
        raise error

    assert CliRunner().invoke(fails).stderr == f"Error: {line}\n"


def test_a_warning_is_one_line_and_reaches_the_json(run, birds, monkeypatch):
    fit = fd.TruncatedSVD.fit

    def doubtful(*given):
        warnings.warn("It stopped short.", stacklevel=1)
        return fit(*given)

    monkeypatch.setattr(fd.TruncatedSVD, "fit", doubtful)
    result = run("svd birds.csv --json")
    assert result.stderr == "Warning: It stopped short.\n"
    assert "It stopped short." in json.loads(result.stdout)["notes"]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_drawn_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with click.Context(click.Command("any")), progress.progress_bar():
        report("pass over the rows", 1, 4)
        report("[red] steps", 7)
    out, err = capsys.readouterr()
    assert out == ""
    assert ("[red] steps 7" in err) == terminal


def test_the_list_of_commands_is_uncut_and_in_the_manual(run):
    listing = run("--help").stdout.partition("Commands:")[2]
    assert "..." not in listing
    manual = (Path(__file__).parents[2] / "docs/command.md").read_text().partition("## `fewdims pca`")[0]
    assert [name for name in COMMANDS if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("line", ["fisher --shrinkage", "anomaly --false-alarm-rate", "tree --height"])
def test_numbers_are_read_alike(run, birds, line):
    assert run(f"{line} 5% birds.csv").stdout == run(f"{line} 0.05 birds.csv").stdout
    assert "'nan' is not a number" in run(f"{line} nan birds.csv", 2).output


def test_click_expands_no_pattern_on_windows(monkeypatch):
    asked = {}
    monkeypatch.setattr(click.Group, "main", lambda *_, **options: asked.update(options))
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    main()
    assert asked == {"windows_expand_args": False}


def test_warm_up_shows_each_job(run, monkeypatch):
    job = Mock(variants=["single", "double"])
    monkeypatch.setattr(table, "JOBS", {"first": "", "second": ""})
    monkeypatch.setattr(table, "job_named", lambda _: job)
    assert run("warm-up").stderr == "[1/2] Compiling first\n[2/2] Compiling second\n"
    assert job.compile.call_count == 4


def test_a_model_file_that_holds_the_rows_says_so(run, birds):
    result = run("tree birds.csv -k 2 --model m.fdm --json")
    assert "Warning: The model file holds the training rows" in result.stderr
    assert any("holds the training rows" in note for note in json.loads(result.stdout)["notes"])
    assert "training" not in run("pca birds.csv -k 2 --model m.fdm").stderr
