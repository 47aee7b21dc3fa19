"""The library's messages in the command's terms: rows and columns count from 1, and a count is ``-k``."""

import re

# The readers' own messages, which count from 1 already, say "Row 3 (line 4)" or "Row 3, column 'a' of".
_PLACE = re.compile(r"\b(at row |Row (?=\d+ (?:\(counting from 0\)|is )))(\d+)(?:(, column )(\d+))?")
_COUNT = re.compile(r"(?<!['\"\w])n_(?:components|clusters)\b(?:=('?)([\w.]+)\1)?")


def for_command_users(message: str, has_k: bool) -> str:
    message = _PLACE.sub(_from_one, message).replace(" (counting from 0)", "")
    return _COUNT.sub(lambda found: f"-k {found[2] or ''}".strip(), message) if has_k else message


def _from_one(found: re.Match[str]) -> str:
    column = f"{found[3]}{int(found[4]) + 1}" if found[3] else ""
    return f"{found[1]}{int(found[2]) + 1}{column}"
