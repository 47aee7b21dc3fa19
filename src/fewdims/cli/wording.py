"""The library's messages in the command's terms: rows and columns count from 1, and a count is ``-k``."""

import re

# The readers' own messages, which count from 1 already, say "Row 3 (line 4)" or "Row 3, column 'a' of".
_PLACE = re.compile(r"\b(at row |Row (?=\d+ (?:\(counting from 0\)|is )))(\d+)(?:(, column )(\d+))?")
_GAP = re.compile(r"holds NaN(, first at .*)\. Drop or fill those cells\.")
_GAP_ADVICE = (
    r"has missing cells\1. Fill them in, leave their columns out with --drop, "
    "or use 'fewdims pca', which allows gaps."
)
_COUNT = re.compile(r"(?<!['\"\w])n_(?:components|clusters)\b(?:=('?)([\w.]+)\1)?")


def for_command_users(message: str, has_k: bool) -> str:
    message = _PLACE.sub(_from_one, message).replace(" (counting from 0)", "")
    if not has_k:
        return message
    return _COUNT.sub(lambda found: f"-k {found[2] or ''}".strip(), _GAP.sub(_GAP_ADVICE, message))


def _from_one(found: re.Match[str]) -> str:
    column = f"{found[3]}{int(found[4]) + 1}" if found[3] else ""
    return f"{found[1]}{int(found[2]) + 1}{column}"
