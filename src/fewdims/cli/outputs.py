"""The options that name outputs, and the writing of them. Every command ends in `Outputs.deliver`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from fewdims import io, plot
from fewdims.messages import Message
from fewdims.reports import vega

from .command import Decorator, Input, Output, option_group, say, warnings_shown
from .progress import end_progress
from .wording import in_command_terms

if TYPE_CHECKING:
    import pandas as pd

    from fewdims.base import Estimator
    from fewdims.persistence.pipeline import CommandModel
    from fewdims.reports.findings import Findings

P = TypeVar("P")
Writer = Callable[[Path], object]

_PLOT_OPTIONS = ("chart", "size", "dpi", "title", "axes", "ellipses")
_ELLIPSE_LEVEL = 0.95

TABLE = Output(".csv", ".tsv", ".npy", ".parquet", ".xlsx")


@dataclasses.dataclass(frozen=True)
class Outputs:
    """Where the user wants the results."""

    output: str | None = None
    plot: str | None = None
    chart: str = ""
    size: str | None = None
    dpi: float | None = None
    title: str | None = None
    axes: tuple[int, int] | None = None
    ellipses: bool = False
    report: str | None = None
    tables: str | None = None
    model: str | None = None
    json: bool = False
    verbose: bool = False

    def __post_init__(self) -> None:
        for name in _PLOT_OPTIONS:
            set_by = click.get_current_context().get_parameter_source(name)
            if set_by is click.core.ParameterSource.COMMANDLINE and not self.plot:
                raise click.UsageError(f"--{name} changes what --plot draws, so it needs --plot.")
        if self.size is not None:
            from fewdims.plot.export import size_in_pixels

            size_in_pixels(self.size)  # so that a slip is caught before the fit
        if self.report:
            vega.start_bundling()

    def deliver(
        self,
        findings: Findings,
        *,
        rows: Callable[[], pd.DataFrame] | None = None,
        model: Estimator | CommandModel | None = None,
        recipe: Mapping[str, object] | None = None,
        also: Mapping[str | None, Writer] | None = None,
    ) -> None:
        """Write the files that were asked for, all of them or none, and then print the findings.

        Parameters
        ----------
        findings : Findings
        rows : function
            Gives the table for ``-o``; see `fewdims.reports.dataset.by_row`. After `Source.stream` it must be
            a `fewdims.reports.per_row.PerRow`.
        model, recipe
            The estimator for ``--model``, and what ``fewdims apply`` will need; see `recipe.recipe_for`.
        also : mapping
            For a command's own outputs: a path, or None, and a function that writes to the path it is given.
        """
        from fewdims.reports import terminal

        if rows is not None:
            from fewdims.reports.per_row import PerRow, marked_as_sample

            findings = marked_as_sample(findings, rows.data) if isinstance(rows, PerRow) else findings
        ctx = click.get_current_context()
        findings = _reworded(findings, ctx.command)

        def with_warnings() -> Findings:
            """The terminal has shown those already, but whoever reads only a file needs them too."""
            return dataclasses.replace(findings, cautions=[*findings.cautions, *warnings_shown(ctx)])

        full_recipe = {"command": ctx.command.name, **(recipe or {})}
        captions: list[str] = []
        writers: dict[str | None, Writer] = {
            self.model: lambda path: _save_model(model, full_recipe, path),
            self.output: lambda path: _write_rows(rows, path),
            self.plot: lambda path: captions.append(self._write_plot(findings, path)),
            self.tables: lambda path: _write_workbook(with_warnings(), path),
            self.report: lambda path: _write_page(with_warnings(), _subject(ctx), path),
            **(also or {}),
        }
        asked = {path: write for path, write in writers.items() if path}
        with ExitStack() as drafts:
            for path, write in asked.items():
                write(drafts.enter_context(io.writing(path)))
        end_progress()
        if self.json:
            click.echo(terminal.as_json(with_warnings()))
        else:
            terminal.show(findings, self.verbose)
            further = [section.title.lower() for section in findings.details if section.parts]
            if further and not self.report:
                click.echo(f"\n--report FILE.html adds charts and tables: {'; '.join(further)}.")
        for caption in filter(None, captions):
            say(f"Caption: {caption}")
        if asked:
            say(f"Wrote {', '.join(asked)}")

    def _write_plot(self, findings: Findings, path: Path) -> str:
        """Returns what the figure's caption should say."""
        from fewdims.plot.export import DPI
        from fewdims.reports.findings import Figure, Plane

        figure = findings.figure(self.chart)
        if self.axes is None and not self.ellipses:
            chart = figure.draw()
        elif figure.draw_plane is not None:
            chart = figure.draw_plane(
                Plane(self.axes or figure.axes, _ELLIPSE_LEVEL if self.ellipses else None)
            )
        else:
            planes = [part.name for part in findings.parts() if isinstance(part, Figure) and part.draw_plane]
            advice = f" They change --chart {' or '.join(planes)}." if planes else ""
            raise click.UsageError(f"--axes and --ellipses do not apply to the chart {self.chart!r}.{advice}")
        notes = plot.save(chart, path, size=self.size, dpi=self.dpi or DPI, title=self.title)
        return f"{figure.note} {notes}".strip()


