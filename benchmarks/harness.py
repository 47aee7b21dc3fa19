"""Times one case: fewdims and its peers in turn, on the same input, scored by one evaluator."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Idle BLAS threads spin for a moment, which would slow whoever runs next.
_PAUSE = 0.15
_SECONDS_EACH = 3.0
_MOST_ROUNDS = 7


@dataclass(frozen=True)
class Race:
    """Calls that do the same job. ``accuracy`` turns the result of any of them into a figure."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    accuracy: Callable[[Any], float]
    close: Callable[[], Any] = lambda: None


@dataclass(frozen=True)
class Case:
    """``prepare`` makes the input, untimed. ``measure`` names what ``accuracy`` gives."""

    name: str
    prepare: Callable[[], Race]
    measure: str
    floor: float | None = None
    target: float | None = None


def run(case: Case) -> str:
    """One row of the table, against the fastest peer. Times are the best of a few rounds."""
    race = case.prepare()
    first, result = _timed(race.ours)
    calls = {"fewdims": race.ours, **race.peers}
    accuracy = {"fewdims": race.accuracy(result)}
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_MOST_ROUNDS):
        for name, call in calls.items():
            if sum(times[name]) < _SECONDS_EACH:
                seconds, result = _timed(call, repeat_if_brief=True)
                times[name].append(seconds)
                if name not in accuracy:
                    accuracy[name] = race.accuracy(result)
    del result
    ours, peer = min(times["fewdims"]), min(race.peers, key=lambda name: min(times[name]))
    ratio = min(times[peer]) / ours
    goal = "" if case.floor is None else f"{case.floor:g}, {case.target:g}{' MISSED' * (ratio < case.floor)}"
    cells = [case.name, f"**{ratio:.1f}x**", goal, _seconds(ours), f"{peer} {_seconds(min(times[peer]))}"]
    cells += [
        f"{case.measure} {accuracy['fewdims']:.4g}, {accuracy[peer]:.4g}",
        f"{_peak_megabytes(race.ours):.0f}",
    ]
    race.close()
    return f"| {' | '.join([*cells, _seconds(first)])} |"


HEADER = (
    "| Case | Ratio | Floor, target | fewdims | Fastest peer "
    "| Accuracy: ours, the peer's | Peak MB | First call |\n"
    "|---|---|---|---|---|---|---|---|"
)


def _timed(call: Callable[[], Any], repeat_if_brief: bool = False) -> tuple[float, Any]:
    time.sleep(_PAUSE)
    best, began = float("inf"), time.perf_counter()
    while True:
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
        if not repeat_if_brief or time.perf_counter() - began > 0.05:
            return best, result


def _peak_megabytes(call: Callable[[], Any]) -> float:
    """What the call allocates at its height, its result included."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _seconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"
