"""Users' text, made fit to show in a chart, a page or a terminal."""

import re
from collections.abc import Iterable

# Control characters, those that reorder a line, and those that XML cannot hold.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_BREAKS = re.compile(r"[\t\r\n]+")


def visible(value: object) -> str:
    """The value as one line of text, with any control character spelled out so that it cannot act."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], _BREAKS.sub(" ", str(value)))


def shortened(value: object, length: int) -> str:
    """The value as `visible` text, cut to a length with an ellipsis."""
    text = visible(value)
    return text if len(text) <= length else text[: length - 1] + "…"


def abbreviated(values: Iterable[object], length: int) -> list[str]:
    """Names cut to a length. Those that start alike, as items of one question do, keep where they differ."""
    names = [visible(value) for value in values]
    if all(len(name) <= length for name in names):
        return names
    ordered, head = sorted(set(names)), length // 4
    short = {}
    for at, name in enumerate(ordered):
        neighbours = ordered[max(at - 1, 0) : at] + ordered[at + 1 : at + 2]
        shared = max((_shared_length(name, other) for other in neighbours), default=0)
        if len(name) <= length or shared < length // 2:
            short[name] = shortened(name, length)
        else:
            word_start = max(name.rfind(" ", 0, shared) + 1, shared - head)
            start = min(word_start, len(name) - (length - head - 1))
            short[name] = shortened(f"{name[:head]}…{name[start:]}", length)
    return [short[name] for name in names]


def _shared_length(name: str, other: str) -> int:
    differences = (at for at, (ours, theirs) in enumerate(zip(name, other, strict=False)) if ours != theirs)
    return next(differences, min(len(name), len(other)))
