"""The FILE argument and the options on how to read it. Every command reads through `Source`."""

from __future__ import annotations

import csv
import dataclasses
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fewdims import io
from fewdims.io.paths import is_pattern

from .command import Decorator, Input, Output, option_group, paths
from .large import is_large, large_options, require_room, site_for

if TYPE_CHECKING:
    import pandas as pd

    from fewdims.io.dataset import SquareKind
    from fewdims.io.scanning.scan import Scan

    Roles = Callable[[io.Dataset], io.Dataset]


@dataclasses.dataclass(frozen=True)
class Source(io.ReadOptions):
    """A file, with all that the user said about reading it."""

    file: str = "-"
    memory: float | None = None
    workers: int | None = None
    scheduler: str | None = None
    device: str | None = None

    def read(self, *, square: Sequence[SquareKind] = (), mixed: bool = False) -> io.Dataset:
        """All the numbers in the file, with their names and labels. A folder has an image for each row."""
        if self._is_placed:
            raise click.UsageError("This model works in memory, so it takes no --workers or --scheduler.")
        if self.is_folder:
            return self.images()
        require_room(self.file)
        if not is_pattern(self.file):
            return self._checked(io.read_dataset(self.file, self, mixed=mixed), square)
        from fewdims.io.scanning.survey import every_row

        return every_row(self._scan())

    def stream(
        self, roles: Roles | None = None, extras: Sequence[str] = (), *, square: Sequence[SquareKind] = ()
    ) -> io.Dataset:
        """As `read` if the file is small. Otherwise a sample, whose ``whole`` has all the rows.

        Fit to `report.dataset.all_rows`, and deliver a `report.per_row.PerRow`: both serve either case.
        ``roles`` may change which of the other columns give the rows' names and labels, and a sample has no
        others than those and ``extras``.
        """
        if not self.streams():
            data = self.read(square=square)
            return roles(data) if roles else data
        from fewdims.io.scanning.survey import sample_of

        scan = self._scan(roles, extras)
        io.check_height(scan.n_rows, click.get_current_context().params.get("output") or "")
        return sample_of(scan)

    def _checked(self, data: io.Dataset, square: Sequence[SquareKind]) -> io.Dataset:
        if data.square and data.square not in square:
            user = "'fewdims tree' takes" if data.square == "distance" else "'fewdims pca' and 'factor' take"
            raise ValueError(
                f"{self.file} is a {data.square} matrix, and this command needs a sample in each row. "
                f"{user} such a matrix. If its rows are samples after all, give --as-is."
            )
        return data

    @property
    def is_folder(self) -> bool:
        return Path(self.file).expanduser().is_dir()

    def images(self, **options: Any) -> io.Dataset:
        """The images in a folder, or one image. No output may overwrite any of them."""
        import numpy as np

        from fewdims.io.images import read_images
        from fewdims.io.labels import keep_classes

        data = read_images(self.file, **options)
        self.refuse_table_options("classes", *["label"] * (self.label == data.label_name))
        files = [Path(self.file).expanduser() / name for name in np.asarray(data.row_names)]
        io.check_outputs(paths(click.get_current_context(), Output), files)
        return keep_classes(data, self.classes) if self.classes else data

    def streams(self) -> bool:
        return self._is_placed or is_large(self.file)

    def head(self) -> io.Dataset:
        """The first rows of a file that `streams`."""
        from fewdims.io.scanning.opening import open_shards

        return open_shards(self.file, io.ReadOptions(**self.given())).head

    @property
    def _is_placed(self) -> bool:
        return (self.workers, self.scheduler, self.device) != (None, None, None)

    def _scan(self, roles: Roles | None = None, extras: Sequence[str] = ()) -> Scan:
        from fewdims.io.scanning.opening import open_shards, scan_shards

        options = io.ReadOptions(**self.given())
        shards = open_shards(self.file, options)
        shards.head = roles(shards.head) if roles else shards.head
        return scan_shards(shards, options, site_for(self.workers, self.scheduler, self.device), extras)

    def stream_apart(
        self, apart: Sequence[str], *, square: Sequence[SquareKind] = ()
    ) -> tuple[io.Dataset, pd.DataFrame | None]:
        """`stream` without some columns, which come in a frame of their own if any are named."""
        data = dataclasses.replace(self, drop=(*self.drop, *apart)).stream(extras=apart, square=square)
        if absent := [name for name in apart if name not in data.extras]:
            raise ValueError(f"{self.file} has no column named {absent[0]!r}.")
        reasons = data.set_aside | {name: "it is supplementary" for name in apart if name in data.set_aside}
        return dataclasses.replace(data, set_aside=reasons), data.extras[
            list(dict.fromkeys(apart))
        ] if apart else None

    def refuse_table_options(self, *allowed: str) -> None:
        """Where FILE holds images."""
        if unused := [name for name in self.given() if name not in allowed]:
            raise click.UsageError(f"--{unused[0]} is for tables, and {self.file} is read as images.")

    def given(self) -> dict[str, Any]:
        """The reading options that are set."""
        options = {field.name: getattr(self, field.name) for field in dataclasses.fields(io.ReadOptions)}
        defaults = io.ReadOptions()
        return {name: value for name, value in options.items() if value != getattr(defaults, name)}


