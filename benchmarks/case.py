"""What a benchmark case is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

Answer = TypeVar("Answer")


class Unavailable(Exception):
    """The case lacks its data or its device, and is skipped."""


@dataclass(frozen=True)
class Measure:
    """A measure of accuracy, and the rule for when our answer is worse than the peer's.

    Attributes
    ----------
    name : str
    better : {"lower", "higher"}
    rtol : float
        The relative difference that counts as a tie.
    enough : float, optional
        A figure that passes whatever the peer reaches, such as the promised residual.
    """

    name: str
    better: Literal["lower", "higher"]
    rtol: float = 1e-3
    enough: float | None = None

    def passes(self, ours: float, peer: float) -> bool:
        sign = 1 if self.better == "lower" else -1
        if self.enough is not None and sign * ours <= sign * self.enough:
            return True
        return sign * (ours - peer) <= self.rtol * abs(peer)


@dataclass(frozen=True)
class Race(Generic[Answer]):
    """Calls that do the same job on the same input.

    Attributes
    ----------
    ours : callable
    peers : mapping of str to callable
        The fastest is reported, so each must be set up to reach our accuracy where it can.
    accuracy : callable
        Scores the answer of any of the calls, untimed.
    close : callable
        Releases what the input holds, such as a cluster.
    """

    ours: Callable[[], Answer]
    peers: Mapping[str, Callable[[], Answer]]
    accuracy: Callable[[Answer], float]
    close: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Case:
    """One row of the table.

    Attributes
    ----------
    name : str
        The method and its input. Saved figures are matched by it.
    interface : {"function", "estimator", "command", "script", "cold script"}
        A cold script starts with an empty compile cache.
    prepare : callable
        Makes the input and imports the peers, untimed. It should use only the public names of fewdims, so
        that the case also runs on another release.
    measure : Measure
    floor : float, optional
        The least ratio of the peer's time to ours that is acceptable.
    max_seconds : float, optional
        The longest time of ours that is acceptable.
    large : bool
        It takes minutes, and runs only with ``--large``.
    """

    name: str
    interface: Literal["function", "estimator", "command", "script", "cold script"]
    prepare: Callable[[], Race]
    measure: Measure
    floor: float | None = None
    max_seconds: float | None = None
    large: bool = False


@dataclass(frozen=True)
class SelfTimed(Generic[Answer]):
    """What a call returns if only a part of it counts, which it has timed itself."""

    answer: Answer
    seconds: float