def output_options(
    rows: str | None, *, charts: Sequence[str] = (), model: bool = True, h5ad: bool = False
) -> Decorator:
    """Give a command the output options, as its argument ``outputs``.

    Parameters
    ----------
    rows : str or None
        What ``-o`` writes, as in "the scores". None leaves that option out.
    charts : sequence of str
        The names of the command's figures, with the one that ``--plot`` draws by default first.
    model : bool
        Whether there is a ``--model`` to save.
    h5ad : bool
        Whether ``-o`` may be an .h5ad file, which the command then writes by `single_cell.h5ad_output`.
    """
    options = []
    if rows:
        table = Output(*TABLE.suffixes, ".h5ad") if h5ad else TABLE
        endings = ", ".join(table.suffixes)
        options.append(click.option("-o", "--output", type=table, help=f"Write {rows}: {endings}."))
    if charts:
        options += [
            click.option(
                "--plot", type=Output(".png", ".svg", ".pdf"), help="Draw a chart: .png, .svg, .pdf."
            ),
            click.option(
                "--chart",
                metavar="NAME",
                type=click.Choice(charts),
                default=charts[0],
                hidden=len(charts) < 2,
                show_default=True,
                help=f"Which chart: {', '.join(charts)}.",
            ),
            click.option("--size", metavar="W[xH]", help="The chart's size, as 85mm, 7x4in or 800x600."),
            click.option(
                "--dpi",
                metavar="N",
                type=click.IntRange(10, 2400),
                help="A .png's resolution.  [default: 192]",
            ),
            click.option("--title", metavar="TEXT", help="A title above the chart."),
            click.option(
                "--axes", metavar="I,J", callback=_two_axes, help="The two components to draw, as 1,3."
            ),
            click.option("--ellipses", is_flag=True, help="Draw each group's 95% confidence ellipse."),
        ]
    options += [
        click.option("--report", type=Output(".html", ".htm"), help="Write all findings as one .html page."),
        click.option("--tables", type=Output(".xlsx"), help="Write all tables as an .xlsx workbook."),
    ]
    if model:
        help = "Save the model (.fdm), for 'fewdims apply'."
        options.append(click.option("--model", type=_ModelFile(), help=help))
    options.append(click.option("--json", is_flag=True, help="Print the result as JSON."))
    options.append(
        click.option("--verbose", is_flag=True, help="Also print the file's format and the solver's route.")
    )
    return option_group("outputs", Outputs, "Results", options)


def _two_axes(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    numbers = [int(word) if word.strip().isdecimal() else 0 for word in value.split(",")]
    if len(numbers) != 2 or min(numbers) < 1 or numbers[0] == numbers[1]:
        raise click.BadParameter(f"{value!r} is not two different numbers from 1 up, such as 1,3.")
    return numbers[0], numbers[1]


class _ModelFile(Output):
    """Any name will do, but a slip such as ``--model data.csv`` must not cost the user a file."""

    def convert(
        self, value: str | os.PathLike[str], param: click.Parameter | None, ctx: click.Context | None
    ) -> str:
        path = Path(value).expanduser()
        if path.suffix != ".fdm" and path.is_file() and path.stat().st_size and not io.is_archive(path):
            self.fail(
                f"{value!r} exists and is not a model file. Name another, such as model.fdm.", param, ctx
            )
        return super().convert(value, param, ctx)


def _reworded(findings: Findings, command: click.Command) -> Findings:
    """With the library's messages among the sentences put in the command's terms."""

    def worded(parts: Sequence[P]) -> list[P | str]:
        return [in_command_terms(part, command) if isinstance(part, Message) else part for part in parts]

    return dataclasses.replace(
        findings, cautions=worded(findings.cautions), read=worded(findings.read), found=worded(findings.found)
    )


def _save_model(model: Estimator | CommandModel | None, recipe: Mapping[str, object], path: Path) -> None:
    from fewdims.persistence.pipeline import split_steps

    assert model is not None
    split_steps(model)[1]._annotate(recipe_=recipe)
    model.save(path)


def _write_rows(rows: Callable[[], pd.DataFrame] | None, path: Path) -> None:
    from fewdims.reports.per_row import PerRow

    assert rows is not None
    if isinstance(rows, PerRow):
        io.write_blocks(rows.blocks(), rows.data.n_rows, path)
    else:
        io.write_table(rows(), path)


def _write_workbook(findings: Findings, path: Path) -> None:
    from fewdims.reports.workbook import sheets

    io.write_workbook(sheets(findings), path)


def _subject(ctx: click.Context) -> str:
    """What a page is about: FILE, after the MODEL if there is one."""
    arguments = [param for param in ctx.command.params if isinstance(param, click.Argument)]
    given = [ctx.params[str(param.name)] for param in arguments if isinstance(param.type, Input)]
    return " on ".join(Path(path).name for path in given if path != "-")


def _write_page(findings: Findings, subject: str, path: Path) -> None:
    from fewdims.reports.page import page

    path.write_text(page(findings, subject), encoding="utf-8")
