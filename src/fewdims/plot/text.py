"""Users' text, made fit to show in a chart, a page or a terminal."""

import re

# Control characters, those that reorder a line, and those that XML cannot hold.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_BREAKS = re.compile(r"[\t\r\n]+")


def visible(value: object) -> str:
    """The value as one line of text, with any control character spelled out so that it cannot act."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], _BREAKS.sub(" ", str(value)))


def shortened(value: object, length: int) -> str:
    """The same, cut to a length with an ellipsis."""
    text = visible(value)
    return text if len(text) <= length else text[: length - 1] + "…"
