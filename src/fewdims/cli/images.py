"""`fewdims image` and `fewdims faces`."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd
from fewdims import io

from .command import Input, Output, command
from .options import Number, choice_option, count_option
from .outputs import Outputs, output_options
from .reading import Source
from .recipe import NewRows

if TYPE_CHECKING:
    from fewdims.io import Dataset
    from fewdims.model_selection.validation import HeldOut

IMAGE = Output(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
_DEFAULT_PSNR = 30.0


@command()
@click.argument("file", type=Input())
@count_option("The rank of each channel.")
@click.option(
    "--psnr",
    metavar="DB",
    type=Number(min=0, min_open=True),
    help=f"Instead of -k: the lowest rank with this quality in decibels. By default {_DEFAULT_PSNR:g}.",
)
@click.option("-o", "--output", "target", type=IMAGE, help="Write the result: .png, .jpg, .tif, ...")
@click.option("--factors", type=Output(".npz"), help="Write each channel's U, s and Vt as an .npz file.")
@output_options(None, charts=["comparison", "ranks", "error"], model=False)
def image(
    file: str, outputs: Outputs, k: int | None, psnr: float | None, target: str | None, factors: str | None
) -> None:
    """Compress an image to a few singular vectors."""
    from fewdims.io.images import read_image, write_image
    from fewdims.reports.image import describe, explored_rank

    if k and psnr:
        raise click.UsageError("-k and --psnr both set the rank. Leave one out.")
    picture = read_image(file)
    result = fd.compress(picture.pixels, k, psnr=None if k else psnr or _DEFAULT_PSNR)
    also = {
        target: lambda path: write_image(result.image, path),
        factors: lambda path: io.write_arrays({"U": result.U, "s": result.s, "Vt": result.Vt}, path),
    }
    explored = cache(partial(fd.compress, picture.pixels, explored_rank(result)))
    outputs.deliver(describe(result, picture, explored), also=also)


@command()
@click.argument("folder", type=Input())
@count_option("Eigenfaces to keep: a number, or an explained variance ratio.", default="95%", share=True)
@choice_option(
    "--method",
    ["fisher", "eigen"],
    "Compare images on the discriminant axes (Fisherfaces), or on the eigenfaces.",
)
@click.option(
    "--threshold",
    metavar="X|auto",
    type=Number("auto", min=0, max=2),
    help="Call an image 'unknown' past this distance. auto accepts 95% of the known people's images.",
)
@output_options("each image's eigenface weights", charts=["gallery", "fisherfaces"])
def faces(
    folder: str,
    outputs: Outputs,
    k: int | float,
    method: Literal["fisher", "eigen"],
    threshold: float | Literal["auto"] | None,
) -> None:
    """Learn to recognise faces.

    FOLDER has a sub-folder for each person, with images of one size, cropped alike. Save a --model, and name
    new images with 'fewdims apply'.
    """
    import numpy as np

    from fewdims.reports.faces import as_stack, describe, weights

    data = Source(file=folder).images(grey=True, sub_folders_only=True)
    model = fd.Eigenfaces(k, method=method, threshold=threshold).fit(as_stack(data), np.asarray(data.labels))
    rows = cache(lambda: weights(model, data))
    outputs.deliver(describe(model, data, rows, _held_out(model, data)), rows=rows, model=model)


def _held_out(model: fd.Eigenfaces, data: Dataset) -> HeldOut | None:
    """By models with no threshold, and no more eigenfaces than the images outside a fold allow."""
    import numpy as np

    from fewdims.matrix import as_matrix
    from fewdims.model_selection.replicates import replicate_groups
    from fewdims.model_selection.validation import held_out_classes

    labels, k = np.asarray(data.labels), model.n_components
    groups = replicate_groups(as_matrix(data.values), classes=np.unique(labels, return_inverse=True)[1])
    for_folds = fd.Eigenfaces(k if k is None or k < 0.75 * len(labels) - 1 else None, method=model.method)
    return held_out_classes(for_folds, data.values, labels, groups)


def apply_model(model: fd.Eigenfaces, new: NewRows, outputs: Outputs) -> None:
    from fewdims.reports.faces import describe_applied, recognised

    new.source.refuse_table_options()
    data = new.source.images(grey=True, size=model.image_shape_)
    rows = recognised(model, data)
    outputs.deliver(describe_applied(model, data, rows), rows=lambda: rows)
