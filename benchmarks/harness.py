"""Times one case: fewdims and its peers in turn, on the same input, scored by one evaluator."""

import os
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar
from unittest.mock import patch

from .case import Answer, Case, Race, SelfTimed

T = TypeVar("T")

# Idle BLAS threads spin for a moment, which would slow whoever runs next.
_PAUSE = 0.1
# Both sides get as many rounds as the slower one fits in this time.
_SECONDS_EACH = 2.5
_MAX_ROUNDS = 5
# A warm-up changes so long a call by little, so it is not repeated.
_SLOW = 4.0


@dataclass(frozen=True)
class Result:
    """The best time of one side, and the accuracy of its answer."""

    name: str
    seconds: float
    accuracy: float


def run(case: Case, with_peers: bool = True) -> tuple[Result, Result | None]:
    """Our result, and that of the fastest peer."""
    with warnings.catch_warnings(action="ignore"), closing(case.prepare()) as race:
        compile_kernels(race)
        calls = {"fewdims": race.ours, **(race.peers if with_peers else {})}
        warm_up, accuracy = {}, {}
        for name, call in calls.items():
            warm_up[name], answer = timed(call)
            accuracy[name] = float(race.accuracy(answer))
            del answer

        times = {name: [first] if first > _SLOW else [] for name, first in warm_up.items()}
        repeated = [name for name in calls if not times[name]]
        slowest = max((warm_up[name] for name in repeated), default=_SECONDS_EACH)
        for _ in range(min(max(int(_SECONDS_EACH / slowest), 1), _MAX_ROUNDS)):
            for name in repeated:
                times[name].append(timed(calls[name])[0])

    ours, *peers = (Result(name, min(times[name]), accuracy[name]) for name in calls)
    return ours, min(peers, key=lambda peer: peer.seconds, default=None)


def compile_kernels(race: Race[Answer]) -> None:
    """Run our side once on its kernels, so that the cache holds all that it may choose."""
    with patch.dict(os.environ, FEWDIMS_KERNELS=os.environ.get("FEWDIMS_KERNELS") or "compiled"):
        race.ours()


def timed(call: Callable[[], T]) -> tuple[float, T]:
    """The seconds that a call takes, and its answer."""
    time.sleep(_PAUSE)
    start = time.perf_counter()
    answer = call()
    if isinstance(answer, SelfTimed):
        return answer.seconds, answer.answer
    return time.perf_counter() - start, answer


def fewest_iterations(reaches_goal: Callable[[int], bool], most: int) -> int:
    """About the fewest iterations in which a peer reaches our objective, and ``most`` if it never does."""
    count = 2
    while count < most and not reaches_goal(count):
        count += max(count // 2, 1)
    return min(count, most)
