"""Brief timings, so that hundreds of calls can be raced in one run."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from benchmarks.harness import peak_megabytes, seconds, timed

_SECONDS_EACH = 0.5
_MOST_ROUNDS = 3
# Calls this brief start no BLAS threads that could slow the next.
_BRIEF = 1e-3


@dataclass(frozen=True)
class Call:
    """One job for fewdims and its peers. ``figure`` scores any of their results, to show that it is one job.

    A call that ``passes_through`` to LAPACK or scikit-learn stays out of the mean.
    """

    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    figure: Callable[[Any], float]
    passes_through: bool = False


@dataclass(frozen=True)
class Corner:
    """An input and the calls to race on it. ``calls`` makes the input, untimed."""

    name: str
    calls: Callable[[], Iterable[Call]]


@dataclass(frozen=True)
class Growth:
    """``prepare(size)`` gives a call, whose job takes ``size ** power`` steps."""

    name: str
    prepare: Callable[[int], Callable[[], Any]]
    size: int
    power: float = 1


def race(call: Call) -> tuple[float, list[str]]:
    """The fastest peer's time over ours, and the cells that describe it."""
    began = time.perf_counter()
    figures = {"fewdims": call.figure(call.ours())}
    runners = {"fewdims": call.ours, **call.peers}
    times: dict[str, list[float]] = {name: [] for name in runners}
    last = time.perf_counter() - began
    for _ in range(_MOST_ROUNDS):
        for name, runner in runners.items():
            if sum(times[name]) < _SECONDS_EACH:
                last, result = timed(runner, repeat_for=0.02, pause=last > _BRIEF)
                times[name].append(last)
                if name not in figures:
                    figures[name] = call.figure(result)
                del result
    best = {name: min(taken) for name, taken in times.items()}
    peer = min(call.peers, key=best.__getitem__)
    return best[peer] / best["fewdims"], [
        seconds(best["fewdims"]),
        f"{peer} {seconds(best[peer])}",
        f"{figures['fewdims']:.5g}, {figures[peer]:.5g}",
    ]


def grow(growth: Growth) -> list[str]:
    """How time and peak memory rise from one size to ten times that."""
    costs = []
    for size in growth.size, 10 * growth.size:
        call = growth.prepare(size)
        costs.append((min(timed(call)[0] for _ in range(2)), peak_megabytes(call)))
    (time_small, memory_small), (time_large, memory_large) = costs
    return [
        f"{10**growth.power:.0f}x",
        f"{time_large / time_small:.1f}x, to {seconds(time_large)}",
        f"{memory_large / memory_small:.1f}x, to {memory_large:.0f} MB",
    ]
