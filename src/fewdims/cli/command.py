"""What every command does round its own work: checks its paths, and ends a mistake in one clear line."""

import dataclasses
import functools
import io
import os
import signal
import sys
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from fewdims.io.memory import memory_limit
from fewdims.io.paths import matching
from fewdims.plot.text import visible

from .progress import progress_bar
from .wording import in_command_terms, message_of

Decorator = Callable[[Callable[..., object]], Callable[..., object]]

_INTERRUPTED = 128 + signal.SIGINT
_STOPS = [stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP")]


class Input(click.Path):
    """The type of a parameter that names something to read. No output may overwrite it."""

    def __init__(self) -> None:
        super().__init__(readable=False, allow_dash=True)


class Output(click.Path):
    """The type of a parameter that names a file to write, with one of these endings if any are given."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(readable=False)
        self.name, self.suffixes = "file", suffixes

    def convert(
        self, value: str | os.PathLike[str], param: click.Parameter | None, ctx: click.Context | None
    ) -> str:
        if self.suffixes and Path(value).suffix.lower() not in self.suffixes:
            self.fail(f"{value!r} must end in {' or '.join(self.suffixes)}.", param, ctx)
        return os.fsdecode(super().convert(value, param, ctx))


class Command(click.Command):
    """Checks each `Output` before it starts, and shows progress, warnings and errors plainly."""

    def invoke(self, ctx: click.Context) -> object:
        from fewdims.io import check_outputs

        with _mistakes_in_one_line(ctx), _plain_warnings(ctx), _clean_stop():
            check_outputs(paths(ctx, Output), [file for path in paths(ctx, Input) for file in matching(path)])
            with memory_limit(ctx.params.get("memory")), progress_bar():
                return super().invoke(ctx)

    def get_short_help_str(self, limit: int = 45) -> str:
        """The whole first sentence, which the list of commands wraps rather than cuts."""
        return super().get_short_help_str(sys.maxsize)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = defaultdict(list)
        for param in self.params:
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                records[getattr(self.callback, "headings", {}).get(param.name, "Options")].append(record)
        for heading, rows in records.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


command = functools.partial(click.command, cls=Command)


def option_group(
    name: str, bundle: type, heading: str, options: Sequence[Decorator], **fixed: object
) -> Decorator:
    """Add options to a command, whose argument ``name`` is a dataclass of their values and ``fixed``."""
    fields = [field.name for field in dataclasses.fields(bundle)]

    def decorate(function: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(function)
        def bundled(**given: object) -> object:
            values = {field: given.pop(field) for field in fields if field in given}
            return function(**given, **{name: bundle(**values, **fixed)})

        vars(bundled)["headings"] = getattr(function, "headings", {}) | dict.fromkeys(fields, heading)
        for option in reversed(options):
            option(bundled)
        return bundled

    return decorate


def paths(ctx: click.Context, kind: type[click.Path]) -> list[str]:
    """The values given to the command's parameters of one type."""
    given = [ctx.params[str(param.name)] for param in ctx.command.params if isinstance(param.type, kind)]
    return [path for value in given if value for path in (value if isinstance(value, tuple) else [value])]


def warnings_shown(ctx: click.Context) -> list[str]:
    return ctx.meta.setdefault("fewdims.warnings", [])


def say(text: str) -> None:
    """A line on standard error, which keeps standard output for results."""
    print(visible(text), file=sys.stderr)


@contextmanager
def _mistakes_in_one_line(ctx: click.Context) -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except BrokenPipeError:
        raise  # Click ends quietly when a reader such as `head` has left.
    except (ValueError, TypeError, OSError, MemoryError) as error:
        raise click.ClickException(visible(in_command_terms(_message(error), ctx.command))) from error


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return message_of(error) or (
        "There is not enough memory." if isinstance(error, MemoryError) else repr(error)
    )


@contextmanager
def _plain_warnings(ctx: click.Context) -> Iterator[None]:
    def show(message: Warning | str, *where: object, **more: object) -> None:
        if (text := in_command_terms(message_of(message), ctx.command)) not in warnings_shown(ctx):
            warnings_shown(ctx).append(text)
            say(f"Warning: {text}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


@contextmanager
def _clean_stop() -> Iterator[None]:
    """Ctrl-C, `kill` and a closed terminal all unwind the stack, which removes any half-written file."""
    before = {}
    if threading.current_thread() is threading.main_thread():
        # A signal that is ignored, as under nohup, stays so.
        stops = [stop for stop in _STOPS if signal.getsignal(stop) is not signal.SIG_IGN]
        before = {stop: signal.signal(stop, signal.default_int_handler) for stop in stops}
    try:
        yield
    except KeyboardInterrupt:
        with suppress(OSError):  # The terminal may be gone.
            say("Stopped.")
        raise click.exceptions.Exit(_INTERRUPTED) from None
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
