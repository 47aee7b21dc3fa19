"""The library's messages in the command's terms: rows and columns count from 1, parameters are options."""

import os
import shlex
import subprocess
from functools import partial

import click

from fewdims.messages import Column, Mention, Message, Row, reword

# The options that stand for a parameter of another name. The first that the running command has is meant.
_OPTIONS_OF = {
    "n_components": ["k"],
    "n_clusters": ["k"],
    "n_init": ["starts"],
    "n_neighbors": ["neighbors"],
    "random_state": ["seed"],
    "linkage": ["method"],
    "distance_threshold": ["height"],
    "alpha_W": ["alpha"],
    "max_features": ["max_words"],
    "y": ["target", "label"],
}


def in_command_terms(text: str, command: click.Command) -> str:
    """A `Message` as the user of this command should read it. Other text stays as it is."""
    return reword(text, partial(_worded, command))


def message_of(error: BaseException | str) -> str:
    """The text of an error or a warning, as the `Message` that it was raised with, if it was."""
    arguments = getattr(error, "args", [error])
    return arguments[0] if len(arguments) == 1 and isinstance(arguments[0], Message) else str(error)


def as_typed(flag: str, value: object) -> str:
    """An option with its value, as it can be pasted into a shell. A list repeats the option."""
    if isinstance(value, bool):
        return flag if value else f"--no-{flag.lstrip('-')}"
    items = [_as_list_item(str(item)) for item in value] if isinstance(value, list | tuple) else [str(value)]
    return " ".join(f"{flag} {_quoted(item)}" for item in items)


def _as_list_item(name: str) -> str:
    """A list option parts its value at commas, as CSV does."""
    if "," not in name and not name.startswith('"'):
        return name
    return '"' + name.replace('"', '""') + '"'


def _worded(command: click.Command, mention: Mention) -> str:
    if isinstance(mention, Row):
        return f"row {mention.index + 1}"
    if isinstance(mention, Column):
        return f"column {mention.index + 1}" if mention.name is None else str(mention)
    options = {param.name: param for param in command.params if isinstance(param, click.Option)}
    names = [name for name in (*_OPTIONS_OF.get(mention.name, ()), mention.name) if name in options]
    if not names:
        return str(mention)
    option = options[names[0]]
    flag = next((flag for flag in option.opts if flag.startswith("--")), option.opts[0])
    if mention.value is ...:
        return flag
    if mention.value is None or (mention.value is False and not option.secondary_opts):
        return f"{flag} none" if "none" in getattr(option.type, "choices", ()) else f"no {flag}"
    return as_typed(flag, mention.value)


def _quoted(word: str) -> str:
    return subprocess.list2cmdline([word]) if os.name == "nt" else shlex.quote(word)
