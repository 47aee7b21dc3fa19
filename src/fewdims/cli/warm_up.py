"""`fewdims warm-up`."""

import click

import fewdims as fd

from .command import command, say


@command("warm-up")
def warm_up() -> None:
    """Compile every kernel now, for later runs.

    No command needs this: until a kernel is compiled, portable code gives the same answer. Run it when you
    build a container image, and before a benchmark. It takes a few minutes with an empty cache.
    """
    fd.warm_up(lambda job, done, total: say(f"[{done + 1}/{total}] Compiling {job}"))
    click.echo("Every kernel is compiled.")
