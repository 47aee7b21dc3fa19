"""Shards of delimited text. Cutting them takes a pass, as only parsing tells which lines are rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from ..dataset import Dataset
from ..memory import free_bytes
from ..options import ReadOptions
from ..roles import assign_roles
from ..source import Source
from ..table import text_columns, with_integers
from ..tabular.body import NoRowsError
from ..tabular.clean import Plain, from_line
from ..tabular.columns import Grid
from ..tabular.load import TextForm, Wishes, find_form
from ..tabular.rows import Subtotals, empty_rows, titles_with_total, totals
from ..wording import count, listing
from .chunks import MARGIN, Chunk, opened
from .parts import (
    PART_BYTES,
    Part,
    Report,
    Rows,
    blank_columns,
    changed,
    require_blank,
    require_columns,
    without_rows,
)

_CHUNK_BYTES, _SMALLEST_CHUNK, _CHUNKS_IN_MEMORY = 1 << 22, 1 << 14, 64
# Each column of each chunk has a cost of its own, so wide tables want larger chunks.
_BYTES_A_COLUMN = 1 << 11
_HEAD_BYTES = 1 << 20
_MOST_BLOCK_BYTES = 1 << 24
_MOST_NOTES = 5
# The layout is judged from this many lines, however long they are.
_FEWEST_LINES = 8
_CELL_ENDS = b",;\t|\n"


def footprint(source: Source) -> int:
    """About how many bytes the cells take, going by the start of the file."""
    with opened(source, None) as text:
        start = next(text.chunks(_HEAD_BYTES, None)).text
        n_cells = max(sum(map(start.count, _CELL_ENDS)), start.count(b" "))
        return int(max(len(start), 8 * n_cells) * source.size / max(text.file.tell(), 1))


@dataclass(frozen=True)
class _Place:
    """Where a chunk starts."""

    offset: int
    line: int
    rows_above: int


@dataclass(frozen=True)
class _Shard:
    """A file, with its columns' types fixed. Its data starts at byte ``offset`` of its UTF-8."""

    source: Source
    form: TextForm
    plain: Plain | None
    offset: int
    used: tuple[str, ...]
    options: ReadOptions
    chunk_bytes: int
    all_bytes: int

    def parsed(self, place: _Place) -> Iterator["_Parsed"]:
        with opened(self.source, self.options.encoding) as text:
            for chunk in text.chunks(self.chunk_bytes, self.form.sep, place.offset):
                yield (parsed := _Parsed(self, chunk, place, text.plain, text.file.tell()))
                n_rows = 0 if parsed.grid is None else len(parsed.frame)
                place = _Place(
                    place.offset + len(chunk.text), place.line + chunk.n_lines, place.rows_above + n_rows
                )


@dataclass(frozen=True)
class _Parsed:
    """A chunk, whose columns are typed as they are asked for."""

    shard: _Shard
    chunk: Chunk
    place: _Place
    can_start_part: bool
    bytes_read: int

    @cached_property
    def grid(self) -> Grid | None:
        shard, text = self.shard, self.chunk.text
        filled = text and not text.isspace()
        if shard.plain and filled and (grid := shard.plain.read(memoryview(text), shard.all_bytes)):
            return grid
        try:
            return shard.form.every_row(
                Source(shard.source.name, "", text), 0, self.place.line, self.chunk.last
            )
        except NoRowsError:
            return None

    def typed(self, names: Sequence[str]) -> pd.DataFrame:
        if self.grid is None:
            return pd.DataFrame(np.empty((0, len(names))), columns=list(names))
        form, wanted = self.shard.form, set(names)
        pairs = zip(form.plan.names, self.grid.columns, strict=True)
        kept = {name: cells for name, cells in pairs if cells is None or name in wanted}
        typist = replace(form.typist, rows_above=self.place.rows_above)
        form = replace(form, plan=replace(form.plan, names=list(kept)), typist=typist)
        table = form.table(replace(self.grid, columns=list(kept.values())))
        table.check_numeric(wanted & form.plan.numeric)
        return table.frame if list(kept) == list(names) else table.frame[list(names)]

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.typed(self.shard.used)

    @cached_property
    def kept(self) -> np.ndarray | slice:
        """The rows that have any value. With columns named, each row gets its answer."""
        if self.shard.options.columns or not np.isnan(self.frame.iloc[:, 0]).any():
            return slice(None)
        if len(empty := empty_rows(self.frame)):
            empty = empty_rows(self.typed(self.shard.form.plan.names))
        return np.delete(np.arange(len(self.frame)), empty)

    def rows(self, extras: Sequence[str]) -> Rows:
        values = self.frame.to_numpy()[self.kept]
        if not extras:
            return Rows(values, {})
        others = with_integers(self.typed(extras)).iloc[self.kept].reset_index(drop=True)
        return Rows(values, dict(others.items()))


