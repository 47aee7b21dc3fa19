"""The results as a Markdown table."""

from .case import Case
from .harness import Result

_COLUMNS = ("Case", "Interface", "Ratio", "Floor", "fewdims", "Beside", "Accuracy: ours, theirs")
HEADER = f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|"


def row(case: Case, ours: Result, other: Result | None) -> str:
    """``other`` is the fastest peer, or an earlier run of fewdims."""
    ratio = beside = ""
    accuracy = f"{case.measure.name} {ours.accuracy:.5g}"
    if other is not None:
        ratio = f"**{other.seconds / ours.seconds:.3g}x**"
        beside = f"{other.name} {duration(other.seconds)}"
        accuracy += f", {other.accuracy:.5g}"
    if is_worse(case, ours, other):
        accuracy += " (**FAILED**)"
    cells = (case.name, case.interface, ratio, _floor(case, ours, other), duration(ours.seconds), beside)
    return f"| {' | '.join([*cells, accuracy])} |"


def is_worse(case: Case, ours: Result, other: Result | None) -> bool:
    return other is not None and not case.measure.passes(ours.accuracy, other.accuracy)


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def _floor(case: Case, ours: Result, other: Result | None) -> str:
    if case.max_seconds is not None:
        floor, missed = duration(case.max_seconds), ours.seconds > case.max_seconds
    elif case.floor is not None and other is not None:
        floor, missed = f"{case.floor:g}x", other.seconds / ours.seconds < case.floor
    else:
        return ""
    return f"{floor} (missed)" if missed else floor