def split_names(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> tuple[str, ...]:
    """The callback of an option that takes names, repeated or parted by commas. Quotes protect a comma."""
    rows = csv.reader((" ".join(value.splitlines()) for value in values), skipinitialspace=True)
    return tuple(name.strip() for row in rows for name in row if name.strip())


def _marks(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> tuple[str, ...]:
    for value in values:
        if re.search(r"\d,\d", value):
            raise click.BadParameter(
                f"{value!r} may be one number or two. Write a decimal with a point, or repeat the option."
            )
    return split_names(ctx, param, values)


def list_option(name: str, metavar: str, help: str, *more_names: str) -> Decorator:
    return click.option(name, *more_names, metavar=metavar, multiple=True, callback=split_names, help=help)


drop_option = list_option("--drop", "A,B,C:F", "Leave these columns out.")
_ROLES = [
    click.option("--label", metavar="COLUMN|FILE", type=Input(), help="A group for each row, to colour by."),
    list_option("--classes", "A,B", "Keep only the rows with these labels."),
    click.option("--id", metavar="COLUMN", help="The column of row names."),
    list_option("--columns", "A,B,C:F", "Use only these columns; C:F is a range."),
    drop_option,
    list_option("--categorical", "A,B", "Columns of categories that are written as numbers."),
]
_LAYOUT = [
    click.option("--sep", metavar="TEXT", help="What parts the cells; also 'tab' or 'space'."),
    click.option("--decimal", metavar=".|,", help="The decimal mark."),
    click.option("--header/--no-header", default=None, help="Whether the table starts with column names."),
    click.option("--skip", metavar="N", type=int, help="Lines above the table."),
    click.option(
        "--missing",
        metavar="MARK",
        multiple=True,
        callback=_marks,
        help="A mark for a missing number, such as -200.",
    ),
    click.option("--encoding", metavar="NAME", help="If the text is not UTF-8: cp1252, gbk, ..."),
    click.option("--sheet", metavar="NAME|N", help="The sheet of a workbook."),
    click.option("--variable", metavar="NAME", help="The array in a .mat or .npz file."),
    click.option("--as-is", is_flag=True, help="Take an ambiguous file at face value, instead of stopping."),
]


def reading_options(*, roles: bool = True, streams: bool = False, device: bool = False) -> Decorator:
    """Give a command FILE and the reading options, as its argument ``source``.

    ``roles=False`` leaves out --label, --classes, --id, --columns and --drop. A command that calls
    `Source.stream` sets ``streams`` for --workers and --scheduler, and ``device`` for --device.
    """
    options = [
        click.argument("file", type=Input()),
        *_ROLES * roles,
        *_LAYOUT,
        *large_options(streams, device),
    ]
    return option_group("source", Source, "Reading FILE", options)
