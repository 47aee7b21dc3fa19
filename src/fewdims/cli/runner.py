"""The one runner of the table commands: read, prepare, fit, describe, write."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from fewdims.messages import Message

from .options import check_count
from .outputs import Outputs, Writer
from .preparation import Preparation
from .reading import Source
from .recipe import recipe_for
from .wording import message_of

if TYPE_CHECKING:
    import pandas as pd

    from fewdims.base import Estimator
    from fewdims.io import Dataset
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.reports.findings import Findings
    from fewdims.reports.per_row import PerRow

E = TypeVar("E", bound="Estimator")


@dataclass(frozen=True)
class Result(Generic[E]):
    """What a report describes.

    Attributes
    ----------
    model : estimator
        It takes the columns of ``table.data``. After --scale or --reduce as a step, it is a pipeline that
        stands in for the estimator, with that step as ``reduction_``.
    table : Prepared
    rows : PerRow
        ``rows()`` is the table for ``-o``, computed once; of a streamed file, that of the sample.
    raw : Dataset
        The table as it was read.
    """

    model: E
    table: Prepared
    rows: PerRow
    raw: Dataset


def run(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    *,
    fit: Callable[[Prepared], E],
    describe: Callable[[Result[E]], Findings],
    names: Callable[[E], Sequence[str]] | None = None,
    rows: Callable[[E, Dataset], pd.DataFrame] | None = None,
    read: Callable[[Source], Dataset] = Source.stream,
    select: Callable[[Dataset], Dataset] | None = None,
    reduce: Callable[[Prepared], Prepared] | None = None,
    also: Callable[[Result[E]], Mapping[str | None, Writer]] | None = None,
) -> None:
    """Run a table command.

    Parameters
    ----------
    fit : function
        Fits the estimator to ``table.X``, and returns it.
    describe : function
        The findings, from a `Result`.
    names : function, optional
        The names of the columns of ``transform``. ``-o`` and ``fewdims apply`` then write those.
    rows : function, optional
        What ``-o`` writes instead, for any block of rows. A cluster's workers must be able to import it.
    read : function
        By default a large file is streamed; ``Source.read`` loads it.
    select : function, optional
        The rows to fit, such as `labelled_rows`. By default all.
    reduce : function, optional
        Sets ``Prepared.reduction``, in place of what ``--scale`` and ``--reduce`` usually do.
    also : function, optional
        The command's own outputs; see `Outputs.deliver`.
    """
    raw = read(source)

    from fewdims.matrix import MissingValueError
    from fewdims.persistence.pipeline import with_steps
    from fewdims.reports.per_row import PerRow, scores_of

    table = _prepare(raw, preparation, select)
    if preparation.scale_is_step:
        table = reduce(table) if reduce else table.reduced(preparation.reduce, preparation.center)
    try:
        estimator = fit(table)
    except MissingValueError as error:
        advice = "Or leave their columns out with --drop, or use 'fewdims pca', which allows missing values."
        raise MissingValueError(Message("$fault $advice", fault=message_of(error), advice=advice)) from error
    model = cast("E", with_steps(table.reduction, estimator))
    columns = None if names is None else list(names(model))
    per_row = PerRow(table.data, partial(rows, model) if rows else partial(scores_of, model, columns))
    result = Result(model, table, per_row, raw)
    recipe = recipe_for(source, raw)
    if columns is not None:
        recipe["outputs"] = columns
    outputs.deliver(
        describe(result),
        rows=per_row,
        model=with_steps([*table.steps, *table.reduction], estimator),
        recipe=recipe,
        also=also(result) if also else None,
    )


def _prepare(raw: Dataset, asked: Preparation, select: Callable[[Dataset], Dataset] | None) -> Prepared:
    from fewdims.preprocessing.prepared import Prepared

    data = raw
    steps: Sequence[tuple[str, Estimator]] = ()
    if asked.preprocess or asked.top_columns:
        from fewdims.preprocessing.steps import fit_steps

        data, steps = fit_steps(raw, asked.preprocess, asked.top_columns)
    if asked.mixed and data.categorical:
        from fewdims.preprocessing.mixed import MixedTable

        return MixedTable(data, data, steps)
    table = Prepared(data, data if select is None else select(data), steps).scaled_if(asked.scale)
    check_count("--reduce", asked.reduce, table.used)
    return table
