"""The benchmark harness: its verdicts, its repeats, and the comparison of saved figures."""

import json

import pytest
from click.testing import CliRunner

from benchmarks import __main__ as program
from benchmarks import harness
from benchmarks.case import Case, Measure, Race, SelfTimed, Unavailable

ERROR = Measure("error", "lower", rtol=0.01)


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(harness, "_PAUSE", 0)


def case(name, ours, **peers):
    """Each side is an error and the seconds that it reports."""
    calls = {peer: lambda side=side: SelfTimed(*side) for peer, side in peers.items()}
    return Case(name, "function", lambda: Race(lambda: SelfTimed(*ours), calls, float), ERROR, floor=2)


def table(monkeypatch, cases, *words):
    monkeypatch.setattr(program, "all_cases", lambda: {case.name: case for case in cases})
    return CliRunner().invoke(program.main, list(map(str, words)))


def test_the_ratio_is_against_the_fastest_peer(monkeypatch):
    done = table(monkeypatch, [case("sort", (1, 0.2), slow=(1, 9), quick=(1, 0.3))])
    assert "| sort | function | **1.5x** | 2x (missed) | 0.2 s | quick 0.3 s | error 1, 1 |" in done.output
    assert done.exit_code == 0


@pytest.mark.parametrize(("error", "status"), [(0.5, 0), (1.005, 0), (1.02, 1), (float("nan"), 1)])
def test_a_worse_answer_fails(monkeypatch, error, status):
    done = table(monkeypatch, [case("sort", (error, 0.1), peer=(1, 1))])
    assert (done.exit_code, "FAILED" in done.output) == (status, bool(status))


def test_measures_know_their_direction_and_what_is_enough():
    assert not Measure("AUC", "higher").passes(0.8, 0.9)
    assert Measure("AUC", "higher").passes(0.9, 0.8)
    assert Measure("residual", "lower", enough=1e-9).passes(1e-10, 1e-15)
    assert not Measure("residual", "lower", enough=1e-9).passes(1e-8, 1e-15)


def test_both_sides_get_the_same_repeats_and_a_slow_peer_one_call():
    calls = []

    def side(name, seconds):
        return lambda: calls.append(name) or SelfTimed(0, seconds)

    race = Race(side("ours", 0.01), {"peer": side("peer", 0.8), "slow": side("slow", 60)}, float)
    harness.run(Case("", "function", lambda: race, ERROR))
    # One more of ours compiles the kernels.
    assert [calls.count(name) for name in ("ours", "peer", "slow")] == [5, 4, 1]


def test_saved_figures_are_compared_by_geometric_mean(monkeypatch, tmp_path):
    saved = tmp_path / "old.json"
    table(monkeypatch, [case("a", (1, 0.8)), case("b", (1, 0.1))], "--ours", "--save", saved)
    assert json.loads(saved.read_text())["a"] == {"seconds": 0.8, "accuracy": 1}
    done = table(monkeypatch, [case("a", (1, 0.1)), case("b", (1, 0.2))], "--against", saved)
    assert "Geometric mean of 2 ratios: 2.00x.\nLowest: 0.50x (b)." in done.output


def test_cases_are_picked_by_name_and_skipped_with_their_reason(monkeypatch):
    def prepare():
        raise Unavailable("no device")

    done = table(monkeypatch, [Case("gpu", "function", prepare, ERROR), case("cpu", (1, 1))], "gpu")
    assert "skipped: no device" in done.output
    assert "cpu" not in done.output


def test_every_family_imports_and_names_its_cases_apart():
    cases = program.all_cases()
    families = {key.split(":")[0] for key in cases}
    assert len(cases) == sum(len(getattr(program.families, name).CASES) for name in families)
