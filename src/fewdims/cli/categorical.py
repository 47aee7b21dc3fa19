"""`fewdims mca`, `fewdims famd` and `fewdims ca`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import fewdims as fd
from fewdims.messages import Message

from .command import command
from .mixed import ANY_SQUARE, read_for, read_mixed, supplementary_of, supplementary_option
from .options import choice_option, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, list_option, reading_options
from .recipe import NewRows
from .runner import Result, run
from .wording import message_of

if TYPE_CHECKING:
    from fewdims.decomposition.categorical.axes import ComponentCount
    from fewdims.io import Dataset
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.reports.findings import Findings

# MCA takes a column of whole numbers as codes if it has at most this many.
_MOST_CODES = 10

_count_option = count_option(
    "Dimensions to keep: a number, a ratio of the inertia, or those above the average (auto).",
    "auto",
    default=5,
    share=True,
)
_missing_option = choice_option(
    "--missing-as",
    ["mean", "category"],
    "Whether a missing category takes the observed proportions, or is a category of its own.",
)


@command()
@_count_option
@_missing_option
@supplementary_option
@output_options("each row's coordinates", charts=["map", "rows", "columns", "contributions", "scree"])
@reading_options(streams=True)
def mca(
    source: Source,
    outputs: Outputs,
    k: ComponentCount,
    missing_as: Literal["mean", "category"],
    supplementary: tuple[str, ...],
) -> None:
    """Multiple correspondence analysis of categorical columns.

    Columns of text and of up to 10 whole numbers are categorical. Other numeric columns are supplementary.
    """
    from fewdims.preprocessing.mixed import mixed_rows
    from fewdims.reports.categorical import coordinates_of

    def fit(table: Prepared) -> fd.MCA:
        columns = [*_coded_columns(table.used), *table.used.categorical]
        if len(columns) < 2:
            raise ValueError(
                f"{source.file} has fewer than two categorical columns. Name those that are numbers "
                "with --categorical, or use 'fewdims ca' for a table of counts."
            )
        return fd.MCA(k, missing=missing_as).fit(
            mixed_rows(table.used, columns if table.used.columns else None)
        )

    read = partial(read_mixed, supplementary=supplementary, label="if alone")
    run(source, Preparation(), outputs, read=read, fit=fit, rows=coordinates_of, describe=_describe)


@command()
@_count_option
@_missing_option
@supplementary_option
@preparation_options()
@output_options(
    "each row's coordinates", charts=["rows", "map", "circle", "columns", "contributions", "scree"]
)
@reading_options(streams=True)
def famd(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: ComponentCount,
    missing_as: Literal["mean", "category"],
    supplementary: tuple[str, ...],
) -> None:
    """Factor analysis of mixed data: numeric and categorical columns together."""
    from fewdims.preprocessing.mixed import mixed_rows
    from fewdims.reports.categorical import coordinates_of

    def fit(table: Prepared) -> fd.FAMD:
        return fd.FAMD(k, missing=missing_as).fit(mixed_rows(table.used))

    read = partial(read_mixed, supplementary=supplementary, label="never")
    run(source, preparation, outputs, read=read, fit=fit, rows=coordinates_of, describe=_describe)


@command()
@_count_option
@supplementary_option
@list_option("--supplementary-rows", "A,B", "Rows to leave out of the fit, but to place on the map.")
@output_options("each row's coordinates", charts=["map", "contributions", "scree"])
@reading_options(streams=True)
def ca(
    source: Source,
    outputs: Outputs,
    k: ComponentCount,
    supplementary: tuple[str, ...],
    supplementary_rows: tuple[str, ...],
) -> None:
    """Correspondence analysis of a table of counts."""
    from fewdims.reports.categorical import coordinates_of
    from fewdims.reports.correspondence import describe

    def read(source: Source) -> Dataset:
        # A table of counts may be symmetric, and its supplementary rows must be found by name.
        data = read_mixed(
            source, supplementary, label="if alone", streams=not supplementary_rows, square=ANY_SQUARE
        )
        if not data.values.shape[1]:
            raise ValueError(f"{source.file} holds no counts. For columns of categories, use 'fewdims mca'.")
        return replace(
            data,
            categorical=(),
            set_aside=dict.fromkeys(data.categorical, "it holds no counts") | data.set_aside,
        )

    def fit(table: Prepared) -> fd.CA:
        from fewdims.matrix import MissingValueError

        try:
            return fd.CA(k).fit(table.X)
        except MissingValueError as error:
            advice = "Or keep them out of the fit, with --supplementary and --supplementary-rows."
            raise ValueError(Message("$fault $advice", fault=message_of(error), advice=advice)) from error

    def findings(result: Result[fd.CA]) -> Findings:
        table = result.table
        return describe(result.model, table.used, supplementary_of(table.used), table.data, result.rows)

    run(
        source,
        Preparation(),
        outputs,
        read=read,
        select=partial(_without_rows, supplementary_rows) if supplementary_rows else None,
        fit=fit,
        rows=coordinates_of,
        describe=findings,
    )


def apply_model(model: fd.MCA | fd.FAMD | fd.CA, new: NewRows, outputs: Outputs) -> None:
    """Give new rows their coordinates."""
    from fewdims.reports.applied import describe
    from fewdims.reports.categorical import coordinates_of
    from fewdims.reports.per_row import PerRow

    rows = PerRow(read_for(model, new), partial(coordinates_of, model))
    outputs.deliver(describe(model, rows.data, rows()), rows=rows)


def _describe(result: Result[fd.MCA] | Result[fd.FAMD]) -> Findings:
    from fewdims.reports.categorical import describe

    return describe(result.model, result.table.data, supplementary_of(result.table.data), result.rows)


def _coded_columns(data: Dataset) -> list[str]:
    from fewdims.matrix.frames import frame_of
    from fewdims.reports.dataset import column_names

    numbers = frame_of(replace(data, categorical=()))
    is_coded = (numbers.nunique() <= _MOST_CODES) & (numbers.fillna(0) % 1 == 0).all()
    return [name for name, coded in zip(column_names(data), is_coded, strict=True) if coded]


def _without_rows(names: tuple[str, ...], data: Dataset) -> Dataset:
    import numpy as np

    from fewdims.reports.dataset import row_names

    known = row_names(data)
    if absent := [name for name in names if name not in known.astype(str)]:
        raise ValueError(f"There is no row named {absent[0]!r} for --supplementary-rows.")
    return replace(data, row_names=known).take(~np.isin(known.astype(str), names))
