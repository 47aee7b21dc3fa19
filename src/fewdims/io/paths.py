"""Patterns of file names, and the order that people expect of names with numbers."""

import glob
import os
import re


def is_pattern(name: str) -> bool:
    """A file that really has such a name as ``run[1].csv`` is meant itself."""
    return glob.escape(name) != name and "://" not in name and not os.path.exists(os.path.expanduser(name))


def matching(name: str) -> list[str]:
    """The files that a pattern matches, in natural order; or the name alone if it is no pattern."""
    if not is_pattern(name):
        return [name]
    found = filter(os.path.isfile, glob.glob(os.path.expanduser(name), recursive=True))
    return sorted(found, key=lambda path: [natural_order(part) for part in path.split(os.sep)])


def natural_order(name: str) -> tuple[list[int | str], str]:
    """2.txt comes before 10.txt, whatever the letters' case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name
