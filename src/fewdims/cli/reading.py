"""The FILE argument and the options on how to read it. Every command reads through `Source`."""

from __future__ import annotations

import csv
import dataclasses
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import click

from fewdims import io
from fewdims.io.paths import folder_kind
from fewdims.io.wording import advice

from .command import Decorator, Input, Output, option_group, paths
from .large import is_large, large_options, require_room, site_for
from .wording import in_command_terms

if TYPE_CHECKING:
    from fewdims.io.dataset import SquareKind

Roles: TypeAlias = Callable[["io.Dataset"], "io.Dataset"]

SUPPLEMENTARY = "it is supplementary"


@dataclasses.dataclass(frozen=True)
class Source(io.ReadOptions):
    """A file, with all that the user said about reading it.

    Reading stops where the file may be misread, and at a correlation, covariance or distance matrix unless
    the command names that kind in ``square``. A command sets ``mixed`` if it takes categorical
    variables too.
    """

    file: str = "-"
    memory: float | None = None
    workers: int | None = None
    scheduler: str | None = None
    device: str | None = None
    mixed: bool = False

    def read(self, *, square: Sequence[SquareKind] = ()) -> io.Dataset:
        """All the numbers in the file, with their names and labels. A folder has an image in each row."""
        if self._is_placed:
            raise click.UsageError("This model works in memory, so it takes no --workers or --scheduler.")
        if self.is_folder:
            return self.images()
        require_room(self.file)
        return self._checked(io.read_dataset(self.file, self.options, mixed=self.mixed), square)

    def stream(
        self, roles: Roles | None = None, extras: Sequence[str] = (), *, square: Sequence[SquareKind] = ()
    ) -> io.Dataset:
        """As `read` if the file is small. Otherwise a sample, whose ``whole`` has all the rows.

        ``roles`` may change which of the other columns give the rows' names and labels, and a sample has no
        others than those and ``extras``.
        """
        if not self.streams():
            data = self.read(square=square)
            return roles(data) if roles else data
        from fewdims.io.opening import Opening, open_rows, square_in
        from fewdims.io.scanning.survey import sample_of

        site = site_for(self.workers, self.scheduler, self.device)
        scan = open_rows(
            self.file,
            self.options,
            Opening(in_memory=False, mixed=self.mixed, site=site, roles=roles, extras=extras),
        )
        self._checked(scan.like, square)
        io.check_height(scan.n_rows, click.get_current_context().params.get("output") or "")
        whole_square = None if self.as_is else square_in(scan)
        return self._checked(whole_square or sample_of(scan), square)

    def stream_apart(self, apart: Sequence[str], *, square: Sequence[SquareKind] = ()) -> io.Dataset:
        """`stream` without some columns, which are then among the ``extras``."""
        data = dataclasses.replace(self, drop=(*self.drop, *apart)).stream(extras=apart, square=square)
        if absent := [name for name in apart if name not in data.extras]:
            raise ValueError(f"{self.file} has no column named {absent[0]!r}.")
        reasons = data.set_aside | {name: SUPPLEMENTARY for name in apart if name in data.set_aside}
        return dataclasses.replace(data, set_aside=reasons)

    def head(self, *, preview: bool = False) -> io.Dataset:
        """The first rows of a file that can be streamed. Doubts are only recorded."""
        from fewdims.io.opening import Opening, open_rows
        from fewdims.io.scanning.survey import joined

        opening = Opening(in_memory=self.transpose, only_head=True, mixed=self.mixed, preview=preview)
        blocks = open_rows(self.file, self.options, opening).each(lambda block, _: block, "reading rows")
        return worded(joined(list(islice(blocks, 2))))

    def preview(self) -> io.Dataset:
        """As `read`, but what would stop a command is only recorded."""
        if self.is_folder:
            return self.images()
        from fewdims.io.opening import Opening, read_rows

        return worded(read_rows(self.file, self.options, Opening(preview=True)))

    def streams(self) -> bool:
        return self._is_placed or (is_large(self.file) and not self.transpose)

    def images(
        self, *, grey: bool = False, size: tuple[int, ...] | None = None, sub_folders_only: bool = False
    ) -> io.Dataset:
        """The images in a folder, or one image. No output may overwrite any of them."""
        import numpy as np

        from fewdims.io.images import read_images
        from fewdims.io.scanning.classes import keep_classes

        data = read_images(self.file, grey=grey, size=size, sub_folders_only=sub_folders_only)
        self.refuse_table_options("classes", "as_is", *(["label"] if self.label == data.label_name else []))
        files = [Path(self.file).expanduser() / name for name in np.asarray(data.row_names)]
        io.check_outputs(paths(click.get_current_context(), Output), files)
        return keep_classes(data, self.classes) if self.classes else data

    def refuse_table_options(self, *allowed: str) -> None:
        """Where FILE holds images."""
        if unused := [name.replace("_", "-") for name in self.given() if name not in allowed]:
            raise click.UsageError(f"--{unused[0]} is for tables, and {self.file} is read as images.")

    @property
    def is_folder(self) -> bool:
        """Whether FILE is a folder that is no single table, and so may hold images."""
        return folder_kind(self.file) == "other"

    @property
    def options(self) -> io.ReadOptions:
        return io.ReadOptions.of(self.given())

    def given(self) -> dict[str, object]:
        """The reading options that are set."""
        fields = dataclasses.fields(io.ReadOptions)
        return {
            field.name: getattr(self, field.name)
            for field in fields
            if getattr(self, field.name) != field.default
        }

    @property
    def _is_placed(self) -> bool:
        return (self.workers, self.scheduler, self.device) != (None, None, None)

    def _checked(self, data: io.Dataset, square: Sequence[SquareKind]) -> io.Dataset:
        doubts = list(data.doubts)
        if data.square and data.square not in square:
            users = "'fewdims tree' takes" if data.square == "distance" else "'fewdims pca' and 'factor' take"
            sign = f"{self.file} is a {data.square} matrix, and this command needs a sample in each row."
            doubts.append(f"{sign} {users} such a matrix.")
        if doubts:
            raise ValueError(advice(*doubts, "To go on regardless, give $as_is.", as_is=True))
        return worded(data)


