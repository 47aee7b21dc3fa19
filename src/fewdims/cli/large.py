"""The options for files that are too large to load, and the choice between loading and streaming."""

from __future__ import annotations

import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import click

from fewdims.io.memory import free_bytes, in_units, require_memory
from fewdims.io.paths import is_pattern

from .command import Decorator

if TYPE_CHECKING:
    from fewdims.io.scanning.scan import Site

# Reading a table and fitting it take a few times the memory of its numbers.
_COPIES = 4
_LEAST_MEMORY, _AT_A_GLANCE = 10**6, 10**8
_PREFIXES = " kmgt"


class _Size(click.ParamType):
    name = "size"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if not (parts := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([kmgt])(i?)b?", str(value).strip().lower())):
            self.fail(f"{value!r} is not a size such as 500MB or 4GB.", param, ctx)
        n_bytes = float(parts[1]) * (1024 if parts[3] else 1000) ** _PREFIXES.index(parts[2])
        if n_bytes < _LEAST_MEMORY:
            self.fail(
                f"{value!r} is too little to work in. Allow at least {in_units(_LEAST_MEMORY)}.", param, ctx
            )
        return n_bytes


def large_options(streams: bool, device: bool) -> list[Decorator]:
    use = "A larger file is read a block at a time" if streams else "A larger file is refused"
    options: list[Decorator] = [
        click.option(
            "--memory", type=_Size(), help=f"For the data, such as 2GB. {use}.  [default: what is free]"
        )
    ]
    if streams:
        options += [
            click.option(
                "--workers", metavar="N", type=click.IntRange(1), help="Share the work among N processes."
            ),
            click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
        ]
    if device:
        options.append(
            click.option("--device", metavar="cuda", help="Fit on a GPU, through PyTorch or CuPy.")
        )
    return options


def is_long(file: str) -> bool:
    """Whether reading all of it would keep someone waiting who only wants a look."""
    return is_large(file) or _footprint(file) > _AT_A_GLANCE


def is_large(file: str) -> bool:
    """Whether this is better streamed than loaded. Shards always are."""
    return is_pattern(file) or _COPIES * _footprint(file) > free_bytes()


def require_room(file: str) -> None:
    """Refuse at once to load what cannot fit."""
    if n_bytes := _footprint(file):
        advice = f"'fewdims {click.get_current_context().info_name}' needs all the rows at once here."
        require_memory(n_bytes, f"Loading {file}", f"{advice} Give it fewer rows, or more memory.")


def _footprint(file: str) -> int:
    """0 where it cannot be told before the file is read."""
    from fewdims.io.opening import footprint

    return footprint(file)


def site_for(workers: int | None = None, scheduler: str | None = None, device: str | None = None) -> Site:
    """Where the passes will run. A cluster lasts as long as the command."""
    if sum(choice is not None for choice in (workers, scheduler, device)) > 1:
        raise click.UsageError("Give only one of --workers, --scheduler and --device.")
    from fewdims.matrix.sites import Here, on_cluster, on_device

    if workers is None and scheduler is None:
        return Here() if device is None else on_device(device)
    import logging

    # Dask reports there, with a traceback, each result that it was waiting for when it was stopped.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    with nullcontext() if scheduler else _stops_deferred():
        return click.get_current_context().with_resource(on_cluster(scheduler, workers))


@contextmanager
def _stops_deferred() -> Iterator[None]:
    """Hold Ctrl-C and `kill` back while workers start, since Dask cannot stop cleanly half way."""
    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Starting it later would unblock the signal.
    caught: list[int] = []
    stops = signal.SIGINT, signal.SIGTERM
    handlers = {stop: signal.signal(stop, lambda number, _: caught.append(number)) for stop in stops}
    # The workers inherit the mask, so the terminal's Ctrl-C does not reach them.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if caught:
            signal.raise_signal(caught[0])
