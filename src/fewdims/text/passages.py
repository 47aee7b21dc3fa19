"""The passage of a document that best matches a query."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

# A passage is two of these pieces, which end at a space where there is one. Passages overlap by one piece.
_PIECE = re.compile(r".{1,80}(?: |$)|.{80}")


def best_passages(texts: Sequence[str], score: Callable[[list[str]], np.ndarray]) -> list[str]:
    """For each text, the first of its passages to which ``score`` gives the most, on one line."""
    passages = [_passages(" ".join(text.split())) for text in texts]
    scores = score([passage for own in passages for passage in own])
    starts = np.cumsum([0, *map(len, passages)])
    best = [int(scores[start:stop].argmax()) for start, stop in pairwise(starts)]
    return [_with_ellipses(own, index) for own, index in zip(passages, best, strict=True)]


def _passages(line: str) -> list[str]:
    pieces = _PIECE.findall(line)
    return [first + second for first, second in pairwise(pieces)] or [line]


def _with_ellipses(passages: list[str], index: int) -> str:
    before, after = "…" if index > 0 else "", "…" if index < len(passages) - 1 else ""
    return before + passages[index].strip() + after