def worded(data: io.Dataset) -> io.Dataset:
    """With flags for the keywords in its sentences."""
    command = click.get_current_context().command
    layout, notes, doubts = (
        tuple(in_command_terms(text, command) for text in texts)
        for texts in (data.layout, data.notes, data.doubts)
    )
    return dataclasses.replace(data, layout=layout, notes=notes, doubts=doubts)


def split_names(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> tuple[str, ...]:
    """The callback of an option that takes names, repeated or separated by commas. Quotes protect a comma."""
    rows = csv.reader((" ".join(value.splitlines()) for value in values), skipinitialspace=True)
    return tuple(name.strip() for row in rows for name in row if name.strip())


def _marks(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> tuple[str, ...]:
    for value in values:
        if re.fullmatch(r"[-+\d., ]*\d,\d[-+\d., ]*", value):
            raise click.BadParameter(
                f"{value!r} may be one number or two. Write a decimal with a point, or repeat the option."
            )
    return split_names(ctx, param, values)


def list_option(name: str, metavar: str, help: str, *more_names: str) -> Decorator:
    return click.option(name, *more_names, metavar=metavar, multiple=True, callback=split_names, help=help)


drop_option = list_option("--drop", "A,B,C:F", "Leave these columns out.")
_ROLES = [
    click.option("--label", metavar="COLUMN|FILE", type=Input(), help="A group for each row, to colour by."),
    click.option("--annotations", metavar="FILE", type=Input(), help="A sample sheet, joined by row name."),
    list_option("--classes", "A,B", "Keep only the rows with these labels."),
    click.option("--id", metavar="COLUMN", help="The column of row names."),
    list_option("--columns", "A,B,C:F", "Use only these columns; C:F is a range."),
    drop_option,
    list_option("--categorical", "A,B", "Columns of categories that are written as numbers."),
]
_LAYOUT = [
    click.option("--sep", metavar="TEXT", help="The field separator; also 'tab' or 'space'."),
    click.option("--decimal", metavar=".|,", help="The decimal mark."),
    click.option("--header/--no-header", default=None, help="Whether the table starts with column names."),
    click.option("--header-rows", metavar="N", type=int, help="Join this many rows into the column names."),
    click.option("--table", metavar="N", type=int, help="Which of several stacked tables to read."),
    click.option("--transpose", is_flag=True, help="Each column is a sample."),
    click.option("--skip", metavar="N", type=int, help="Lines above the table."),
    click.option(
        "--missing",
        metavar="MARK",
        multiple=True,
        callback=_marks,
        help="A code for a missing value, such as -200.",
    ),
    click.option(
        "--detection-limit",
        type=click.Choice(["half", "limit", "zero"]),
        help="What to put for a value such as <0.5.",
    ),
    click.option("--keep-rows", is_flag=True, help="Keep totals, and rows with no value."),
    click.option("--encoding", metavar="NAME", help="If the text is not UTF-8: cp1252, gbk, ..."),
    click.option("--sheet", metavar="NAME|N", help="The sheet of a workbook."),
    click.option("--variable", metavar="NAME", help="The array in a .mat, .npz or .h5ad file."),
    click.option("--as-is", is_flag=True, help="Take an ambiguous file at face value, instead of stopping."),
]


def reading_options(*, roles: bool = True, streams: bool = False, device: bool = False) -> Decorator:
    """Give a command FILE and the reading options, as its argument ``source``.

    ``roles=False`` leaves out --label, --drop and the others that give roles. A command that calls
    `Source.stream` sets ``streams`` for --workers and --scheduler, and ``device`` for --device.
    """
    options = [
        click.argument("file", type=Input()),
        *(_ROLES if roles else []),
        *_LAYOUT,
        *large_options(streams, device),
    ]
    return option_group("source", Source, "Reading FILE", options)
