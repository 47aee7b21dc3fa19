"""`fewdims image` and `fewdims faces`."""

from __future__ import annotations

from functools import cache
from typing import Any

import click

import fewdims as fd
from fewdims import io

from .command import Input, Output, command
from .options import Number, choice_option, count_option
from .outputs import Outputs, output_options
from .reading import Source
from .recipe import NewRows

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
    from fewdims.report.image import describe

    if k and psnr:
        raise click.UsageError("-k and --psnr both set the rank. Leave one out.")
    picture = read_image(file)
    result = fd.compress(picture.pixels, k, psnr=None if k else psnr or _DEFAULT_PSNR)
    also = {
        target: lambda path: write_image(result.image, path),
        factors: lambda path: io.write_arrays({"U": result.U, "s": result.s, "Vt": result.Vt}, path),
    }
    outputs.deliver(describe(result, picture), also=also)


@command()
@click.argument("folder", type=Input())
@count_option("Eigenfaces to keep: a number, or a share of the variance.", default="95%", share=True)
@choice_option(
    "--method",
    ["fisher", "eigen"],
    "Compare images on the axes that best part the people, or on the eigenfaces.",
)
@click.option(
    "--threshold",
    metavar="X|auto",
    type=Number("auto", min=0, max=2),
    help="Call an image 'unknown' past this distance. auto accepts 95% of the known people's images.",
)
@output_options("each image's eigenface weights", charts=["gallery", "fisherfaces"])
def faces(folder: str, outputs: Outputs, k: int | float, method: str, threshold: float | str | None) -> None:
    """Learn to recognise faces.

    FOLDER has a sub-folder for each person, with images of one size, cropped alike. Save a --model, and name
    new images with 'fewdims apply'.
    """
    from fewdims.report.faces import as_stack, describe, weights

    data = Source(file=folder).images(grey=True, sub_folders_only=True)
    model = fd.Eigenfaces(k, method=method, threshold=threshold).fit(as_stack(data), data.labels)
    rows = cache(lambda: weights(model, data))
    outputs.deliver(describe(model, data, rows), rows=rows, model=model)


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    from fewdims.report.faces import describe_applied, recognised

    new.source.refuse_table_options()
    data = new.source.images(grey=True, size=model.image_shape_)
    rows = recognised(model, data)
    outputs.deliver(describe_applied(model, data, rows), rows=lambda: rows)
