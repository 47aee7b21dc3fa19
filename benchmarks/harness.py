"""Times one case: fewdims and its peers in turn, on the same input, scored by one evaluator."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import scipy.linalg  # noqa: F401  # Loads BLAS, so that its kernel can be named.
from threadpoolctl import threadpool_info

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
    first, result = timed(race.ours)
    calls = {"fewdims": race.ours, **race.peers}
    accuracy = {"fewdims": race.accuracy(result)}
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_MOST_ROUNDS):
        for name, call in calls.items():
            if sum(times[name]) < _SECONDS_EACH:
                taken, result = timed(call, repeat_for=0.05)
                times[name].append(taken)
                if name not in accuracy:
                    accuracy[name] = race.accuracy(result)
    del result
    ours, peer = min(times["fewdims"]), min(race.peers, key=lambda name: min(times[name]))
    ratio = min(times[peer]) / ours
    goal = "" if case.floor is None else f"{case.floor:g}, {case.target:g}{' MISSED' * (ratio < case.floor)}"
    cells = [case.name, f"**{ratio:.1f}x**", goal, seconds(ours), f"{peer} {seconds(min(times[peer]))}"]
    cells += [
        f"{case.measure} {accuracy['fewdims']:.4g}, {accuracy[peer]:.4g}",
        f"{peak_megabytes(race.ours):.0f}",
    ]
    race.close()
    return f"| {' | '.join([*cells, seconds(first)])} |"


HEADER = (
    "| Case | Ratio | Floor, target | fewdims | Fastest peer "
    "| Accuracy: ours, the peer's | Peak MB | First call |\n"
    "|---|---|---|---|---|---|---|---|"
)


def timed(call: Callable[[], Any], repeat_for: float = 0, pause: bool = True) -> tuple[float, Any]:
    """The least time of the calls that fit in ``repeat_for`` seconds, or of one, and the last result."""
    time.sleep(_PAUSE * pause)
    best, began = float("inf"), time.perf_counter()
    while True:
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
        if time.perf_counter() - began > repeat_for:
            return best, result


def peak_megabytes(call: Callable[[], Any]) -> float:
    """What the call allocates at its height, its result included."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def seconds(taken: float) -> str:
    return f"{taken * 1e3:.3g} ms" if taken < 0.1 else f"{taken:.3g} s"


def blas_in_use() -> str:
    kinds = {
        f"{info.get('architecture')} kernel, {info['num_threads']} threads" for info in threadpool_info()
    }
    return "; ".join(sorted(kinds))
