"""What a saved model remembers of how its file was read, so that new rows are read the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

import fewdims as fd
from fewdims import io

from .reading import Source
from .wording import as_typed

if TYPE_CHECKING:
    from fewdims.preprocessing.transformer import Transformer

# These chose rows and columns of the first file; the names that they came to are kept instead.
_CHOICES = ("id", "label", "classes", "columns", "drop", "annotations", "categorical", "keep_rows")


def recipe_for(source: Source, data: io.Dataset, **more: Any) -> dict[str, Any]:
    """The recipe to save with a model. ``more`` is anything else in JSON's types that the command needs,
    such as ``outputs``, the names of the columns that ``transform`` gives.
    """
    reading = {name: value for name, value in source.given().items() if name not in _CHOICES}
    if data.columns is None:
        # A bare matrix has no names to match, so its columns must be picked by number again.
        reading |= {name: value for name, value in source.given().items() if _picks_by_number(name, value)}
    columns = None if data.columns is None else list(data.columns)
    if data.image_shape:
        more |= {"image_shape": data.image_shape} | (
            {"pixels": data.values.dtype.name} if source.is_folder else {}
        )
    return {"columns": columns, "id": data.id_name, "label": data.label_name, "reading": reading, **more}


def load_made_by(command: str, kind: type, path: str) -> Any:
    """A saved model, which must be of the kind that this command makes."""
    if not isinstance(model := fd.load(path), kind):
        raise TypeError(f"{path} holds a {type(model).__name__}. Make a model with 'fewdims {command}'.")
    return model


def recipe_of(model: Any) -> dict[str, Any]:
    """A model that was saved from Python has no recipe, but may know its columns."""
    names = getattr(model, "feature_names_in_", None)
    recipe = getattr(model, "recipe_", None) or {"columns": None if names is None else list(map(str, names))}
    if not isinstance(recipe, dict) or not isinstance(recipe.get("reading", {}), dict):
        raise ValueError("The model file is damaged: its recipe cannot be read.")
    return recipe


@dataclass(frozen=True)
class NewRows:
    """The file given to ``fewdims apply``, and how the saved model's own was read and prepared."""

    source: Source
    recipe: dict[str, Any]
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


def _read_like(recipe: dict[str, Any], source: Source, *, stream: bool) -> io.Dataset:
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


def _images_like(recipe: dict[str, Any], source: Source) -> io.Dataset:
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


def _read(source: Source, recipe: dict[str, Any], read: Callable[[Source], io.Dataset]) -> io.Dataset:
    inherited = {
        name: value for name, value in recipe.get("reading", {}).items() if name not in source.given()
    }
    changes: dict[str, Any] = {"columns": source.columns or recipe.get("columns")} | inherited
    changes["missing"] = (*recipe.get("reading", {}).get("missing", ()), *source.missing)
    try:
        return read(replace(source, **changes))
    except ValueError as error:
        if not inherited.keys() - {"missing"}:
            raise
        raise ValueError(
            f"{error} (The model reads with {as_options(inherited)}; your own options override that.)"
        ) from error


def as_options(reading: dict[str, Any]) -> str:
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


def _picks_by_number(option: str, value: Any) -> bool:
    return option in ("columns", "drop") or (option in ("id", "label") and value.lstrip("V").isdecimal())


def _with_label(data: io.Dataset, label_name: str | None) -> io.Dataset:
    """Label the rows by the same column as before if the new file has it, and by no other."""
    from fewdims.io.roles import as_labels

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