@dataclass(frozen=True)
class _Run(Part):
    """Consecutive chunks, less the totals, whose numbers among their rows are ``left_out``."""

    shard: _Shard
    place: _Place
    n_chunks: int = 0
    left_out: tuple[int, ...] = ()

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        return without_rows(self._every_row(n_bytes, extras), self.left_out)

    def _every_row(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        require_columns(self.shard.source.name, self.shard.form.plan.names, extras)
        waiting, n_rows = [], 0
        for number, parsed in enumerate(islice(self.shard.parsed(self.place), self.n_chunks), 1):
            last = number == self.n_chunks
            waiting.append(rows := parsed.rows(extras))
            n_rows += len(rows.values)
            # A block is not cut short by Ctrl-C, so chunks that were slow to parse go singly.
            slow = parsed.grid is not None and parsed.grid.lines is not None
            full = 8 * rows.values.size * (len(waiting) + 1) > min(n_bytes, _MOST_BLOCK_BYTES)
            if last or extras or slow or full:
                yield Rows(np.concatenate([part.values for part in waiting], dtype=np.float64), rows.extras)
                waiting.clear()
        if n_rows != self.n_rows + len(self.left_out):
            raise changed(self.shard.source.name)


class TextShards:
    def __init__(self, sources: Sequence[Source], options: ReadOptions) -> None:
        first, form, start, grid = _first_with_rows(sources, options)
        head = assign_roles(form.table(replace(grid, notes=())), options)  # `cut` finds these notes again.
        self.head = replace(head, values=head.values.astype(np.float64))
        self._options, self._all_bytes = options, sum(source.size for source in sources)
        self._shards = [self._shard(first, form, start)]
        roles = [name for name in (head.id_name, head.label_name) if name is not None]
        expected = [*(head.columns or ()), *roles] if options.columns else form.plan.names
        for source in sources[sources.index(first) + 1 :]:
            other, start = _opening(source, options, form)
            require_columns(source.name, other.plan.names, expected, first.name, only=not options.columns)
            self._shards.append(self._shard(source, other, start))

    def _shard(self, source: Source, form: TextForm, start: Chunk) -> _Shard:
        head, used = self.head, self.head.columns or ()
        numbers = set(head.extras) - {*text_columns(head.extras), head.id_name}
        plan = replace(form.plan, numeric=set(used), text=set(form.plan.names) - {*used, *numbers})
        # A word may turn up in any column but the values, so the fast parsers take the others as text.
        plain = replace(form, plan=replace(plan, text=set(plan.names) - plan.numeric)).plain()
        offset = len(start.text) - len(from_line(Source(source.name, "", start.text), form.layout.start))
        size = min(max(_CHUNK_BYTES, _BYTES_A_COLUMN * len(used)), int(free_bytes() / _CHUNKS_IN_MEMORY))
        form = replace(form, plan=plan, head=[])
        return _Shard(
            source, form, plain, offset, used, self._options, max(size, _SMALLEST_CHUNK), self._all_bytes
        )

    def cut(self, report: Report) -> list[Part]:
        parts: list[Part] = []
        done, notes = 0, []
        for shard in self._shards:
            tally = _Tally(self.head)
            for parsed in shard.parsed(_Place(shard.offset, shard.form.layout.start, 0)):
                tally.add(parsed)
                report(done + parsed.bytes_read, self._all_bytes)
            parts += [run for run in tally.without_totals() if run.n_rows]
            done += shard.source.size
            notes += tally.notes(shard.source.name)
        more = ["More lines or rows were left out in the same ways."] * (len(notes) > _MOST_NOTES)
        self.head = replace(self.head, notes=(*self.head.notes, *notes[:_MOST_NOTES], *more))
        return parts


class _Tally:
    """Gathers the chunks of one shard into runs, and what it takes to know its totals."""

    def __init__(self, head: Dataset) -> None:
        self.head, self.blank = head, blank_columns(head)
        self.runs: list[_Run] = []
        self.sums = self.counts = np.zeros(head.values.shape[1])
        self.subtotals = Subtotals()
        self.n_empty, self.titles, self.remarks = 0, list[str](), list[str]()

    def add(self, parsed: _Parsed) -> None:
        shard = parsed.shard
        values, blanks = parsed.rows([name for name in self.blank if name in shard.form.plan.names])
        require_blank(blanks, shard.source.name)
        self.n_empty += len(parsed.frame) - len(values)
        self.remarks += parsed.grid.notes if parsed.grid and len(self.remarks) <= _MOST_NOTES else ()
        if texts := [name for name in shard.form.plan.names if name in shard.form.plan.text]:
            self._add_up(parsed, values, texts)
        full = self.runs and 8 * values.shape[1] * (self.runs[-1].n_rows + len(values)) > PART_BYTES
        if not self.runs or (full and parsed.can_start_part):
            self.runs.append(_Run(0, shard, parsed.place))
        run = self.runs.pop()
        self.runs.append(replace(run, n_rows=run.n_rows + len(values), n_chunks=run.n_chunks + 1))

    def _add_up(self, parsed: _Parsed, values: np.ndarray, texts: list[str]) -> None:
        if parsed.chunk.last and len(values):
            foot = parsed.typed([*texts, *parsed.shard.used]).iloc[parsed.kept]
            self.titles = totals(foot, self.sums, self.counts)
            values = values[: len(values) - len(self.titles)]
        else:
            with np.errstate(all="ignore"):
                self.sums = self.sums + np.nansum(values, axis=0)
            self.counts = self.counts + np.count_nonzero(values == values, axis=0)
        may_have = len(values) and (b"otal" in parsed.chunk.text or b"OTAL" in parsed.chunk.text)
        names = parsed.typed(texts[:2]).iloc[parsed.kept].iloc[: len(values)] if may_have else None
        self.subtotals.add(values, {} if names is None else titles_with_total(names))

    def without_totals(self) -> Iterator[_Run]:
        n_rows, top = sum(run.n_rows for run in self.runs), 0
        rows = np.array([*self.subtotals.found(), *range(n_rows - len(self.titles), n_rows)], int)
        for run in self.runs:
            own = rows[(top <= rows) & (rows < top + run.n_rows)] - top
            yield replace(run, n_rows=run.n_rows - len(own), left_out=tuple(own.tolist()))
            top += run.n_rows

    def notes(self, name: str) -> list[str]:
        empty = f"Left out {count(self.n_empty, 'row')} of {name} with no value at all."
        foot = f"Left out {listing(self.titles)} at the foot of {name}."
        sums = [self.subtotals.note(f" of {name}")] * bool(self.subtotals.found())
        return self.remarks + [empty] * bool(self.n_empty) + [foot] * bool(self.titles) + sums


def _first_with_rows(sources: Sequence[Source], options: ReadOptions) -> tuple[Source, TextForm, Chunk, Grid]:
    for source in sources:
        form, start = _opening(source, options, None)
        line, text = form.layout.start, Source(source.name, "", start.text)
        plain = None if start.last else form.plain()
        grid = plain.read(from_line(text, line), 0) if plain and all(plain.numeric) else None
        if grid and not np.isnan(np.asarray(grid.matrix)).any():
            return source, form, start, grid
        with suppress(NoRowsError):
            return source, form, start, form.every_row(text, line - 1, line, start.last)
    raise NoRowsError(sources[0].name)


def _opening(source: Source, options: ReadOptions, like: TextForm | None) -> tuple[TextForm, Chunk]:
    """The form of a file, and the start that it was judged by. A later shard is parted as the first was."""
    if like is not None:
        options = replace(options, sep=like.sep, header=like.layout.header is not None)
    size = _HEAD_BYTES if like is None else 2 * MARGIN
    while True:
        with opened(source, options.encoding) as text:
            start = next(text.chunks(size, None))
        if start.last or start.n_lines >= (options.skip or 0) + _FEWEST_LINES:
            break
        size *= 4
    wishes = Wishes(source.name, options, options.columns, ())
    form = find_form(Source(source.name, "", start.text), wishes)
    with opened(source, options.encoding) as text:
        return form, next(text.chunks(size, form.sep))
