"""The command line. It parses, calls the library and prints; the mathematics lives elsewhere.

A command's module imports nothing heavy at its top, so that ``--help`` answers at once. It defines a
function of the command's name, as pca.py does, and has a line in ``COMMANDS``. If ``fewdims apply`` should do
more with its models than transform rows, it also defines ``apply_model``, as apply.py does.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

import click

from fewdims import __version__

from .start import start_quickly

# Each command, in the order that --help lists them, and the module here that defines a function of its name.
COMMANDS = {
    "pca": "pca",
    "svd": "svd",
    "factor": "factor",
    "fisher": "fisher",
    "pcr": "pcr",
    "kmeans": "kmeans",
    "nmf": "nmf",
    "topics": "topics",
    "lsi": "lsi",
    "search": "lsi",
    "tree": "tree",
    "lle": "lle",
    "ratings": "ratings",
    "recommend": "ratings",
    "anomaly": "anomaly",
    "image": "images",
    "denoise": "denoise",
    "faces": "images",
    "apply": "apply",
    "peek": "peek",
}


def module_of(command: str) -> ModuleType:
    return import_module(f"{__name__}.{COMMANDS[command]}")


class _LazyGroup(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the program."""
        start_quickly()
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(module_of(cmd_name), cmd_name) if cmd_name in COMMANDS else None


@click.group(
    "fewdims",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="fewdims %(version)s")
def main() -> None:
    """Find the few dimensions that explain your data.

    \b
    Try:  fewdims pca sample:digits --report digits.html
    """
