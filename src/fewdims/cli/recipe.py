"""What a saved model remembers of how its file was read, so that new rows are read the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypedDict, TypeVar, cast

import click

import fewdims as fd
from fewdims import io
from fewdims.messages import Message

from .reading import Source
from .wording import as_typed, message_of

if TYPE_CHECKING:
    from fewdims.preprocessing.transformer import Transformer

M = TypeVar("M")

# These chose rows and columns of the first file; the names that they came to are kept instead.
_CHOICES = ("id", "label", "classes", "columns", "drop", "annotations", "categorical", "keep_rows")


class Recipe(TypedDict, total=False):
    """A model's ``recipe_``."""

    command: str
    columns: list[str] | None
    id: str | None
    label: str | None
    reading: dict  # the fields of `ReadOptions` that the user gave
    outputs: list[str]  # the names of the columns that ``transform`` gives
    image_shape: tuple[int, ...]
    pixels: str  # the dtype of a folder's images
    documents: dict[str, list[object]] | None  # what 'fewdims search' shows of each document


def recipe_for(source: Source, data: io.Dataset) -> Recipe:
    """The recipe to save with a model that was fitted to this table."""
    # A bare matrix has no names to match, so its columns must be picked by number again.
    reading = {
        name: value
        for name, value in source.given().items()
        if name not in _CHOICES or (data.columns is None and _picks_by_number(name, value))
    }
    recipe = Recipe(
        columns=None if data.columns is None else list(data.columns),
        id=data.id_name,
        label=data.label_name,
        reading=reading,
    )
    if data.image_shape:
        recipe["image_shape"] = data.image_shape
        if source.is_folder:
            recipe["pixels"] = data.values.dtype.name
    return recipe


def load_made_by(command: str, kind: type[M], path: str) -> M:
    """A saved model, which must be of the kind that this command makes."""
    from fewdims.persistence.pipeline import estimator_name

    if not isinstance(model := fd.load(path), kind):
        raise TypeError(f"{path} holds a {estimator_name(model)}. Make a model with 'fewdims {command}'.")
    return model


def recipe_of(model: object) -> Recipe:
    """A model that was saved from Python has no recipe, but may know its columns."""
    names = getattr(model, "feature_names_in_", None)
    recipe = getattr(model, "recipe_", None) or {"columns": None if names is None else list(map(str, names))}
    reading = recipe.get("reading", {}) if isinstance(recipe, dict) else None
    # A model says how to parse the user's file. It may name no other file, and no cluster.
    if not (isinstance(reading, dict) and reading.keys() <= {field.name for field in fields(io.ReadOptions)}):
        raise ValueError(
            "The model file is damaged, or comes from a newer fewdims: its recipe cannot be read."
        )
    inherited = {
        name: value
        for name, value in reading.items()
        if name not in _CHOICES or _picks_by_number(name, value)
    }
    return cast("Recipe", recipe | {"reading": inherited} if reading else recipe)


@dataclass(frozen=True)
class NewRows:
    """The file given to ``fewdims apply``, and how the saved model's own was read and prepared."""

    source: Source
    recipe: Recipe
    steps: Sequence[Transformer] = ()

    def read(self) -> io.Dataset:
        """All the rows, with the model's columns, matched by name. The user's options come first."""
        return self._prepared(_read_like(self.recipe, self.source, stream=False))

    def stream(self) -> io.Dataset:
        """As `read`, but a large file gives a sample, as in `Source.stream`."""
        return self._prepared(_read_like(self.recipe, self.source, stream=True))

    def _prepared(self, data: io.Dataset) -> io.Dataset:
        if not self.steps:
            return data
        from fewdims.preprocessing.steps import apply_steps

        return apply_steps(data, self.steps)


def _read_like(recipe: Recipe, source: Source, *, stream: bool) -> io.Dataset:
    if source.is_folder:
        return _images_like(recipe, source)
    id_name = None if source.id else recipe.get("id")
    labelled = partial(_with_label, label_name=source.label or recipe.get("label"))
    stream = stream and source.streams()
    with _rereadable(source) if id_name else nullcontext(source) as source:
        data = _read(source, recipe, Source.head if stream else Source.read)
        if id_name in data.extras and id_name != data.id_name:
            # Only now is this column known to be there, and its cells must stay as typed: 1.10 is not 1.1.
            source = replace(source, id=id_name)
            data = data if stream else _read(source, recipe, Source.read)
    return _read(source, recipe, partial(Source.stream, roles=labelled)) if stream else labelled(data)


def _images_like(recipe: Recipe, source: Source) -> io.Dataset:
    if not (shape := tuple(recipe.get("image_shape") or ())):
        raise ValueError(f"{source.file} is a folder, and this model was not fitted to images. Name a file.")
    data = source.images(grey=len(shape) == 2, size=shape[:2])
    if (depth := data.values.dtype.name) != recipe.get("pixels", depth):
        raise ValueError(
            f"The pixels in {source.file} are {depth}, and the model's were {recipe['pixels']}. "
            "Save the images with the same depth."
        )
    if data.image_shape == shape[:2] != shape:  # Grey images, for a model of colour ones.
        return replace(data, values=data.values.repeat(shape[2], axis=1), image_shape=shape)
    return data


def _read(source: Source, recipe: Recipe, read: Callable[[Source], io.Dataset]) -> io.Dataset:
    saved, given = recipe.get("reading", {}), source.given()
    inherited = {name: value for name, value in saved.items() if name not in given}
    changes: dict = {"columns": source.columns or recipe.get("columns")} | inherited
    changes["missing"] = (*saved.get("missing", ()), *source.missing)
    try:
        return read(replace(source, **changes))
    except ValueError as error:
        if not inherited.keys() - {"missing", "as_is"}:
            raise
        text = "$fault (The model reads with $options; your own options override that.)"
        raise ValueError(Message(text, fault=message_of(error), options=as_options(inherited))) from error


def as_options(reading: Mapping[str, object]) -> str:
    """Reading options as they are typed."""
    return " ".join(as_typed(f"--{name.replace('_', '-')}", value) for name, value in reading.items())


@contextmanager
def _rereadable(source: Source) -> Iterator[Source]:
    """A pipe can be read only once, so a copy stands in for it."""
    if source.file != "-" and not Path(source.file).is_fifo():
        yield source
        return
    with TemporaryDirectory() as folder, click.open_file(source.file, "rb") as pipe:
        copy = Path(folder, "piped input")
        copy.write_bytes(pipe.read())
        yield replace(source, file=str(copy))


def _picks_by_number(option: str, value: object) -> bool:
    return option in ("columns", "drop") or (option in ("id", "label") and str(value).lstrip("V").isdecimal())


def _with_label(data: io.Dataset, label_name: str | None) -> io.Dataset:
    """Label the rows by the same column as before if the new file has it, and by no other."""
    from fewdims.io.columns import as_labels

    if data.columns is None:
        return data
    if label_name in data.extras:
        data = replace(data, label_name=label_name, labels=as_labels(data.extras[label_name]))
    elif label_name != data.label_name and data.label_name in data.extras:
        data = replace(data, label_name=None, labels=None)
    if data.id_name is not None and data.id_name == data.label_name:
        data = replace(data, id_name=None, row_names=None)
    unused = [name for name in data.extras if name not in (data.id_name, data.label_name)]
    return replace(data, set_aside=dict.fromkeys(unused, "it is unused by the model"))
