"""A progress bar on standard error, for work that takes long enough to need one."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

import click

_QUIET_SECONDS = 0.5
_STOP = "fewdims.stop_progress"


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show what the library reports of its passes and iterations, where standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from fewdims.matrix.progress import watching
    from fewdims.plot.text import visible

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    began, current = monotonic(), None

    def watcher(task: str, done: int, total: int | None) -> None:
        nonlocal current
        if monotonic() - began < _QUIET_SECONDS:
            return
        if current != (task, total):
            current = task, total
            for old in bar.task_ids:
                bar.remove_task(old)
            bar.add_task("", total=total)
            bar.start()
        bar.update(
            bar.task_ids[0], completed=done, description=visible(task if total else f"{task} {done:,}")
        )

    click.get_current_context().meta[_STOP] = bar.stop
    try:
        with watching(watcher):
            yield
    finally:
        bar.stop()


def end_progress() -> None:
    """Clear the bar away before results are printed."""
    if stop := click.get_current_context().meta.get(_STOP):
        stop()
