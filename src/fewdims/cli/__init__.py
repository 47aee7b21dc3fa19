"""The command line: a table of commands (table.py) and one runner (runner.py). It holds no mathematics."""

import atexit
import gc

import click

from fewdims import __version__

from .table import COMMANDS, module_of


class _Program(click.Group):
    """Imports a command's module only when it is asked for."""

    def __call__(self, *args: object, **kwargs: object) -> object:
        """Run as the program. The library does none of this to a process that is not its own."""
        # Collecting garbage as usual would take a sixth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # A pattern such as "part*.npy" is one input, which the reader expands.
        return super().__call__(*args, windows_expand_args=False, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(module_of(cmd_name), cmd_name.replace("-", "_")) if cmd_name in COMMANDS else None


@click.group(
    "fewdims",
    cls=_Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="fewdims %(version)s")
def main() -> None:
    """Dimensionality reduction: PCA, SVD and the methods around them.

    \b
    Try:  fewdims pca sample:digits --report digits.html
    """
