"""What a face recogniser learnt, and whom it sees in new images."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.images.eigenfaces import Eigenfaces
from fewdims.io import Dataset
from fewdims.io.images import size_in_words
from fewdims.model_selection.validation import HeldOut

from .dataset import by_row
from .findings import Figure, Findings, Part, Section, Table
from .image import as_bytes
from .predictions import Confusion
from .words import counted, numbered

if TYPE_CHECKING:
    from fewdims.plot.style import Chart

_IN_A_ROW = 8
_SIDE = 106
_MOST_SHOWN = 40


def as_stack(data: Dataset) -> np.ndarray:
    return data.values.reshape(-1, *(data.image_shape or ()))


def describe(
    model: Eigenfaces, data: Dataset, rows: Callable[[], pd.DataFrame], held_out: HeldOut | None
) -> Findings:
    fisher, k = model.method_ == "fisher", model.n_components_
    confusion, ratio = Confusion.of(held_out), model.explained_variance_ratio_.sum()
    found: list[Part] = [
        f"Recognition accuracy is {confusion.accuracy:.1%} of {confusion.total:,} held-out images."
        if confusion
        else "There are too few images to hold any out for a test.",
        f"It keeps {counted(k, 'eigenface')}, with {ratio:.1%} of the variance"
        + (", and compares images on their discriminant axes (Fisherfaces)." if fisher else "."),
        "Every image gets a known name; --threshold lets it tell strangers."
        if model.threshold_ is None
        else f"An image farther than {model.threshold_:.3g} from every known one is a stranger's.",
    ]
    gallery = [
        Figure("gallery", "The mean face, eigenfaces and reconstructions", lambda: _gallery(model, data))
    ]
    if (fisherfaces := model.fisherfaces_) is not None:
        note = "The patterns that best separate the people."
        gallery.append(Figure("fisherfaces", "Fisherfaces", lambda: _signed(fisherfaces, "axis"), note))
    lone = "Fisherfaces need two people, and two images of one of them, so plain eigenfaces are used."
    return Findings(
        "Faces",
        _what_was_read(data),
        found,
        [Section("The gallery", gallery), Section("Misclassifications", _mistakes(confusion))],
        [Table("Weights", rows)],
        cautions=[] if model.method == model.method_ else [lone],
        facts=_shape_facts(data)
        | {
            "people": model.classes_,
            "method": model.method_,
            "n_components": k,
            "threshold": model.threshold_,
        }
        | ({"held_out_accuracy": confusion.accuracy} if confusion else {}),
    )


def weights(model: Eigenfaces, data: Dataset) -> pd.DataFrame:
    names = numbered("eigenface", model.n_components_)
    return by_row(data, model.transform(as_stack(data)), names)


def recognised(model: Eigenfaces, data: Dataset) -> pd.DataFrame:
    """Whom each image shows. ``nearest`` differs from ``predicted`` only for a stranger."""
    images = as_stack(data)
    nearest, distances, _ = model.match(images)
    predicted = nearest if model.threshold_ is None else model.predict(images)
    return by_row(data, {"predicted": predicted, "nearest": nearest, "distance": distances})


def describe_applied(model: Eigenfaces, data: Dataset, rows: pd.DataFrame) -> Findings:
    predicted = rows["predicted"].to_numpy().astype(str)
    found: list[Part] = [f"Named {counted(len(rows), 'image')}; -o writes the names."]
    facts = _shape_facts(data) | {"files": data.row_names} | {name: rows[name] for name in rows}
    if model.threshold_ is not None:
        strangers = int(np.sum(rows["distance"] > model.threshold_))
        found.append(f"Strangers, farther than {model.threshold_:.3g} from everyone: {strangers:,}.")
    if (
        data.labels is not None
        and (known := np.isin(data.labels.astype(str), model.classes_.astype(str))).any()
    ):
        facts["accuracy"] = accuracy = np.mean(predicted[known] == data.labels[known].astype(str))
        found.insert(
            0, f"Recognition accuracy is {accuracy:.1%} of the {int(known.sum()):,} images of known people."
        )
    shown = as_stack(data)[:_MOST_SHOWN]
    figure = Figure(
        "rows",
        "The images, with the names given",
        lambda: plot.images(as_bytes(shown, shown), list(predicted[:_MOST_SHOWN]), side=_SIDE),
        f"The first {_MOST_SHOWN}." if len(rows) > _MOST_SHOWN else "",
    )
    found.append(Table("Names", rows, formats={"distance": ".3f"}))
    return Findings("New faces", _what_was_read(data), found, [Section("The images", [figure])], facts=facts)


def _what_was_read(data: Dataset) -> list[str]:
    people = 0 if data.labels is None else len(set(data.labels) - {""})
    where = f" in {counted(people, 'sub-folder')}" if people else ""
    size = size_in_words(data.image_shape or ())
    return [f"{counted(len(data.values), 'image')}{where}, {size}, read in grey.", *data.notes]


def _shape_facts(data: Dataset) -> dict[str, object]:
    return {"n_images": len(data.values), "image_shape": data.image_shape}


def _mistakes(confusion: Confusion | None) -> list[Part]:
    if confusion is None:
        return []
    pairs = confusion.counts.stack().rename("images")
    wrong = pairs[(pairs > 0) & (pairs.index.get_level_values(0) != pairs.index.get_level_values(1))]
    table = Table(
        "Mistakes", wrong.sort_values(ascending=False).to_frame(), "Among the held-out images.", ",d"
    )
    return [table if len(wrong) else "No held-out image was named wrongly."]


def _signed(faces: np.ndarray, noun: str, title: str | None = None) -> Chart:
    shown = faces[: 2 * _IN_A_ROW]
    captions = numbered(f"{noun} ", len(shown))
    return plot.images(shown, captions, signed=True, side=_SIDE, title=title)


def _gallery(model: Eigenfaces, data: Dataset) -> Chart:
    """The eigenfaces, and under them a few images as they grow out of the mean face."""
    images = as_stack(data)
    examples = images[np.unique(np.linspace(0, len(images) - 1, 3).astype(int))]
    counts = np.unique(np.geomspace(1, model.n_components_, _IN_A_ROW - 2).round().astype(int)).tolist()
    captions = ["mean face", *(counted(count, "eigenface") for count in counts), "original"]
    chart = _signed(model.eigenfaces_, "eigenface", "Eigenfaces")
    for place, image in enumerate(examples):
        steps = [model.mean_face_, *(model.reconstruct(image[None], count)[0] for count in counts), image]
        title = None if place else "Reconstructions"
        chart &= plot.images([as_bytes(step, images) for step in steps], captions, side=_SIDE, title=title)
    return chart
