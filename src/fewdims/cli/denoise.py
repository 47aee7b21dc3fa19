"""`fewdims denoise`."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fewdims import io

from .command import Input, Output, command, paths, say
from .images import IMAGE
from .options import Number
from .outputs import TABLE, Outputs, output_options
from .reading import Source, reading_options

if TYPE_CHECKING:
    from fewdims.images.shrinkage import Denoiser, Noise
    from fewdims.typing import FloatArray


@command()
@click.option(
    "--noise",
    metavar="X|auto|even",
    type=Number("auto", "even", min=0),
    help="The noise's deviation. By default it is estimated: for each column of a table (auto), "
    "or once for all pixels (even).",
)
@click.option(
    "-o", "--output", "target", metavar="PATH", help="Write the result: a table, an image or a new folder."
)
@output_options(None, charts=["comparison", "spectrum"], model=False)
@reading_options()
def denoise(source: Source, outputs: Outputs, noise: Noise | None, target: str | None) -> None:
    """Remove noise by shrinking singular values.

    FILE is a table or a matrix, a folder of images of one size, or one image.
    """
    from fewdims.io.images import is_image

    ctx, path = click.get_current_context(), Path(source.file).expanduser()
    clean = _folder if path.is_dir() else _image if is_image(path) else _table
    if clean is not _table:
        source.refuse_table_options()
    if target and clean is not _folder:
        (IMAGE if clean is _image else TABLE).convert(target, None, ctx)
        io.check_outputs([target, *paths(ctx, Output)], paths(ctx, Input))
    clean(source, outputs, noise, target)


def _table(source: Source, outputs: Outputs, noise: Noise | None, target: str | None) -> None:
    from fewdims.matrix import MissingValueError
    from fewdims.reports.denoise import cleaned_table, describe

    data = source.read()
    default: Noise = "even" if data.image_shape else "auto"
    try:
        found, cleaned = _clean(data, noise, default)
    except MissingValueError:
        data = _imputed(data)
        found, cleaned = _clean(data, noise, default)
    findings = describe(found, data, cleaned)
    outputs.deliver(findings, also={target: lambda path: io.write_table(cleaned_table(data, cleaned), path)})


def _imputed(data: io.Dataset) -> io.Dataset:
    from fewdims.preprocessing import Imputer

    imputer = Imputer().fit(data.values)
    return replace(data, values=imputer.transform(data.values), notes=(*data.notes, imputer.describe()))


def _image(source: Source, outputs: Outputs, noise: Noise | None, target: str | None) -> None:
    """The lines of one image are the rows."""
    from fewdims.io.images import as_pixels, read_image, size_in_words, write_image
    from fewdims.reports.denoise import describe

    picture = read_image(source.file)
    pixels = picture.pixels
    data = io.Dataset(pixels.reshape(len(pixels), -1), image_shape=pixels.shape)
    found, cleaned = _clean(data, noise, "even")
    read = [f"An image, {size_in_words(pixels.shape)}.", *picture.notes]
    write = partial(write_image, as_pixels(cleaned, pixels.dtype).reshape(pixels.shape))
    outputs.deliver(describe(found, data, cleaned, read), also={target: write})


def _folder(source: Source, outputs: Outputs, noise: Noise | None, target: str | None) -> None:
    from fewdims.io.images import write_images
    from fewdims.io.writers.drafts import writing_folder
    from fewdims.reports.denoise import describe

    if target and Path(target).suffix.lower() in (*TABLE.suffixes, *IMAGE.suffixes):
        raise click.UsageError(f"A folder of images is written to a new folder, and {target} names a file.")
    with writing_folder(target) if target else nullcontext() as draft:
        data = source.images()
        found, cleaned = _clean(data, noise, "even")
        if draft:
            write_images(cleaned, data, draft)
        outputs.deliver(describe(found, replace(data, labels=None, id_name=None), cleaned))
    if target:
        say(f"Wrote {len(cleaned):,} images in {target}")


def _clean(data: io.Dataset, noise: Noise | None, default: Noise) -> tuple[Denoiser, FloatArray]:
    from fewdims.images.shrinkage import fit_denoiser
    from fewdims.matrix import as_matrix

    matrix = as_matrix(data.values)
    found = fit_denoiser(matrix, default if noise is None else noise, data.columns)
    return found, found(matrix)
